//! Barriers, and the collectives that move data. Teams and active sets share the bodies.

use std::ffi::c_int;

use rocshmem::Element;

use crate::address::Address;
use crate::handle::Handle;
use crate::rma::Blocks;
use crate::routine::Caller;
use crate::types::bytes;

#[inline(never)]
pub extern "C" fn broadcast(caller: Caller<'_>, dest: Address, source: Address, bytes: usize, root: c_int) {
    let source = caller.source::<u8>(source, bytes, caller.my_pe());
    caller.check(caller.broadcast(caller.sym(dest, bytes), source, root as usize));
}

#[inline(never)]
pub extern "C" fn collect(caller: Caller<'_>, dest: Address, source: Address, bytes: usize) {
    // The total is known only once the PEs have met, so the call gets all the room that there is.
    let room = dest.place(caller.routine).map_or(bytes, |place| place.room);
    caller.check(caller.collect(caller.sym::<u8>(dest, room), caller.source(source, bytes, caller.my_pe())));
}

#[inline(never)]
pub extern "C" fn fcollect(caller: Caller<'_>, dest: Address, source: Address, bytes: usize) {
    let dest = caller.sym::<u8>(dest, bytes.saturating_mul(caller.n_pes()));
    caller.check(caller.fcollect(dest, caller.source(source, bytes, caller.my_pe())));
}

#[inline(never)]
pub extern "C" fn alltoall(caller: Caller<'_>, dest: Address, source: Address, bytes: usize) {
    let bytes = bytes.saturating_mul(caller.n_pes());
    caller.check(caller.alltoall(caller.sym::<u8>(dest, bytes), caller.source(source, bytes, caller.my_pe())));
}

/// An `alltoalls` of elements of `SIZE` bytes.
#[inline(never)]
pub extern "C" fn alltoalls<const SIZE: usize>(
    caller: Caller<'_>,
    dest: Address,
    source: Address,
    dst: isize,
    sst: isize,
    count: usize,
) where
    [u8; SIZE]: Element,
{
    let all = Blocks { size: 1, dst, sst, block: 1, count: count.saturating_mul(caller.n_pes()) };
    let [to, from] = all.spans(caller.routine);
    let (dest, source) = (caller.sym::<[u8; SIZE]>(dest, to), caller.source(source, from, caller.my_pe()));
    caller.check(caller.alltoalls(dest, source, count, dst as usize, sst as usize));
}

/// The routines for elements of `$type`, whose verb stands between `$before` and `$after`.
macro_rules! collectives {
    ($($before:literal)* _ $after:literal, $type:ty) => {
        export! {
            fn "shmem_" $($before)* "broadcast" $after(
                routine, team: Handle, dest: Address, source: Address, count: usize, root: c_int,
            ) -> c_int {
                broadcast(routine.on(team), dest, source, bytes::<$type>(count), root);
                0
            }

            fn "shmem_" $($before)* "alltoalls" $after(
                routine, team: Handle, dest: Address, source: Address, dst: isize, sst: isize, count: usize,
            ) -> c_int {
                alltoalls::<{ size_of::<$type>() }>(routine.on(team), dest, source, dst, sst, count);
                0
            }
        }
        contiguous!($($before)* "collect" $after, $type, collect);
        contiguous!($($before)* "fcollect" $after, $type, fcollect);
        contiguous!($($before)* "alltoall" $after, $type, alltoall);
    };
}

macro_rules! contiguous {
    ($($name:literal)+, $type:ty, $body:ident) => {
        export! {
            fn "shmem_" $($name)+(routine, team: Handle, dest: Address, source: Address, count: usize) -> c_int {
                $body(routine.on(team), dest, source, bytes::<$type>(count));
                0
            }
        }
    };
}

macro_rules! typed {
    ($name:literal, $type:ty) => {
        collectives!($name "_" _ "", $type);
    };
}

rma_types!(typed);
collectives!(_ "mem", u8);

export! {
    fn "shmem_barrier_all"(routine) {
        routine.check(routine.on(Handle::WORLD).barrier_all());
    }

    fn "shmem_sync_all"(routine) {
        routine.check(routine.on(Handle::WORLD).sync_all());
    }

    fn "shmem_team_sync"(routine, team: Handle) -> c_int {
        routine.check(routine.on(team).sync());
        0
    }
}
