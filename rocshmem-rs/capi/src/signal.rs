//! Signaling operations.

use std::ffi::c_int;

use rocshmem::Signal;

use crate::address::{Address, Pointer};
use crate::handle::Handle;
use crate::routine::{Request, Routine};
use crate::wait::wait_until;

const SET: c_int = 16;
const ADD: c_int = 17;

#[inline(always)]
pub fn operator(routine: Routine, op: c_int, value: u64) -> Signal {
    match op {
        SET => Signal::Set(value),
        ADD => Signal::Add(value),
        _ => routine.fail(format!("{op} is not a signal operator; use SHMEM_SIGNAL_SET or SHMEM_SIGNAL_ADD")),
    }
}

#[inline(never)]
pub extern "C" fn put_signal(
    dest: Address,
    source: Pointer,
    bytes: usize,
    word: Address,
    value: u64,
    op: c_int,
    pe: c_int,
    request: Request,
) {
    let caller = request.caller();
    let signal = operator(caller.routine, op, value);
    let (dest, source) = (caller.sym::<u8>(dest, bytes), caller.near(source, bytes));
    caller.check(caller.put_signal(dest, source, caller.sym(word, 1), signal, pe as usize));
}

fn signal(request: Request, word: Address, signal: Signal, pe: c_int) {
    let caller = request.caller();
    caller.check(caller.signal(caller.sym(word, 1), signal, pe as usize));
}

export_with_ctx! {
    fn "signal_set"(request, word: Address, value: u64, pe: c_int) {
        signal(request, word, Signal::Set(value), pe);
    }

    fn "signal_add"(request, word: Address, value: u64, pe: c_int) {
        signal(request, word, Signal::Add(value), pe);
    }
}

export! {
    fn "shmem_signal_fetch"(routine, word: Address) -> u64 {
        let caller = routine.on(Handle::WORLD);
        caller.check(caller.signal_fetch(caller.sym(word, 1)))
    }

    fn "shmem_signal_wait_until"(routine, word: Address, cmp: c_int, value: u64) -> u64 {
        wait_until(word, cmp, value, routine)
    }
}
