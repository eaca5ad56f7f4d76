//! Device heaps that are mapped at a fixed stride in one address range, which they grow into.

use std::os::fd::OwnedFd;

use parking_lot::Mutex;
use rocshmem_core::Call;

use super::device::{Device, Owned};
use super::driver::{Mapper, Resource, Result, Sharing};
use crate::council::Council;
use crate::heap::MAX_ALIGN;

/// A heap doubles as it grows, but by no more than this beyond what is asked for.
const MOST_SPARE: usize = 256 << 20;

#[derive(Default)]
struct Mapped {
    pieces: Vec<Owned>,
    /// How much of each heap is mapped.
    bytes: usize,
}

pub(super) struct Growing {
    device: Device,
    stride: usize,
    /// It is dropped before the range that it lies in.
    mapped: Mutex<Mapped>,
    pub range: Owned,
}

impl Growing {
    pub fn reserve(device: &Device, mapper: &dyn Mapper, n_pes: usize, stride: usize) -> Result<Self> {
        let bytes = n_pes * stride;
        // SAFETY: the range is new.
        let range = unsafe { device.own(Resource::Reserved { bytes }, mapper.reserve(bytes, MAX_ALIGN)?) };
        Ok(Self { device: device.clone(), stride, mapped: Mutex::default(), range })
    }

    fn mapper(&self) -> &dyn Mapper {
        let Sharing::Mapped(mapper) = self.device.sharing() else { unreachable!("a mapper reserved the range") };
        mapper
    }

    /// Maps every heap up to offset `end`, on all PEs or on none. Collective.
    pub fn grow(&self, council: &Council, call: Call, end: usize) -> crate::Result<()> {
        let mut mapped = self.mapped.lock();
        if end <= mapped.bytes {
            return Ok(());
        }
        // The driver's granularity is 2 MiB on every GPU that this runs on; it would refuse another.
        let needed = (end - mapped.bytes).next_multiple_of(MAX_ALIGN);
        let roomy = needed.max(mapped.bytes.min(MOST_SPARE)).min(self.stride - mapped.bytes);
        match self.extend(council, call, &mut mapped, roomy) {
            Err(_) if roomy > needed => self.extend(council, call, &mut mapped, needed),
            outcome => outcome,
        }
    }

    fn extend(&self, council: &Council, call: Call, mapped: &mut Mapped, bytes: usize) -> crate::Result<()> {
        let hub = &council.pe().hub;
        let created = self.device.enter().and_then(|current| Ok((current, self.create(bytes)?)));
        let (_current, (own, exported)) = council.all_ok(call, created)?;
        let mut exported = Some(exported);
        let mut pieces = Ok(Vec::new());
        for owner in 0..council.context.n_pes() {
            let is_own = owner == council.context.my_pe();
            // A PE that cannot map a piece still takes part in passing the rest.
            let passed = hub.broadcast(owner, exported.take_if(|_| is_own)).inspect_err(|_| hub.hang_up());
            let addr = self.range.handle + owner * self.stride + mapped.bytes;
            pieces = pieces.and_then(|mut pieces: Vec<Owned>| {
                let passed = passed?;
                let imported = (!is_own).then(|| self.import(&passed)).transpose()?;
                pieces.push(self.map(imported.as_ref().unwrap_or(&own), addr, bytes)?);
                Ok(pieces)
            });
        }
        mapped.pieces.extend(council.all_ok(call, pieces)?);
        mapped.bytes += bytes;
        Ok(())
    }

    fn create(&self, bytes: usize) -> Result<(Owned, OwnedFd)> {
        // SAFETY: the memory is new.
        unsafe {
            let physical = self.device.own(Resource::Physical, self.mapper().create(bytes)?);
            self.mapper().export(physical.handle).map(|exported| (physical, exported))
        }
    }

    fn import(&self, exported: &OwnedFd) -> Result<Owned> {
        // SAFETY: the descriptor is a peer's export.
        unsafe { Ok(self.device.own(Resource::Physical, self.mapper().import(exported)?)) }
    }

    fn map(&self, physical: &Owned, addr: usize, bytes: usize) -> Result<Owned> {
        // SAFETY: the range is an unmapped part of the reservation.
        unsafe {
            self.mapper().map(physical.handle, addr, bytes)?;
            let piece = self.device.own(Resource::Mapped { bytes }, addr);
            self.mapper().allow(addr, bytes).map(|()| piece)
        }
    }
}
