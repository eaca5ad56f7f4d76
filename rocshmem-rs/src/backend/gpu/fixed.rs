//! Device heaps of a fixed size, each at an address that the driver picks.

use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use rocshmem_core::Call;

use super::device::{Device, Owned};
use super::driver::{Opener, Resource, Result, Sharing};
use crate::council::Council;
use crate::heap::MAX_ALIGN;

type Handle = [u8; 64];

/// This process's heaps. It cannot open their handles, so its PEs share each allocation, and the last frees it.
static EXPORTED: Mutex<Vec<(Handle, Weak<Owned>)>> = Mutex::new(Vec::new());

pub(super) struct Fixed {
    device: Device,
    peers: Mutex<Vec<Arc<Owned>>>,
    own: Arc<Owned>,
    handle: Handle,
}

impl Fixed {
    pub fn allocate(device: &Device, opener: &dyn Opener, bytes: usize) -> Result<Self> {
        // SAFETY: the allocation is new.
        let (own, handle) = unsafe {
            let own = Arc::new(device.own(Resource::Allocated, opener.allocate(bytes + MAX_ALIGN)?));
            opener.export(own.handle).map(|handle| (own, handle))?
        };
        let mut exported = EXPORTED.lock();
        exported.retain(|(_, heap)| heap.strong_count() != 0);
        exported.push((handle, Arc::downgrade(&own)));
        Ok(Self { device: device.clone(), peers: Mutex::default(), own, handle })
    }

    /// The start of this PE's heap.
    pub fn base(&self) -> usize {
        self.own.handle.next_multiple_of(MAX_ALIGN)
    }

    /// The start of every PE's heap in this process. Collective.
    pub fn connect(&self, council: &Council) -> crate::Result<Vec<usize>> {
        let handles = council.gather(Call::init, self.handle)?;
        let skips = council.gather(Call::init, self.base() - self.own.handle)?;
        let mut peers = self.peers.lock();
        let opened = handles.into_iter().try_for_each(|handle| self.open(handle).map(|heap| peers.push(heap)));
        council.all_ok(Call::init, opened)?;
        Ok(peers.iter().zip(skips).map(|(heap, skip)| heap.handle + skip).collect())
    }

    fn open(&self, handle: Handle) -> Result<Arc<Owned>> {
        if let Some(heap) = EXPORTED.lock().iter().filter(|own| own.0 == handle).find_map(|own| own.1.upgrade()) {
            return Ok(heap);
        }
        let Sharing::Opened(opener) = self.device.sharing() else { unreachable!("an opener made the heap") };
        let _current = self.device.enter()?;
        // SAFETY: the handle is another process's export.
        unsafe { Ok(Arc::new(self.device.own(Resource::Opened, opener.open(handle)?))) }
    }
}
