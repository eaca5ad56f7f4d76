//! Keeps the program's other threads from writing its variables while they move.
//!
//! The variables are made read-only. A thread that writes one faults, and tries again until its page has moved.

use std::ffi::{c_int, c_void};
use std::mem::zeroed;
use std::ptr::null_mut;
use std::time::{Duration, Instant};
use std::{fs, io, thread};

use rustix::mm::{MprotectFlags, mprotect};
use rustix::thread::{gettid, sched_yield};

use super::image::IMAGE;

/// The longest wait for running threads to take their faults.
const SETTLE: Duration = Duration::from_millis(100);

/// Blocks the calling thread's signals while it lives.
pub struct BlockedSignals(libc::sigset_t);

impl BlockedSignals {
    pub fn new() -> Self {
        // SAFETY: any bytes are a valid set.
        unsafe {
            let [mut all, mut before] = zeroed();
            libc::sigfillset(&mut all);
            libc::pthread_sigmask(libc::SIG_SETMASK, &all, &mut before);
            Self(before)
        }
    }
}

impl Drop for BlockedSignals {
    fn drop(&mut self) {
        // SAFETY: the set is the thread's earlier mask.
        unsafe { libc::pthread_sigmask(libc::SIG_SETMASK, &self.0, null_mut()) };
    }
}

/// While it lives, variables that have not been mapped anew are read-only.
pub struct Frozen {
    /// The program's own way with a fault.
    before: libc::sigaction,
    /// A handler that wrote a variable on this thread would wait for ever.
    _blocked: BlockedSignals,
}

/// A fault that is not ours also repeats, and so reaches the program's handler once that is back.
extern "C" fn try_again(_: c_int) {
    sched_yield();
}

impl Frozen {
    pub fn new() -> io::Result<Self> {
        let blocked = BlockedSignals::new();
        // SAFETY: zeros are an action with no flags, and the handler makes one system call.
        let frozen = unsafe {
            let [mut action, mut before]: [libc::sigaction; 2] = zeroed();
            (action.sa_sigaction, action.sa_flags) = (try_again as *const () as usize, libc::SA_ONSTACK);
            libc::sigaction(libc::SIGSEGV, &action, &mut before);
            Self { before, _blocked: blocked }
        };
        protect(MprotectFlags::READ).map(|()| frozen)
    }
}

impl Drop for Frozen {
    fn drop(&mut self) {
        // This matters only if the move has failed, and then the job is about to end.
        let _ = protect(MprotectFlags::READ | MprotectFlags::WRITE);
        settle();
        // SAFETY: it is the action that was there before.
        unsafe { libc::sigaction(libc::SIGSEGV, &self.before, null_mut()) };
    }
}

fn protect(flags: MprotectFlags) -> io::Result<()> {
    for pages in &IMAGE.variables {
        // SAFETY: every other writer goes through the handler.
        unsafe { mprotect(pages.range.start as *mut c_void, pages.range.len(), flags) }?;
    }
    Ok(())
}

/// Waits for threads that may have faulted and not yet reached the handler. One that sleeps has not.
fn settle() {
    let (start, own) = (Instant::now(), gettid().as_raw_nonzero().to_string());
    for task in fs::read_dir("/proc/self/task").into_iter().flatten().flatten().filter(|task| task.file_name() != *own)
    {
        let awake = || fs::read_to_string(task.path().join("status")).is_ok_and(|text| !text.contains("State:\tS"));
        while awake() && start.elapsed() < SETTLE {
            thread::sleep(Duration::from_millis(1));
        }
    }
}
