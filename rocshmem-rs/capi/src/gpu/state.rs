//! What C++ kernels know of the job, and how it reaches them.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::ptr::null_mut;

use parking_lot::Mutex;
use rocshmem::{Backend, Config, World};
use rocshmem_core::backend::{Members, Status, scratch};

use super::{preload, sim};
use crate::handle::Handle;
use crate::routine::Routine;
use crate::session;

/// The default context. Each translation unit and module with device code has a copy.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct State {
    pub world: Members,
    pub status: Status,
    /// The addresses that this PE's allocations can have.
    pub heap: usize,
    pub heap_bytes: usize,
    /// The number of scratch spaces.
    pub team_slots: u32,
}

impl State {
    /// What a kernel finds outside a job.
    // SAFETY: it is made of integers.
    pub const NONE: Self = unsafe { std::mem::zeroed() };

    pub fn of(world: &World) -> Self {
        let (heap, status) = (world.heap_range(), world.kernel_status());
        Self {
            world: *world.parts().1,
            status: if world.info().backend == Backend::Sim { sim::own_record(status) } else { status },
            heap: heap.start,
            heap_bytes: heap.len(),
            team_slots: rocshmem::MAX_TEAMS as u32 + 2,
        }
    }
}

/// Null, or the runtime's words for what went wrong.
#[repr(transparent)]
struct Complaint(*const c_char);

impl Complaint {
    fn check(self, routine: Routine, doing: &str) {
        if !self.0.is_null() {
            // SAFETY: the header passes only the runtime's static strings.
            routine.fail(format_args!("cannot {doing}: {}", unsafe { CStr::from_ptr(self.0) }.to_string_lossy()));
        }
    }
}

/// A translation unit with device code. Its functions reach the CUDA or HIP runtime that it is linked with.
#[repr(C)]
struct Unit {
    version: *const c_char,
    backend: *const c_char,
    current_device: extern "C" fn(&mut c_int) -> Complaint,
    synchronize: extern "C" fn() -> Complaint,
    /// It may also give the `CUfunction` of one of its kernels.
    set_state: extern "C" fn(&State, &mut *mut c_void) -> Complaint,
}

// SAFETY: it never changes, and its strings are literals.
unsafe impl Sync for Unit {}

impl Unit {
    fn backend(&self) -> Backend {
        // SAFETY: it is a string literal.
        let name = unsafe { CStr::from_ptr(self.backend) };
        name.to_string_lossy().parse().expect("the header names a back end")
    }

    fn device(&self, routine: Routine) -> usize {
        let mut ordinal = 0;
        (self.current_device)(&mut ordinal).check(routine, "find the current GPU");
        ordinal as usize
    }
}

/// The units that are loaded, each with whether it has this job's state.
static UNITS: Mutex<Vec<(&Unit, bool)>> = Mutex::new(Vec::new());

/// A copy of the list. Failing runs the units' destructors, so no lock is held while one is at work.
fn units(with_state: bool) -> Vec<&'static Unit> {
    UNITS.lock().iter().filter(|(_, has)| *has == with_state).map(|&(unit, _)| unit).collect()
}

fn mark(unit: &Unit, with_state: bool) {
    UNITS.lock().iter_mut().filter(|(other, _)| std::ptr::eq(*other, unit)).for_each(|(_, has)| *has = with_state);
}

/// The back end that the program's kernels were compiled for, on its current GPU.
pub fn config(routine: Routine) -> Config {
    match units(false).first() {
        Some(unit) => Config::new().backend(unit.backend()).device(unit.device(routine)),
        None => Config::new().current_device(),
    }
}

/// Gives the state to each unit that lacks it.
pub fn bind(routine: Routine) {
    let world = &routine.session().world;
    let (info, state) = (world.info(), State::of(world));
    for unit in units(false) {
        if unit.backend() != info.backend {
            let (theirs, ours) = (unit.backend(), info.backend);
            routine.fail(format_args!("some kernels were compiled for {theirs}, and the job's heap is on {ours}"));
        }
        let current = unit.device(routine);
        if let Some(own) = info.ordinal.filter(|&own| own != current) {
            routine.fail(format_args!("GPU {current} is current, and this PE's heap is on GPU {own}"));
        }
        let mut kernel = null_mut();
        (unit.set_state)(&state, &mut kernel).check(routine, "give the kernels their context");
        if !kernel.is_null() {
            // SAFETY: the unit has just had it from the driver.
            unsafe { preload::beside(kernel) };
        }
        mark(unit, true);
    }
}

/// Waits for the program's kernels.
pub fn synchronize(routine: Routine) {
    if let Some(unit) = units(true).first() {
        let complaint = (unit.synchronize)();
        check_job(routine);
        complaint.check(routine, "finish this PE's kernels");
    }
}

/// Takes the state back, so that a later kernel fails and does not use memory that has gone.
pub fn unbind(routine: Routine) {
    for unit in units(true) {
        (unit.set_state)(&State::NONE, &mut null_mut()).check(routine, "take back the kernels' context");
        mark(unit, false);
    }
}

/// Ends this PE if the job has failed.
pub fn check_job(routine: Routine) {
    if let Some(error) = session::current().and_then(|session| session.world.failure()) {
        routine.check(Err(error))
    }
}

/// Writes `members` where kernels look for a team's, and returns the team's handle in C++.
fn describe(routine: Routine, team: Handle, members: impl FnOnce(Members) -> Members) -> u64 {
    let (world, Some(team)) = (&routine.session().world, team.valid()) else { return 0 };
    let own = *routine.on(team).parts().1;
    let (place, members) = ((own.scratch + scratch::MEMBERS) as *mut c_void, members(own));
    // SAFETY: the team's scratch space has room for them there.
    routine.check(unsafe { world.copy_bytes(place, (&raw const members).cast(), size_of::<Members>()) });
    let slot = (own.scratch - world.parts().1.scratch) / scratch::BYTES;
    (team.number() << 8 | (slot + 1)) as u64
}

/// Lets kernels use a team, and returns its handle in C++.
pub fn share(routine: Routine, team: Handle) -> u64 {
    describe(routine, team, |members| members)
}

for_header! {
    fn add_unit as "rocshmem_init"(routine, unit: &'static Unit) {
        // SAFETY: it is a string literal.
        let (theirs, ours) = (unsafe { CStr::from_ptr(unit.version) }.to_string_lossy(), env!("CARGO_PKG_VERSION"));
        if theirs != ours {
            routine.fail(format_args!("the program was built for rocshmem-rs {theirs}, and this is {ours}; rebuild it"));
        }
        UNITS.lock().push((unit, false));
    }

    fn remove_unit as "rocshmem_finalize"(_, unit: &Unit) {
        UNITS.lock().retain(|(other, _)| !std::ptr::eq(*other, unit));
    }

    fn selected as "rocshmem_select_device"(routine, complaint: Complaint) {
        complaint.check(routine, "select a GPU");
    }

    fn fits as "rocshmem_collective_launch"(routine, workgroups: u64, each: u32) {
        let capacity = routine.session().world.gpu_capacity(each).unwrap_or(0);
        if workgroups > capacity.into() {
            routine.fail(format_args!(
                "{workgroups} workgroups could wait for each other forever, because this PE can run only {capacity} at once"
            ));
        }
    }

    fn launched as "rocshmem_collective_launch"(routine, complaint: Complaint) {
        check_job(routine);
        complaint.check(routine, "launch the kernel");
    }

    fn synchronized as "rocshmem_stream_synchronize"(routine, complaint: Complaint) {
        check_job(routine);
        complaint.check(routine, "finish the stream's work");
    }

    fn share_team as "rocshmem_team_split"(routine, team: Handle) -> u64 {
        share(routine, team)
    }

    fn forget_team as "rocshmem_team_destroy"(routine, team: Handle) {
        describe(routine, team, |_| Members::default());
    }
}
