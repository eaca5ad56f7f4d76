//! The threads that watch over a GPU's kernels, whatever the program's own threads are doing.

use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::time::Duration;

use crossbeam_channel::RecvTimeoutError::Timeout;
use crossbeam_channel::{Sender, bounded};
use rocshmem_core::Call;
use rocshmem_core::backend::{Note, Waiting};

use super::driver::Result;
use crate::error::ErrorKind;
use crate::pe::Pe;
use crate::watch::now;

/// How often they wake.
const ROUND: Duration = Duration::from_millis(10);

pub(crate) struct Lookout {
    pe: Arc<Pe>,
    /// Dropping its sender ends a thread.
    threads: Vec<(Sender<()>, JoinHandle<()>)>,
}

impl Lookout {
    pub fn start(pe: &Arc<Pe>) -> Result<Self> {
        let mut lookout = Self { pe: pe.clone(), threads: Vec::new() };
        // A GPU cannot see dead PEs. This thread makes no driver call, so no waiting kernel can hold it up.
        lookout.every_round(|pe| pe.look(now()))?;
        let mut last = Note::default();
        lookout.every_round(move |pe| {
            pe.gpu().map(|gpu| gpu.sweep(pe));
            let note @ Note { call, wanted, found, waited } = pe.control.note();
            if std::mem::replace(&mut last, note) != note {
                pe.wait_is_long(now(), waited, Waiting { call: Call::numbered(call), wanted, found });
            }
        })?;
        Ok(lookout)
    }

    fn every_round(&mut self, mut work: impl FnMut(&Pe) + Send + 'static) -> Result<()> {
        let ((running, stopped), pe) = (bounded(0), self.pe.clone());
        let rounds = move || {
            while stopped.recv_timeout(ROUND) == Err(Timeout) {
                work(&pe);
            }
        };
        let thread = thread::Builder::new().name("rocshmem-watch".into()).spawn(rounds);
        self.threads.push((running, thread.map_err(ErrorKind::system("start a thread"))?));
        Ok(())
    }
}

impl Drop for Lookout {
    /// The PE has left the job by now, which ends every wait that it has queued.
    fn drop(&mut self) {
        if let Some(gpu) = self.pe.gpu() {
            gpu.drain(&self.pe, Call::finalize);
        }
        for (running, thread) in self.threads.drain(..).rev() {
            drop(running);
            // A panic there has been printed.
            let _ = thread.join();
        }
    }
}
