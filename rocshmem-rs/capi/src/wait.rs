//! Point-to-point synchronization routines.

use std::ffi::c_int;

use rocshmem::{Cmp, Host, Integer, Operand, Source, Sym, WaitSet};

use crate::address::{Address, Near, Pointer};
use crate::handle::Handle;
use crate::routine::Routine;

const NE: c_int = 2;

#[inline(always)]
pub fn comparison<V>(routine: Routine, cmp: c_int, value: V) -> Cmp<V> {
    match cmp {
        1 => Cmp::Eq(value),
        NE => Cmp::Ne(value),
        3 => Cmp::Gt(value),
        4 => Cmp::Ge(value),
        5 => Cmp::Lt(value),
        6 => Cmp::Le(value),
        _ => routine.fail(format!("{cmp} is not a comparison; use a SHMEM_CMP_ constant")),
    }
}

#[inline(never)]
pub extern "C" fn wait_until<T: Integer>(ivar: Address, cmp: c_int, value: T, routine: Routine) -> T {
    let caller = routine.request(Handle::WORLD).caller();
    caller.check(caller.wait_until(caller.sym(ivar, 1), comparison(routine, cmp, value)))
}

#[inline(never)]
extern "C" fn test<T: Integer>(ivar: Address, cmp: c_int, value: T, routine: Routine) -> c_int {
    let caller = routine.request(Handle::WORLD).caller();
    caller.check(caller.test(caller.sym(ivar, 1), comparison(routine, cmp, value))).into()
}

/// Variables, with a mask if the program passed one.
struct Set<'m, T: 'static>(Sym<'static, T>, Option<&'m [u8]>);

impl<T> WaitSet<'static, T, Host> for Set<'_, T> {
    fn parts(self) -> (Sym<'static, T>, Option<impl Source<u8, Host>>) {
        (self.0, self.1)
    }
}

/// What a set is compared with: one value, or a vector.
struct Wanted<T, V>(Result<T, V>);

impl<T> Operand<T, Host> for Wanted<T, Near<T>> {
    fn parts(self) -> Result<T, impl Source<T, Host>> {
        self.0
    }
}

/// The routine that looks at a set. Those for some have the array for the indices.
enum Survey {
    WaitAll,
    WaitAny,
    WaitSome(Pointer),
    TestAll,
    TestAny,
    TestSome(Pointer),
}

#[inline(never)]
fn survey<T: Integer>(
    routine: Routine,
    survey: Survey,
    ivars: Address,
    count: usize,
    status: Pointer,
    cmp: c_int,
    wanted: Result<T, Pointer>,
) -> usize {
    let caller = routine.on(Handle::WORLD);
    let ivars = caller.sym::<T>(ivars, count);
    let mask: Option<Vec<u8>> = (!status.is_null())
        .then(|| caller.read::<c_int>(status, count).iter().map(|&out| u8::from(out != 0)).collect());
    let set = Set(ivars, mask.as_deref());
    let cmp = comparison(routine, cmp, Wanted(wanted.map_err(|values| caller.near(values, count))));
    let index = |found: Option<usize>| found.unwrap_or(usize::MAX);
    caller.check(match survey {
        Survey::WaitAll => caller.wait_until_all(set, cmp).map(|()| 0),
        Survey::WaitAny => caller.wait_until_any(set, cmp).map(index),
        Survey::WaitSome(indices) => caller.wait_until_some(set, cmp, caller.near(indices, count)),
        Survey::TestAll => caller.test_all(set, cmp).map(usize::from),
        Survey::TestAny => caller.test_any(set, cmp).map(index),
        Survey::TestSome(indices) => caller.test_some(set, cmp, caller.near(indices, count)),
    })
}

macro_rules! single {
    ($name:literal, $type:ty) => {
        export! {
            fn "shmem_" $name "_wait_until"(routine, ivar: Address, cmp: c_int, value: $type) {
                wait_until(ivar, cmp, value, routine);
            }

            fn "shmem_" $name "_test"(routine, ivar: Address, cmp: c_int, value: $type) -> c_int {
                test(ivar, cmp, value, routine)
            }
        }
    };
}

/// Each routine on a set, and its vector form. `$finish` turns the survey's result into the routine's.
macro_rules! surveys {
    ($name:literal, $type:ty: $($op:literal $survey:ident $(($indices:ident))? -> $result:ty = $finish:expr;)+) => {
        export! {$(
            fn "shmem_" $name $op(
                routine, ivars: Address, count: usize, $($indices: Pointer,)? status: Pointer, cmp: c_int, value: $type,
            ) -> $result {
                $finish(survey(routine, Survey::$survey$(($indices))?, ivars, count, status, cmp, Ok(value)))
            }

            fn "shmem_" $name $op "_vector"(
                routine, ivars: Address, count: usize, $($indices: Pointer,)? status: Pointer, cmp: c_int, all: Pointer,
            ) -> $result {
                $finish(survey::<$type>(routine, Survey::$survey$(($indices))?, ivars, count, status, cmp, Err(all)))
            }
        )+}
    };
}

macro_rules! sets {
    ($name:literal, $type:ty) => {
        surveys! {
            $name, $type:
            "_wait_until_all" WaitAll -> () = (|_| ());
            "_wait_until_any" WaitAny -> usize = usize::from;
            "_wait_until_some" WaitSome(indices) -> usize = usize::from;
            "_test_all" TestAll -> c_int = (|all| all as c_int);
            "_test_any" TestAny -> usize = usize::from;
            "_test_some" TestSome(indices) -> usize = usize::from;
        }
    };
}

macro_rules! deprecated {
    ($name:literal, $type:ty) => {
        export! {
            fn "shmem_" $name "_wait"(routine, ivar: Address, value: $type) {
                wait_until(ivar, NE, value, routine);
            }
        }
    };
}

sync_types!(single);
sync_types!(sets);
old_integer_types!(deprecated);

export! {
    fn "shmem_wait"(routine, ivar: Address, value: i64) {
        wait_until(ivar, NE, value, routine);
    }

    fn "shmem_wait_until"(routine, ivar: Address, cmp: c_int, value: i64) {
        wait_until(ivar, cmp, value, routine);
    }
}
