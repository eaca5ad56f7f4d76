//! Work that is queued on streams, and the thread that watches over it.

use std::sync::Arc;
use std::sync::mpsc::{self, RecvTimeoutError::Timeout};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use parking_lot::Mutex;
use rocshmem_core::Call;
use rocshmem_core::backend::{Members, Note, Waiting, Watch, scratch};

use super::device::Owned;
use super::driver::{Resource, Result};
use super::queue::wait;
use super::{Gpu, gate};
use crate::error::ErrorKind;
use crate::pe::Pe;
use crate::watch::now;

/// How often the lookout wakes.
const ROUND: Duration = Duration::from_millis(10);
/// A call clears out finished work each time that this much more has been queued, so that events are reused.
const BATCH: usize = 256;

struct Work {
    call: Call,
    stream: usize,
    /// One bit for the slot of each team that it makes a collective on.
    teams: u128,
    /// It follows the work on the stream.
    event: Owned,
    _kept: Box<dyn Send>,
    _running: gate::Running,
}

#[derive(Default)]
pub(super) struct Pending {
    work: Mutex<Vec<Work>>,
    spare_events: Mutex<Vec<Owned>>,
}

impl Gpu {
    /// Has `enqueue` put work on `stream`, and keeps `kept` until that has run. The GPU must be selected.
    ///
    /// The work goes behind what other streams have queued for any of `teams`. Collectives that
    /// overtook each other on one PE would meet the wrong ones on the rest.
    ///
    /// # Safety
    /// The stream must be alive, and not capturing.
    pub unsafe fn submit(
        &self,
        pe: &Pe,
        call: Call,
        stream: usize,
        teams: u128,
        kept: Box<dyn Send>,
        enqueue: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        let (device, spare) = (&self.device, self.pending.spare_events.lock().pop());
        let event = match spare {
            Some(event) => event,
            // SAFETY: the event is new.
            None => unsafe { device.own(Resource::Event, device.event()?) },
        };
        let mut unordered = teams;
        for earlier in self.pending.work.lock().iter().rev() {
            if earlier.teams & unordered != 0 && earlier.stream != stream {
                // SAFETY: the caller vouches for the stream, and the event is alive.
                unsafe { device.follow(stream, earlier.event.handle) }?;
            }
            unordered &= !earlier.teams;
            if unordered == 0 {
                break;
            }
        }
        let running = gate::running();
        // SAFETY: the caller vouches for the stream.
        unsafe {
            if let Err(kind) = enqueue().and_then(|()| device.record(stream, event.handle)) {
                // A part may be queued with no event behind it. It ends soon once the job has failed.
                pe.raise(call.fault(kind.cause()));
                let _ = self.finish(pe, call, stream);
                return Err(kind);
            }
        }
        let mut work = self.pending.work.lock();
        work.push(Work { call, stream, teams, event, _kept: kept, _running: running });
        if work.len().is_multiple_of(BATCH) {
            drop(work);
            self.sweep(pe);
        }
        Ok(())
    }

    /// Lets go of the work that has run, and tells whether that was all. A fault of the GPU fails the job.
    pub fn sweep(&self, pe: &Pe) -> bool {
        let mut work = self.pending.work.lock();
        if work.is_empty() {
            return true;
        }
        let Ok(_current) = self.device.enter().map_err(|kind| pe.fail_with(Call::synchronize, kind)) else {
            return false;
        };
        let mut busy = Vec::new();
        let has_ended = |work: &mut Work| {
            // SAFETY: the event is alive.
            let happened = || unsafe { self.device.has_happened(work.event.handle) };
            // After a fault nothing more runs.
            let ended = !busy.contains(&work.stream)
                && happened().map_err(|kind| pe.fail_with(work.call, kind)).unwrap_or(true);
            if !ended && !busy.contains(&work.stream) {
                busy.push(work.stream);
            }
            ended
        };
        let events: Vec<_> = work.extract_if(.., has_ended).map(|work| work.event).collect();
        self.pending.spare_events.lock().extend(events);
        work.is_empty()
    }

    /// The bit that stands for `team` in a set of teams.
    pub fn bit_of(&self, team: &Members) -> u128 {
        1 << ((team.scratch - self.heaps.layout.base) / scratch::BYTES)
    }

    /// Waits for the collectives that are queued on `team`, so that the host's comes after them.
    pub fn await_turn(&self, pe: &Pe, call: Call, team: &Members) {
        let is_free = || self.pending.work.lock().iter().all(|work| work.teams & self.bit_of(team) == 0);
        // Once the job has failed, the collective does too.
        let _ = wait(pe, call, || Ok(is_free() || self.sweep(pe) || pe.control.failure().is_some()));
    }

    /// Waits for all queued work.
    pub fn drain(&self, pe: &Pe, call: Call) {
        // A GPU that cannot even be selected runs nothing more.
        if wait(pe, call, || if self.sweep(pe) { Ok(true) } else { self.device.enter().map(|_| false) }).is_err() {
            self.pending.work.lock().clear();
        }
    }
}

/// A thread that tells kernels of dead PEs, which a GPU cannot see, and looks into their long waits,
/// whatever the program's own threads are doing.
pub(crate) struct Lookout {
    pe: Arc<Pe>,
    stop: mpsc::Sender<()>,
    thread: Option<JoinHandle<()>>,
}

impl Lookout {
    pub fn start(pe: &Arc<Pe>) -> Result<Self> {
        let ((stop, stopped), watched) = (mpsc::channel(), pe.clone());
        let watch = move || {
            let mut last = Note::default();
            while let (Err(Timeout), Some(gpu)) = (stopped.recv_timeout(ROUND), watched.gpu()) {
                watched.look(now());
                gpu.sweep(&watched);
                let note @ Note { call, wanted, found, waited } = watched.control.note();
                if std::mem::replace(&mut last, note) != note {
                    watched.wait_is_long(now(), waited, Waiting { call: Call::numbered(call), wanted, found });
                }
            }
        };
        let thread = thread::Builder::new().name("rocshmem watch".into()).spawn(watch);
        Ok(Self { pe: pe.clone(), stop, thread: Some(thread.map_err(ErrorKind::system("start a thread"))?) })
    }
}

impl Drop for Lookout {
    /// The PE has left the job by now, which ends every wait that it has queued.
    fn drop(&mut self) {
        if let Some(gpu) = self.pe.gpu() {
            gpu.drain(&self.pe, Call::finalize);
        }
        // Both fail only if the thread has panicked, which it has then reported.
        let _ = (self.stop.send(()), self.thread.take().map(JoinHandle::join));
    }
}
