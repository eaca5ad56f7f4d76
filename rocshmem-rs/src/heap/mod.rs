//! The symmetric heap. Every PE runs the same allocator on the same requests, so offsets agree.

mod buffer;

use std::collections::BTreeMap;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::ops::Range;
use std::os::fd::BorrowedFd;

pub use buffer::Buffer;
use range_alloc::RangeAllocator;
use rocshmem_core::{Call, Element};

use crate::backend::Memory;
use crate::council::Council;
use crate::error::{ErrorKind, Result};
use crate::team::SCRATCH_BYTES;
use crate::world::World;

/// The largest alignment that an allocation can ask for on every back end.
pub(crate) const MAX_ALIGN: usize = 2 << 20;
/// The same on `cpu` and `sim`, where it costs only addresses.
pub(crate) const HOST_ALIGN: usize = 64 << 20;
/// Allocations are whole cache lines, so that no two share one.
pub(crate) const GRANULE: usize = 128;
/// Where allocations start: after the teams' scratch spaces, and a page for a GPU's own words.
pub(crate) const FIRST_OFFSET: usize = (SCRATCH_BYTES + 4096).next_multiple_of(MAX_ALIGN);

/// Where the PEs' heaps lie in this process: this PE's at `base`, and each next one `stride` further.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Layout {
    pub base: usize,
    pub stride: usize,
}

impl Layout {
    /// The stride for heaps of `limit` bytes, if `n_pes` of them fit in an address space.
    pub fn stride_for(limit: usize, n_pes: usize) -> Result<usize, ErrorKind> {
        if limit.saturating_mul(n_pes) > 1 << 46 {
            let message =
                format!("{n_pes} heaps of {limit} bytes need more than 64 TiB of addresses; lower ROCSHMEM_HEAP_SIZE");
            return Err(ErrorKind::Invalid(message));
        }
        // The end of the last buffer must still count as inside the heap.
        Ok((FIRST_OFFSET + limit + GRANULE).next_multiple_of(MAX_ALIGN))
    }
}

/// The length of the allocation that holds `bytes`.
fn room_for(bytes: usize) -> usize {
    bytes.max(1).next_multiple_of(GRANULE)
}

/// The allocator's state.
pub(crate) struct Heap {
    free: RangeAllocator<usize>,
    limit: usize,
    /// Allocations that this PE has dropped, and some peer may still use, in order.
    dropped: Vec<Range<usize>>,
    /// No allocation has ever reached past this offset.
    high_water: usize,
}

impl Heap {
    pub fn new(limit: usize) -> Self {
        let free = RangeAllocator::new(FIRST_OFFSET..FIRST_OFFSET + limit.next_multiple_of(GRANULE));
        Self { free, limit, dropped: Vec::new(), high_water: FIRST_OFFSET }
    }

    /// Frees the allocations that all PEs have dropped. It fails unless all make the same request.
    fn meet(&mut self, council: &Council, call: Call, [bytes, align]: [usize; 2]) -> Result<()> {
        let pe = council.pe();
        // A buffer that queued work uses does not count as dropped yet.
        self.dropped.extend(pe.dropped.lock().extract_if(.., |range| !pe.is_held(range.clone())));
        self.dropped.sort_unstable_by_key(|range| range.start);
        let digest = match self.dropped[..] {
            [] => 1,
            [Range { start, .. }] => start,
            _ => BuildHasherDefault::<DefaultHasher>::new().hash_one(&self.dropped) as usize,
        };
        let all = council.gather(call, [bytes, align, digest])?;
        let kept = if all.iter().all(|theirs| theirs[2] == digest) {
            Vec::new()
        } else {
            self.not_dropped_by_all(council, call)?
        };
        while let Some(range) = self.dropped.pop() {
            tracing::debug!(pe = council.pe().number(), offset = range.start, "free");
            self.free.free_range(range);
        }
        self.dropped.extend(kept);
        if all.iter().all(|theirs| theirs[..2] == [bytes, align]) {
            return Ok(());
        }
        let requests: Vec<_> =
            all.iter().map(|[bytes, align, _]| format!("{bytes} bytes aligned to {align}")).collect();
        council.require_same(call, "sizes", &requests, String::clone)
    }

    /// Takes out the dropped allocations that are missing from some PE's list.
    fn not_dropped_by_all(&mut self, council: &Council, call: Call) -> Result<Vec<Range<usize>>> {
        let most = council.gather(call, self.dropped.len())?.into_iter().max().unwrap_or(0);
        let mut votes = BTreeMap::new();
        let mut own = self.dropped.iter().map(|range| range.start);
        for _ in (0..most).step_by(3) {
            for start in council.gather(call, [(); 3].map(|()| own.next().unwrap_or(0)))?.into_iter().flatten() {
                *votes.entry(start).or_insert(0) += 1;
            }
        }
        Ok(self.dropped.extract_if(.., |range| votes[&range.start] != council.context.n_pes()).collect())
    }

    /// Returns the allocation's offset, and how many of its first bytes may hold old data.
    fn allocate(&mut self, council: &Council, bytes: usize, align: usize) -> Result<(usize, usize)> {
        let (call, pe) = (Call::alloc, council.pe());
        self.meet(council, call, [bytes, align])?;
        let most = if pe.gpu().is_some() { MAX_ALIGN } else { HOST_ALIGN };
        if !align.is_power_of_two() || align > most {
            let message = format!("the alignment is a power of two up to {} MiB, not {align}", most >> 20);
            return Err(pe.error(call, ErrorKind::Invalid(message)));
        }

        let range = (bytes <= self.limit)
            .then(|| self.free.allocate_range_aligned(room_for(bytes), align).ok())
            .flatten()
            .ok_or_else(|| {
                let free = self.free.total_available().min(self.limit);
                pe.error(call, ErrorKind::HeapExhausted { requested: bytes, free, limit: self.limit })
            })?;
        let used = match pe.gpu() {
            Some(gpu) => council
                .by_node(call, |node| gpu.heaps.grow(node, call, range.end))
                .map(|()| bytes)
                .inspect_err(|_| self.free.free_range(range.clone()))?,
            // Host pages start zeroed, and zeroing them again would make them resident.
            None => self.high_water.saturating_sub(range.start).min(bytes),
        };
        self.high_water = self.high_water.max(range.end);
        tracing::debug!(pe = pe.number(), bytes, offset = range.start, "alloc");
        Ok((range.start, used))
    }
}

/// # Allocation
///
/// These calls are collective: every PE makes them in the same order with the same sizes, and all
/// get a buffer or all get an error. Each is a barrier among the calling threads.
///
/// ```
/// rocshmem::Config::new().heap_size(1 << 20).run_threads(2, |world| {
///     assert!(world.alloc::<u8>(2 << 20).is_err());
///     let buffer = world.alloc_zeroed::<u32>(4)?;
///     assert_eq!(buffer.to_vec()?, [0; 4]);
///     world.free(buffer)
/// })?;
/// # Ok::<(), rocshmem::Error>(())
/// ```
impl World {
    /// A buffer of `len` elements whose values are unspecified.
    pub fn alloc<T: Element>(&self, len: usize) -> Result<Buffer<T>> {
        self.alloc_aligned(len, GRANULE)
    }

    /// Like [`alloc`](Self::alloc), at a multiple of `align`: a power of two up to 2 MiB, or 64 MiB
    /// with no GPU. Every buffer is aligned to 128 bytes at least.
    pub fn alloc_aligned<T: Element>(&self, len: usize, align: usize) -> Result<Buffer<T>> {
        Ok(self.allocate(len, align)?.0)
    }

    /// A buffer of `len` zeros.
    pub fn alloc_zeroed<T: Element>(&self, len: usize) -> Result<Buffer<T>> {
        let (buffer, used) = self.allocate::<T>(len, GRANULE)?;
        // SAFETY: the bytes are the buffer's, and no peer has it before all have met again.
        let zeroed = unsafe { Memory::zero(self.host().pe.memory.get(), buffer.sym().as_ptr() as usize, used) };
        self.council.all_ok(Call::alloc, zeroed).map(|()| buffer)
    }

    /// A buffer that holds this PE's `values`. Peers can read them as soon as their own call returns.
    pub fn alloc_from<T: Element>(&self, values: &[T]) -> Result<Buffer<T>> {
        let buffer = self.alloc(values.len())?;
        buffer.write(values)?;
        self.council.barrier(Call::alloc).map(|()| buffer)
    }

    /// One zeroed `u64`, to use as a signal.
    pub fn signal_word(&self) -> Result<Buffer<u64>> {
        self.alloc_zeroed(1)
    }

    /// Drops `buffer` and waits for the other PEs, so that its memory is free at once.
    pub fn free<T: Element>(&self, buffer: Buffer<T>) -> Result<()> {
        drop(buffer);
        self.heap.lock().meet(&self.council, Call::free, [0, 0])
    }

    /// The file that holds this machine's heaps and its addresses, unless the heaps are a GPU's.
    #[doc(hidden)]
    pub fn heap_file(&self) -> Option<(BorrowedFd<'_>, Range<usize>)> {
        match self.host().pe.memory.get()? {
            Memory::Host { _mapping: mapping, .. } => Some(mapping.file()),
            _ => None,
        }
    }

    fn allocate<T: Element>(&self, len: usize, align: usize) -> Result<(Buffer<T>, usize)> {
        const { assert!(size_of::<T>() != 0, "a symmetric element cannot be empty") };
        let align = if align.is_power_of_two() { align.max(align_of::<T>()) } else { align };
        let (offset, used) = self.heap.lock().allocate(&self.council, len.saturating_mul(size_of::<T>()), align)?;
        // SAFETY: the range was allocated just now, for this length and alignment.
        Ok((unsafe { Buffer::new(&self.for_buffers, offset, len) }, used))
    }
}
