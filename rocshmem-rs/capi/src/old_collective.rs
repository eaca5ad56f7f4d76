//! The deprecated collectives, which run on an active set.

use std::ffi::c_int;

use rocshmem::Op;

use crate::active_set::ActiveSet;
use crate::address::Address;
use crate::collective::{alltoall, alltoalls, broadcast, collect, fcollect};
use crate::long_double::LongDouble;
use crate::reduce::{Fold, Foldable};
use crate::routine::{Caller, Routine};
use crate::types::bytes;

/// Exports routines that end with an active set. The first parameter receives the caller on its team.
macro_rules! export_with_set {
    ($(fn $($name:literal)+ ($caller:ident $(, $arg:ident: $type:ty)*) $body:block)+) => {
        export! {$(
            fn $($name)+(routine, $($arg: $type,)* start: c_int, log_stride: c_int, size: c_int, sync: Address) {
                ActiveSet(start, log_stride, size, sync).run(routine, |$caller| $body)
            }
        )+}
    };
}

/// Unlike a team's broadcast, it leaves the root's destination alone.
fn broadcast_to_others(caller: Caller<'_>, dest: Address, source: Address, bytes: usize, root: c_int) {
    if root as usize != caller.my_pe() {
        return broadcast(caller, dest, source, bytes, root);
    }
    let source = caller.source::<u8>(source, bytes, caller.my_pe());
    caller.check(caller.broadcast(source, source, caller.my_pe()));
}

macro_rules! sized {
    ($bits:literal, $type:ty) => {
        export_with_set! {
            fn "shmem_broadcast" $bits(caller, dest: Address, source: Address, count: usize, root: c_int) {
                broadcast_to_others(caller, dest, source, bytes::<$type>(count), root)
            }

            fn "shmem_collect" $bits(caller, dest: Address, source: Address, count: usize) {
                collect(caller, dest, source, bytes::<$type>(count))
            }

            fn "shmem_fcollect" $bits(caller, dest: Address, source: Address, count: usize) {
                fcollect(caller, dest, source, bytes::<$type>(count))
            }

            fn "shmem_alltoall" $bits(caller, dest: Address, source: Address, count: usize) {
                alltoall(caller, dest, source, bytes::<$type>(count))
            }

            fn "shmem_alltoalls" $bits(caller, dest: Address, source: Address, dst: isize, sst: isize, count: usize) {
                alltoalls::<{ size_of::<$type>() }>(caller, dest, source, dst, sst, count)
            }
        }
    };
}

rows!(sized: "32" u32, "64" u64);

export_with_set! {
    fn "shmem_barrier"(caller) {
        caller.check(caller.barrier())
    }

    fn "shmem_sync"(caller) {
        caller.check(caller.sync())
    }
}

#[inline(never)]
fn to_all<T: Foldable>(routine: Routine, set: ActiveSet, op: Op, dest: Address, source: Address, count: c_int) {
    let count = usize::try_from(count).unwrap_or_else(|_| routine.fail(format_args!("nreduce is negative: {count}")));
    set.run(routine, |caller| T::fold(caller, Fold::Reduce(op), dest, source, count));
}

macro_rules! reductions {
    ($name:literal, $type:ty: $($verb:literal $op:ident),+) => {
        export! {$(
            fn "shmem_" $name $verb "_to_all"(
                routine, dest: Address, source: Address, count: c_int,
                start: c_int, log_stride: c_int, size: c_int, _work: Address, sync: Address,
            ) {
                to_all::<$type>(routine, ActiveSet(start, log_stride, size, sync), Op::$op, dest, source, count)
            }
        )+}
    };
}

macro_rules! complex {
    ($name:literal, $type:ty) => {
        reductions!($name, $type: "_sum" Sum, "_prod" Product);
    };
}

macro_rules! real {
    ($name:literal, $type:ty) => {
        complex!($name, $type);
        reductions!($name, $type: "_max" Max, "_min" Min);
    };
}

macro_rules! integer {
    ($name:literal, $type:ty) => {
        real!($name, $type);
        reductions!($name, $type: "_and" And, "_or" Or, "_xor" Xor);
    };
}

old_integer_types!(integer);
float_types!(real);
real!("longdouble", LongDouble);
complex_types!(complex);
