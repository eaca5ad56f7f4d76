//! Pairs of PEs bounce a counter. With an odd count, the last three pass it round.

use rocshmem_core::{Arch, Cmp, Ctx, Fault, Kernel, Sym, kernel};

use crate::probe::{LINE, Probe};

kernel! {
    pub struct PingPong<'a> {
        probe: Probe<'a>,
        balls: Sym<'a, u64>,
    }
}

/// The PEs that `pe` receives from and sends to, and whether it serves.
fn partners(pe: usize, n_pes: usize) -> (usize, usize, bool) {
    let first = (pe & !1).min((n_pes - 2) & !1);
    let last = if first + 3 == n_pes { first + 2 } else { first + 1 };
    (if pe == first { last } else { pe - 1 }, if pe == last { first } else { pe + 1 }, pe == first)
}

fn ball(salt: u64, sender: usize, iteration: u64) -> u64 {
    (iteration + 1) << 32 | (salt & 0xffff) << 16 | sender as u64
}

impl Kernel for PingPong<'_> {
    fn run(self, ctx: Ctx<impl Arch>) -> Result<(), Fault> {
        let (group, probe) = (ctx.workgroup(), self.probe);
        let (from, to, serves) = partners(ctx.my_pe(), ctx.n_pes());
        let (slot, mut seen) = (self.balls.at(group.index() * LINE), 0);
        probe.time(&ctx, |iteration| {
            if group.lane() != 0 {
                return Ok(());
            }
            let hit = || ctx.p(slot, ball(probe.salt, ctx.my_pe(), iteration), to);
            if serves {
                hit()?;
            }
            seen = ctx.wait_until(slot, Cmp::Ne(seen))?;
            if !serves {
                hit()?;
            }
            probe.check(&ctx, iteration, seen == ball(probe.salt, from, iteration))
        })
    }
}

#[cfg(target_os = "linux")]
pub mod host {
    use super::{LINE, PingPong, ball, partners};
    use crate::host::{Measured, Scenario, Sizes, Trial, Variant};

    pub const PING_PONG: Scenario = Scenario {
        name: "ping_pong",
        about: "pairs bounce a counter with p and a wait; the latency is a round trip",
        variants: &[Variant::new("round_trip", &[13], Sizes::Fixed(8), run)],
    };

    fn run(trial: &Trial<'_>) -> rocshmem::Result<Measured> {
        let (world, workgroups) = (trial.world, trial.grid.workgroups as usize);
        let (balls, record) = (world.alloc_zeroed(workgroups * LINE)?, trial.record()?);
        let mut line = [0; LINE];
        line[0] = ball(trial.salt, partners(world.my_pe(), world.n_pes()).0, trial.iterations);
        trial
            .launch(&record, workgroups, |probe| PingPong { probe, balls: balls.sym() })?
            .compare(&balls, &line.repeat(workgroups))
    }
}
