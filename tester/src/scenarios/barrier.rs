//! With one PE late each time, what was written before a barrier is seen after it.

use rocshmem_core::{Arch, Ctx, Fault, Kernel, Scope, Sym, kernel};

use crate::probe::{Level, Probe, at_level, part};

kernel! {
    pub struct Barriers<'a> {
        probe: Probe<'a>,
        /// Two rows, used in turn, of one word for each sender.
        marks: Sym<'a, u64>,
        level: Level,
    }
}

impl Barriers<'_> {
    fn round(self, group: Ctx<impl Arch, impl Scope>, iteration: u64) -> Result<(), Fault> {
        if group.index() != 0 {
            return Ok(());
        }
        let (ctx, n_pes) = (group.thread(), group.n_pes());
        let row = part(self.marks, iteration as usize % 2 * n_pes, n_pes)?;
        let mark = |sender: usize| self.probe.salt.wrapping_add(iteration << 16 | sender as u64);
        // Of the timed iterations only the last writes, so that the time is the barrier's.
        let peers = if self.probe.thorough() || iteration == self.probe.iterations { n_pes } else { 0 };
        self.probe.straggle(&group, iteration)?;
        for pe in group.share(peers) {
            ctx.p(row.at(ctx.my_pe()), mark(ctx.my_pe()), pe)?;
        }
        group.barrier_all()?;
        group.share(peers).try_for_each(|pe| self.probe.check(&ctx, iteration, ctx.load(row.at(pe))? == mark(pe)))
    }
}

impl Kernel for Barriers<'_> {
    fn run(self, ctx: Ctx<impl Arch>) -> Result<(), Fault> {
        at_level!(ctx, self.level, |group| self.probe.time(&ctx, |iteration| self.round(group, iteration)))
    }
}

#[cfg(target_os = "linux")]
pub mod host {
    use super::{Barriers, Level};
    use crate::host::{Measured, Scenario, Sizes, Trial, Variant};

    pub const BARRIER_ALL: Scenario = Scenario {
        name: "barrier_all",
        about: "with skewed arrivals, writes before the barrier are seen after it",
        variants: &[
            Variant::new("workgroup", &[15], Sizes::Fixed(0), |trial| run(trial, Level::Workgroup)),
            Variant::new("wave", &[], Sizes::Fixed(0), |trial| run(trial, Level::Wave)),
            Variant::new("thread", &[], Sizes::Fixed(0), |trial| run(trial, Level::Thread)),
        ],
    };

    fn run(trial: &Trial<'_>, level: Level) -> rocshmem::Result<Measured> {
        let trial = trial.alone().covering(2 * trial.world.n_pes());
        let (marks, record) = (trial.world.alloc_zeroed(2 * trial.world.n_pes())?, trial.record()?);
        trial.launch(&record, 1, |probe| Barriers { probe, marks: marks.sym(), level })
    }
}
