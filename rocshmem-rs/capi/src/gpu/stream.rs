//! The `_on_stream` calls.

use std::ffi::{c_int, c_void};

use rocshmem::{Kind, Op, Pointer, Reduction, Result, Stream};

use crate::address::Address;
use crate::handle::Handle;
use crate::routine::{Caller, Routine};
use crate::signal::operator;
use crate::wait::comparison;

/// Has `work` queue a call on the program's stream, for `team`.
fn queue(routine: Routine, team: Handle, stream: *mut c_void, work: impl FnOnce(Stream<'_>, Caller<'_>) -> Result<()>) {
    let caller = routine.on(team);
    // SAFETY: the program vouches for its stream, and for the graphs that it captures there.
    let stream = unsafe { routine.session().world.stream_from_raw(stream) };
    routine.check(stream.and_then(|stream| work(stream.on(caller.context)?, caller)));
}

/// Evaluates `$work` with `$local` as the bytes at `$address`, which need not be symmetric.
macro_rules! with_local {
    ($caller:ident, $address:ident, $bytes:ident, |$local:ident| $work:expr) => {
        if $caller.owns($address.0) {
            let $local = $caller.sym::<u8>($address, $bytes);
            $work
        } else {
            // SAFETY: the program vouches for its buffer.
            let $local = unsafe { Pointer::new($address.0 as *const u8, $bytes) }?;
            $work
        }
    };
}

for_header! {
    fn put_on_stream as "rocshmem_putmem_on_stream"(
        routine, dest: Address, source: Address, bytes: usize, pe: c_int, stream: *mut c_void,
    ) {
        queue(routine, Handle::WORLD, stream, |stream, caller| {
            with_local!(caller, source, bytes, |source| stream.put(caller.sym(dest, bytes), source, pe as usize))
        });
    }

    fn get_on_stream as "rocshmem_getmem_on_stream"(
        routine, dest: Address, source: Address, bytes: usize, pe: c_int, stream: *mut c_void,
    ) {
        queue(routine, Handle::WORLD, stream, |stream, caller| {
            with_local!(caller, dest, bytes, |dest| stream.get(dest, caller.sym(source, bytes), pe as usize))
        });
    }

    fn put_signal_on_stream as "rocshmem_putmem_signal_on_stream"(
        routine, dest: Address, source: Address, bytes: usize, word: Address, value: u64, op: c_int, pe: c_int,
        stream: *mut c_void,
    ) {
        queue(routine, Handle::WORLD, stream, |stream, caller| {
            let (dest, word, signal) = (caller.sym(dest, bytes), caller.sym(word, 1), operator(routine, op, value));
            with_local!(caller, source, bytes, |source| stream.put_signal(dest, source, word, signal, pe as usize))
        });
    }

    fn signal_on_stream as "rocshmem_signal_op_on_stream"(
        routine, word: Address, value: u64, op: c_int, pe: c_int, stream: *mut c_void,
    ) {
        queue(routine, Handle::WORLD, stream, |stream, caller| {
            stream.signal(caller.sym(word, 1), operator(routine, op, value), pe as usize)
        });
    }

    fn wait_on_stream as "rocshmem_signal_wait_until_on_stream"(
        routine, word: Address, cmp: c_int, value: u64, stream: *mut c_void,
    ) {
        queue(routine, Handle::WORLD, stream, |stream, caller| {
            stream.wait_until(caller.sym(word, 1), comparison(routine, cmp, value))
        });
    }

    fn quiet_on_stream as "rocshmem_quiet_on_stream"(routine, stream: *mut c_void) {
        queue(routine, Handle::WORLD, stream, |stream, _| stream.quiet());
    }

    fn barrier_on_stream as "rocshmem_barrier_on_stream"(routine, team: Handle, stream: *mut c_void) {
        queue(routine, team, stream, |stream, _| stream.barrier());
    }

    fn broadcast_on_stream as "rocshmem_broadcastmem_on_stream"(
        routine, team: Handle, dest: Address, source: Address, bytes: usize, root: c_int, stream: *mut c_void,
    ) {
        queue(routine, team, stream, |stream, caller| {
            stream.broadcast(caller.sym::<u8>(dest, bytes), caller.sym(source, bytes), root as usize)
        });
    }

    fn fcollect_on_stream as "rocshmem_fcollectmem_on_stream"(
        routine, team: Handle, dest: Address, source: Address, bytes: usize, stream: *mut c_void,
    ) {
        queue(routine, team, stream, |stream, caller| {
            stream.fcollect(caller.sym::<u8>(dest, bytes.saturating_mul(caller.n_pes())), caller.sym(source, bytes))
        });
    }

    fn alltoall_on_stream as "rocshmem_alltoallmem_on_stream"(
        routine, team: Handle, dest: Address, source: Address, bytes: usize, stream: *mut c_void,
    ) {
        queue(routine, team, stream, |stream, caller| {
            let bytes = bytes.saturating_mul(caller.n_pes());
            stream.alltoall(caller.sym::<u8>(dest, bytes), caller.sym(source, bytes))
        });
    }

    fn reduce_on_stream as "rocshmem_reduce_on_stream"(
        routine, kind: Kind, op: Op, team: Handle, dest: Address, source: Address, bytes: usize, stream: *mut c_void,
    ) {
        let reduction = Reduction::new(kind, op).expect("the header pairs only what goes together");
        queue(routine, team, stream, |stream, caller| {
            stream.reduce(caller.sym::<u8>(dest, bytes), caller.sym(source, bytes), reduction)
        });
    }
}
