//! Errors, which say who failed, in which call, and why.

use std::{fmt, io};

use rocshmem_core::{Call, Cause, Fault};

/// The result of a host call.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Prints a line on standard error. Unlike `eprintln!` it makes one write, so the lines of different PEs do not mix.
pub fn print_line(line: impl fmt::Display) {
    let line = format!("{line}\n");
    eprint!("{line}");
}

/// Why a host call failed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum ErrorKind {
    /// An operation of this PE failed.
    #[error("{0}")]
    Fault(Cause),
    /// The job failed earlier, or on another PE. No later wait can succeed.
    #[error("the job failed on PE {pe}: {fault}")]
    JobFailed { pe: usize, fault: Fault },
    /// A collective call failed on another PE, and so on all.
    #[error("it failed on PE {pe}: {message}")]
    Elsewhere { pe: usize, message: String },
    /// A setting or an argument is not valid.
    #[error("{0}")]
    Invalid(String),
    /// The back end that was asked for cannot run here.
    #[error("{0}")]
    Unavailable(String),
    /// The PEs could not form a job.
    #[error("{0}")]
    Bootstrap(String),
    /// PEs disagree about a collective call.
    #[error("{0}")]
    Mismatch(String),
    /// The allocation does not fit under the heap's limit.
    #[error(
        "the symmetric heap is exhausted: {requested} bytes asked for, {free} of {limit} free; \
         free some buffers or raise ROCSHMEM_HEAP_SIZE"
    )]
    HeapExhausted { requested: usize, free: usize, limit: usize },
    /// No team slot is free on all PEs.
    #[error("there are already {} teams; drop one on every PE first", crate::MAX_TEAMS)]
    TooManyTeams,
    /// A system call failed.
    #[error("cannot {doing}: {source}")]
    System { doing: &'static str, source: io::Error },
    /// A call of the GPU driver failed.
    #[error("{function} failed with {name}")]
    Driver { function: &'static str, name: String, code: u32 },
}

impl ErrorKind {
    /// What other PEs are told when this fails the job.
    pub(crate) fn cause(&self) -> Cause {
        match *self {
            Self::Driver { code, .. } => Cause::Device { code: code.into() },
            _ => Cause::Resources,
        }
    }

    /// For `map_err` on a system call.
    pub(crate) fn system<E: Into<io::Error>>(doing: &'static str) -> impl FnOnce(E) -> Self {
        move |source| Self::System { doing, source: source.into() }
    }
}

struct Details {
    pe: Option<usize>,
    call: Call,
    kind: ErrorKind,
}

/// A failed host call.
pub struct Error(Box<Details>);

impl Error {
    #[cold]
    pub(crate) fn new(pe: Option<usize>, call: Call, kind: ErrorKind) -> Self {
        Self(Box::new(Details { pe, call, kind }))
    }

    /// Why the call failed.
    pub fn kind(&self) -> &ErrorKind {
        &self.0.kind
    }

    pub(crate) fn into_kind(self) -> ErrorKind {
        self.0.kind
    }

    /// The call that failed.
    pub fn call(&self) -> Call {
        self.0.call
    }

    /// The fault behind the error, whether it arose in this call or failed the job elsewhere.
    pub fn cause(&self) -> Option<Cause> {
        match self.0.kind {
            ErrorKind::Fault(cause) | ErrorKind::JobFailed { fault: Fault { cause, .. }, .. } => Some(cause),
            _ => None,
        }
    }

    /// The status that the process should exit with: that of `global_exit` if a PE called it, or 1.
    pub fn exit_status(&self) -> u8 {
        match self.cause() {
            Some(Cause::Exit { status }) => status as u8,
            _ => 1,
        }
    }
}

impl From<Fault> for Error {
    fn from(fault: Fault) -> Self {
        Self::new(None, fault.call, ErrorKind::Fault(fault.cause))
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(pe) = self.0.pe {
            write!(f, "PE {pe}: ")?;
        }
        write!(f, "{:?}: {}", self.0.call, self.0.kind)
    }
}

// `unwrap` and a `main` that returns an error print this form.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl std::error::Error for Error {}
