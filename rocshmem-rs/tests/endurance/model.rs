//! What each call of the stress test means, on plain vectors.

use std::ops::Range;

use crate::step::{Collective, Transfer, Word};

/// Every member's copy of a buffer.
pub struct Model(pub Vec<Vec<u32>>);

/// Every third element of `src`, which goes to every second of the destination.
fn strided(dst: &mut [u32], src: &[u32]) {
    dst.iter_mut().step_by(2).zip(src.chunks_exact(3)).for_each(|(to, from)| *to = from[0]);
}

/// The elements that `sender` has for `receiver` in a collective whose blocks differ: at most `width`, and often none.
pub fn varied(width: usize, sender: usize, receiver: usize) -> usize {
    width * ((width + sender + 2 * receiver) % 3) / 2
}

impl Model {
    pub fn transfer(&mut self, transfer: Transfer, caller: usize, pe: usize, dst: usize, src: Range<usize>) {
        let gets = matches!(transfer, Transfer::Get | Transfer::GetNbi | Transfer::GetStrided);
        let (to, from) = if gets { (caller, pe) } else { (pe, caller) };
        let (values, dst) = (self.0[from][src.clone()].to_vec(), &mut self.0[to][dst..dst + src.len()]);
        match transfer {
            Transfer::PutStrided | Transfer::GetStrided => strided(dst, &values),
            _ => dst.copy_from_slice(&values),
        }
    }

    /// A call on element `target` of `pe`, which may fetch into element `fetched` of the caller.
    pub fn word(&mut self, word: Word, caller: usize, pe: usize, target: usize, fetched: usize, value: u32) {
        let old = self.0[pe][target];
        self.0[pe][target] = match word {
            Word::G | Word::Fetch | Word::Miss => old,
            Word::P | Word::Set | Word::Swap | Word::CompareSwap => value,
            Word::Inc => old.wrapping_add(1),
            Word::Add => old.wrapping_add(value),
            Word::Min => old.min(value),
            Word::Max => old.max(value),
            Word::And => old & value,
            Word::Or => old | value,
            Word::Xor => old ^ value,
        };
        if !matches!(word, Word::P | Word::Set | Word::Inc | Word::Max | Word::Or) {
            self.0[caller][fetched] = old;
        }
    }

    /// The effect on member `me` alone, of a collective whose source is a block of equal length for each member.
    pub fn collective(&mut self, collective: Collective, me: usize, root: usize, dst: usize, src: Range<usize>) {
        let (n, len, width) = (self.0.len(), src.len(), src.len() / self.0.len());
        let sources: Vec<_> = self.0.iter().map(|copy| &copy[src.clone()]).collect();
        let join =
            |part: &dyn Fn(usize) -> Range<usize>| (0..n).flat_map(|pe| &sources[pe][part(pe)]).copied().collect();
        let fold = |pes: usize, indices: Range<usize>, combine: fn(u32, u32) -> u32| {
            indices.map(|i| sources[..pes].iter().map(|source| source[i]).fold(0, combine)).collect()
        };
        let block = me * width..(me + 1) * width;
        let result: Vec<u32> = match collective {
            Collective::Broadcast => sources[root].to_vec(),
            Collective::Shift => sources[(me + n - 1) % n].to_vec(),
            Collective::Fcollect => join(&|_| 0..len),
            Collective::Collect => join(&|pe| 0..varied(len, pe, 0)),
            Collective::Alltoall => join(&|_| block.clone()),
            Collective::Alltoalls => join(&|_| me * (width / 3 * 3)..(me + 1) * (width / 3 * 3)),
            Collective::Alltoallv => join(&|pe| block.start..block.start + varied(width, pe, me)),
            Collective::Sum => fold(n, 0..len, u32::wrapping_add),
            Collective::Max => fold(n, 0..len, u32::max),
            Collective::Xor => fold(n, 0..len, |a, b| a ^ b),
            Collective::Scatter => fold(n, block, u32::wrapping_add),
            Collective::Scan => fold(me + 1, 0..len, u32::wrapping_add),
            Collective::Exscan => fold(me, 0..len, u32::wrapping_add),
        };
        let dst = &mut self.0[me][dst..dst + result.len()];
        if collective == Collective::Alltoalls { strided(dst, &result) } else { dst.copy_from_slice(&result) }
    }
}
