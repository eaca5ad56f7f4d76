//! Distributed locks. A Rust lock is as large as a `long`, and free when it is zero.

use std::ffi::{c_int, c_long};

use rocshmem::Lock;

use crate::address::Address;
use crate::handle::Handle;

const _: () = assert!(size_of::<Lock>() == size_of::<c_long>());

export! {
    fn "shmem_set_lock"(routine, lock: Address) {
        let caller = routine.on(Handle::WORLD);
        caller.check(caller.set_lock(caller.sym(lock, 1)));
    }

    fn "shmem_test_lock"(routine, lock: Address) -> c_int {
        let caller = routine.on(Handle::WORLD);
        (!caller.check(caller.try_lock(caller.sym(lock, 1)))).into()
    }

    fn "shmem_clear_lock"(routine, lock: Address) {
        let caller = routine.on(Handle::WORLD);
        caller.check(caller.clear_lock(caller.sym(lock, 1)));
    }
}
