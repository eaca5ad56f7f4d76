//! Back ends: where the heap lives and how kernels run.

pub(crate) mod cpu;
pub(crate) mod cuda;
pub(crate) mod sim;

use std::sync::atomic::Ordering::Relaxed;

use rocshmem_core::Call;
use rocshmem_core::backend::{Width, portable};

use crate::config::Backend;
use crate::council::Council;
use crate::error::{ErrorKind, Result};
use crate::heap::Layout;
use crate::mapping::Mapping;
use crate::world::Info;

/// The memory of all PEs' heaps, as this PE maps it.
pub(crate) enum Memory {
    Host { _mapping: Mapping, layout: Layout },
    Cuda(Box<cuda::Gated>),
}

impl Memory {
    pub fn layout(&self) -> Layout {
        match self {
            Self::Host { layout, .. } => *layout,
            Self::Cuda(cuda) => cuda.layout(),
        }
    }

    /// Reads a word, unless the driver fails.
    pub unsafe fn peek(&self, addr: usize) -> Option<u64> {
        // SAFETY: the caller vouches for the word.
        unsafe {
            match self {
                Self::Host { .. } => Some(portable::load(addr, Width::B8, Relaxed)),
                Self::Cuda(cuda) => cuda.peek(addr).ok(),
            }
        }
    }

    /// Zeroes a range of `memory`, or with `None` of the control memory.
    pub unsafe fn zero(memory: Option<&Self>, addr: usize, bytes: usize) -> Result<(), ErrorKind> {
        // SAFETY: the caller vouches for the range.
        unsafe {
            match memory {
                Some(Self::Cuda(cuda)) => return cuda.zero(addr, bytes),
                _ => (addr as *mut u8).write_bytes(0, bytes),
            }
        }
        Ok(())
    }
}

/// Opens the back end that the settings ask for, on every PE or on none. Collective.
pub(crate) fn open(council: &Council) -> Result<(Memory, Info)> {
    let (call, pe) = (Call::init, council.pe());
    let asked = pe.settings.backend;
    let device = match asked {
        Backend::Cpu | Backend::Sim => Ok(None),
        Backend::Auto if cuda::Device::count().is_err() => Ok(None),
        Backend::Auto | Backend::Cuda => cuda::Device::open(pe.settings.device, pe.number()).map(Some),
        Backend::Hip => Err(ErrorKind::Unavailable("this version has no hip back end; use cuda, cpu or sim".into())),
    };
    let device = council.all_ok(call, device)?;
    let backend = match (&device, asked) {
        (Some(_), _) => Backend::Cuda,
        (None, Backend::Sim) => Backend::Sim,
        (None, _) => Backend::Cpu,
    };

    let backends = council.gather(call, backend as usize)?;
    council.require_same(call, "back ends", &backends, |&backend| Backend::NAMES[backend].1.into())?;
    let sizes = council.gather(call, pe.settings.heap_size.unwrap_or(usize::MAX))?;
    let show = |&size: &usize| if size == usize::MAX { "the default".into() } else { format!("{size} bytes") };
    council.require_same(call, "heap sizes", &sizes, show)?;

    let (memory, mut info) = council.by_node(call, |node| match device {
        Some(device) => cuda::Cuda::open(node, device),
        None => open_host(node, backend),
    })?;
    // Nodes may differ in memory, and every PE must run out at the same allocation.
    info.heap_limit = council.gather(call, info.heap_limit)?.into_iter().fold(usize::MAX, usize::min);
    Ok((memory, info))
}

fn open_host(council: &Council, backend: Backend) -> Result<(Memory, Info)> {
    let (call, pe, n_pes) = (Call::init, council.pe(), council.context.n_pes());
    let system = rustix::system::sysinfo();
    let share = system.totalram as usize * system.mem_unit as usize / n_pes;
    let heap_limit =
        council.gather(call, pe.settings.heap_size.unwrap_or(share).saturating_add(pe.settings.reserved))?[0];
    let stride = Layout::stride_for(heap_limit, n_pes).map_err(|kind| pe.error(call, kind))?;
    let shared =
        Mapping::share(&pe.hub, council.context.my_pe() == 0, n_pes * stride).inspect_err(|_| pe.hub.hang_up());
    let (mapping, _) = council.all_ok(call, shared)?;

    let layout = Layout { base: mapping.start() + council.context.my_pe() * stride, stride };
    let device = match backend {
        Backend::Sim => {
            format!("simulated GPU, wave size {}, seed {}", pe.settings.sim_wave_size, pe.settings.sim_seed)
        }
        _ => format!("{} host", std::env::consts::ARCH),
    };
    let info = Info { backend, device, heap_limit, pes_on_device: 0, processes_on_device: 0 };
    Ok((Memory::Host { _mapping: mapping, layout }, info))
}
