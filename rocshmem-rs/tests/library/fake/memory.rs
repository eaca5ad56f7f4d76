//! The fake GPUs' memory: files with no name, so that it can be mapped twice and by other processes.

use std::fs::File;
use std::os::fd::{AsRawFd, OwnedFd};
use std::sync::Arc;

use rocshmem::driver::{Mapper, Opener, Resource, Result};
use rustix::fs::{MemfdFlags, memfd_create};
use rustix::mm::{MapFlags, ProtFlags, mmap, mmap_anonymous};

use super::{Gpu, Thing, error};

/// Makes a range inaccessible, or with address 0 finds one.
pub(super) unsafe fn blank(addr: usize, bytes: usize) -> usize {
    let flags = MapFlags::PRIVATE | if addr == 0 { MapFlags::empty() } else { MapFlags::FIXED };
    // SAFETY: the caller owns the range.
    unsafe { mmap_anonymous(addr as _, bytes, ProtFlags::empty(), flags) }.unwrap() as usize
}

unsafe fn map(file: &File, addr: usize, bytes: usize, access: ProtFlags) -> usize {
    let flags = MapFlags::SHARED | if addr == 0 { MapFlags::empty() } else { MapFlags::FIXED };
    // SAFETY: the caller owns the range.
    unsafe { mmap(addr as _, bytes, access, flags, file, 0) }.unwrap() as usize
}

impl Gpu {
    /// New memory, if the GPU has that much left. Like a real one's, it does not start zeroed.
    fn file(&self, function: &'static str, bytes: usize) -> Result<File> {
        self.call(function)?;
        let state = self.machine.state.lock();
        let taken = state.live.iter().filter(|((resource, _), entry)| {
            entry.gpu == self.facts.ordinal
                && matches!(resource, Resource::Mapped { .. } | Resource::Allocated | Resource::Staging { .. })
        });
        if taken.map(|(_, entry)| entry.bytes).sum::<usize>() + bytes > self.facts.memory {
            return Err(error(function, 2));
        }
        let file = File::from(memfd_create("fake", MemfdFlags::CLOEXEC).unwrap());
        file.set_len(bytes as u64).unwrap();
        std::os::unix::fs::FileExt::write_all_at(&file, &[0xcd; 4096][..bytes.min(4096)], 0).unwrap();
        Ok(file)
    }

    pub(super) fn memory(&self, function: &'static str, resource: Resource, bytes: usize) -> Result<usize> {
        let file = self.file(function, bytes)?;
        // SAFETY: the kernel picks the range.
        let addr = unsafe { map(&file, 0, bytes, ProtFlags::READ | ProtFlags::WRITE) };
        Ok(self.add(resource, Some(addr), bytes, Thing::File(file.into())))
    }

    fn file_of(&self, resource: Resource, handle: usize) -> Arc<File> {
        self.with(resource, handle, |thing| match thing {
            Thing::File(file) => file.clone(),
            _ => unreachable!(),
        })
    }
}

// SAFETY (each method): the caller vouches for the handles and ranges.
#[allow(clippy::undocumented_unsafe_blocks)]
impl Mapper for Gpu {
    fn reserve(&self, bytes: usize, align: usize) -> Result<usize> {
        self.call("reserve")?;
        let start = unsafe { blank(0, bytes + align) };
        Ok(self.add(Resource::Reserved { bytes }, Some(start.next_multiple_of(align)), bytes, Thing::Plain))
    }

    fn create(&self, bytes: usize) -> Result<usize> {
        Ok(self.add(Resource::Physical, None, bytes, Thing::File(self.file("create", bytes)?.into())))
    }

    unsafe fn export(&self, physical: usize) -> Result<OwnedFd> {
        self.call("export")?;
        Ok(self.file_of(Resource::Physical, physical).try_clone().unwrap().into())
    }

    unsafe fn import(&self, exported: &OwnedFd) -> Result<usize> {
        self.call("import")?;
        Ok(self.add(Resource::Physical, None, 0, Thing::File(Arc::new(exported.try_clone().unwrap().into()))))
    }

    unsafe fn map(&self, physical: usize, addr: usize, bytes: usize) -> Result<()> {
        self.call("map")?;
        unsafe { map(&self.file_of(Resource::Physical, physical), addr, bytes, ProtFlags::empty()) };
        // A peer's memory counts against the peer.
        let own = self.machine.state.lock().live[&(Resource::Physical, physical)].bytes;
        self.add(Resource::Mapped { bytes }, Some(addr), own, Thing::Plain);
        Ok(())
    }

    unsafe fn allow(&self, addr: usize, bytes: usize) -> Result<()> {
        self.call("allow")?;
        assert_eq!(unsafe { libc::mprotect(addr as _, bytes, libc::PROT_READ | libc::PROT_WRITE) }, 0);
        Ok(())
    }
}

impl Opener for Gpu {
    fn allocate(&self, bytes: usize) -> Result<usize> {
        self.memory("allocate", Resource::Allocated, bytes)
    }

    unsafe fn export(&self, addr: usize) -> Result<[u8; 64]> {
        self.call("export")?;
        let fd = self.file_of(Resource::Allocated, addr).as_raw_fd();
        Ok(bytemuck::cast([std::process::id() as usize, fd as usize, addr, 0, 0, 0, 0, 0]))
    }

    unsafe fn open(&self, handle: [u8; 64]) -> Result<usize> {
        self.call("open handle")?;
        let [process, fd, ..]: [usize; 8] = bytemuck::cast(handle);
        assert_ne!(process, std::process::id() as usize, "a process cannot open its own handle");
        let file = File::options().read(true).write(true).open(format!("/proc/{process}/fd/{fd}")).unwrap();
        let bytes = file.metadata().unwrap().len() as usize;
        // SAFETY: the kernel picks the range.
        let addr = unsafe { map(&file, 0, bytes, ProtFlags::READ | ProtFlags::WRITE) };
        Ok(self.add(Resource::Opened, Some(addr), bytes, Thing::Plain))
    }
}
