//! Random updates of a table that is spread over the PEs.

use rocshmem_core::{Arch, Ctx, Fault, Kernel, Sym, kernel};

use crate::part;

/// One atomic xor.
pub struct Update {
    /// The PE that holds the word.
    pub pe: usize,
    /// The word's place there.
    pub index: usize,
    /// What to xor into it.
    pub value: u64,
}

impl Update {
    /// Update `number` of the job, for tables of `words` on each of `n_pes`. Any thread can work out any update.
    pub fn numbered(number: usize, n_pes: usize, words: usize) -> Self {
        // SplitMix64.
        let mut value = (number as u64 + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        value = (value ^ value >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        value = (value ^ value >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        value ^= value >> 31;
        // Scaling avoids a division, which is slow on a GPU.
        let below = |bits: u64, end: usize| (((bits & 0xffff_ffff) * end as u64) >> 32) as usize;
        Self { pe: below(value, n_pes), index: below(value >> 32, words), value }
    }
}

kernel! {
    /// Makes this PE's share of the updates, and completes them.
    pub struct RandomAccess<'a> {
        /// This PE's part of the table: at most 2^32 words.
        pub table: Sym<'a, u64>,
        /// The updates of all PEs together.
        pub updates: usize,
    }
}

impl Kernel for RandomAccess<'_> {
    const WAITS: bool = false;

    fn run(self, ctx: Ctx<impl Arch>) -> Result<(), Fault> {
        let share = part(self.updates, ctx.n_pes(), ctx.my_pe());
        for number in (share.start + ctx.index()..share.end).step_by(ctx.count()) {
            let Update { pe, index, value } = Update::numbered(number, ctx.n_pes(), self.table.len());
            ctx.xor(self.table.at(index), value, pe)?;
        }
        ctx.workgroup().quiet()
    }
}
