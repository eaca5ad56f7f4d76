//! Waiting for, and testing, sets of variables.

use core::sync::atomic::Ordering::Acquire;

use crate::arch::{Arch, Width};
use crate::context::{Context, Engine};
use crate::element::Integer;
use crate::fault::{Call, Fault};
use crate::job::Job;
use crate::lanes::{Lanes, Miss, Scope};
use crate::sym::{Dest, Local, Source, Sym};
use crate::wait::{Cmp, Relation};

/// Variables with a mask: those whose mask byte is not 0 are left out of the set.
#[derive(Clone, Copy, Debug)]
pub struct Except<V, M>(pub V, pub M);

/// The variables that a call watches: a symmetric range, or an [`Except`].
pub trait WaitSet<'a, T, E> {
    #[doc(hidden)]
    fn parts(self) -> (Sym<'a, T>, Option<impl Source<u8, E>>);
}

impl<'a, T: Integer, E> WaitSet<'a, T, E> for Sym<'a, T> {
    #[inline(always)]
    fn parts(self) -> (Self, Option<impl Source<u8, E>>) {
        (self, None::<Sym<'a, u8>>)
    }
}

impl<'a, T: Integer, E, V: Into<Sym<'a, T>>, M: Source<u8, E>> WaitSet<'a, T, E> for Except<V, M> {
    #[inline(always)]
    fn parts(self) -> (Sym<'a, T>, Option<impl Source<u8, E>>) {
        (self.0.into(), Some(self.1))
    }
}

/// What a set is compared with: one value for all variables, or a vector with one for each.
pub trait Operand<T, E> {
    #[doc(hidden)]
    fn parts(self) -> Result<T, impl Source<T, E>>;
}

macro_rules! single_operands {
    ($($type:ty),+) => {$(
        impl<E> Operand<$type, E> for $type {
            #[inline(always)]
            fn parts(self) -> Result<Self, impl Source<Self, E>> {
                Ok::<_, Sym<'static, Self>>(self)
            }
        }
    )+};
}
single_operands!(u8, i8, u16, i16, u32, i32, u64, i64, usize, isize);

impl<T: Integer, E> Operand<T, E> for Sym<'_, T> {
    #[inline(always)]
    fn parts(self) -> Result<T, impl Source<T, E>> {
        Err(self)
    }
}

impl<'a, T: Integer, E, S: ?Sized> Operand<T, E> for &'a S
where
    &'a S: Source<T, E>,
{
    #[inline(always)]
    fn parts(self) -> Result<T, impl Source<T, E>> {
        Err(self)
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
#[repr(u8)]
enum Quorum {
    /// The result is 1 if all meet the relation.
    All,
    /// The result is one more than the index of one that does, or 0.
    Any,
    /// The result is how many do. Their indices are written out.
    Some,
}

/// A look at every variable of a set, repeated until the quorum is met if it is blocking.
#[derive(Clone, Copy, Hash)]
#[repr(C)]
pub struct Survey {
    variables: usize,
    count: usize,
    wanted: u64,
    /// Empty when there is no mask.
    mask: Local,
    /// Empty when `wanted` serves for all.
    values: Local,
    indices: Local,
    relation: Relation,
    quorum: Quorum,
    blocking: bool,
}

impl Survey {
    /// Looks at one variable, unless it is masked. A miss gives the value wanted and the value found.
    #[inline(always)]
    unsafe fn look(self, arch: impl Arch, index: usize) -> Option<Result<(), Miss>> {
        let width = self.relation.width;
        let offset = index * width as usize;
        // SAFETY: the caller vouches for the ranges, each of which is empty or has `count` elements.
        unsafe {
            if self.mask.bytes != 0 && self.mask.load(arch, index, Width::B1) != 0 {
                return None;
            }
            let wanted = if self.values.bytes == 0 { self.wanted } else { self.values.load(arch, offset, width) };
            let found = arch.load(self.variables + offset, width, Acquire);
            Some(if self.relation.holds(found, wanted) { Ok(()) } else { Err((wanted, found)) })
        }
    }

    /// One pass for `Any` or `Some` that starts at index `first`.
    #[inline(always)]
    unsafe fn pass(self, arch: impl Arch, first: usize) -> Result<u64, Miss> {
        let (mut met, mut miss) = (0, None);
        for step in first..first + self.count {
            let index = if step >= self.count { step - self.count } else { step };
            // SAFETY: the caller's promise; `indices` has room for every variable.
            unsafe {
                match self.look(arch, index) {
                    None => {}
                    Some(Err(values)) => miss = Some(values),
                    Some(Ok(())) if self.quorum == Quorum::Any => return Ok(index as u64 + 1),
                    Some(Ok(())) => {
                        self.indices.store(arch, met * 8, Width::B8, index as u64);
                        met += 1;
                    }
                }
            }
        }
        // An empty set has no miss, so it never blocks.
        miss.filter(|_| met == 0).map_or(Ok(met as u64), Err)
    }
}

impl Job for Survey {
    #[inline(always)]
    fn locals(&mut self, mut visit: impl FnMut(&mut Local, bool)) {
        visit(&mut self.mask, false);
        visit(&mut self.values, false);
        visit(&mut self.indices, true);
    }

    #[inline(always)]
    unsafe fn run<A: Arch, S: Scope>(self, lanes: Lanes<A, S>) -> Result<u64, Fault> {
        let arch = lanes.arch;
        lanes.sync();
        if self.quorum != Quorum::All {
            return lanes.once(|| {
                // A varying start lets a series of `Any` calls reach every variable that is ready.
                let first = if self.quorum == Quorum::Any {
                    (arch.noise() as u32).checked_rem(self.count as u32)
                } else {
                    None
                };
                // SAFETY: the caller's promise.
                Ok(lanes
                    .attempt(self.blocking, || unsafe { self.pass(arch, first.unwrap_or(0) as usize) })?
                    .unwrap_or(0))
            });
        }
        let mut missed = false;
        let outcome = lanes.crew().indices(self.count).try_for_each(|index| {
            // SAFETY: the caller's promise.
            missed = missed
                || lanes.attempt(self.blocking, || unsafe { self.look(arch, index) }.unwrap_or(Ok(())))?.is_err();
            Ok(())
        });
        lanes.all_ok(outcome)?;
        Ok((self.blocking || lanes.all(!missed)).into())
    }
}

const NONE: Local = Local { addr: 0, bytes: 0, private: false };

/// The blocking and the non-blocking form of each quorum.
macro_rules! surveys {
    ($($(#[$doc:meta])* $name:ident($($indices:ident)?) -> $out:ty = $quorum:ident, $blocking:literal, $finish:expr;)+) => {$(
        $(#[$doc])*
        #[inline(always)]
        pub fn $name<'a, T: Integer>(
            &self,
            set: impl WaitSet<'a, T, E>,
            cmp: Cmp<impl Operand<T, E>>,
            $($indices: impl Dest<usize, E>,)?
        ) -> Result<$out, E::Error> {
            self.survey(Call::$name, set, cmp, None$(.or(Some($indices.dest())))?, Quorum::$quorum, $blocking).map($finish)
        }
    )+};
}

/// # Waiting for sets of variables
///
/// These calls are local, and order memory as [`wait_until`](Self::wait_until) does. [`Except`]
/// masks variables out, and a [`Cmp`] that holds a slice or buffer compares element by element.
/// An empty set never blocks.
///
/// ```
/// use rocshmem::{Cmp, Except};
///
/// rocshmem::run_threads(3, |world| {
///     let flags = world.alloc_zeroed::<u32>(3)?;
///     for pe in 0..3 {
///         world.p(flags.at(world.my_pe()), 10 + world.my_pe() as u32, pe)?;
///     }
///     world.wait_until_all(&flags, Cmp::Eq(&[10, 11, 12]))?;
///     assert_eq!(world.test_any(Except(&flags, &[0, 0, 1]), Cmp::Gt(10))?, Some(1));
///     Ok(())
/// })?;
/// # Ok::<(), rocshmem::Error>(())
/// ```
impl<E: Engine> Context<E> {
    surveys! {
        /// Waits until each variable has met `cmp`.
        wait_until_all() -> () = All, true, drop;
        /// Waits until a variable meets `cmp` and returns its index, or `None` for an empty set.
        wait_until_any() -> Option<usize> = Any, true, |result| (result as usize).checked_sub(1);
        /// Waits until at least one variable meets `cmp`, writes the indices of all that do, and
        /// returns their count. `indices` needs room for every variable.
        wait_until_some(indices) -> usize = Some, true, |result| result as usize;
        /// Whether every variable meets `cmp` now.
        test_all() -> bool = All, false, |result| result != 0;
        /// The index of a variable that meets `cmp` now.
        test_any() -> Option<usize> = Any, false, |result| (result as usize).checked_sub(1);
        /// Writes the indices of the variables that meet `cmp` now, and returns their count.
        /// `indices` needs room for every variable.
        test_some(indices) -> usize = Some, false, |result| result as usize;
    }

    #[inline(always)]
    fn survey<'a, T: Integer>(
        &self,
        call: Call,
        set: impl WaitSet<'a, T, E>,
        cmp: Cmp<impl Operand<T, E>>,
        indices: Option<Local>,
        quorum: Quorum,
        blocking: bool,
    ) -> Result<u64, E::Error> {
        self.perform(call, |check| {
            let (variables, mask) = set.parts();
            let count = variables.len();
            let (relation, operand) = Relation::split::<T, _>(cmp);
            let (wanted, values) = match operand.parts() {
                Ok(value) => (value.to_word(), NONE),
                Err(values) => (0, check.prefix::<T>(values.source(), count)?),
            };
            Ok(Survey {
                variables: check.own(variables, count)?.addr,
                count,
                wanted,
                mask: mask.map_or(Ok(NONE), |mask| check.prefix::<u8>(mask.source(), count))?,
                values,
                indices: indices.map_or(Ok(NONE), |indices| check.prefix::<usize>(indices, count))?,
                relation,
                quorum,
                blocking,
            })
        })
    }
}
