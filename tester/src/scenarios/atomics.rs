//! Contended atomics: every PE has one word, and all threads of all PEs take the words in turn.

use rocshmem_core::{Arch, AtomicInteger, AtomicNumber, Ctx, Fault, Kernel, Sym, kernel};

use crate::probe::{Probe, choices, mix, ring};

choices!(
    Op: Fetch, Set, Swap, FetchAdd, Add, FetchMin, FetchMax,
    FetchInc, Inc, CompareSwap, Combined, FetchAnd, FetchOr, FetchXor, And, Or, Xor
);
choices!(Type: U32, I64, F32, F64);

kernel! {
    pub struct Atomics<'a> {
        probe: Probe<'a>,
        word: Sym<'a, u8>,
        /// For each iteration and thread, the value fetched and the value that a compare-swap expected.
        log: Sym<'a, u64>,
        op: Op,
        kind: Type,
    }
}

impl Type {
    /// The bits of a whole number in this type.
    fn bits(self, number: i64) -> u64 {
        match self {
            Self::U32 => (number as u32).into(),
            Self::I64 => number as u64,
            Self::F32 => (number as f32).to_bits().into(),
            Self::F64 => (number as f64).to_bits(),
        }
    }
}

/// The PE that a thread aims at, and the bits of its operand.
fn aim(op: Op, kind: Type, salt: u64, (pe, n_pes): (usize, usize), thread: usize, iteration: u64) -> (usize, u64) {
    let target = ring(thread + iteration as usize, n_pes);
    let random = mix(salt, pe, iteration << 26 | thread as u64);
    // Each word keeps some bits that nothing changes, and they differ from word to word.
    let bit = 1 << ((random % 16 * 4 + target as u64) % if kind == Type::U32 { 32 } else { 64 });
    let number = match op {
        Op::FetchInc | Op::Inc => 1,
        // Small enough to add exactly in a float; an i64 also moves above bit 32.
        Op::FetchAdd | Op::Add | Op::Combined | Op::CompareSwap => {
            (1 + random % 4) * if kind == Type::I64 { (1 << 33) + 1 } else { 1 }
        }
        Op::FetchAnd | Op::And => !bit,
        Op::FetchOr | Op::Or => bit,
        _ => random,
    };
    (target, kind.bits(number as i64))
}

impl Atomics<'_> {
    /// `integer` does what only integers can, and returns the value fetched and the value expected.
    fn run_as<T: AtomicNumber, A: Arch>(
        self,
        ctx: &Ctx<A>,
        integer: impl Fn(Sym<'_, T>, T, usize, u64) -> Result<(T, T), Fault>,
    ) -> Result<(), Fault> {
        let word = self.word.cast::<T>()?;
        self.probe.time(ctx, |iteration| {
            let (pe, bits) =
                aim(self.op, self.kind, self.probe.salt, (ctx.my_pe(), ctx.n_pes()), ctx.index(), iteration);
            let value = T::from_word(bits);
            let (fetched, expected) = match self.op {
                Op::Fetch => (ctx.fetch(word, pe)?, value),
                Op::Set => return ctx.set(word, value, pe),
                Op::Swap => (ctx.swap(word, value, pe)?, value),
                Op::FetchAdd => (ctx.fetch_add(word, value, pe)?, value),
                Op::Add => return ctx.add(word, value, pe),
                Op::FetchMin => (ctx.fetch_min(word, value, pe)?, value),
                Op::FetchMax => (ctx.fetch_max(word, value, pe)?, value),
                _ => integer(word, value, pe, iteration)?,
            };
            let entry = 2 * (iteration as usize * ctx.count() + ctx.index());
            ctx.store(self.log.at(entry), fetched.to_word())?;
            ctx.store(self.log.at(entry + 1), expected.to_word())
        })
    }

    fn run_integer<T: AtomicInteger>(self, ctx: &Ctx<impl Arch>) -> Result<(), Fault> {
        self.run_as::<T, _>(ctx, |word, value, pe, iteration| {
            let fetched = match self.op {
                Op::CompareSwap => {
                    // Odd iterations expect a value that the word never has.
                    let expected = ctx.fetch(word, pe)?.to_word() ^ (iteration % 2) << (8 * size_of::<T>() - 1);
                    let (expected, new) =
                        (T::from_word(expected), T::from_word(expected.wrapping_add(value.to_word())));
                    return Ok((ctx.compare_swap(word, expected, new, pe)?, expected));
                }
                Op::FetchInc => ctx.fetch_inc(word, pe),
                Op::Inc => ctx.inc(word, pe).map(|()| value),
                Op::Combined => ctx.wave().fetch_add_combined(word, value, pe),
                Op::FetchAnd => ctx.fetch_and(word, value, pe),
                Op::FetchOr => ctx.fetch_or(word, value, pe),
                Op::FetchXor => ctx.fetch_xor(word, value, pe),
                Op::And => ctx.and(word, value, pe).map(|()| value),
                Op::Or => ctx.or(word, value, pe).map(|()| value),
                _ => ctx.xor(word, value, pe).map(|()| value),
            };
            Ok((fetched?, value))
        })
    }
}

impl Kernel for Atomics<'_> {
    const WAITS: bool = false;

    fn run(self, ctx: Ctx<impl Arch>) -> Result<(), Fault> {
        match self.kind {
            Type::U32 => self.run_integer::<u32>(&ctx),
            Type::I64 => self.run_integer::<i64>(&ctx),
            Type::F32 => self.run_as::<f32, _>(&ctx, |_, _, _, _| Err(Fault::user(0))),
            Type::F64 => self.run_as::<f64, _>(&ctx, |_, _, _, _| Err(Fault::user(0))),
        }
    }
}

#[cfg(target_os = "linux")]
pub mod host {
    use std::collections::{HashMap, HashSet};

    use rocshmem::Result;

    use super::{Atomics, Op, Type, aim};
    use crate::host::{GUARD, Measured, Scenario, Sizes, Trial, Variant};
    use crate::probe::Level;

    macro_rules! variants {
        ($($name:literal $numbers:tt $op:ident),+) => {
            &[$(Variant::new($name, &$numbers, Sizes::Fixed(8), |trial| run(trial, Op::$op))),+]
        };
    }

    pub const AMO_STANDARD: Scenario = Scenario {
        name: "amo_standard",
        about: "contended adds and compare-swaps; fetched values form one chain",
        variants: variants!(
            "fetch_add" [5] FetchAdd, "fetch_inc" [6] FetchInc, "compare_swap" [8, 11] CompareSwap,
            "add" [9] Add, "inc" [10] Inc, "fetch_add_combined" [] Combined
        ),
    };

    pub const AMO_EXTENDED: Scenario = Scenario {
        name: "amo_extended",
        about: "fetch, set, swap, min and max, on floats too",
        variants: variants!("fetch" [7] Fetch, "set" [41] Set, "swap" [42] Swap, "fetch_min" [] FetchMin, "fetch_max" [] FetchMax),
    };

    pub const AMO_BITWISE: Scenario = Scenario {
        name: "amo_bitwise",
        about: "contended and, or and xor",
        variants: variants!(
            "fetch_and" [43] FetchAnd, "fetch_or" [44] FetchOr, "fetch_xor" [45] FetchXor,
            "and" [46] And, "or" [47] Or, "xor" [48] Xor
        ),
    };

    /// Times an `i64`, and when thorough tries the other types first.
    fn run(trial: &Trial<'_>, op: Op) -> Result<Measured> {
        let trial = trial.ragged().covering(trial.world.n_pes());
        let trial = trial.limited((1 << 17) / trial.groups(Level::Thread));
        let floats = op as u32 <= Op::FetchMax as u32;
        let others = [Type::U32, Type::F32, Type::F64]
            .into_iter()
            .filter(|&kind| trial.thorough && (floats || kind == Type::U32));
        let others = others.map(|kind| run_as(&trial, op, kind)).collect::<Result<Vec<_>>>()?;
        Ok(others.into_iter().fold(run_as(&trial, op, Type::I64)?, Measured::after))
    }

    fn run_as(trial: &Trial<'_>, op: Op, kind: Type) -> Result<Measured> {
        let (world, threads) = (trial.world, trial.groups(Level::Thread));
        let width = if matches!(kind, Type::U32 | Type::F32) { 4 } else { 8 };
        let seed = match (op, kind) {
            (Op::FetchAnd | Op::And, _) => !0x10,
            (_, Type::I64 | Type::F64) => 0x123_0000_1000,
            _ => 0x1000,
        };
        let first = kind.bits(seed - world.my_pe() as i64);
        let bytes = |word: u64| [&[GUARD; 8], &word.to_le_bytes()[..width], &[GUARD; 8]].concat();
        let (word, log) =
            (world.alloc_from(&bytes(first))?, world.alloc(2 * threads * (trial.iterations as usize + 1))?);
        let (record, own) = (trial.record()?, word.slice(8..8 + width)?);
        let mut measured =
            trial.launch(&record, threads, |probe| Atomics { probe, word: own, log: log.sym(), op, kind })?;

        // Every operation on this PE's word: its operand, what it fetched and what it expected.
        let mut operations = Vec::new();
        let mut entries = vec![0; log.len()];
        for pe in 0..world.n_pes() {
            world.get(&mut entries, &log, pe)?;
            for (index, entry) in entries.chunks(2).enumerate() {
                let (target, operand) =
                    aim(op, kind, trial.salt, (pe, world.n_pes()), index % threads, (index / threads) as u64);
                if target == world.my_pe() {
                    operations.push((operand, entry[0], entry[1]));
                }
            }
        }

        let mut last = [0; 8];
        last[..width].copy_from_slice(&word.to_vec()?[8..8 + width]);
        let mut last = u64::from_le_bytes(last);
        let right = match op {
            Op::Set => operations.is_empty() || operations.iter().any(|&(operand, ..)| operand == last),
            Op::Add | Op::Inc | Op::And | Op::Or | Op::Xor => {
                last = operations.iter().fold(first, |old, &(operand, ..)| model(op, kind, old, operand, 0));
                true
            }
            _ => {
                let steps =
                    operations.iter().map(|&(operand, old, expected)| (old, model(op, kind, old, operand, expected)));
                let swapped = op != Op::CompareSwap || last != first || world.my_pe() > 0;
                is_one_chain(first, last, steps) && swapped
            }
        };
        if !right {
            measured.reject(format!("as {kind:?}, no order of the operations leads from {first:#x} to {last:#x}"));
        }
        measured.compare(&word, &bytes(last))
    }

    /// The word after one operation.
    fn model(op: Op, kind: Type, old: u64, operand: u64, expected: u64) -> u64 {
        let real =
            |bits: u64| if kind == Type::F32 { f32::from_bits(bits as u32).into() } else { f64::from_bits(bits) };
        let (sum, less) = match kind {
            Type::U32 | Type::I64 => (kind.bits(old.wrapping_add(operand) as i64), (operand as i64) < old as i64),
            Type::F32 | Type::F64 => (kind.bits((real(old) + real(operand)) as i64), real(operand) < real(old)),
        };
        match op {
            Op::FetchAdd | Op::Add | Op::FetchInc | Op::Inc | Op::Combined => sum,
            Op::CompareSwap if old == expected => sum,
            Op::Set | Op::Swap => operand,
            Op::FetchMin if less => operand,
            Op::FetchMax if !less => operand,
            Op::FetchAnd | Op::And => old & operand,
            Op::FetchOr | Op::Or => old | operand,
            Op::FetchXor | Op::Xor => old ^ operand,
            Op::Fetch | Op::CompareSwap | Op::FetchMin | Op::FetchMax => old,
        }
    }

    /// Whether the steps, each from an old value to a new one, can be put in one row from `first` to `last`.
    ///
    /// That is an Euler path: every value is left as often as it is reached, and all are connected.
    fn is_one_chain(first: u64, last: u64, steps: impl Iterator<Item = (u64, u64)>) -> bool {
        let (mut balance, mut onward) = (HashMap::<u64, i64>::new(), HashMap::<u64, HashSet<u64>>::new());
        for (old, new) in steps.chain([(last, first)]) {
            *balance.entry(old).or_default() -= 1;
            *balance.entry(new).or_default() += 1;
            onward.entry(old).or_default().insert(new);
        }
        let mut reached = vec![first];
        while let Some(value) = reached.pop() {
            reached.extend(onward.remove(&value).into_iter().flatten());
        }
        onward.is_empty() && balance.values().all(|&count| count == 0)
    }
}
