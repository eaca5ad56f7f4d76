//! Waiting for, and testing, one variable.

use core::sync::atomic::Ordering::Acquire;

use crate::arch::{Arch, Width};
use crate::context::{Check, Context, Engine};
use crate::element::Integer;
use crate::fault::{Call, Fault};
use crate::job::Job;
use crate::lanes::{Lanes, Scope};
use crate::sym::At;

/// A comparison of a variable, on the left, with the value that the variant holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Cmp<V> {
    Eq(V),
    Ne(V),
    Gt(V),
    Ge(V),
    Lt(V),
    Le(V),
}

/// A comparison with its type erased.
#[derive(Clone, Copy, Hash)]
#[repr(C)]
pub(crate) struct Relation {
    pub width: Width,
    signed: bool,
    less: bool,
    equal: bool,
    greater: bool,
}

impl Relation {
    #[inline(always)]
    pub fn split<T: Integer, V>(cmp: Cmp<V>) -> (Self, V) {
        let (less, equal, greater, value) = match cmp {
            Cmp::Eq(value) => (false, true, false, value),
            Cmp::Ne(value) => (true, false, true, value),
            Cmp::Gt(value) => (false, false, true, value),
            Cmp::Ge(value) => (false, true, true, value),
            Cmp::Lt(value) => (true, false, false, value),
            Cmp::Le(value) => (true, true, false, value),
        };
        (Self { width: T::WIDTH, signed: T::SIGNED, less, equal, greater }, value)
    }

    #[inline(always)]
    pub fn holds(self, found: u64, wanted: u64) -> bool {
        // Flipping the sign bit turns a signed comparison into an unsigned one.
        let flip = u64::from(self.signed) << (self.width as u32 * 8 - 1);
        let (found, wanted) = (found ^ flip, wanted ^ flip);
        self.less & (found < wanted) | self.equal & (found == wanted) | self.greater & (found > wanted)
    }
}

/// An acquiring load of one word, repeated until the relation holds if it is blocking.
/// Its result is the last value loaded.
#[derive(Clone, Copy, Hash)]
#[repr(C)]
pub struct Wait {
    addr: usize,
    wanted: u64,
    relation: Relation,
    blocking: bool,
}

impl Wait {
    #[inline(always)]
    pub(crate) fn new<T: Integer>(
        check: Check<'_, impl Engine>,
        variable: At<'_, T>,
        cmp: Cmp<T>,
        blocking: bool,
    ) -> Result<Self, Fault> {
        let (relation, wanted) = Relation::split::<T, T>(cmp);
        Ok(Self { addr: check.own_element(variable)?, wanted: wanted.to_word(), relation, blocking })
    }
}

impl Job for Wait {
    #[inline(always)]
    unsafe fn run<A: Arch, S: Scope>(self, lanes: Lanes<A, S>) -> Result<u64, Fault> {
        let Self { addr, wanted, relation, blocking } = self;
        lanes.sync();
        lanes.once(|| {
            let outcome = lanes.attempt(blocking, || {
                // Acquire: pairs with the writer's signal or fence.
                // SAFETY: the caller's promise.
                let found = unsafe { lanes.arch.load(addr, relation.width, Acquire) };
                if relation.holds(found, wanted) { Ok(found) } else { Err((wanted, found)) }
            })?;
            Ok(outcome.unwrap_or_else(|(_, found)| found))
        })
    }
}

/// # Waiting for one variable
///
/// These calls are local: they watch this PE's copy. Once one succeeds, the caller sees all that
/// the writer did before the signal or fence that preceded its write. A wait fails if the job does.
///
/// ```
/// use rocshmem::Cmp;
///
/// rocshmem::run_threads(2, |world| {
///     let flag = world.alloc_zeroed::<i32>(1)?;
///     world.p(&flag, -5, world.next_pe())?;
///     assert_eq!(world.wait_until(&flag, Cmp::Lt(0))?, -5);
///     assert!(!world.test(&flag, Cmp::Gt(0))?);
///     Ok(())
/// })?;
/// # Ok::<(), rocshmem::Error>(())
/// ```
impl<E: Engine> Context<E> {
    /// Waits until `variable` meets `cmp`, and returns the value that did.
    #[inline(always)]
    pub fn wait_until<'a, T: Integer>(&self, variable: impl Into<At<'a, T>>, cmp: Cmp<T>) -> Result<T, E::Error> {
        self.perform(Call::wait_until, |check| Wait::new(check, variable.into(), cmp, true)).map(T::from_word)
    }

    /// Whether `variable` meets `cmp` now.
    #[inline(always)]
    pub fn test<'a, T: Integer>(&self, variable: impl Into<At<'a, T>>, cmp: Cmp<T>) -> Result<bool, E::Error> {
        let found = self.perform(Call::test, |check| Wait::new(check, variable.into(), cmp, false))?;
        let (relation, wanted) = Relation::split::<T, T>(cmp);
        Ok(relation.holds(found, wanted.to_word()))
    }
}
