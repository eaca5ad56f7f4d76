//! A call in progress: its name, its context, and how it fails.

use std::fmt::Display;
use std::ops::Deref;

use rocshmem::{Cause, Context, Error, ErrorKind, Host, Result};

use crate::handle::{self, Handle};
use crate::session::{self, Session};
use crate::{ending, statics};

/// The name of the C routine that the program called. It fits in one register.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Routine(pub &'static &'static str);

/// A routine, and the handle of the team or context that it is to run on.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Request {
    pub handle: Handle,
    pub routine: Routine,
}

/// A routine on its context, to which it dereferences.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Caller<'a> {
    pub context: &'a Context<Host>,
    pub routine: Routine,
}

impl Routine {
    #[inline(always)]
    pub fn request(self, handle: Handle) -> Request {
        Request { handle, routine: self }
    }

    /// This routine on the context of a team or context handle.
    #[inline(never)]
    pub extern "C" fn on(self, handle: Handle) -> Caller<'static> {
        self.request(handle).caller()
    }

    /// The library's state. It ends the process if there is none.
    pub fn session(self) -> &'static Session {
        session::current().unwrap_or_else(|| {
            self.fail(if statics::is_forked_child() {
                "this process is a forked child, not a PE"
            } else {
                "the library is not initialized; make this call between shmem_init and the last shmem_finalize"
            })
        })
    }

    /// Writes a line on standard error, in one piece.
    pub fn say(self, message: impl Display) {
        let pe = session::latest_pe().or_else(|| rocshmem::launched_pe().ok().flatten()).unwrap_or(0);
        ending::print(&format!("PE {pe}: {}: {message}\n", self.0));
    }

    /// Says why the call failed, and ends the job.
    #[cold]
    #[inline(never)]
    pub fn fail(self, message: impl Display) -> ! {
        self.say(message);
        ending::end_job(1)
    }

    /// The value of a Rust call that must succeed.
    #[inline(always)]
    pub fn check<T>(self, outcome: Result<T>) -> T {
        match outcome {
            Ok(value) => value,
            Err(error) => self.give_up(error),
        }
    }

    #[cold]
    #[inline(never)]
    fn give_up(self, error: Error) -> ! {
        match error.kind() {
            // The PE that ended the job has said what there is to say.
            _ if matches!(error.cause(), Some(Cause::Exit { .. })) => ending::end_job(error.exit_status()),
            &ErrorKind::Fault(Cause::BadPe { pe, n_pes }) if (pe as isize) < 0 => {
                self.fail(format_args!("there is no PE {}; the team has PEs 0 to {}", pe as isize, n_pes - 1))
            }
            kind => self.fail(kind),
        }
    }

    /// A pointer argument that must not be null.
    pub fn required<T>(self, name: &str, pointer: Option<T>) -> T {
        pointer.unwrap_or_else(|| self.fail(format_args!("{name} is a null pointer")))
    }
}

impl Request {
    #[inline(always)]
    pub fn caller(self) -> Caller<'static> {
        Caller { context: &handle::entry(self.routine, self.handle).context, routine: self.routine }
    }
}

impl Caller<'_> {
    /// The value of a Rust call that must succeed.
    #[inline(always)]
    pub fn check<T>(self, outcome: Result<T>) -> T {
        self.routine.check(outcome)
    }
}

impl Deref for Caller<'_> {
    type Target = Context<Host>;

    #[inline(always)]
    fn deref(&self) -> &Context<Host> {
        self.context
    }
}
