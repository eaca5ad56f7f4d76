//! What every scenario's kernel uses to time itself, make data and report a wrong value.

use rocshmem_core::{Arch, Ctx, Fault, Scope, Sym, args};

/// Words that different groups spin on lie this many `u64`s apart.
pub const LINE: usize = 16;
/// A source moves by up to this many bytes from one iteration to another.
#[cfg(target_os = "linux")]
pub const MOST_SHIFT: usize = 3 * 16;

/// Where the source starts in an iteration, so that each iteration moves other data than the one before.
pub fn shift(iteration: u64) -> usize {
    iteration as usize % 4 * 16
}

/// A number that looks random, and depends on every argument.
pub fn mix(salt: u64, pe: usize, index: u64) -> u64 {
    let word = (index ^ salt ^ (pe as u64) << 48).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    let word = (word ^ word >> 32).wrapping_mul(0xd6e8_feb8_6659_fd93);
    word ^ word >> 32
}

/// Eight bytes of a PE's data. Every byte is odd, and so differs from a guard byte.
pub fn pattern(salt: u64, pe: usize, word: usize) -> u64 {
    mix(salt, pe, word as u64) | 0x0101_0101_0101_0101
}

args! {
    /// One launch's instructions and its record.
    pub struct Probe<'a> {
        /// For each workgroup, the clock after the warm-up iteration and after each batch.
        pub stamps: Sym<'a, u64>,
        /// One more than an iteration that saw a wrong value, or 0.
        pub wrong: Sym<'a, u64>,
        pub stamps_each: usize,
        /// The last iteration. Iteration 0 is the warm-up.
        pub iterations: u64,
        pub batch: u64,
        pub salt: u64,
        /// In a thorough launch, the loads with which a PE makes itself late. 0 in a timed one.
        pub lateness: u32,
    }
}

impl Probe<'_> {
    /// Whether the launch is there to find faults, and its time does not count.
    pub fn thorough(self) -> bool {
        self.lateness != 0
    }

    /// Runs and times every iteration. The whole workgroup calls it.
    pub fn time(self, ctx: &Ctx<impl Arch>, mut step: impl FnMut(u64) -> Result<(), Fault>) -> Result<(), Fault> {
        let group = ctx.workgroup();
        let (mut next, mut last) = (0, 0);
        for stamp in 0..self.stamps_each {
            while next <= last {
                step(next)?;
                next += 1;
            }
            group.quiet()?;
            if group.lane() == 0 {
                ctx.store(self.stamps.at(group.index() * self.stamps_each + stamp), ctx.clock())?;
            }
            last = self.iterations.min(last + self.batch);
        }
        Ok(())
    }

    /// Records a wrong value unless `right`.
    pub fn check(self, ctx: &Ctx<impl Arch, impl Scope>, iteration: u64, right: bool) -> Result<(), Fault> {
        if right { Ok(()) } else { ctx.thread().store(self.wrong, iteration + 1) }
    }

    /// In a thorough launch, holds up one PE, a different one in each iteration.
    pub fn straggle(self, ctx: &Ctx<impl Arch, impl Scope>, iteration: u64) -> Result<(), Fault> {
        if self.thorough() && ring(iteration as usize, ctx.n_pes()) == ctx.my_pe() {
            for _ in 0..self.lateness {
                ctx.thread().load(self.wrong)?;
            }
        }
        Ok(())
    }
}

/// `index` modulo `len`. It divides in 32 bits, which is much faster on a GPU.
pub fn ring(index: usize, len: usize) -> usize {
    (index as u32).checked_rem(len as u32).unwrap_or(0) as usize
}

/// The `len` elements at `start`.
pub fn part<'a, T: rocshmem_core::Element>(sym: Sym<'a, T>, start: usize, len: usize) -> Result<Sym<'a, T>, Fault> {
    sym.slice(start..start + len)
}

/// Evaluates `$body` with `$group` as the context of `$ctx` at a [`Level`].
///
/// Kernels choose outside their timed loop, so that what the compiler hoists for one choice does
/// not take registers from another.
macro_rules! at_level {
    ($ctx:ident, $level:expr, |$group:ident| $body:expr) => {
        match $level {
            Level::Thread => {
                let $group = $ctx;
                $body
            }
            Level::Wave => {
                let $group = $ctx.wave();
                $body
            }
            Level::Workgroup => {
                let $group = $ctx.workgroup();
                $body
            }
        }
    };
}
pub(crate) use at_level;

/// Declares an enum that kernels can take as an argument.
macro_rules! choices {
    ($(#[$meta:meta])* $name:ident: $($variant:ident),+) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        #[repr(u32)]
        #[cfg_attr(not(target_os = "linux"), allow(dead_code))]
        pub enum $name {
            $($variant),+
        }

        // SAFETY: the layout is fixed, and it holds no address.
        unsafe impl rocshmem_core::Arg for $name {}
    };
}
pub(crate) use choices;

choices!(
    /// Who makes a call together.
    Level: Thread, Wave, Workgroup
);
