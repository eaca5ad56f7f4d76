//! Threads put to, or get from, seeded random slots of random PEs.
//!
//! A destination slot belongs to one thread and one peer, and always gets the same data, so the
//! outcome does not depend on the order.

use rocshmem_core::{Arch, Ctx, Fault, Kernel, Sym, args, kernel};

use crate::probe::{Probe, mix, part, ring};

/// The slots that each thread has for each peer.
const ROWS: usize = 4;

args! {
    pub struct Scatter {
        salt: u64,
        threads: usize,
        n_pes: usize,
        coalescing: u32,
        accessing: u32,
    }
}

impl Scatter {
    /// The peer and the row that a thread picks, if it takes part.
    fn pick(self, pe: usize, thread: usize, iteration: u64) -> Option<(usize, usize)> {
        let random =
            mix(self.salt, pe, iteration << 26 | (thread - ring(thread, self.coalescing as usize)) as u64) as usize;
        (thread % 64 < self.accessing as usize).then_some((ring(random >> 8, self.n_pes), random % ROWS))
    }

    fn slot(self, row: usize, pe: usize, thread: usize) -> usize {
        (row * self.n_pes + pe) * self.threads + thread
    }
}

kernel! {
    pub struct RandomAccess<'a> {
        probe: Probe<'a>,
        dst: Sym<'a, u8>,
        src: Sym<'a, u8>,
        scatter: Scatter,
        size: usize,
        put: bool,
    }
}

impl Kernel for RandomAccess<'_> {
    const WAITS: bool = false;

    fn run(self, ctx: Ctx<impl Arch>) -> Result<(), Fault> {
        let Self { scatter, size, .. } = self;
        self.probe.time(&ctx, |iteration| {
            let Some((peer, row)) = scatter.pick(ctx.my_pe(), ctx.index(), iteration) else { return Ok(()) };
            let (from, to) = if self.put { (ctx.my_pe(), peer) } else { (peer, ctx.my_pe()) };
            let dst = part(self.dst, scatter.slot(row, from, ctx.index()) * size, size)?;
            let src = part(self.src, scatter.slot(row, to, ctx.index()) * size, size)?;
            if self.put { ctx.put(dst, src, peer) } else { ctx.get(dst, src, peer) }
        })
    }
}

#[cfg(target_os = "linux")]
pub mod host {
    use std::collections::BTreeSet;

    use super::{ROWS, RandomAccess, Scatter};
    use crate::host::{GUARD, Measured, Scenario, Sizes, Trial, Variant, bytes_of_pe};
    use crate::probe::Level;

    pub const RANDOM_ACCESS: Scenario = Scenario {
        name: "random_access",
        about: "seeded scattered puts or gets to random PEs",
        variants: &[
            Variant::new("put", &[14], Sizes::PerThread(ROWS), |trial| run(trial, true)),
            Variant::new("get", &[14], Sizes::PerThread(ROWS), |trial| run(trial, false)),
        ],
    };

    fn run(trial: &Trial<'_>, put: bool) -> rocshmem::Result<Measured> {
        let threads = trial.groups(Level::Thread);
        let trial = trial.covering(4).limited((1 << 18) / threads);
        let (Trial { size, salt, options, .. }, me, n_pes) = (trial, trial.world.my_pe(), trial.world.n_pes());
        let scatter =
            Scatter { salt, threads, n_pes, coalescing: options.coalescing, accessing: options.thread_access };
        let len = ROWS * n_pes * threads * size;
        let (src, dst, record) = (trial.source(len)?, trial.guarded(len + 16)?, trial.record()?);

        let mut expected = vec![GUARD; dst.len()];
        for from in 0..n_pes {
            let data = bytes_of_pe(salt, from, len);
            let (actor, peer) = if put { (from, me) } else { (me, from) };
            for thread in 0..threads {
                let picks = (0..=trial.iterations).filter_map(|iteration| scatter.pick(actor, thread, iteration));
                for row in picks.filter(|pick| pick.0 == peer).map(|pick| pick.1).collect::<BTreeSet<_>>() {
                    let block = &data[scatter.slot(row, me, thread) * size..][..size];
                    expected[scatter.slot(row, from, thread) * size..][..size].copy_from_slice(block);
                }
            }
        }
        let messages = (0..threads).filter_map(|thread| scatter.pick(me, thread, 0)).count();
        let make = |probe| RandomAccess { probe, dst: dst.sym(), src: src.sym(), scatter, size, put };
        trial.launch(&record, messages, make)?.compare(&dst, &expected)
    }
}
