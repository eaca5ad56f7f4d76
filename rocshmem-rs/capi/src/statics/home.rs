//! Moving the executable's variables into the heap's file, and out of it.
//!
//! While they move they are read-only, and with static linking this library's own are among them.
//! So this code writes no static, allocates nothing, and makes its system calls without libc.

use std::ffi::c_void;
use std::fs::File;
use std::io;
use std::mem::ManuallyDrop;
use std::ops::Range;
use std::os::fd::{BorrowedFd, OwnedFd};
use std::ptr::null_mut;
use std::slice;

use rustix::fs::{FallocateFlags, SeekFrom, fallocate, seek};
use rustix::io::{Errno, pread, pwrite};
use rustix::mm::{MapFlags, MremapFlags, ProtFlags, mmap, mmap_anonymous, mremap_fixed, munmap};
use rustix::param::page_size;

use super::freeze::Frozen;
use super::image::{IMAGE, Pages};

pub const READ_WRITE: ProtFlags = ProtFlags::READ.union(ProtFlags::WRITE);
/// Pages that move at a time, and so exist twice.
const BATCH: usize = 2048;
/// The bits of an entry in the page map that say "in memory" and "in swap".
const TOUCHED: u64 = 3 << 62;

/// The place of the executable's twin in a heap's file.
pub struct Home {
    file: OwnedFd,
    start: usize,
}

impl Home {
    /// Moves the variables to a part of `file` that holds only zeros. Untouched pages stay untouched.
    pub fn enter(file: BorrowedFd<'_>, start: usize) -> io::Result<Self> {
        let home = Self { file: file.try_clone_to_owned()?, start };
        // Where a sandbox hides the page map, every page is read.
        let (page_map, page) = (File::open("/proc/self/pagemap").ok(), page_size());
        let _frozen = Frozen::new()?;
        for Pages { range, zeros } in &IMAGE.variables {
            for first in range.clone().step_by(BATCH * page) {
                let (batch, mut entries) = (first..range.end.min(first + BATCH * page), [TOUCHED; BATCH]);
                if let Some(map) = &page_map {
                    pread(map, bytemuck::cast_slice_mut::<_, u8>(&mut entries), (first / page * 8) as u64)?;
                }
                for (addr, entry) in batch.clone().step_by(page).zip(entries) {
                    if addr < *zeros || entry & TOUCHED != 0 {
                        home.save(addr, page)?;
                    }
                }
                let (flags, offset) = (MapFlags::SHARED | MapFlags::FIXED, home.offset(first));
                // SAFETY: the file now holds what these pages did.
                unsafe { mmap(first as *mut c_void, batch.len(), READ_WRITE, flags, &home.file, offset) }?;
            }
        }
        Ok(home)
    }

    fn offset(&self, addr: usize) -> u64 {
        (self.start + (addr - IMAGE.span.start)) as u64
    }

    fn save(&self, addr: usize, page: usize) -> io::Result<()> {
        // SAFETY: the page is mapped, and frozen.
        let words = unsafe { slice::from_raw_parts(addr as *const u64, page / 8) };
        if words.iter().any(|&word| word != 0)
            && pwrite(&self.file, bytemuck::cast_slice(words), self.offset(addr))? < page
        {
            return Err(Errno::NOSPC.into());
        }
        Ok(())
    }

    /// Makes the variables private again.
    pub fn leave(self) -> io::Result<()> {
        let _frozen = Frozen::new()?;
        self.snapshot()?.install()
    }

    /// A private copy of the variables as they are now.
    pub fn snapshot(&self) -> io::Result<Snapshot> {
        let flags = MapFlags::PRIVATE | MapFlags::NORESERVE;
        // SAFETY: the kernel picks the addresses.
        let snapshot = Snapshot(unsafe { mmap_anonymous(null_mut(), IMAGE.span.len(), READ_WRITE, flags) }? as usize);
        for Pages { range, .. } in &IMAGE.variables {
            let (mut at, end) = (self.offset(range.start), self.offset(range.end));
            while let Some(Range { start, end }) = self.next_data(at..end)? {
                let to = (snapshot.0 + (start as usize - self.start)) as *mut u8;
                // SAFETY: the range is in the snapshot.
                let to = unsafe { slice::from_raw_parts_mut(to, (end - start) as usize) };
                at = start + pread(&self.file, to, start)? as u64;
            }
        }
        Ok(snapshot)
    }

    /// The first part of `range` that is no hole in the file.
    fn next_data(&self, range: Range<u64>) -> io::Result<Option<Range<u64>>> {
        match seek(&self.file, SeekFrom::Data(range.start)) {
            Ok(start) if start < range.end => Ok(Some(start..seek(&self.file, SeekFrom::Hole(start))?.min(range.end))),
            Ok(_) | Err(Errno::NXIO) => Ok(None),
            Err(errno) => Err(errno.into()),
        }
    }

    /// Frees the pages of a heap of `limit` bytes that follow the twin, which is its first allocation.
    pub fn release(&self, limit: usize) {
        let (flags, twin) = (FallocateFlags::PUNCH_HOLE | FallocateFlags::KEEP_SIZE, IMAGE.span.len());
        // If it fails, the pages go when the process ends.
        let _ = fallocate(&self.file, flags, (self.start + twin) as u64, (limit - twin) as u64);
    }
}

/// The address of a copy of the executable's span, in which only the variables are filled in.
pub struct Snapshot(usize);

impl Snapshot {
    /// Puts the copy in the variables' place.
    pub fn install(self) -> io::Result<()> {
        // Another thread may map something where the pages were, so the empty rest is never unmapped.
        let copy = ManuallyDrop::new(self);
        for Pages { range, .. } in &IMAGE.variables {
            let (from, to) = ((copy.0 + (range.start - IMAGE.span.start)) as *mut c_void, range.start as *mut c_void);
            // SAFETY: the copy holds the same variables.
            unsafe { mremap_fixed(from, range.len(), range.len(), MremapFlags::MAYMOVE, to) }?;
        }
        Ok(())
    }
}

impl Drop for Snapshot {
    fn drop(&mut self) {
        // SAFETY: nothing refers to the copy.
        let _ = unsafe { munmap(self.0 as *mut c_void, IMAGE.span.len()) };
    }
}
