//! Keeps a forked child out of its parent's symmetric memory, which it would otherwise share.
//!
//! `system`, `popen` and `posix_spawn` run no code of the program's in the child, and need none of this.

use std::cell::Cell;
use std::ffi::c_void;
use std::io;
use std::mem::ManuallyDrop;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use rustix::mm::{MapFlags, mmap};

use super::HOME;
use super::home::{Home, READ_WRITE, Snapshot};
use crate::routine::Routine;
use crate::session;

/// This process is a PE's child. Its variables are private, and it can make no call.
static FORKED: AtomicBool = AtomicBool::new(false);

thread_local! {
    /// The variables for the child. A static could not carry them, because the child may still share it.
    /// It has no destructor, so an exit handler can fork too.
    static SNAPSHOT: Cell<ManuallyDrop<Option<io::Result<Snapshot>>>> = const { Cell::new(ManuallyDrop::new(None)) };
}

/// Handlers that are registered first run closest to the fork, so the program's own see private variables.
#[used]
#[unsafe(link_section = ".init_array.00101")]
static REGISTER: extern "C" fn() = {
    extern "C" fn register() {
        // SAFETY: the handlers take no arguments.
        unsafe { libc::pthread_atfork(Some(before), Some(in_parent), Some(in_child)) };
    }
    register
};

pub fn is_forked_child() -> bool {
    FORKED.load(Relaxed)
}

fn take_snapshot() -> Option<io::Result<Snapshot>> {
    ManuallyDrop::into_inner(SNAPSHOT.take())
}

extern "C" fn before() {
    if !is_forked_child() {
        SNAPSHOT.set(ManuallyDrop::new(HOME.lock().as_ref().map(Home::snapshot)));
    }
}

extern "C" fn in_parent() {
    take_snapshot();
}

extern "C" fn in_child() {
    if let Err(error) = separate() {
        Routine(&"fork").say(format_args!("cannot give the child its own memory: {error}"));
        // SAFETY: exit handlers would write the parent's variables.
        unsafe { libc::_exit(1) }
    }
}

fn separate() -> io::Result<()> {
    if let Some(snapshot) = take_snapshot() {
        snapshot?.install()?;
        FORKED.store(true, Relaxed);
    }
    let Some(session) = session::current() else { return Ok(()) };
    FORKED.store(true, Relaxed);
    session::forget();
    if let Some((file, heaps)) = session.world.heap_file() {
        // A heap may be most of the machine's memory, so its pages are copied only when the child writes them.
        let flags = MapFlags::PRIVATE | MapFlags::FIXED | MapFlags::NORESERVE;
        // SAFETY: the same file appears at the same addresses.
        unsafe { mmap(heaps.start as *mut c_void, heaps.len(), READ_WRITE, flags, file, 0) }?;
    }
    Ok(())
}
