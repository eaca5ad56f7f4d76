//! The engine of a stream. It notes a call's jobs, which are queued once all its checks have passed.

use std::cell::RefCell;

use rocshmem_core::backend::{Access, Action, Command, Job, Members};
use rocshmem_core::{Call, Context, Engine, Fault, Solo};
use rocshmem_kernels::Then;

use super::Stream;
use crate::error::{Error, Result};
use crate::host::Host;
use crate::world::World;

#[derive(Clone, Copy)]
struct Step {
    call: Call,
    command: Command,
    then: Then,
}

pub(super) struct Recorder<'a> {
    host: &'a Host,
    steps: RefCell<Vec<Step>>,
    /// Every heap address that the call has named.
    used: RefCell<Vec<usize>>,
}

// SAFETY: `owns` is the host's. A job runs later, but a stream passes on no result, and lends only memory that lasts.
unsafe impl Engine for Recorder<'_> {
    type Error = Error;

    fn error(&self, fault: Fault) -> Error {
        self.host.error(fault)
    }

    fn owns(&self, world: &Members, addr: usize) -> bool {
        self.used.borrow_mut().push(addr);
        self.host.owns(world, addr)
    }

    fn peer_offset(&self, entry: isize) -> isize {
        self.host.peer_offset(entry)
    }

    unsafe fn run<J: Job>(&self, call: Call, job: J) -> Result<u64> {
        self.note(call, job.into());
        Ok(0)
    }
}

impl Solo for Recorder<'_> {}

impl Recorder<'_> {
    fn note(&self, call: Call, command: Command) {
        let mut steps = self.steps.borrow_mut();
        self.used.borrow_mut().extend(command.team().map(|team| team.scratch));
        match (steps.last_mut(), command) {
            // The second job of a fetching call stores what the first fetched.
            (Some(Step { command: Command::Access(_), then, .. }), Command::Access(store)) => {
                *then = Then::Store(store.addr, store.width);
            }
            (Some(Step { command: Command::Transfer(_), then, .. }), Command::Notify(signal)) => {
                *then = Then::Signal(signal);
            }
            _ => steps.push(Step { call, command, then: Then::End }),
        }
    }
}

impl Step {
    /// Runs it as a host call.
    unsafe fn run(self, world: &World) -> Result<()> {
        // SAFETY: the caller vouches for the ranges.
        let run = |command: Command| unsafe { world.host().run(self.call, command) };
        let value = run(self.command)?;
        run(match self.then {
            Then::End => return Ok(()),
            Then::Store(addr, width) => Access { addr, value, action: Action::Store, width, fetches: false }.into(),
            Then::Signal(signal) => signal.into(),
        })
        .map(drop)
    }
}

impl Stream<'_> {
    /// Queues the one call that `make` makes. If its local side is `brief`, or pageable, it waits for
    /// the stream and then runs the call itself.
    pub(super) fn queue<R>(&self, brief: bool, make: impl FnOnce(&Context<Recorder<'_>>) -> Result<R>) -> Result<()> {
        let (host, team, world) = self.team.parts();
        // SAFETY: the teams are those of the host, which the recorder follows.
        let context = unsafe {
            Context::new(Recorder { host, steps: RefCell::default(), used: RefCell::default() }, *team, *world)
        };
        make(&context)?;
        let recorder = context.parts().0;
        self.queue_steps(brief, recorder.steps.take(), recorder.used.take())
    }

    fn queue_steps(&self, mut brief: bool, steps: Vec<Step>, used: Vec<usize>) -> Result<()> {
        let (pe, call, mut located) = (self.pe(), steps[0].call, steps.clone());
        if let Some(gpu) = pe.gpu() {
            let outcome = located.iter_mut().try_for_each(|step| gpu.locate(&mut step.command, |_, _| brief = true));
            outcome.map_err(|kind| pe.refuse_or_fail(call, kind))?;
        }
        // SAFETY: the call checked every range, and they last until the steps have run.
        let on_host = move |world: &World| steps.iter().try_for_each(|step| unsafe { step.run(world) });
        if brief {
            self.settle(call, "a slice or pageable memory; use symmetric, device or pinned memory")?;
            return on_host(self.world);
        }
        let teams = located.iter().filter_map(|step| Some(pe.gpu()?.bit_of(step.command.team()?)));
        self.submit(call, used, teams.fold(0, |all, team| all | team), on_host, |gpu, stream| {
            // SAFETY: as above, and the GPU can reach them.
            located.iter().try_for_each(|step| unsafe { gpu.enqueue(stream, step.call, step.command, step.then) })
        })
    }
}
