//! Workgroups of all PEs take one lock, and add to a counter under it with a plain get and put.

use rocshmem_core::{Arch, Ctx, Fault, Kernel, Lock, Sym, kernel};

use crate::probe::Probe;

kernel! {
    pub struct Contend<'a> {
        probe: Probe<'a>,
        lock: Sym<'a, Lock>,
        counter: Sym<'a, u64>,
    }
}

impl Kernel for Contend<'_> {
    fn run(self, ctx: Ctx<impl Arch>) -> Result<(), Fault> {
        let (group, home) = (ctx.workgroup(), ctx.n_pes() - 1);
        self.probe.time(&ctx, |iteration| {
            if iteration % 2 == 0 || !group.try_lock(self.lock)? {
                group.set_lock(self.lock)?;
            }
            if group.lane() + 1 == group.lanes() {
                let count = ctx.g(self.counter, home)?;
                self.probe.straggle(&ctx, iteration)?;
                ctx.p(self.counter, count + 1, home)?;
            }
            group.clear_lock(self.lock)
        })
    }
}

#[cfg(target_os = "linux")]
pub mod host {
    use super::Contend;
    use crate::host::{Measured, Scenario, Sizes, Trial, Variant};

    pub const LOCK: Scenario = Scenario {
        name: "lock",
        about: "a contended lock keeps a plain counter exact",
        variants: &[Variant::new("set_lock", &[], Sizes::Fixed(8), run)],
    };

    fn run(trial: &Trial<'_>) -> rocshmem::Result<Measured> {
        let (world, workgroups, trial) = (trial.world, trial.grid.workgroups as usize, trial.covering(8));
        // Processes that take turns on a GPU meet at the lock only in a long trial, and then pay a time slice each time.
        let trial = if world.info().processes_on_device > 1 { trial.limited(32) } else { trial };
        let (lock, counter, record) = (world.alloc_zeroed(1)?, world.alloc_zeroed(1)?, trial.record()?);
        let total = (world.n_pes() * workgroups) as u64 * (trial.iterations + 1);
        trial
            .launch(&record, workgroups, |probe| Contend { probe, lock: lock.sym(), counter: counter.sym() })?
            .compare(&counter, &[if world.next_pe() == 0 { total } else { 0 }])
    }
}
