//! Round a ring, each group puts a payload with a signal, and checks the one that it receives the
//! moment that it sees the signal.

use rocshmem_core::{Arch, Cmp, Ctx, Fault, Kernel, Scope, Signal, Sym, kernel};

use crate::probe::{LINE, Level, Probe, at_level, choices, part, pattern, shift};

choices!(Op: Put, PutNbi, Fetch);

kernel! {
    pub struct Signals<'a> {
        probe: Probe<'a>,
        dst: Sym<'a, u8>,
        src: Sym<'a, u8>,
        /// For each group that takes part, a line with its signal and one with its acknowledgement.
        words: Sym<'a, u64>,
        /// How far into the pattern `src` starts.
        src_skew: usize,
        size: usize,
        pitch: usize,
        op: Op,
        level: Level,
    }
}

/// A signal's value after `count` rounds. It is above 32 bits from the start.
fn level_after(count: u64) -> u64 {
    count * ((1 << 32) + 3)
}

impl Signals<'_> {
    fn round(self, group: Ctx<impl Arch, impl Scope>, iteration: u64) -> Result<(), Fault> {
        let (index, next) = (group.index(), group.next_pe());
        if 2 * LINE * index >= self.words.len() {
            return Ok(());
        }
        let (word, ack) = (self.words.at(2 * LINE * index), self.words.at((2 * index + 1) * LINE));
        let start = index * self.pitch + shift(iteration);
        let (dst, src) = (part(self.dst, index * self.pitch, self.size)?, part(self.src, start, self.size)?);
        let value = level_after(iteration + 1);
        let signal = if iteration & 2 == 0 { Signal::Add(level_after(1)) } else { Signal::Set(value) };
        if self.op == Op::PutNbi {
            group.put_signal_nbi(dst, src, word, signal, next)?;
        } else {
            group.put_signal(dst, src, word, signal, next)?;
        }

        let mut seen = group.wait_until(word, Cmp::Ge(value))?;
        if self.op == Op::Fetch {
            seen = group.signal_fetch(word)?;
        }
        // The end of the payload lands last, so the checks start there. The host checks every byte later.
        let (mut right, gap) = (seen == value, self.size / 64 + 1);
        for back in group.share(if self.probe.thorough() { 64 } else { 1 }).map(|sample| sample * gap) {
            if let Some(offset) = (self.size - 1).checked_sub(back) {
                let at = self.src_skew + start + offset;
                let expected = pattern(self.probe.salt, group.prev_pe(), at / 8) >> (at % 8 * 8);
                right &= group.thread().load(dst.at(offset))? == expected as u8;
            }
        }
        self.probe.check(&group, iteration, right)?;

        group.signal(ack, Signal::Add(1), group.prev_pe())?;
        group.wait_until(ack, Cmp::Gt(iteration)).map(drop)
    }
}

impl Kernel for Signals<'_> {
    fn run(self, ctx: Ctx<impl Arch>) -> Result<(), Fault> {
        at_level!(ctx, self.level, |group| self.probe.time(&ctx, |iteration| self.round(group, iteration)))
    }
}

#[cfg(target_os = "linux")]
pub mod host {
    use super::{LINE, Level, Op, Signals, shift};
    use crate::host::{GUARD, Measured, Scenario, Sizes, Trial, Variant, bytes_of_pe};
    use crate::probe::MOST_SHIFT;

    macro_rules! variants {
        ($($name:literal $number:literal $sizes:ident($size:literal) $op:ident $level:ident,)+) => {
            &[$(Variant::new($name, &[$number], Sizes::$sizes($size), |trial| run(trial, Op::$op, Level::$level))),+]
        };
    }

    pub const SIGNALING_OPERATIONS: Scenario = Scenario {
        name: "signaling_operations",
        about: "put with signal, set and add; the latency includes an acknowledgement",
        variants: variants!(
            "put_signal" 50 From(1) Put Thread,
            "put_signal_wg" 51 From(1) Put Workgroup,
            "put_signal_wave" 52 From(1) Put Wave,
            "put_signal_nbi" 53 From(1) PutNbi Thread,
            "put_signal_nbi_wg" 54 From(1) PutNbi Workgroup,
            "put_signal_nbi_wave" 55 From(1) PutNbi Wave,
            "signal_fetch" 56 Fixed(8) Fetch Thread,
            "signal_fetch_wg" 57 Fixed(8) Fetch Workgroup,
            "signal_fetch_wave" 58 Fixed(8) Fetch Wave,
        ),
    };

    fn run(trial: &Trial<'_>, op: Op, level: Level) -> rocshmem::Result<Measured> {
        let trial = trial.ragged().covering(5);
        let Trial { world, size, .. } = trial;
        let (pitch, groups, (src_skew, dst_skew)) =
            (size.next_multiple_of(16) + 16, trial.active(level, size), trial.skews());
        let len = groups * pitch + 16 + MOST_SHIFT;
        let (src, dst, words) = (trial.source(len)?, trial.guarded(len)?, world.alloc_zeroed(2 * LINE * groups)?);

        let data = bytes_of_pe(trial.salt, world.prev_pe(), len);
        let mut expected = vec![GUARD; len];
        for start in (0..groups).map(|group| group * pitch) {
            expected[dst_skew + start..][..size]
                .copy_from_slice(&data[src_skew + start + shift(trial.iterations)..][..size]);
        }
        let (to, from, record) = (dst.slice(dst_skew..)?, src.slice(src_skew..)?, trial.record()?);
        let make = |probe| Signals { probe, dst: to, src: from, words: words.sym(), src_skew, size, pitch, op, level };
        trial.launch(&record, groups, make)?.compare(&dst, &expected)
    }
}
