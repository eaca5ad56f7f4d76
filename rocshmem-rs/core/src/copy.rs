//! A copy shared among lanes, at full width for any length and alignment.

use bytemuck::Zeroable;

use crate::arch::Arch;
use crate::sym::Local;
use crate::tile::{Chunk, Tile};

/// One lane's place among those that share some work.
#[derive(Clone, Copy, Debug)]
pub struct Crew {
    pub lane: u32,
    pub lanes: u32,
    /// Neighbouring lanes that access neighbouring tiles: 1 for a lone thread, and for a group the
    /// 8 that fill a cache line. As a constant it makes a lane's tiles lie at constant distances.
    pub row: usize,
}

impl Crew {
    /// This lane's indices below `count`: neighbouring lanes get neighbouring indices.
    #[inline(always)]
    pub fn indices(self, count: usize) -> impl Iterator<Item = usize> {
        // `step_by` would divide.
        let mut next = self.lane as usize;
        core::iter::from_fn(move || {
            let index = next;
            next += self.lanes as usize;
            (index < count).then_some(index)
        })
    }

    /// This lane's part of the offsets below `end`, `unit` apart, in bundles of `DEPTH`. It yields
    /// each bundle's first offset; the others follow at intervals of `row * unit`, and may be past `end`.
    #[inline(always)]
    pub(crate) fn bundles<const DEPTH: usize>(self, unit: usize, end: usize) -> impl Iterator<Item = usize> {
        let mut next = self.lane as usize;
        core::iter::from_fn(move || {
            let offset = ((next - next % self.row) * DEPTH + next % self.row) * unit;
            next += self.lanes as usize;
            (offset < end).then_some(offset)
        })
    }

    /// For each of this lane's offsets below `end`, `unit` apart, calls `load` and later `store`.
    /// It issues `DEPTH` loads before it uses the first.
    #[inline(always)]
    pub(crate) fn sweep<V: Zeroable + Copy, const DEPTH: usize>(
        self,
        unit: usize,
        end: usize,
        load: impl Fn(usize) -> V,
        store: impl Fn(usize, V),
    ) {
        let gap = self.row * unit;
        for offset in self.bundles::<DEPTH>(unit, end) {
            let mut held = [V::zeroed(); DEPTH];
            for (slot, value) in held.iter_mut().enumerate() {
                if slot * gap < end - offset {
                    *value = load(offset + slot * gap);
                }
            }
            for (slot, &value) in held.iter().enumerate() {
                if slot * gap < end - offset {
                    store(offset + slot * gap, value);
                }
            }
        }
    }
}

/// This lane's part of a copy of `src.bytes` bytes.
///
/// Stores are aligned to the destination. Where the source is then out of step, each store takes
/// its bytes from two aligned loads.
#[inline(always)]
pub(crate) unsafe fn by_lanes(arch: impl Arch, crew: Crew, dst: Local, src: Local) {
    let bytes = src.bytes;
    // SAFETY: the caller vouches for both ranges, and every part below lies inside them. A load of the
    // body may reach outside, but only within a chunk that holds a byte of the source.
    unsafe {
        if src.private || dst.private {
            for offset in crew.indices(bytes.div_ceil(16)).map(|index| index * 16) {
                let from = src.tile::<Chunk>(offset);
                Chunk::load_part(arch, from).store_part(arch, dst.part(offset, from.bytes));
            }
            return;
        }

        let head = (dst.addr.wrapping_neg() % 16).min(bytes);
        let body = (bytes - head) & !15;
        if body != bytes {
            for edge in crew.indices(2) {
                let (offset, len) = if edge == 0 { (0, head) } else { (head + body, bytes - head - body) };
                if len != 0 {
                    Chunk::load_part(arch, src.part(offset, len)).store_part(arch, dst.part(offset, len));
                }
            }
        }

        let skew = (src.addr + head) % 16;
        let (to, from) = (dst.addr + head, src.addr + head - skew);
        if skew == 0 {
            crew.sweep::<_, 4>(16, body, |at| arch.load_wide(from + at), |at, chunk| arch.store_wide(to + at, chunk));
        } else {
            crew.sweep::<_, 2>(
                16,
                body,
                |at| [arch.load_wide(from + at), arch.load_wide(from + at + 16)],
                |at, [first, next]| arch.store_wide(to + at, first.splice(next, skew)),
            );
        }
    }
}
