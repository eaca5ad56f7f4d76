//! The simulator: every lane is a coroutine, and a seeded schedule picks which one runs.
//!
//! Lanes change places between memory accesses. Memory itself is sequentially consistent, so the
//! simulator finds missing barriers and wrong orders of calls, but not missing fences.

mod lane;
mod schedule;

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use rocshmem_core::backend::{Members, Patience, Watch};
use rocshmem_core::{Call, Cause, Fault, Kernel};
use schedule::{Scheduler, Turn};

use crate::error::{ErrorKind, Result};
use crate::module::Grid;
use crate::pe::Pe;
use crate::watch::{now, rest};

/// The lanes that a whole job runs at once. Each stack takes two of the 65,530 mappings that Linux
/// allows a process by default, and all PEs may be in one process.
const LANES: u32 = 24 * 1024;

/// The most workgroups of `threads` threads that one PE runs at once.
pub(crate) fn capacity(threads: u32, n_pes: usize) -> u32 {
    (LANES / n_pes as u32 / threads).max(1)
}

/// Runs the grid. A fault goes on the board. If it is collective launch number `together`, only
/// the PE that holds its node's baton runs.
///
/// # Safety
/// `world` and the kernel's arguments must belong to `pe`.
pub(crate) unsafe fn launch(
    pe: &Pe,
    world: Members,
    grid: Grid,
    kernel: impl Kernel,
    together: Option<u64>,
) -> Result<()> {
    let mut seeds = fastrand::Rng::with_seed(pe.settings.sim_seed);
    let seed = seeds.u64(..) ^ (together.unwrap_or(0) << 16 | pe.number() as u64);
    let mut random = fastrand::Rng::with_seed(seed);
    // SAFETY: the caller's promise.
    let mut scheduler = unsafe { Scheduler::new(pe, world, grid, kernel, random.fork()) };
    let mut stall = Patience::default();
    let mut holds_baton = together.is_none() || pe.number() == pe.control.node.start;
    loop {
        scheduler
            .admit()
            .map_err(|error| pe.fail_with(Call::launch, ErrorKind::system("map a lane's stack")(error)))?;
        let turn = if holds_baton { Ok(()) } else { await_baton(pe) }.and_then(|()| match scheduler.turn()? {
            Turn::Stalled(waiting) => {
                let idle = pe.review_stall(&mut stall, waiting)?;
                // Sleeping with the baton would hold up the PE that this one waits for.
                rest(idle.filter(|_| together.is_none()).unwrap_or(0));
                Ok(false)
            }
            turn => {
                stall = Patience::default();
                Ok(matches!(turn, Turn::Finished))
            }
        });
        let finished = match turn {
            Ok(finished) => finished,
            Err(fault) => {
                pe.raise(fault);
                return Ok(());
            }
        };
        if let Some(number) = together {
            if finished {
                pe.control.slot().simulating.store(0, Relaxed);
            }
            let running: Vec<_> =
                pe.control.slots().iter().filter(|slot| slot.simulating.load(Relaxed) == number).collect();
            if let Some(next) = random.choice(running) {
                // Release: pairs with `await_baton`, so the next turn sees all of this one.
                next.baton.store(true, Release);
            }
            holds_baton = false;
        }
        if finished || pe.control.failure().is_some() {
            return Ok(());
        }
    }
}

fn await_baton(pe: &Pe) -> Result<(), Fault> {
    let (control, start) = (&pe.control, now());
    while !control.slot().baton.swap(false, Acquire) {
        let now = now();
        pe.look(now);
        if control.failure().is_some() {
            return Err(Call::launch.fault(Cause::JobFailed));
        }
        // A PE that left after its part of the launch cannot be holding the baton.
        if let Some(pe) =
            control.gone().filter(|&pe| control.slot_of(pe).is_some_and(|slot| slot.simulating.load(Relaxed) != 0))
        {
            return Err(Call::launch.fault(Cause::Gone { pe }));
        }
        rest(now - start);
    }
    Ok(())
}
