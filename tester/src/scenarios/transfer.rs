//! Puts and gets: every group moves its own slots to or from the next PE of a team.

use rocshmem_core::{Arch, Ctx, Fault, Kernel, Scope, Sym, TeamRef, args, kernel};

use crate::probe::{Probe, choices, part, ring, shift};

choices!(Op: Get, GetNbi, Put, PutNbi, P, G);

args! {
    pub struct Transfers<'a> {
        probe: Probe<'a>,
        team: TeamRef<'a>,
        dst: Sym<'a, u8>,
        src: Sym<'a, u8>,
        /// The messages that each group issued.
        issued: Sym<'a, u64>,
        size: usize,
        /// From one slot to the next.
        pitch: usize,
        /// Slots that a group fills before a quiet; with 1, it quiets only after a batch.
        window: usize,
        op: Op,
        /// Groups take different peers.
        spread: bool,
    }
}

/// How many PEs ahead a group's peer is.
fn distance(spread: bool, group: usize) -> usize {
    1 + if spread { group } else { 0 }
}

impl Transfers<'_> {
    /// `one` moves one message.
    fn run<A: Arch, S: Scope>(
        self,
        group: Ctx<A, S>,
        one: impl Fn(&Ctx<A, S>, Sym<'_, u8>, Sym<'_, u8>, usize) -> Result<(), Fault>,
    ) -> Result<(), Fault> {
        let (group, index) = (group.on(self.team), group.index());
        let (active, mut issued) = (index < self.issued.len(), 0);
        let pe = ring(group.my_pe() + distance(self.spread, index), group.n_pes());
        self.probe.time(&group.thread(), |iteration| {
            if active {
                for start in (0..self.window).map(|slot| (index * self.window + slot) * self.pitch) {
                    one(
                        &group,
                        part(self.dst, start, self.size)?,
                        part(self.src, start + shift(iteration), self.size)?,
                        pe,
                    )?;
                    issued += 1;
                }
                if self.window > 1 {
                    group.quiet()?;
                }
            }
            Ok(())
        })?;
        if active && group.lane() == 0 { group.thread().store(self.issued.at(index), issued) } else { Ok(()) }
    }

    fn bulk<A: Arch, S: Scope>(self, group: Ctx<A, S>) -> Result<(), Fault> {
        match self.op {
            Op::Get => self.run(group, |group, dst, src, pe| group.get(dst, src, pe)),
            Op::GetNbi => self.run(group, |group, dst, src, pe| group.get_nbi(dst, src, pe)),
            Op::Put => self.run(group, |group, dst, src, pe| group.put(dst, src, pe)),
            _ => self.run(group, |group, dst, src, pe| group.put_nbi(dst, src, pe)),
        }
    }
}

macro_rules! kernels {
    ($($name:ident: |$all:ident, $ctx:ident| $body:expr;)+) => {$(
        kernel! {
            pub struct $name<'a> {
                all: Transfers<'a>,
            }
        }

        impl Kernel for $name<'_> {
            const WAITS: bool = false;

            fn run(self, $ctx: Ctx<impl Arch>) -> Result<(), Fault> {
                let $all = self.all;
                $body
            }
        }
    )+};
}

kernels! {
    ByThread: |all, ctx| all.bulk(ctx);
    ByWave: |all, ctx| all.bulk(ctx.wave());
    ByWorkgroup: |all, ctx| all.bulk(ctx.workgroup());
    ByElement: |all, ctx| all.run(ctx, |ctx, dst, src, pe| {
        let (dst, src) = (dst.cast::<u64>()?, src.cast::<u64>()?);
        if all.op == Op::P { ctx.p(dst, ctx.load(src)?, pe) } else { ctx.store(dst, ctx.g(src, pe)?) }
    });
}

#[cfg(target_os = "linux")]
pub mod host {
    use rocshmem::{Result, Team};

    use super::{ByElement, ByThread, ByWave, ByWorkgroup, Op, Transfers, distance};
    use crate::host::{GUARD, Measured, Scenario, Sizes, Trial, Variant, bytes_of_pe};
    use crate::probe::{Level, MOST_SHIFT, shift};

    /// The four bulk variants, numbered from `$first`, and any more.
    macro_rules! bulk {
        ($first:literal, $run:expr $(, $more:expr)*) => {
            &[
                Variant::new("get", &[$first], Sizes::From(1), |trial| $run(trial, Op::Get)),
                Variant::new("get_nbi", &[$first + 1], Sizes::From(1), |trial| $run(trial, Op::GetNbi)),
                Variant::new("put", &[$first + 2], Sizes::From(1), |trial| $run(trial, Op::Put)),
                Variant::new("put_nbi", &[$first + 3], Sizes::From(1), |trial| $run(trial, Op::PutNbi)),
                $($more),*
            ]
        };
    }

    pub const PRIMITIVE: Scenario = Scenario {
        name: "primitive",
        about: "transfers by single threads",
        variants: bulk!(
            0,
            |trial, op| Plan::new(trial, op).run(),
            Variant::new("p", &[23], Sizes::Fixed(8), |trial| Plan::new(trial, Op::P).run()),
            Variant::new("g", &[24], Sizes::Fixed(8), |trial| Plan::new(trial, Op::G).run())
        ),
    };

    pub const PRIMITIVE_MR: Scenario = Scenario {
        name: "primitive_mr",
        about: "message rate: windows of 64 non-blocking puts, then a quiet",
        variants: &[Variant::new("put_nbi", &[40], Sizes::From(1), |trial| {
            Plan { window: (trial.memory() / trial.size).clamp(2, 64), ..Plan::new(trial, Op::PutNbi) }.run()
        })],
    };

    pub const EXTENDED_PRIMITIVES: Scenario = Scenario {
        name: "extended_primitives",
        about: "transfers by whole workgroups",
        variants: bulk!(25, |trial, op| Plan { level: Level::Workgroup, ..Plan::new(trial, op) }.run()),
    };

    pub const WAVE_LEVEL_PRIMITIVES: Scenario = Scenario {
        name: "wave_level_primitives",
        about: "transfers by whole waves, a partial last wave too",
        variants: bulk!(29, |trial: &Trial<'_>, op| Plan { level: Level::Wave, ..Plan::new(&trial.ragged(), op) }
            .run()),
    };

    pub const TEAM_CTX_PRIMITIVE: Scenario = Scenario {
        name: "team_ctx_primitive",
        about: "transfers on a team that numbers the PEs backwards",
        variants: bulk!(35, |trial: &Trial<'_>, op| {
            let n_pes = trial.world.n_pes();
            let backwards = trial.world.split_strided(n_pes - 1, -1, n_pes)?;
            Plan { backwards: backwards.as_ref(), ..Plan::new(trial, op) }.run()
        }),
    };

    pub const SWARM: Scenario = Scenario {
        name: "swarm",
        about: "every thread gets its own slice at once, from its own choice of PE",
        variants: &[Variant::new("get", &[4], Sizes::PerThread(1), |trial| {
            Plan { spread: true, ..Plan::new(trial, Op::Get) }.run()
        })],
    };

    struct Plan<'a> {
        trial: &'a Trial<'a>,
        op: Op,
        level: Level,
        window: usize,
        spread: bool,
        backwards: Option<&'a Team>,
    }

    impl<'a> Plan<'a> {
        fn new(trial: &'a Trial<'a>, op: Op) -> Self {
            Self { trial, op, level: Level::Thread, window: 1, spread: false, backwards: None }
        }

        fn run(self) -> Result<Measured> {
            let Self { trial, op, level, window, spread, .. } = self;
            let Trial { world, size, .. } = *trial;
            let by_element = matches!(op, Op::P | Op::G);
            let (src_skew, dst_skew) = if by_element { (0, 0) } else { trial.skews() };
            let (pitch, groups) = (size.next_multiple_of(16) + 16, trial.active(level, size * window));
            let len = 128 + groups * window * pitch + 16 + MOST_SHIFT;
            let (src, dst, issued) = (trial.source(len)?, trial.guarded(len)?, world.alloc_zeroed(groups)?);

            let (team, record) = (self.backwards.unwrap_or(world).team(), trial.record()?);
            let (to, from) = (dst.slice(128 + dst_skew..)?, src.slice(src_skew..)?);
            let all = |probe| Transfers {
                probe,
                team,
                dst: to,
                src: from,
                issued: issued.sym(),
                size,
                pitch,
                window,
                op,
                spread,
            };
            let measured = match level {
                _ if by_element => trial.launch(&record, groups, |probe| ByElement { all: all(probe) }),
                Level::Thread => trial.launch(&record, groups * window, |probe| ByThread { all: all(probe) }),
                Level::Wave => trial.launch(&record, groups, |probe| ByWave { all: all(probe) }),
                Level::Workgroup => trial.launch(&record, groups, |probe| ByWorkgroup { all: all(probe) }),
            }?;

            let mut sources = vec![Vec::new(); world.n_pes()];
            let mut expected = vec![GUARD; len];
            for slot in 0..groups * window {
                let origin = self.origin(slot / window);
                if sources[origin].is_empty() {
                    sources[origin] = bytes_of_pe(trial.salt, origin, len);
                }
                let data = &sources[origin][src_skew + slot * pitch + shift(trial.iterations)..][..size];
                expected[128 + dst_skew + slot * pitch..][..size].copy_from_slice(data);
            }
            measured.compare(&dst, &expected)?.compare(&issued, &vec![(trial.iterations + 1) * window as u64; groups])
        }

        /// The world PE whose data ends up in this PE's slots of `group`.
        fn origin(&self, group: usize) -> usize {
            let world = self.trial.world;
            let ahead = matches!(self.op, Op::Get | Op::GetNbi | Op::G) == self.backwards.is_none();
            let distance = distance(self.spread, group) % world.n_pes();
            (world.my_pe() + if ahead { distance } else { world.n_pes() - distance }) % world.n_pes()
        }
    }
}
