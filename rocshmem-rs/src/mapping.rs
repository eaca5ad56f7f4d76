//! Host memory that all PEs share. It has no name, and takes pages only as they are touched.

use std::ffi::c_void;
use std::ops::Range;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::ptr::null_mut;

use rustix::fs::{MemfdFlags, ftruncate, memfd_create};
use rustix::mm::{Advice, MapFlags, ProtFlags, madvise, mmap, mmap_anonymous, munmap};

use crate::bootstrap::Hub;
use crate::error::ErrorKind;
use crate::heap::HOST_ALIGN;

/// A mapping whose start is aligned to [`HOST_ALIGN`].
pub(crate) struct Mapping {
    start: usize,
    bytes: usize,
    file: OwnedFd,
}

impl Mapping {
    /// Maps the same `bytes` of zeroed memory on every PE. Collective.
    pub fn share(hub: &Hub, is_root: bool, bytes: usize) -> Result<Self, ErrorKind> {
        let create = || {
            let file = memfd_create("rocshmem", MemfdFlags::CLOEXEC)?;
            ftruncate(&file, bytes as u64).map(|()| file)
        };
        let own = is_root.then(create).transpose().map_err(ErrorKind::system("create shared memory"))?;
        Self::map(hub.broadcast(0, own)?, bytes)
            .map_err(ErrorKind::system("reserve addresses for the heaps (a lower ROCSHMEM_HEAP_SIZE needs fewer)"))
    }

    fn map(file: OwnedFd, bytes: usize) -> rustix::io::Result<Self> {
        // A whole number of pages of any size.
        let bytes = bytes.next_multiple_of(64 << 10);
        // SAFETY: the kernel picks the reservation, and only parts of it are unmapped or replaced.
        unsafe {
            let reserved = mmap_anonymous(null_mut(), bytes + HOST_ALIGN, ProtFlags::empty(), MapFlags::PRIVATE)?;
            let before = reserved.align_offset(HOST_ALIGN);
            let start = reserved.byte_add(before);
            // The slack would count against `ulimit -v`. An empty range is refused, which does no harm.
            let _ = (munmap(reserved, before), munmap(start.byte_add(bytes), HOST_ALIGN - before));
            let mapping = Self { start: start as usize, bytes, file };
            let file = &mapping.file;
            mmap(start, bytes, ProtFlags::READ | ProtFlags::WRITE, MapFlags::SHARED | MapFlags::FIXED, file, 0)?;
            // A core dump would touch, and so allocate, every page.
            madvise(start, bytes, Advice::LinuxDontDump)?;
            Ok(mapping)
        }
    }

    pub fn start(&self) -> usize {
        self.start
    }

    /// The file, and the addresses at which it is mapped.
    pub fn file(&self) -> (BorrowedFd<'_>, Range<usize>) {
        (self.file.as_fd(), self.start..self.start + self.bytes)
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: whatever holds an address in the mapping also keeps it alive. Unmapping a whole mapping cannot fail.
        let _ = unsafe { munmap(self.start as *mut c_void, self.bytes) };
    }
}
