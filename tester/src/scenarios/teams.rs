//! Teams up to the limit. The time is that of replacing a team and running a kernel on it.

use rocshmem_core::{Arch, Ctx, Fault, Kernel, Sym, TeamRef, kernel};

kernel! {
    /// Every member adds its world number plus one on the team's first PE, and reads the sum back.
    pub struct UseTeam<'a> {
        team: TeamRef<'a>,
        sum: Sym<'a, u64>,
        seen: Sym<'a, u64>,
    }
}

impl Kernel for UseTeam<'_> {
    fn run(self, world: Ctx<impl Arch>) -> Result<(), Fault> {
        let ctx = world.on(self.team);
        ctx.add(self.sum, world.my_pe() as u64 + 1, 0)?;
        ctx.barrier()?;
        ctx.store(self.seen, ctx.fetch(self.sum, 0)?)
    }
}

#[cfg(target_os = "linux")]
pub mod host {
    use rocshmem::{ErrorKind, Grid, MAX_TEAMS, Result, Team};

    use super::UseTeam;
    use crate::host::{Measured, Scenario, Sizes, Trial, Variant};

    pub const TEAM_CTX_INFRA: Scenario = Scenario {
        name: "team_ctx_infra",
        about: "teams up to the limit, one more refused, slots reused, each usable",
        variants: &[Variant::new("split", &[39], Sizes::Fixed(0), run)],
    };

    fn run(trial: &Trial<'_>) -> Result<Measured> {
        let (world, n_pes) = (trial.world, trial.world.n_pes());
        let split = |backwards: bool| {
            let team =
                if backwards { world.split_strided(n_pes - 1, -1, n_pes) } else { world.split_strided(0, 1, n_pes) };
            team.map(|team| team.expect("every PE is a member"))
        };
        let mut complaint = None;
        let mut try_out = |team: &Team, backwards: bool| {
            let words = world.alloc_zeroed(2)?;
            trial.module.launch_all(
                Grid::new(1, 1),
                UseTeam { team: team.team(), sum: words.slice(..1)?, seen: words.slice(1..)? },
            )?;
            let total = (n_pes * (n_pes + 1) / 2) as u64;
            let leads = world.my_pe() == if backwards { n_pes - 1 } else { 0 };
            let (found, expected) = (words.to_vec()?, [if leads { total } else { 0 }, total]);
            if found != expected {
                complaint = Some(format!("a team's sums are {found:?}, not {expected:?}"));
            }
            Ok(())
        };

        let mut teams = (0..MAX_TEAMS).map(|index| split(index % 2 == 1)).collect::<Result<Vec<_>>>()?;
        let refused = split(false).is_err_and(|error| matches!(error.kind(), ErrorKind::TooManyTeams));
        if trial.thorough {
            teams.iter().enumerate().try_for_each(|(index, team)| try_out(team, index % 2 == 1))?;
        }
        let mut measured = trial.time_on_host(|iteration| {
            teams.remove(0);
            teams.push(split(iteration % 2 == 0)?);
            try_out(&teams[MAX_TEAMS - 1], iteration % 2 == 0)
        })?;
        if let Some(why) = complaint.or((!refused).then(|| "a team past the limit was not refused".into())) {
            measured.reject(why);
        }
        Ok(measured)
    }
}
