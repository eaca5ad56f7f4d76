//! The `cuda` back end.

mod device;
mod execute;
mod gate;
mod heaps;
mod program;
mod queue;

use std::collections::hash_map::Entry;
use std::collections::{BTreeSet, HashMap};
use std::mem::ManuallyDrop;
use std::ops::Deref;
use std::sync::Arc;

use cudarc::driver::sys;
pub(crate) use device::Device;
use device::{Result, driver};
use heaps::Heaps;
use parking_lot::Mutex;
use program::Program;
use queue::Queues;
use rocshmem_core::backend::{Members, Status};
use rocshmem_core::{Call, Kernel};

use super::Memory;
use crate::config::Backend;
use crate::control::Control;
use crate::council::Council;
use crate::heap::{FIRST_OFFSET, Layout};
use crate::module::Grid;
use crate::pe::Pe;
use crate::team::SCRATCH_BYTES;
use crate::world::Info;

/// The failure board, pinned so that kernels can read and write it.
struct PinnedBoard {
    device: Arc<Device>,
    host: usize,
}

impl PinnedBoard {
    /// Returns it with its address on the GPU.
    fn new(device: &Arc<Device>, control: &Control) -> Result<(Self, usize)> {
        let _current = device.enter()?;
        let (host, mut on_device) = (control.status().board, 0);
        // SAFETY: the board is mapped, and the PE keeps it so for longer than its GPU.
        unsafe {
            driver!(cuMemHostRegister_v2(host as *mut _, control.board_bytes(), sys::CU_MEMHOSTREGISTER_DEVICEMAP))?;
            let pinned = Self { device: device.clone(), host };
            driver!(cuMemHostGetDevicePointer_v2(&mut on_device, host as *mut _, 0))?;
            Ok((pinned, on_device as usize))
        }
    }
}

impl Drop for PinnedBoard {
    fn drop(&mut self) {
        let _current = self.device.enter();
        // SAFETY: the board is registered, and no kernel of this PE is running.
        let _ = unsafe { sys::cuMemHostUnregister(self.host as *mut _) };
    }
}

/// Holds the gate while it drops a GPU's resources.
pub(crate) struct Gated(ManuallyDrop<Cuda>);

impl Deref for Gated {
    type Target = Cuda;

    fn deref(&self) -> &Cuda {
        &self.0
    }
}

impl Drop for Gated {
    fn drop(&mut self) {
        let _idle = gate::idle();
        // SAFETY: it is not used again.
        unsafe { ManuallyDrop::drop(&mut self.0) }
    }
}

/// One PE's GPU.
pub(crate) struct Cuda {
    device: Arc<Device>,
    heaps: Heaps,
    queues: Queues,
    library: Program,
    /// Users' programs, by their text. They stay loaded, because unloading can wait for a kernel
    /// of another thread, which may be waiting for this one.
    programs: Mutex<HashMap<String, Arc<Program>>>,
    _board: PinnedBoard,
    status: Status,
    pes_on_device: usize,
}

impl Cuda {
    /// Collective.
    pub(super) fn open(council: &Council, device: Device) -> crate::Result<(Memory, Info)> {
        let (call, pe, device) = (Call::init, council.pe(), Arc::new(device));
        let facts = device.uuid().and_then(|uuid| Ok((uuid, device.memory_bytes()?, device.name()?)));
        let (uuid, memory, name) = council.all_ok(call, facts)?;
        let all = council.gather(call, [uuid, [memory as u64, std::process::id().into()]])?;
        let on = |uuid| all.iter().filter(move |theirs| theirs[0] == uuid);
        let share = all.iter().map(|&[uuid, [memory, _]]| memory as usize / on(uuid).count()).min().unwrap_or(0);
        let info = Info {
            backend: Backend::Cuda,
            device: name,
            heap_limit: pe.settings.heap_size.unwrap_or(share),
            pes_on_device: on(uuid).count(),
            processes_on_device: on(uuid).map(|theirs| theirs[1][1]).collect::<BTreeSet<_>>().len(),
        };

        let reachable = all.iter().enumerate().try_for_each(|(pe, theirs)| device.check_peer(pe, theirs[0]));
        let cuda = council.all_ok(
            call,
            reachable.and_then(|()| Self::new(pe, device, &info)).map(|cuda| Gated(ManuallyDrop::new(cuda))),
        )?;
        cuda.grow(council, call, FIRST_OFFSET)?;
        // SAFETY: the range has just been mapped, and no peer uses it before all have met again.
        council.all_ok(call, unsafe { cuda.zero(cuda.layout().base, FIRST_OFFSET) })?;
        Ok((Memory::Cuda(Box::new(cuda)), info))
    }

    fn new(pe: &Pe, device: Arc<Device>, info: &Info) -> Result<Self> {
        let (_idle, control) = (gate::idle(), &pe.control);
        let stride = Layout::stride_for(info.heap_limit, control.n_pes)?;
        let heaps = Heaps::reserve(device.clone(), control.pe, control.n_pes, stride)?;
        let (pinned, board) = PinnedBoard::new(&device, control)?;
        let host = control.status();
        let status = Status { board, claim: heaps.layout.base + SCRATCH_BYTES, record: host.record + 1, ..host };
        let queues = Queues::new(device.clone())?;
        let library = Program::load(&device, &queues.take()?, include_str!("kernels.ptx"), status)?;
        Ok(Self {
            device,
            heaps,
            queues,
            library,
            programs: Mutex::default(),
            _board: pinned,
            status,
            pes_on_device: info.pes_on_device,
        })
    }

    pub(crate) fn layout(&self) -> Layout {
        self.heaps.layout
    }

    /// Maps every heap up to offset `end`. Collective.
    pub(crate) fn grow(&self, council: &Council, call: Call, end: usize) -> crate::Result<()> {
        self.heaps.grow(council, call, end)
    }

    pub(super) unsafe fn peek(&self, addr: usize) -> Result<u64> {
        let mut word = 0;
        // SAFETY: the caller vouches for the word.
        unsafe { self.queues.take()?.copy(&raw mut word as usize, addr, 8) }.map(|()| word)
    }

    pub(super) unsafe fn zero(&self, addr: usize, bytes: usize) -> Result<()> {
        let queue = self.queues.take()?;
        // SAFETY: the caller vouches for the range.
        unsafe {
            driver!(cuMemsetD8Async(addr as u64, 0, bytes, queue.stream()))?;
            driver!(cuStreamSynchronize(queue.stream()))
        }
    }

    pub(crate) fn load(&self, ptx: &str) -> Result<Module<'_>> {
        let program = match self.programs.lock().entry(ptx.into()) {
            Entry::Occupied(loaded) => loaded.get().clone(),
            Entry::Vacant(new) => {
                let _idle = gate::idle();
                new.insert(Program::load(&self.device, &self.queues.take()?, ptx, self.status)?.into()).clone()
            }
        };
        Ok(Module { cuda: self, program })
    }
}

/// A user's kernels on one PE's GPU.
pub(crate) struct Module<'a> {
    cuda: &'a Cuda,
    program: Arc<Program>,
}

impl Module<'_> {
    /// The workgroups that this PE can count on running at once, with room left for a host call's kernel.
    pub fn capacity(&self, name: &str, threads: u32) -> Result<u32> {
        let each = self.program.occupancy(name, threads)?;
        let multiprocessors =
            self.cuda.device.attribute(sys::CUdevice_attribute::CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)?;
        Ok(match self.cuda.pes_on_device as u32 {
            // With this many, at least one multiprocessor is no more than three quarters full.
            1 => (each * 3 / 4 + 1) * multiprocessors - 1,
            // Another PE's workgroup may need a whole multiprocessor.
            pes => (multiprocessors - 1) / pes,
        })
    }

    /// Runs the grid. A fault goes on the board.
    ///
    /// # Safety
    /// `world` and the kernel's arguments must belong to `pe`.
    pub unsafe fn launch(&self, pe: &Pe, world: Members, grid: Grid, kernel: impl Kernel) -> crate::Result<()> {
        let run = || {
            let (_running, queue) = (gate::running(), self.cuda.queues.take()?);
            // SAFETY: the caller's promise, and the one that made the image.
            unsafe { self.program.enqueue(&queue, world, grid, kernel) }?;
            queue.finish(pe, Call::launch)
        };
        run().map_err(|kind| pe.fail_with(Call::launch, kind))
    }
}
