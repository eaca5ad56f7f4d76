//! What the lanes of a wave can do among themselves.

use crate::arch::Arch;
use crate::element::{AtomicInteger, Scalar};
use crate::fault::{Call, Fault};
use crate::group::Ctx;
use crate::lanes::Wave;
use crate::sym::At;

/// # Within a wave
///
/// Every lane of the wave makes these calls together, each with its own arguments. They involve no
/// other PE's threads.
///
/// ```
/// use rocshmem::{Arch, Ctx, Fault, Grid, Image, Kernel, Sym};
///
/// rocshmem::kernel! {
///     struct Count<'a> { bins: Sym<'a, u32> }
/// }
///
/// impl Kernel for Count<'_> {
///     fn run(self, ctx: Ctx<impl Arch>) -> Result<(), Fault> {
///         // Two atomics for each wave, where each lane on its own would issue one.
///         ctx.wave().fetch_add_combined(self.bins.at(ctx.index() % 2), 1, 0).map(drop)
///     }
/// }
///
/// rocshmem::Config::new().backend(rocshmem::Backend::Sim).run_threads(1, |world| {
///     let bins = world.alloc_zeroed(2)?;
///     world.load_module(Image::HOST_ONLY)?.launch(Grid::new(1, 51), Count { bins: bins.sym() })?;
///     assert_eq!(bins.to_vec()?, [26, 25]);
///     Ok(())
/// })?;
/// # Ok::<(), rocshmem::Error>(())
/// ```
impl<A: Arch> Ctx<A, Wave> {
    /// One bit for each lane that passes true.
    #[inline(always)]
    pub fn ballot(&self, vote: bool) -> u64 {
        self.engine.arch.wave_ballot(vote)
    }

    /// The value that lane `from` passes, or the caller's own if the wave has no such lane.
    #[inline(always)]
    pub fn shuffle<T: Scalar>(&self, value: T, from: usize) -> T {
        let from = if from < self.lanes() { from } else { self.lane() };
        T::from_word(self.engine.arch.wave_shuffle(value.to_word(), from as u32))
    }

    /// A [`fetch_add`](Self::fetch_add) by every lane, with one atomic for each distinct target.
    /// Lanes that share a target get the values that they would get by going in lane order.
    #[inline(always)]
    pub fn fetch_add_combined<'a, T: AtomicInteger>(
        &self,
        target: impl Into<At<'a, T>>,
        value: T,
        pe: usize,
    ) -> Result<T, Fault> {
        let (target, lane, own) = (target.into(), self.lane(), value.to_word());
        let addr = self.group().all_ok(self.check(Call::add).element(target, pe))?;

        let (mut unmatched, mut mates) = (self.ballot(true), 0);
        while unmatched != 0 {
            let wanted = self.shuffle(addr, unmatched.trailing_zeros() as usize);
            let same = self.ballot(addr == wanted);
            mates = if addr == wanted { same } else { mates };
            unmatched &= !same;
        }

        // A prefix sum along each list of mates, by pointer jumping. 64 marks the start of a list.
        let highest = |lanes: u64| lanes.checked_ilog2().unwrap_or(64) as usize;
        let (mut sum, mut before) = (own, highest(mates & ((1 << lane) - 1)));
        while self.ballot(before != 64) != 0 {
            let (their_sum, their_before) = (self.shuffle(sum, before), self.shuffle(before as u32, before));
            if before != 64 {
                (sum, before) = (sum.wrapping_add(their_sum), their_before as usize);
            }
        }

        let last = highest(mates);
        let old = if lane == last { self.thread().fetch_add(target, T::from_word(sum), pe)? } else { value };
        Ok(T::from_word(self.shuffle(old, last).to_word().wrapping_add(sum).wrapping_sub(own)))
    }
}
