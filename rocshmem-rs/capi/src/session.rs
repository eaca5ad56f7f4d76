//! The state between the first init and the last finalize.

use std::ptr::null_mut;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::sync::atomic::{AtomicPtr, AtomicUsize};

use parking_lot::Mutex;
use rocshmem::{Buffer, Result, World};

use crate::active_set::ActiveSets;
use crate::ending::{self, Sentry};
use crate::handle::{self, Handle};
use crate::memory::Allocations;
use crate::routine::Routine;
use crate::{environment, statics};

/// What this process holds as a PE.
pub struct Session {
    pub allocations: Allocations,
    pub active_sets: ActiveSets,
    /// The allocation that holds the static variables.
    twin: Option<Buffer<u8>>,
    pub world: World,
}

/// The inits that no finalize has matched yet.
struct Opened {
    count: usize,
    sentry: Option<Sentry>,
}

static SESSION: AtomicPtr<Session> = AtomicPtr::new(null_mut());
static OPENED: Mutex<Opened> = Mutex::new(Opened { count: 0, sentry: None });
static LATEST_PE: AtomicUsize = AtomicUsize::new(usize::MAX);

/// This PE's number in the job that it is in, or was last in.
pub fn latest_pe() -> Option<usize> {
    Some(LATEST_PE.load(Acquire)).filter(|&pe| pe != usize::MAX)
}

/// The session, if the library is initialized.
pub fn current() -> Option<&'static Session> {
    // SAFETY: a program may make no call while its last finalize runs.
    unsafe { SESSION.load(Acquire).as_ref() }
}

/// Initializes the library on the world that `join` makes, or counts one more init. Collective.
///
/// `with_statics` makes the executable's variables symmetric, and needs a heap in host memory.
pub fn open(routine: Routine, with_statics: bool, join: impl FnOnce() -> Result<World>) {
    if statics::is_forked_child() {
        routine.session();
    }
    let mut opened = OPENED.lock();
    opened.count += 1;
    if opened.count > 1 {
        return;
    }
    let checked = environment::checks(routine);
    let world = routine.check(join());
    #[cfg(feature = "mpi")]
    let world = crate::mpi::adopt(world);
    LATEST_PE.store(world.my_pe(), Release);
    let twin = if with_statics { statics::share(routine, &world, checked) } else { None };
    handle::predefine(Handle::WORLD, &world);
    handle::predefine(Handle::SHARED, world.shared());
    let session = Session { allocations: Allocations::new(checked), active_sets: ActiveSets::default(), twin, world };
    SESSION.store(Box::into_raw(Box::new(session)), Release);
    opened.sentry = Some(Sentry::post(routine));
    environment::introduce(routine);
}

/// Matches one init with a barrier, or if it is the last or `all` is set, leaves the job. Collective.
pub fn close(routine: Routine, all: bool) {
    // An exit handler may call this while the job is being ended, or in a child.
    if ending::has_begun() || statics::is_forked_child() {
        return;
    }
    let world = &routine.session().world;
    let mut opened = OPENED.lock();
    opened.count = if all { 0 } else { opened.count - 1 };
    if opened.count > 0 {
        return routine.check(world.barrier_all());
    }
    routine.check(world.quiet());
    opened.sentry.take();
    handle::clear();
    // SAFETY: `open` made the box, and the sentry that borrowed it has stopped.
    let Session { twin, world, .. } = *unsafe { Box::from_raw(SESSION.swap(null_mut(), Release)) };
    let heap_limit = world.info().heap_limit;
    routine.check(world.finalize());
    if twin.is_some() {
        statics::withdraw(heap_limit);
    }
}

/// Drops out of the job without touching it, as a forked child must.
pub fn forget() {
    SESSION.store(null_mut(), Release);
    handle::forget();
}
