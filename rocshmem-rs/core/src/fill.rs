//! Filling a range with one value.

use bytemuck::Zeroable;

use crate::arch::Arch;
use crate::context::{Context, Engine};
use crate::element::Scalar;
use crate::fault::{Call, Fault};
use crate::job::Job;
use crate::lanes::{Lanes, Scope};
use crate::sym::{Local, Sym};
use crate::tile::Tile;

/// Repeats a word over a range. The word repeats an element to which the range is aligned.
#[derive(Clone, Copy, Hash)]
#[repr(C)]
pub struct Fill {
    addr: usize,
    bytes: usize,
    word: u64,
}

impl Job for Fill {
    #[inline(always)]
    fn bulk(&self) -> usize {
        self.bytes
    }

    #[inline(always)]
    unsafe fn run<A: Arch, S: Scope>(self, lanes: Lanes<A, S>) -> Result<u64, Fault> {
        let Self { addr, bytes, word } = self;
        let (size, mut tile) = (size_of::<A::Tile>(), [A::Tile::zeroed()]);
        bytemuck::cast_slice_mut(&mut tile).fill(word);
        let head = (addr.wrapping_neg() % size).min(bytes);
        let tiles = (bytes - head) / size;
        lanes.sync();
        // SAFETY: the caller vouches for the range, which the two edges and the tiles make up.
        unsafe {
            for edge in lanes.crew().indices(2) {
                let (start, end) = if edge == 0 { (0, head) } else { (head + tiles * size, bytes) };
                if start != end {
                    tile[0].store_part(lanes.arch, Local::heap(addr + start, end - start));
                }
            }
            for index in lanes.crew().indices(tiles) {
                tile[0].store(lanes.arch, addr + head + index * size);
            }
        }
        lanes.all_ok(Ok(0))
    }
}

impl<E: Engine> Context<E> {
    /// Sets every element of this PE's copy of `dst` to `value`. Local.
    ///
    /// ```
    /// let world = rocshmem::init()?;
    /// let row = world.alloc_zeroed::<f32>(4)?;
    /// world.fill(row.slice(1..)?, 0.5)?;
    /// assert_eq!(row.to_vec()?, [0.0, 0.5, 0.5, 0.5]);
    /// # Ok::<(), rocshmem::Error>(())
    /// ```
    #[inline(always)]
    pub fn fill<'a, T: Scalar>(&self, dst: impl Into<Sym<'a, T>>, value: T) -> Result<(), E::Error> {
        let (dst, ones) = (dst.into(), const { u64::MAX / (u64::MAX >> (64 - 8 * size_of::<T>())) });
        self.perform(Call::fill, |check| {
            let Local { addr, bytes, .. } = check.own(dst, dst.len())?;
            Ok(Fill { addr, bytes, word: value.to_word() * ones })
        })
        .map(drop)
    }
}
