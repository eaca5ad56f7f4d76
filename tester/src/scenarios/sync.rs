//! Nobody leaves a sync early, and a team's sync holds no PE outside it.

use rocshmem_core::{Arch, Cmp, Ctx, Fault, Kernel, Signal, Sym, TeamRef, kernel};

use crate::probe::Probe;

kernel! {
    pub struct Syncs<'a> {
        probe: Probe<'a>,
        /// The PEs whose number is as odd or even as this one's.
        team: TeamRef<'a>,
        /// The syncs that this PE has entered.
        entered: Sym<'a, u64>,
        /// On PE 0, the odd PEs that have finished.
        finished: Sym<'a, u64>,
        all: bool,
    }
}

impl Kernel for Syncs<'_> {
    fn run(self, ctx: Ctx<impl Arch>) -> Result<(), Fault> {
        let (probe, world) = (self.probe, ctx.workgroup());
        let team = world.on(self.team);
        let members = if self.all { world } else { team };
        // PE 0 keeps the even team in its first sync until the odd team has been through all of its own.
        let hold = probe.thorough() && !self.all;
        if hold && ctx.my_pe() == 0 {
            world.wait_until(self.finished, Cmp::Eq(ctx.n_pes() as u64 / 2))?;
        }
        probe.time(&ctx, |iteration| {
            let checked = probe.thorough() || iteration == probe.iterations;
            probe.straggle(&members, iteration)?;
            if checked && world.lane() == 0 {
                ctx.store(self.entered, iteration + 1)?;
            }
            if self.all { team.sync_all() } else { team.sync() }?;
            let mut peers = members.share(if checked { members.n_pes() } else { 0 });
            peers.try_for_each(|pe| probe.check(&ctx, iteration, members.thread().g(self.entered, pe)? > iteration))
        })?;
        if hold && ctx.my_pe() % 2 == 1 { world.signal(self.finished, Signal::Add(1), 0) } else { Ok(()) }
    }
}

#[cfg(target_os = "linux")]
pub mod host {
    use super::Syncs;
    use crate::host::{Measured, Scenario, Sizes, Trial, Variant};

    pub const SYNC: Scenario = Scenario {
        name: "sync",
        about: "nobody leaves early; PEs outside the team are not held",
        variants: &[
            Variant::new("sync_all", &[16], Sizes::Fixed(0), |trial| run(trial, true)),
            Variant::new("team_sync", &[17], Sizes::Fixed(0), |trial| run(trial, false)),
        ],
    };

    fn run(trial: &Trial<'_>, all: bool) -> rocshmem::Result<Measured> {
        let (world, trial) = (trial.world, trial.alone().covering(2 * trial.world.n_pes()));
        let (_, team) = world.split_2d(2)?;
        let (entered, finished, record) = (world.signal_word()?, world.signal_word()?, trial.record()?);
        trial.launch(&record, 1, |probe| Syncs {
            probe,
            team: team.team(),
            entered: entered.sym(),
            finished: finished.sym(),
            all,
        })
    }
}
