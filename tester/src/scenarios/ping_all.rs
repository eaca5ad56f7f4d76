//! Every PE raises a flag on every PE, and waits for all of its own.

use rocshmem_core::{Arch, Cmp, Ctx, Fault, Kernel, Sym, kernel};

use crate::probe::{Probe, part};

kernel! {
    pub struct PingAll<'a> {
        probe: Probe<'a>,
        /// For each workgroup two rows, used in turn, of one flag for each sender.
        flags: Sym<'a, u64>,
    }
}

fn flag(iteration: u64, sender: usize, receiver: usize) -> u64 {
    (iteration + 1) << 32 | (sender as u64) << 16 | receiver as u64
}

impl Kernel for PingAll<'_> {
    fn run(self, ctx: Ctx<impl Arch>) -> Result<(), Fault> {
        let (group, me, n_pes) = (ctx.workgroup(), ctx.my_pe(), ctx.n_pes());
        self.probe.time(&ctx, |iteration| {
            let row = part(self.flags, (group.index() * 2 + iteration as usize % 2) * n_pes, n_pes)?;
            self.probe.straggle(&ctx, iteration)?;
            for pe in group.share(n_pes) {
                ctx.p(row.at(me), flag(iteration, me, pe), pe)?;
            }
            group.wait_until_all(row, Cmp::Ge(flag(iteration, 0, 0)))?;
            for pe in group.share(n_pes) {
                self.probe.check(&ctx, iteration, ctx.load(row.at(pe))? == flag(iteration, pe, me))?;
            }
            Ok(())
        })
    }
}

#[cfg(target_os = "linux")]
pub mod host {
    use super::PingAll;
    use crate::host::{Measured, Scenario, Sizes, Trial, Variant};

    pub const PING_ALL: Scenario = Scenario {
        name: "ping_all",
        about: "all-to-all flags, with a new value each round",
        variants: &[Variant::new("flags", &[49], Sizes::Fixed(8), run)],
    };

    fn run(trial: &Trial<'_>) -> rocshmem::Result<Measured> {
        let messages = trial.grid.workgroups as usize * trial.world.n_pes();
        let (flags, record) = (trial.world.alloc_zeroed(2 * messages)?, trial.record()?);
        trial.launch(&record, messages, |probe| PingAll { probe, flags: flags.sym() })
    }
}
