//! The state of one PE, which its world, teams, buffers and modules share.

use std::sync::atomic::AtomicU64;
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use rocshmem_core::backend::Watch;
use rocshmem_core::{Call, Cause, Fault};

use crate::backend::Memory;
use crate::backend::cuda::Cuda;
use crate::bootstrap::Hub;
use crate::config::Settings;
use crate::control::Control;
use crate::error::{Error, ErrorKind};
use crate::watch::Watcher;

pub(crate) struct Pe {
    /// Unset only while init runs. It is dropped first, because a GPU maps the control memory.
    pub memory: OnceLock<Memory>,
    pub control: Control,
    pub watcher: Watcher,
    pub hub: Hub,
    pub settings: Settings,
    /// Offsets of buffers dropped since the last collective allocation.
    pub dropped: Mutex<Vec<usize>>,
    /// One bit for each team slot in use.
    pub team_slots: Mutex<u128>,
    /// The number of collective launches so far.
    pub launches: AtomicU64,
}

impl Pe {
    pub fn new(control: Control, hub: Hub, settings: Settings) -> Arc<Self> {
        let (memory, dropped, launches, team_slots) = Default::default();
        Arc::new(Self { memory, control, watcher: Watcher::new(), hub, settings, dropped, team_slots, launches })
    }

    pub fn number(&self) -> usize {
        self.control.pe
    }

    pub fn cuda(&self) -> Option<&Cuda> {
        match self.memory.get()? {
            Memory::Cuda(cuda) => Some(cuda),
            Memory::Host { .. } => None,
        }
    }

    /// An error that leaves the job running.
    #[cold]
    pub fn error(&self, call: Call, kind: ErrorKind) -> Error {
        Error::new(Some(self.number()), call, kind)
    }

    /// Fails the job, because peers may be waiting for what this PE could not do.
    #[cold]
    pub fn fail(&self, fault: Fault) -> Error {
        let earlier = self.failure(fault.call);
        self.raise(fault);
        earlier.unwrap_or_else(|| self.error(fault.call, ErrorKind::Fault(fault.cause)))
    }

    /// Fails the job because the driver or the operating system failed.
    #[cold]
    pub fn fail_with(&self, call: Call, kind: ErrorKind) -> Error {
        self.raise(call.fault(match kind {
            ErrorKind::Driver { code, .. } => Cause::Device { code: code.into() },
            _ => Cause::Resources,
        }));
        self.error(call, kind)
    }

    /// The error for `call`, if the job has failed.
    pub fn failure(&self, call: Call) -> Option<Error> {
        let (pe, fault) = self.control.failure()?;
        Some(if pe == self.number() && (call == Call::launch || call == fault.call) {
            self.error(fault.call, ErrorKind::Fault(fault.cause))
        } else {
            self.error(call, ErrorKind::JobFailed { pe, fault })
        })
    }
}
