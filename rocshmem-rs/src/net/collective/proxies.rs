//! Threads that take part in collectives for kernels. One is started whenever all are in one.

use std::thread;

use crossbeam_channel::{Receiver, Sender, bounded};
use rocshmem_core::Call;
use rocshmem_core::backend::{Command, Job, Local, scratch};

use crate::error::{ErrorKind, Result};
use crate::net::side::Side;
use crate::pe::{Pe, Space};

/// Dropping it ends the threads that are idle.
pub(crate) struct Proxies(Sender<(Call, Command)>, Receiver<(Call, Command)>);

impl Default for Proxies {
    fn default() -> Self {
        let (sender, receiver) = bounded(0);
        Self(sender, receiver)
    }
}

impl Proxies {
    pub fn run(&self, pe: &Pe, call: Call, command: Command) -> Result<()> {
        if self.0.try_send((call, command)).is_ok() {
            return Ok(());
        }
        let (owner, later) = (pe.net().owner.clone(), self.1.clone());
        let work = move || {
            for (call, command) in std::iter::once((call, command)).chain(later) {
                // An error has failed the job, which ends the kernel's wait.
                let _ = owner.upgrade().map(|pe| answer(&pe, call, &command));
            }
        };
        let started = thread::Builder::new().name("rocshmem-team".into()).spawn(work);
        started.map(drop).map_err(|error| pe.fail_with(call, ErrorKind::system("start a collective's thread")(error)))
    }
}

fn answer(pe: &Pe, call: Call, command: &Command) -> Result<()> {
    let word = command.team().expect("the job is a collective").scratch + scratch::ANSWER;
    // SAFETY: the kernel vouches for the job, and waits for the answer.
    unsafe {
        let result = super::run(pe, Space::Heap, call, command)?;
        std::sync::atomic::fence(std::sync::atomic::Ordering::Release);
        Side::whole(Space::Heap, Local::heap(word, 8)).write(pe, call, &(result + 1).to_ne_bytes())
    }
}
