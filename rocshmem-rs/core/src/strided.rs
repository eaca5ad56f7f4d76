//! Strided and block-strided put and get.

use crate::arch::{Arch, Width};
use crate::context::{Context, Engine};
use crate::copy::Crew;
use crate::element::Element;
use crate::far::Far;
use crate::fault::{Call, Cause, Fault};
use crate::job::Job;
use crate::lanes::{Lanes, Scope};
use crate::sym::{Dest, Local, Source, Sym};
use crate::tile::Tile;

#[derive(Clone, Copy, Debug, Hash)]
#[repr(C)]
struct Axis {
    count: usize,
    dst: usize,
    src: usize,
}

impl Axis {
    /// How far `count` pieces of length `piece` reach at this `stride`.
    #[inline(always)]
    fn reach(self, piece: usize, stride: usize) -> usize {
        if self.count == 0 || piece == 0 { 0 } else { (self.count - 1).saturating_mul(stride).saturating_add(piece) }
    }

    /// Whether this axis, and `outer` around it, keep destination pieces apart.
    #[inline(always)]
    fn nests(self, piece: usize, outer: Self) -> bool {
        (self.count <= 1 || self.dst >= piece) && (outer.count <= 1 || outer.dst >= self.reach(piece, self.dst))
    }
}

/// The shape of a strided transfer: planes of rows of contiguous blocks. Strides count elements,
/// from the start of one piece to the start of the next.
#[derive(Clone, Copy, Debug, Hash)]
#[repr(C)]
pub struct Strided {
    block: usize,
    rows: Axis,
    planes: Axis,
}

impl Strided {
    /// `count` single elements, as in `shmem_iput`.
    #[inline(always)]
    pub const fn elements(count: usize, dst_stride: usize, src_stride: usize) -> Self {
        Self::blocks(1, count, dst_stride, src_stride)
    }

    /// `count` blocks of `block` elements, as in `shmem_ibput`.
    #[inline(always)]
    pub const fn blocks(block: usize, count: usize, dst_stride: usize, src_stride: usize) -> Self {
        Self {
            block,
            rows: Axis { count, dst: dst_stride, src: src_stride },
            planes: Axis { count: 1, dst: 0, src: 0 },
        }
    }

    /// The same blocks in each of `count` planes, for the faces of a 3-D array.
    #[inline(always)]
    pub const fn planes(self, count: usize, dst_stride: usize, src_stride: usize) -> Self {
        Self { planes: Axis { count, dst: dst_stride, src: src_stride }, ..self }
    }

    /// The elements that the shape spans in the destination and in the source.
    #[inline(always)]
    pub(crate) fn spans(self, call: Call) -> Result<(usize, usize), Fault> {
        let Self { block, rows, planes } = self;
        let dst = planes.reach(rows.reach(block, rows.dst), planes.dst);
        let src = planes.reach(rows.reach(block, rows.src), planes.src);
        call.require(dst == 0 || rows.nests(block, planes) || planes.nests(block, rows), Cause::BadStride)?;
        Ok((dst, src))
    }

    /// What one plane holds, of a shape in bytes.
    #[inline(always)]
    pub(crate) fn block_bytes(self) -> usize {
        self.block * self.rows.count
    }

    /// The shape in bytes. Only the stride of an axis that never steps can overflow.
    #[inline(always)]
    pub(crate) fn in_bytes<T>(self) -> Self {
        let scale = |elements: usize| elements.wrapping_mul(size_of::<T>());
        let axis = |Axis { count, dst, src }| Axis { count, dst: scale(dst), src: scale(src) };
        Self { block: scale(self.block), rows: axis(self.rows), planes: axis(self.planes) }
    }

    /// The bytes that the copy pulls through memory, where a block takes at least a 32-byte sector.
    #[inline(always)]
    pub(crate) fn traffic(self) -> usize {
        self.block.next_multiple_of(32).saturating_mul(self.rows.count).saturating_mul(self.planes.count)
    }

    /// This lane's part of the copy. The shape is in bytes.
    #[inline(always)]
    pub(crate) unsafe fn copy<A: Arch>(self, arch: A, crew: Crew, dst: Local, src: Local) {
        let Self { block, rows, planes } = self;
        if block == 0 || rows.count == 0 {
            return;
        }
        let width = Width::dividing(block | dst.addr | src.addr | rows.dst | rows.src | planes.dst | planes.src);
        // A GPU lane takes the words of short blocks several at a time, and finds their rows by a 32-bit division.
        let words = block >> (width as u32).trailing_zeros();
        let by_words = words == 1 || A::Tile::ROW > 1 && words <= 64 && rows.count < 1 << 26;
        let place = |word: usize, stride: usize| {
            let row = if words == 1 { word } else { (word as u32).checked_div(words as u32).unwrap_or(0) as usize };
            row * stride + (word - row * words) * width as usize
        };
        // Longer blocks go to gangs of lanes, so that no lane idles.
        let gang = block.div_ceil(16).min(crew.lanes as usize) as u32;
        let (Some(gangs), Some(my_gang)) = (crew.lanes.checked_div(gang), crew.lane.checked_div(gang)) else { return };
        for plane in 0..planes.count {
            let (dst, src) = (dst.part(plane * planes.dst, 0), src.part(plane * planes.src, 0));
            // SAFETY: the caller vouches for the spans, which hold every block.
            unsafe {
                if by_words {
                    crew.sweep::<_, 4>(
                        1,
                        rows.count * words,
                        |word| src.load(arch, place(word, rows.src), width),
                        |word, value| dst.store(arch, place(word, rows.dst), width, value),
                    );
                } else if my_gang < gangs {
                    let within = Crew { lane: crew.lane - my_gang * gang, lanes: gang, ..crew };
                    for row in (Crew { lane: my_gang, lanes: gangs, ..crew }).indices(rows.count) {
                        arch.copy(within, dst.part(row * rows.dst, block), src.part(row * rows.src, block));
                    }
                }
            }
        }
    }
}

/// A strided copy. The ranges are the spans, and the shape is in bytes.
#[derive(Clone, Copy, Hash)]
#[repr(C)]
#[allow(missing_docs)]
pub struct StridedTransfer {
    pub dst: Local,
    pub src: Local,
    pub shape: Strided,
}

/// Blocks at even distances: one side of one plane of a transfer. All figures count bytes.
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs)]
pub struct Rows {
    pub addr: usize,
    pub block: usize,
    pub count: usize,
    pub stride: usize,
}

impl Rows {
    /// The bytes from the start of the first block to the end of the last.
    pub fn span(self) -> usize {
        Axis { count: self.count, dst: 0, src: 0 }.reach(self.block, self.stride)
    }
}

impl StridedTransfer {
    /// The destination's and the source's rows in plane `index`, if it exists and has any bytes.
    pub fn plane(&self, index: usize) -> Option<[Rows; 2]> {
        let Strided { block, rows, planes } = self.shape;
        let side =
            |start: usize, step: usize, stride| Rows { addr: start + index * step, block, count: rows.count, stride };
        (index < planes.count && block != 0 && rows.count != 0)
            .then(|| [side(self.dst.addr, planes.dst, rows.dst), side(self.src.addr, planes.src, rows.src)])
    }
}

impl Job for StridedTransfer {
    #[inline(always)]
    fn bulk(&self) -> usize {
        self.shape.traffic()
    }

    #[inline(always)]
    fn is_far(&self) -> bool {
        Far::is(self.dst.addr) || Far::is(self.src.addr)
    }

    #[inline(always)]
    fn locals(&mut self, mut visit: impl FnMut(&mut Local, bool)) {
        visit(&mut self.src, false);
        visit(&mut self.dst, true);
    }

    #[inline(always)]
    unsafe fn run<A: Arch, S: Scope>(self, lanes: Lanes<A, S>) -> Result<u64, Fault> {
        lanes.sync();
        // SAFETY: the caller's promise.
        unsafe { self.shape.copy(lanes.arch, lanes.crew(), self.dst, self.src) };
        lanes.all_ok(Ok(0))
    }
}

/// # Strided access
///
/// These calls are one-sided. Within one PE the two sides may interleave, as in a periodic halo,
/// but no element may be in both.
///
/// ```
/// use rocshmem::Strided;
///
/// rocshmem::run_threads(2, |world| {
///     // Send a vector into the first column of the neighbour's 3 x 3 matrix.
///     let matrix = world.alloc_zeroed::<i32>(9)?;
///     world.put_strided(&matrix, &[1, 2, 3], Strided::elements(3, 3, 1), world.next_pe())?;
///     world.barrier_all()?;
///     assert_eq!(matrix.to_vec()?, [1, 0, 0, 2, 0, 0, 3, 0, 0]);
///     Ok(())
/// })?;
/// # Ok::<(), rocshmem::Error>(())
/// ```
impl<E: Engine> Context<E> {
    /// Copies the blocks of `shape` from `src` to `dst` on PE `pe`.
    #[inline(always)]
    pub fn put_strided<'a, T: Element>(
        &self,
        dst: impl Into<Sym<'a, T>>,
        src: impl Source<T, E>,
        shape: Strided,
        pe: usize,
    ) -> Result<(), E::Error> {
        self.perform(Call::put_strided, |check| {
            let (to, from) = shape.spans(check.call)?;
            let (dst, src) = (check.remote(dst.into(), to, pe)?, check.prefix::<T>(src.source(), from)?);
            Ok(StridedTransfer { dst, src, shape: shape.in_bytes::<T>() })
        })
        .map(drop)
    }

    /// Copies the blocks of `shape` from `src` on PE `pe` to `dst`.
    #[inline(always)]
    pub fn get_strided<'a, T: Element>(
        &self,
        dst: impl Dest<T, E>,
        src: impl Into<Sym<'a, T>>,
        shape: Strided,
        pe: usize,
    ) -> Result<(), E::Error> {
        self.perform(Call::get_strided, |check| {
            let (to, from) = shape.spans(check.call)?;
            let (dst, src) = (check.prefix::<T>(dst.dest(), to)?, check.remote(src.into(), from, pe)?);
            Ok(StridedTransfer { dst, src, shape: shape.in_bytes::<T>() })
        })
        .map(drop)
    }
}
