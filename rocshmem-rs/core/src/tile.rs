//! The unit that one lane loads, combines and stores.

use core::ptr::copy_nonoverlapping;
use core::sync::atomic::Ordering::Relaxed;

use bytemuck::{Pod, Zeroable};

use crate::arch::{Arch, Width};
use crate::sym::Local;

/// A block of bytes that lives in registers.
#[allow(clippy::missing_safety_doc, reason = "each unsafe method needs a valid range")]
pub trait Tile: Pod {
    /// What `load` and `store` need of an address.
    const ALIGN: usize;
    /// Tiles in a cache line.
    const ROW: usize;

    /// Loads a whole tile.
    unsafe fn load(arch: impl Arch, addr: usize) -> Self;
    /// Stores a whole tile.
    unsafe fn store(self, arch: impl Arch, addr: usize);
    /// Loads from 1 byte up to a tile, at any alignment. The other bytes are unspecified.
    unsafe fn load_part(arch: impl Arch, from: Local) -> Self;
    /// Stores the first `to.bytes` bytes, at any alignment.
    unsafe fn store_part(self, arch: impl Arch, to: Local);
}

#[inline(always)]
unsafe fn read_plain<V: Pod>(from: Local) -> V {
    let mut tile = V::zeroed();
    // SAFETY: the caller vouches for the range, which is no longer than the tile.
    unsafe { copy_nonoverlapping(from.addr as *const u8, (&raw mut tile).cast(), from.bytes) };
    tile
}

#[inline(always)]
unsafe fn write_plain<V: Pod>(tile: V, to: Local) {
    // SAFETY: the caller vouches for the range, which is no longer than the tile.
    unsafe { copy_nonoverlapping((&raw const tile).cast(), to.addr as *mut u8, to.bytes) }
}

/// The CPU's tile: a cache line, and the widest vector.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Line([u64; 8]);

// SAFETY (each method): the caller vouches for the range.
#[allow(clippy::undocumented_unsafe_blocks)]
impl Tile for Line {
    const ALIGN: usize = 1;
    const ROW: usize = 1;

    #[inline(always)]
    unsafe fn load(_: impl Arch, addr: usize) -> Self {
        unsafe { (addr as *const Self).read_unaligned() }
    }
    #[inline(always)]
    unsafe fn store(self, _: impl Arch, addr: usize) {
        unsafe { (addr as *mut Self).write_unaligned(self) }
    }
    #[inline(always)]
    unsafe fn load_part(_: impl Arch, from: Local) -> Self {
        unsafe { read_plain(from) }
    }
    #[inline(always)]
    unsafe fn store_part(self, _: impl Arch, to: Local) {
        unsafe { write_plain(self, to) }
    }
}

/// A GPU lane's tile: its widest access.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(16))]
pub struct Chunk(pub [u32; 4]);

impl Chunk {
    /// The 16 bytes that start `skew` bytes into `self` and run on into `next`.
    #[inline(always)]
    pub(crate) fn splice(self, next: Self, skew: usize) -> Self {
        let (Self([a, b, c, d]), Self([e, f, g, h])) = (self, next);
        // Selects and funnel shifts only: indexing by `skew` would move the words to the stack.
        let [a, b, c, d, e, f] = if skew & 8 != 0 { [c, d, e, f, g, h] } else { [a, b, c, d, e, f] };
        let [a, b, c, d, e] = if skew & 4 != 0 { [b, c, d, e, f] } else { [a, b, c, d, e] };
        let funnel = |low: u32, high: u32| ((u64::from(high) << 32 | u64::from(low)) >> (skew % 4 * 8)) as u32;
        Self([funnel(a, b), funnel(b, c), funnel(c, d), funnel(d, e)])
    }
}

impl Tile for Chunk {
    const ALIGN: usize = 16;
    const ROW: usize = 8;

    #[inline(always)]
    unsafe fn load(arch: impl Arch, addr: usize) -> Self {
        // SAFETY: the caller's promise.
        unsafe { arch.load_wide(addr) }
    }

    #[inline(always)]
    unsafe fn store(self, arch: impl Arch, addr: usize) {
        // SAFETY: the caller's promise.
        unsafe { arch.store_wide(addr, self) }
    }

    /// Loads the one or two aligned chunks around the range, so any range costs one trip to memory.
    #[inline(always)]
    unsafe fn load_part(arch: impl Arch, from: Local) -> Self {
        let skew = from.addr % 16;
        // SAFETY: each chunk holds a byte of the range, and an allocation is made of whole chunks.
        unsafe {
            if from.private {
                return read_plain(from);
            }
            let first = arch.load_wide(from.addr - skew);
            let next = if skew + from.bytes > 16 { arch.load_wide(from.addr - skew + 16) } else { Self::zeroed() };
            first.splice(next, skew)
        }
    }

    #[inline(always)]
    unsafe fn store_part(self, arch: impl Arch, to: Local) {
        let Local { mut addr, mut bytes, private } = to;
        // SAFETY: every store is naturally aligned and inside the range.
        unsafe {
            if private {
                return write_plain(self, to);
            }
            if bytes == 16 && addr.is_multiple_of(16) {
                return arch.store_wide(addr, self);
            }
            let [mut low, mut high]: [u64; 2] = bytemuck::cast(self);
            while bytes != 0 {
                let width = Width::dividing(addr | 0x8000_0000 >> (bytes as u32).leading_zeros());
                arch.store(addr, width, low);
                // Shifting in two halves keeps each shift below 64.
                let half = width as u32 * 4;
                low = low >> half >> half | high << (64 - 2 * half);
                high = high >> half >> half;
                addr += width as usize;
                bytes -= width as usize;
            }
        }
    }
}

impl Local {
    /// The part of this range that the tile at `offset` covers.
    #[inline(always)]
    pub(crate) fn tile<V: Tile>(self, offset: usize) -> Self {
        self.part(offset, size_of::<V>().min(self.bytes - offset))
    }

    /// Loads the word at `offset`. A private word need not be aligned.
    #[inline(always)]
    pub(crate) unsafe fn load(self, arch: impl Arch, offset: usize, width: Width) -> u64 {
        // SAFETY: the caller vouches for the word.
        unsafe {
            if self.private {
                read_plain(self.part(offset, width as usize))
            } else {
                arch.load(self.addr + offset, width, Relaxed)
            }
        }
    }

    /// Stores the word at `offset`. A private word need not be aligned.
    #[inline(always)]
    pub(crate) unsafe fn store(self, arch: impl Arch, offset: usize, width: Width, value: u64) {
        // SAFETY: the caller vouches for the word.
        unsafe {
            if self.private {
                write_plain(value, self.part(offset, width as usize));
            } else {
                arch.store(self.addr + offset, width, value);
            }
        }
    }
}
