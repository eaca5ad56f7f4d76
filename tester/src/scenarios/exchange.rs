//! Collectives that move data, by one workgroup, on a team that numbers the PEs backwards.
//!
//! In a thorough trial each iteration has its own part of the destination, so all are checked.

use rocshmem_core::{Arch, Ctx, Fault, Kernel, Span, Sym, TeamRef, kernel};

use crate::probe::{Probe, choices, part, ring, shift};

choices!(Op: Broadcast, Fcollect, Collect, Alltoall, Alltoalls, Alltoallv);

/// The strides of the strided all-to-all.
const DST_STRIDE: usize = 2;
const SRC_STRIDE: usize = 3;

kernel! {
    pub struct Exchange<'a> {
        probe: Probe<'a>,
        team: TeamRef<'a>,
        dst: Sym<'a, u8>,
        src: Sym<'a, u8>,
        /// What an alltoallv receives from each PE, then what it sends to each.
        spans: Sym<'a, Span>,
        size: usize,
        /// From one iteration's part of the destination to the next.
        pitch: usize,
        op: Op,
    }
}

/// A length from 0 to `size` that differs from pair to pair.
fn uneven(size: usize, sender: usize, receiver: usize) -> usize {
    size - size * ((sender + 2 * receiver) % 5) / 4
}

impl<'a> Exchange<'a> {
    fn time(
        self,
        ctx: &Ctx<impl Arch>,
        call: impl Fn(Sym<'a, u8>, Sym<'a, u8>, u64) -> Result<(), Fault>,
    ) -> Result<(), Fault> {
        self.probe.time(ctx, |iteration| {
            self.probe.straggle(&ctx.on(self.team), iteration + 1)?;
            call(self.dst.slice(iteration as usize * self.pitch..)?, self.src.slice(shift(iteration)..)?, iteration)
        })
    }
}

impl Kernel for Exchange<'_> {
    fn run(self, ctx: Ctx<impl Arch>) -> Result<(), Fault> {
        let (team, size) = (ctx.workgroup().on(self.team), self.size);
        let (me, n_pes) = (team.my_pe(), team.n_pes());
        match self.op {
            Op::Broadcast => self.time(&ctx, |dst, src, iteration| {
                team.broadcast(dst, part(src, 0, size)?, ring(iteration as usize, n_pes))
            }),
            Op::Fcollect => self.time(&ctx, |dst, src, _| team.fcollect(dst, part(src, 0, size)?)),
            Op::Collect => {
                self.time(&ctx, |dst, src, _| team.collect(dst, part(src, 0, uneven(size, me, 0))?).map(drop))
            }
            Op::Alltoall => self.time(&ctx, |dst, src, _| team.alltoall(dst, part(src, 0, size * n_pes)?)),
            Op::Alltoalls => self.time(&ctx, |dst, src, _| {
                let (dst, src) = (dst.slice(..dst.len() & !3)?.cast::<u32>()?, src.slice(..src.len() & !3)?.cast()?);
                team.alltoalls(dst, src, size / 4, DST_STRIDE, SRC_STRIDE)
            }),
            Op::Alltoallv => self
                .time(&ctx, |dst, src, _| team.alltoallv(dst, self.spans, src, self.spans.slice(n_pes..)?).map(drop)),
        }
    }
}

#[cfg(target_os = "linux")]
pub mod host {
    use super::{DST_STRIDE, Exchange, Op, SRC_STRIDE, Span, shift, uneven};
    use crate::host::{GUARD, Measured, Scenario, Sizes, Trial, Variant, bytes_of_pe};
    use crate::probe::MOST_SHIFT;

    pub const TEAM_BROADCAST: Scenario = Scenario {
        name: "team_broadcast",
        about: "broadcast from every root, whose own destination is written too",
        variants: &[Variant::new("broadcast", &[33], Sizes::PerPe(1), |trial| run(trial, Op::Broadcast))],
    };

    pub const TEAM_ALLTOALL: Scenario = Scenario {
        name: "team_alltoall",
        about: "all-to-all: plain, strided, and with unequal blocks; the size is that of one block",
        variants: &[
            Variant::new("alltoall", &[20], Sizes::PerPe(1), |trial| run(trial, Op::Alltoall)),
            Variant::new("alltoalls", &[21], Sizes::PerPe(4), |trial| run(trial, Op::Alltoalls)),
            Variant::new("alltoallv", &[], Sizes::PerPe(1), |trial| run(trial, Op::Alltoallv)),
        ],
    };

    pub const TEAM_FCOLLECT: Scenario = Scenario {
        name: "team_fcollect",
        about: "joins equal and unequal blocks of all PEs; the size is that of one block",
        variants: &[
            Variant::new("fcollect", &[19], Sizes::PerPe(1), |trial| run(trial, Op::Fcollect)),
            Variant::new("collect", &[18], Sizes::PerPe(1), |trial| run(trial, Op::Collect)),
        ],
    };

    fn run(trial: &Trial<'_>, op: Op) -> rocshmem::Result<Measured> {
        let (world, n_pes, size) = (trial.world, trial.world.n_pes(), trial.size);
        let trial = trial.alone().covering(if op == Op::Broadcast { n_pes } else { 1 });
        let team = world.split_strided(n_pes - 1, -1, n_pes)?.expect("every PE is a member");
        let me = team.my_pe();
        let (dst_blocks, src_blocks) = match op {
            Op::Broadcast => (1, 1),
            Op::Fcollect | Op::Collect => (n_pes, 1),
            Op::Alltoall | Op::Alltoallv => (n_pes, n_pes),
            Op::Alltoalls => (n_pes * DST_STRIDE, n_pes * SRC_STRIDE),
        };
        let (src_skew, dst_skew) = if op == Op::Alltoalls { (0, 0) } else { trial.skews() };
        let room = (dst_blocks * size).next_multiple_of(16) + 32;
        let (pitch, first_checked) = if trial.thorough { (room, 0) } else { (0, trial.iterations) };
        let (src, dst) = (
            trial.source(src_blocks * size + 16 + MOST_SHIFT)?,
            trial.guarded(trial.iterations as usize * pitch + room)?,
        );

        // An alltoallv stores its blocks in the reverse of PE order.
        let receives =
            (0..n_pes).map(|sender| Span { start: (n_pes - 1 - sender) * size, len: uneven(size, sender, me) });
        let sends = (0..n_pes).map(|receiver| Span { start: receiver * size, len: uneven(size, me, receiver) });
        let spans: Vec<_> = receives.chain(sends).collect();

        let (mut expected, mut collected) = (vec![GUARD; dst.len()], 0);
        for (sender, span) in spans[..n_pes].iter().enumerate() {
            let data = bytes_of_pe(trial.salt, n_pes - 1 - sender, src.len());
            for iteration in first_checked..=trial.iterations {
                let (to, from) =
                    (&mut expected[dst_skew + iteration as usize * pitch..], &data[src_skew + shift(iteration)..]);
                let mut place =
                    |at: usize, start: usize, len: usize| to[at..][..len].copy_from_slice(&from[start..][..len]);
                match op {
                    Op::Broadcast => place(0, 0, if iteration as usize % n_pes == sender { size } else { 0 }),
                    Op::Fcollect => place(sender * size, 0, size),
                    Op::Collect => place(collected, 0, uneven(size, sender, 0)),
                    Op::Alltoall => place(sender * size, me * size, size),
                    Op::Alltoalls => {
                        (0..size).step_by(4).for_each(|word| {
                            place((sender * size + word) * DST_STRIDE, (me * size + word) * SRC_STRIDE, 4)
                        });
                    }
                    Op::Alltoallv => place(span.start, me * size, span.len),
                }
            }
            collected += uneven(size, sender, 0);
        }

        let (spans, record) = (world.alloc_from(&spans)?, trial.record()?);
        let (to, from) = (dst.slice(dst_skew..)?, src.slice(src_skew..)?);
        let make =
            |probe| Exchange { probe, team: team.team(), dst: to, src: from, spans: spans.sym(), size, pitch, op };
        trial.launch(&record, 1, make)?.compare(&dst, &expected)
    }
}
