//! Library setup, exit and query routines.

use std::env;
use std::ffi::c_int;
use std::sync::atomic::Ordering::Release;

use rocshmem::{Backend, Config, Placement};

use crate::address::Address;
use crate::handle::Handle;
use crate::routine::Routine;
use crate::{ending, session, statics};

const THREAD_MULTIPLE: c_int = 3;
const VENDOR: [u8; 12] = *b"rocshmem-rs\0";

fn init(routine: Routine) {
    session::open(routine, true, || {
        let config = Config::new().backend(Backend::Cpu).reserve(statics::room_needed());
        match Placement::on_this_machine() {
            // The program may start MPI after this call, so the library leaves it alone unless it needs it.
            Some(placement) if env::var_os("ROCSHMEM_PES_PER_NODE").is_none() => config.init_at(placement),
            _ => config.init(),
        }
    });
}

/// PE `pe`'s copy of `dest`, or null.
fn mapped(routine: Routine, team: Handle, dest: Address, pe: c_int) -> Address {
    let caller = routine.on(team);
    let variable = dest.place(routine).is_some_and(|place| !place.constant && place.room > 0);
    match pe as usize {
        pe if !variable || pe >= caller.n_pes() => Address::NULL,
        pe if pe == caller.my_pe() => dest,
        pe => {
            let peer = caller.check(caller.ptr(caller.sym::<u8>(dest, 1), pe));
            peer.map_or(Address::NULL, |peer| Address(peer.as_ptr() as usize))
        }
    }
}

fn exists(routine: Routine, pe: c_int) -> bool {
    (pe as usize) < routine.session().world.n_pes()
}

export! {
    fn "shmem_init"(routine) {
        init(routine);
    }

    fn "shmem_init_thread"(routine, requested: c_int, provided: Option<&mut c_int>) -> c_int {
        if !(0..=THREAD_MULTIPLE).contains(&requested) {
            routine.fail(format_args!("{requested} is not a thread level; use a SHMEM_THREAD_ constant"));
        }
        init(routine);
        *routine.required("provided", provided) = THREAD_MULTIPLE;
        0
    }

    fn "start_pes"(routine, _npes: c_int) {
        if session::current().is_none() {
            init(routine);
            ending::FINALIZE_AT_EXIT.store(true, Release);
        }
    }

    fn "shmem_finalize"(routine) {
        session::close(routine, false);
    }

    fn "shmem_global_exit"(_, status: c_int) -> ! {
        ending::end_job(status as u8)
    }

    fn "shmem_query_initialized"(routine, initialized: Option<&mut c_int>) {
        *routine.required("initialized", initialized) = session::current().is_some().into();
    }

    fn "shmem_query_thread"(routine, provided: Option<&mut c_int>) {
        *routine.required("provided", provided) = THREAD_MULTIPLE;
    }

    fn "shmem_my_pe"(routine) -> c_int {
        routine.session().world.my_pe() as c_int
    }

    fn "_my_pe"(routine) -> c_int {
        routine.session().world.my_pe() as c_int
    }

    fn "shmem_n_pes"(routine) -> c_int {
        routine.session().world.n_pes() as c_int
    }

    fn "_num_pes"(routine) -> c_int {
        routine.session().world.n_pes() as c_int
    }

    fn "shmem_pe_accessible"(routine, pe: c_int) -> c_int {
        exists(routine, pe).into()
    }

    fn "shmem_addr_accessible"(routine, addr: Address, pe: c_int) -> c_int {
        (exists(routine, pe) && addr.place(routine).is_some_and(|place| place.room > 0)).into()
    }

    fn "shmem_ptr"(routine, dest: Address, pe: c_int) -> Address {
        mapped(routine, Handle::WORLD, dest, pe)
    }

    fn "shmem_team_ptr"(routine, team: Handle, dest: Address, pe: c_int) -> Address {
        team.valid().map_or(Address::NULL, |team| mapped(routine, team, dest, pe))
    }

    fn "shmem_info_get_version"(routine, major: Option<&mut c_int>, minor: Option<&mut c_int>) {
        (*routine.required("major", major), *routine.required("minor", minor)) = (1, 6);
    }

    fn "shmem_info_get_name"(routine, name: Option<&mut [u8; VENDOR.len()]>) {
        *routine.required("name", name) = VENDOR;
    }

    // The specification leaves it to a profiler to do anything, and to read the further arguments.
    fn "shmem_pcontrol"(_, _level: c_int) {}
}
