//! Atomic memory operations.

use core::sync::atomic::Ordering::Relaxed;

use crate::arch::{Arch, Rmw, Width};
use crate::context::{Context, Solo};
use crate::element::{AtomicInteger, AtomicNumber, Scalar};
use crate::far::Far;
use crate::fault::{Call, Fault};
use crate::job::Job;
use crate::lanes::{Lanes, Scope};
use crate::sym::At;

/// What an access does to its word.
#[derive(Clone, Copy, Hash)]
#[repr(C, u32)]
#[allow(missing_docs)]
pub enum Action {
    Load,
    Store,
    Modify(Rmw),
    SwapIf(u64),
}

/// One relaxed access to one word, by one lane. Its result is the word's old value.
#[derive(Clone, Copy, Hash)]
#[repr(C)]
#[allow(missing_docs)]
pub struct Access {
    pub addr: usize,
    pub value: u64,
    pub action: Action,
    pub width: Width,
    /// The caller uses the result. If not, it need not wait for another node.
    pub fetches: bool,
}

impl Access {
    #[inline(always)]
    pub(crate) fn new<T: Scalar>(action: Action, addr: usize, value: T) -> Self {
        Self { addr, value: value.to_word(), action, width: T::WIDTH, fetches: !matches!(action, Action::Store) }
    }

    /// An access whose result nobody uses.
    #[inline(always)]
    pub(crate) fn blind<T: Scalar>(action: Action, addr: usize, value: T) -> Self {
        Self { fetches: false, ..Self::new(action, addr, value) }
    }

    #[inline(always)]
    pub(crate) unsafe fn apply(self, arch: impl Arch) -> u64 {
        let Self { addr, value, action, width, .. } = self;
        // SAFETY: the caller vouches for the word.
        unsafe {
            match action {
                Action::Load => arch.load(addr, width, Relaxed),
                Action::Store => {
                    arch.store(addr, width, value);
                    0
                }
                Action::Modify(op) => arch.rmw(addr, width, op, value, 0),
                Action::SwapIf(expected) => arch.rmw(addr, width, Rmw::CompareSwap, value, expected),
            }
        }
    }
}

impl Job for Access {
    #[inline(always)]
    fn is_far(&self) -> bool {
        Far::is(self.addr)
    }

    #[inline(always)]
    unsafe fn run<A: Arch, S: Scope>(self, lanes: Lanes<A, S>) -> Result<u64, Fault> {
        // SAFETY: the caller's promise.
        Ok(if lanes.leads() { unsafe { self.apply(lanes.arch) } } else { 0 })
    }
}

/// The non-blocking form of a fetching call.
macro_rules! non_blocking {
    ($name:ident, $blocking:ident, $bound:ident $(, $operand:ident)*) => {
        #[doc = concat!("[`", stringify!($blocking), "`](Self::", stringify!($blocking), "), with the old value in this PE's `fetched` by the next [`quiet`](Self::quiet).")]
        #[inline(always)]
        pub fn $name<'a, T: $bound>(
            &self,
            fetched: impl Into<At<'a, T>>,
            target: impl Into<At<'a, T>>,
            $($operand: T,)*
            pe: usize,
        ) -> Result<(), E::Error> {
            // A bad `fetched` is refused before the target changes.
            let fetched = fetched.into();
            self.check(Call::fetch).own_element(fetched).map_err(|fault| self.engine.error(fault))?;
            self.store(fetched, self.$blocking(target, $($operand,)* pe)?)
        }
    };
}

/// The plain, fetching and non-blocking forms of each update.
macro_rules! updates {
    ($($plain:ident, $fetching:ident, $nbi:ident: $bound:ident, $op:expr, $what:literal;)+) => {$(
        #[doc = concat!($what, " on PE `pe`.")]
        #[inline(always)]
        pub fn $plain<'a, T: $bound>(&self, target: impl Into<At<'a, T>>, value: T, pe: usize) -> Result<(), E::Error> {
            let action = Action::Modify($op);
            self.perform(Call::$plain, |check| Ok(Access::blind(action, check.element(target.into(), pe)?, value))).map(drop)
        }

        #[doc = concat!($what, " on PE `pe`, and returns the old value.")]
        #[inline(always)]
        pub fn $fetching<'a, T: $bound>(&self, target: impl Into<At<'a, T>>, value: T, pe: usize) -> Result<T, E::Error> {
            self.access(Call::$plain, Action::Modify($op), target.into(), value, pe)
        }

        non_blocking!($nbi, $fetching, $bound, value);
    )+};
}

/// # Atomics
///
/// These calls are one-sided. They are atomic with every other atomic of the same size on the
/// same word, from any PE, and order no other access: add a [`fence`](Self::fence) for that.
/// Integers wrap. `min` and `max` pass over a NaN. On NVIDIA, `add` on `f32` flushes subnormal
/// numbers to zero.
///
/// ```
/// rocshmem::run_threads(4, |world| {
///     let counter = world.alloc_zeroed::<u64>(1)?;
///     let mut tickets = world.gather(world.fetch_add(&counter, 10, 0)?)?;
///     tickets.sort();
///     assert_eq!(tickets, [0, 10, 20, 30]);
///     Ok(())
/// })?;
/// # Ok::<(), rocshmem::Error>(())
/// ```
impl<E: Solo> Context<E> {
    #[inline(always)]
    pub(crate) fn access<T: Scalar>(
        &self,
        call: Call,
        action: Action,
        target: At<'_, T>,
        value: T,
        pe: usize,
    ) -> Result<T, E::Error> {
        self.perform(call, |check| Ok(Access::new(action, check.element(target, pe)?, value))).map(T::from_word)
    }

    /// Reads `target` on PE `pe`.
    #[inline(always)]
    pub fn fetch<'a, T: AtomicNumber>(&self, target: impl Into<At<'a, T>>, pe: usize) -> Result<T, E::Error> {
        self.access(Call::fetch, Action::Load, target.into(), T::zeroed(), pe)
    }

    /// Writes `value` to `target` on PE `pe`.
    #[inline(always)]
    pub fn set<'a, T: AtomicNumber>(&self, target: impl Into<At<'a, T>>, value: T, pe: usize) -> Result<(), E::Error> {
        self.access(Call::set, Action::Store, target.into(), value, pe).map(drop)
    }

    /// Writes `value` to `target` on PE `pe`, and returns the old value.
    #[inline(always)]
    pub fn swap<'a, T: AtomicNumber>(&self, target: impl Into<At<'a, T>>, value: T, pe: usize) -> Result<T, E::Error> {
        self.access(Call::swap, Action::Modify(Rmw::Swap), target.into(), value, pe)
    }

    /// Writes `value` to `target` on PE `pe` if it holds `expected`, and returns the old value.
    #[inline(always)]
    pub fn compare_swap<'a, T: AtomicInteger>(
        &self,
        target: impl Into<At<'a, T>>,
        expected: T,
        value: T,
        pe: usize,
    ) -> Result<T, E::Error> {
        self.access(Call::compare_swap, Action::SwapIf(expected.to_word()), target.into(), value, pe)
    }

    /// Adds 1 to `target` on PE `pe`.
    #[inline(always)]
    pub fn inc<'a, T: AtomicInteger>(&self, target: impl Into<At<'a, T>>, pe: usize) -> Result<(), E::Error> {
        self.add(target, T::from_word(1), pe)
    }

    /// Adds 1 to `target` on PE `pe`, and returns the old value.
    #[inline(always)]
    pub fn fetch_inc<'a, T: AtomicInteger>(&self, target: impl Into<At<'a, T>>, pe: usize) -> Result<T, E::Error> {
        self.fetch_add(target, T::from_word(1), pe)
    }

    updates! {
        add, fetch_add, fetch_add_nbi: AtomicNumber, T::ADD, "Adds `value` to `target`";
        min, fetch_min, fetch_min_nbi: AtomicNumber, T::MIN, "Lowers `target` to at most `value`";
        max, fetch_max, fetch_max_nbi: AtomicNumber, T::MAX, "Raises `target` to at least `value`";
        and, fetch_and, fetch_and_nbi: AtomicInteger, Rmw::And, "Ands `value` into `target`";
        or, fetch_or, fetch_or_nbi: AtomicInteger, Rmw::Or, "Ors `value` into `target`";
        xor, fetch_xor, fetch_xor_nbi: AtomicInteger, Rmw::Xor, "Xors `value` into `target`";
    }

    non_blocking!(fetch_nbi, fetch, AtomicNumber);
    non_blocking!(swap_nbi, swap, AtomicNumber, value);
    non_blocking!(compare_swap_nbi, compare_swap, AtomicInteger, expected, value);
    non_blocking!(fetch_inc_nbi, fetch_inc, AtomicInteger);
}
