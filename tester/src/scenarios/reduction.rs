//! Reductions and scans by one workgroup, on a team that numbers the PEs backwards.
//!
//! A thorough trial takes the element types in turn, each in its own part of the buffers.

use rocshmem_core::{Arch, Ctx, Fault, Kernel, Kind, Reduction, Sum, Sym, TeamRef, kernel};

use crate::probe::{Probe, choices, part};

choices!(Form: Reduce, FloatSum, Scatter, Inclusive, Exclusive);

const MOST_CASES: usize = Kind::ALL.len();

kernel! {
    pub struct Reductions<'a> {
        probe: Probe<'a>,
        team: TeamRef<'a>,
        dst: Sym<'a, u8>,
        src: Sym<'a, u8>,
        /// Each case's type, as an index into `Kind::ALL`, one in every four bits.
        kinds: u64,
        /// The operator, with any type.
        reduction: Reduction,
        /// The bytes of one source, and from one case to the next.
        len: usize,
        pitch: usize,
        form: Form,
    }
}

/// A timed trial switches between two cases.
fn case(thorough: bool, iteration: u64) -> usize {
    if thorough { iteration as usize % MOST_CASES } else { iteration as usize % 2 }
}

impl<'a> Reductions<'a> {
    fn time(
        self,
        ctx: &Ctx<impl Arch>,
        call: impl Fn(Sym<'a, u8>, Sym<'a, u8>, usize) -> Result<(), Fault>,
    ) -> Result<(), Fault> {
        self.probe.time(ctx, |iteration| {
            let case = case(self.probe.thorough(), iteration);
            self.probe.straggle(&ctx.on(self.team), iteration)?;
            call(part(self.dst, case * self.pitch, self.len)?, part(self.src, case * self.pitch, self.len)?, case)
        })
    }

    fn reduction(self, case: usize) -> Result<Reduction, Fault> {
        let kind = Kind::ALL.get(self.kinds as usize >> (4 * case) & 15);
        kind.and_then(|&kind| Reduction::new(kind, self.reduction.op())).ok_or(Fault::user(0))
    }
}

impl Kernel for Reductions<'_> {
    fn run(self, ctx: Ctx<impl Arch>) -> Result<(), Fault> {
        let team = ctx.workgroup().on(self.team);
        match self.form {
            Form::Reduce => self.time(&ctx, |dst, src, case| team.reduce(dst, src, self.reduction(case)?)),
            Form::FloatSum => self.time(&ctx, |dst, src, _| team.reduce(dst.cast::<f32>()?, src.cast()?, Sum)),
            Form::Scatter => self.time(&ctx, |dst, src, case| team.reduce_scatter(dst, src, self.reduction(case)?)),
            Form::Inclusive => self.time(&ctx, |dst, src, _| team.inclusive_scan(dst.cast::<u32>()?, src.cast()?)),
            Form::Exclusive => self.time(&ctx, |dst, src, _| team.exclusive_scan(dst.cast::<u32>()?, src.cast()?)),
        }
    }
}

#[cfg(target_os = "linux")]
pub mod host {
    use bytemuck::{Pod, bytes_of, pod_read_unaligned};
    use rocshmem::{Complex, Kind, Op, Reduction, Result, bf16, f16};

    use super::{Form, Reductions, case};
    use crate::host::{GUARD, Measured, Scenario, Sizes, Trial, Variant};
    use crate::probe::mix;

    macro_rules! variants {
        ($($name:literal $numbers:tt $form:ident $op:ident,)+) => {
            &[$(Variant::new($name, &$numbers, Sizes::PerPe(4), |trial| run(trial, Form::$form, Op::$op))),+]
        };
    }

    pub const TEAM_REDUCTION: Scenario = Scenario {
        name: "team_reduction",
        about: "every operator on every type, reduce-scatter and scans; the size is that of the result",
        variants: variants!(
            "sum" [34] FloatSum Sum,
            "product" [34] Reduce Product,
            "min" [34] Reduce Min,
            "max" [34] Reduce Max,
            "and" [34] Reduce And,
            "or" [34] Reduce Or,
            "xor" [34] Reduce Xor,
            "reduce_scatter" [] Scatter Sum,
            "inclusive_scan" [] Inclusive Sum,
            "exclusive_scan" [] Exclusive Sum,
        ),
    };

    fn run(trial: &Trial<'_>, form: Form, op: Op) -> Result<Measured> {
        let timed = if form == Form::FloatSum { Kind::F32 } else { Kind::U32 };
        let mut kinds = vec![timed; 2];
        if trial.thorough && matches!(form, Form::Reduce | Form::Scatter) {
            let fits = |&kind: &Kind| Reduction::new(kind, op).is_some() && trial.size.is_multiple_of(kind.size());
            kinds = Kind::ALL.iter().copied().filter(fits).collect();
            // Large sizes take only two types each, to stay quick.
            if trial.size > 32 << 10 {
                let first = trial.salt as usize % kinds.len();
                kinds.rotate_left(first);
                kinds.truncate(2);
            }
        }
        let measured = run_cases(trial, form, op, &kinds)?;
        if trial.thorough && form == Form::FloatSum {
            Ok(measured.after(run(trial, Form::Reduce, op)?))
        } else {
            Ok(measured)
        }
    }

    fn run_cases(trial: &Trial<'_>, form: Form, op: Op, kinds: &[Kind]) -> Result<Measured> {
        let (world, n_pes, size) = (trial.world, trial.world.n_pes(), trial.size);
        let mut trial = trial.alone();
        if trial.thorough {
            trial.iterations = kinds.len() as u64 - 1;
        }
        let team = world.split_strided(n_pes - 1, -1, n_pes)?.expect("every PE is a member");
        let me = team.my_pe();
        let (len, block) = if form == Form::Scatter { (n_pes * size, me * size) } else { (size, 0) };
        // In a thorough trial, every case but the first is out of alignment.
        let pitch = len.next_multiple_of(128) + if trial.thorough { 20 } else { 128 };
        let contributors = match form {
            Form::Inclusive => me + 1,
            Form::Exclusive => me,
            _ => n_pes,
        };

        // Each node's members are combined first, and then the nodes.
        let homes = team.gather(world.my_pe() - world.shared().my_pe())?;
        let pes: Vec<_> = (0..contributors).collect();
        let nodes: Vec<_> = pes.chunk_by(|&a, &b| homes[a] == homes[b]).collect();

        let (mut own, mut expected) = (vec![0; kinds.len() * pitch], vec![GUARD; kinds.len() * pitch]);
        for (index, &kind) in kinds.iter().enumerate() {
            debug_assert_eq!(case(trial.thorough, index as u64), index);
            let input = |pe: usize, offset: usize| mix(trial.salt, pe, (index * pitch + offset) as u64);
            fill(kind, op, &mut own[index * pitch..][..len], &[&[me]], input);
            fill(kind, op, &mut expected[index * pitch..][..size], &nodes, |pe, offset| input(pe, block + offset));
        }

        let (src, dst, record) = (world.alloc_from(&own)?, trial.guarded(expected.len())?, trial.record()?);
        let reduction = Reduction::new(kinds[0], op).expect("the types suit the operator");
        let kinds = kinds.iter().rev().fold(0, |packed, &kind| packed << 4 | kind as u64);
        let make = |probe| Reductions {
            probe,
            team: team.team(),
            dst: dst.sym(),
            src: src.sym(),
            kinds,
            reduction,
            len,
            pitch,
            form,
        };
        trial.launch(&record, 1, make)?.compare(&dst, &expected)
    }

    /// The plain model: fills `out` with the inputs of each node's `pes`, combined in order.
    fn fill(kind: Kind, op: Op, out: &mut [u8], pes: &[&[usize]], input: impl Fn(usize, usize) -> u64) {
        fn each<T: Pod>(
            out: &mut [u8],
            pes: &[&[usize]],
            input: impl Fn(usize, usize) -> T,
            combine: impl Fn(T, T) -> T,
        ) {
            for (index, element) in out.chunks_exact_mut(size_of::<T>()).enumerate() {
                let of_node =
                    |node: &&[usize]| node.iter().map(|&pe| input(pe, index * size_of::<T>())).reduce(&combine);
                let total = pes.iter().filter_map(of_node).reduce(&combine);
                element.copy_from_slice(bytes_of(&total.unwrap_or(T::zeroed())));
            }
        }
        // From 0.5 to 1.5, of either sign, with bits enough that the order of additions shows.
        let real = |random: u64| {
            (0.5 + (random >> 12) as f64 / (1u64 << 52) as f64) * if random & 1 == 0 { 1.0 } else { -1.0 }
        };
        macro_rules! integer {
            ($type:ty) => {
                each(
                    out,
                    pes,
                    |pe, at| pod_read_unaligned::<$type>(&input(pe, at).to_le_bytes()[..size_of::<$type>()]),
                    |a, b| match op {
                        Op::Sum => a.wrapping_add(b),
                        Op::Product => a.wrapping_mul(b),
                        Op::Min => a.min(b),
                        Op::Max => a.max(b),
                        Op::And => a & b,
                        Op::Or => a | b,
                        Op::Xor => a ^ b,
                    },
                )
            };
        }
        macro_rules! float {
            ($from:expr) => {
                each(
                    out,
                    pes,
                    |pe, at| $from(real(input(pe, at))),
                    |a, b| match op {
                        Op::Sum => a + b,
                        Op::Product => a * b,
                        Op::Min => a.min(b),
                        _ => a.max(b),
                    },
                )
            };
        }
        macro_rules! complex {
            ($type:ty) => {{
                let input = |pe, at| Complex::new(real(input(pe, at)) as $type, real(input(pe, at + 1)) as $type);
                each(out, pes, input, |a, b| if op == Op::Sum { a + b } else { a * b })
            }};
        }
        match kind {
            Kind::U8 => integer!(u8),
            Kind::I8 => integer!(i8),
            Kind::U16 => integer!(u16),
            Kind::I16 => integer!(i16),
            Kind::U32 => integer!(u32),
            Kind::I32 => integer!(i32),
            Kind::U64 => integer!(u64),
            Kind::I64 => integer!(i64),
            Kind::F16 => float!(f16::from_f64),
            Kind::Bf16 => float!(bf16::from_f64),
            Kind::F32 => float!(|value| value as f32),
            Kind::F64 => float!(f64::from),
            Kind::ComplexF32 => complex!(f32),
            Kind::ComplexF64 => complex!(f64),
        }
    }
}
