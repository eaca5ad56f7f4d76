//! The ways in which a PE ends other than by finalize: errors, `shmem_global_exit` and `exit`.

use std::ffi::{c_int, c_void};
use std::ptr::null_mut;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Acquire;
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::sync::{Once, OnceLock};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use rocshmem::Cause;

use crate::routine::Routine;
use crate::session;
use crate::statics::{BlockedSignals, is_forked_child};

const EXIT: Routine = Routine(&"exit");
const LOOK_EVERY: Duration = Duration::from_millis(100);
/// How long the program gets to end by itself once the job has failed.
const GRACE: Duration = Duration::from_millis(300);

/// The status with which the job has been ended.
static STATUS: OnceLock<u8> = OnceLock::new();
/// `start_pes` asks for this.
pub static FINALIZE_AT_EXIT: AtomicBool = AtomicBool::new(false);

unsafe extern "C" {
    fn on_exit(handler: extern "C" fn(c_int, *mut c_void), argument: *mut c_void) -> c_int;
}

/// Writes to standard error without a lock, which a forked child may find taken.
pub fn print(text: &str) {
    // SAFETY: the range is the text. There is nowhere to report a failure.
    unsafe { libc::write(libc::STDERR_FILENO, text.as_ptr().cast(), text.len()) };
}

/// Whether this process is on its way out of a job that has been ended.
pub fn has_begun() -> bool {
    STATUS.get().is_some()
}

/// Whether a call that cleans up should do nothing, because an exit handler or a destructor makes it
/// while the job is being ended, or in a forked child.
pub fn skips_clean_up() -> bool {
    has_begun() || is_forked_child()
}

/// Ends every PE with `status`.
pub fn end_job(status: u8) -> ! {
    if begin(status) {
        // SAFETY: no other thread of the library calls it.
        unsafe { libc::exit(status.into()) }
    }
    // This is an exit handler, or a thread that one may be waiting for.
    thread::sleep(GRACE);
    end_at_once()
}

/// Tells the other PEs to end, and returns whether this is the first call.
fn begin(status: u8) -> bool {
    if let Some(session) = session::current() {
        drop(session.world.global_exit(status));
    }
    STATUS.set(status).is_ok()
}

/// Ends the process without its exit handlers, which would pull data from under running threads.
fn end_at_once() -> ! {
    wind_up();
    // SAFETY: it only ends the process.
    unsafe { libc::_exit((*STATUS.wait()).into()) }
}

/// The last steps of a PE whose job has been ended.
fn wind_up() {
    // SAFETY: a null stream stands for all.
    let flush = || unsafe { libc::fflush(null_mut()) };
    // A thread that is blocked in a read holds its stream's lock, so the flush may never return.
    let (done, flushed) = mpsc::channel();
    match thread::Builder::new().spawn(move || done.send(flush())) {
        Ok(_) => _ = flushed.recv_timeout(GRACE),
        Err(_) => _ = flush(),
    }
    #[cfg(feature = "mpi")]
    if STATUS.get() == Some(&0) && !is_forked_child() {
        // The other PEs need this long to flush their own output.
        crate::mpi::abort_with_success(LOOK_EVERY + 2 * GRACE);
    }
}

extern "C" fn exiting(status: c_int, _: *mut c_void) {
    if session::current().is_none() || has_begun() {
        return;
    }
    if status as u8 != 0 {
        EXIT.say(format_args!("the program ended with status {status} before shmem_finalize, which ends the job"));
        begin(status as u8);
    } else if FINALIZE_AT_EXIT.load(Acquire) {
        session::close(EXIT, true);
    }
}

/// This runs after the program's exit handlers, any of which may finalize.
#[used]
#[unsafe(link_section = ".fini_array")]
static LAST_WORD: extern "C" fn() = {
    extern "C" fn last_word() {
        if is_forked_child() {
            return;
        }
        if has_begun() {
            return wind_up();
        }
        if session::current().is_some() {
            EXIT.say("the program ended without shmem_finalize; any PE that is still waiting will fail");
        }
        #[cfg(feature = "mpi")]
        crate::mpi::finalize();
    }
    last_word
};

/// A thread that ends this PE when the job has ended and the program, busy elsewhere, does not notice.
pub struct Sentry(Option<(Sender<()>, JoinHandle<()>)>);

impl Sentry {
    /// Starts to watch the session, and the process's exit.
    pub fn post(routine: Routine) -> Self {
        static HANDLER: Once = Once::new();
        // SAFETY: the library is never unloaded.
        HANDLER.call_once(|| _ = unsafe { on_exit(exiting, null_mut()) });

        let world = &routine.session().world;
        let (relief, relieved) = mpsc::channel();
        let watch = move || {
            let on_duty = |time| relieved.recv_timeout(time) == Err(RecvTimeoutError::Timeout);
            while on_duty(LOOK_EVERY) {
                let Some(error) = world.failure() else { continue };
                if on_duty(GRACE) && STATUS.set(error.exit_status()).is_ok() {
                    if !matches!(error.cause(), Some(Cause::Exit { .. })) {
                        print(&format!("PE {}: {}\n", world.my_pe(), error.kind()));
                    }
                    end_at_once();
                }
            }
        };
        // The thread inherits the mask, so the program's signals go to its own threads.
        let _blocked = BlockedSignals::new();
        let thread = thread::Builder::new().name("rocshmem sentry".into()).spawn(watch);
        let thread = thread.unwrap_or_else(|error| routine.fail(format_args!("cannot start a thread: {error}")));
        Self(Some((relief, thread)))
    }
}

impl Drop for Sentry {
    fn drop(&mut self) {
        if let Some((relief, thread)) = self.0.take() {
            drop(relief);
            thread.join().expect("the sentry does not panic");
        }
    }
}
