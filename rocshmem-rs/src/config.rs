//! Settings, from the program or the environment.

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;
use std::time::Duration;

use tracing::level_filters::LevelFilter;

use crate::backend::gpu::driver::Vendor;
use crate::error::ErrorKind;
use crate::parse::{parse_number, parse_seconds, parse_size, parse_standard_size, parse_switch, variable};

/// Where the heap lives and kernels run.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Backend {
    /// `Cuda` if there is an NVIDIA GPU, else `Hip` if it is built in and there is an AMD GPU, else `Cpu`.
    #[default]
    Auto,
    /// Shared host memory. A workgroup is one thread.
    Cpu,
    /// Shared host memory. Every lane runs, under a seeded schedule.
    Sim,
    /// NVIDIA device memory.
    Cuda,
    /// AMD device memory. It needs the `hip` feature.
    Hip,
}

impl Backend {
    pub(crate) const NAMES: [(Self, &str); 5] =
        [(Self::Auto, "auto"), (Self::Cpu, "cpu"), (Self::Sim, "sim"), (Self::Cuda, "cuda"), (Self::Hip, "hip")];
}

impl fmt::Display for Backend {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(Self::NAMES[*self as usize].1)
    }
}

impl FromStr for Backend {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let known = Self::NAMES.iter().find(|(_, name)| name.eq_ignore_ascii_case(text.trim()));
        known.map(|&(backend, _)| backend).ok_or_else(|| "use auto, cpu, sim, cuda or hip".into())
    }
}

/// How a PE picks its GPU.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) enum Choice {
    #[default]
    InTurn,
    Current,
    Ordinal(usize),
}

/// How to start a world. What it leaves unset comes from the environment.
#[derive(Clone, Debug, Default)]
pub struct Config {
    backend: Option<Backend>,
    heap_size: Option<usize>,
    reserved: usize,
    timeout: Option<Duration>,
    pes_per_node: Option<usize>,
    device: Choice,
    pinned_heap: Option<bool>,
    vendor: Option<Arc<dyn Vendor>>,
    sim_seed: Option<u64>,
    sim_wave_size: Option<u32>,
}

/// A [`Config`] with the environment applied.
#[derive(Clone, Debug, Default)]
pub(crate) struct Settings {
    pub backend: Backend,
    pub heap_size: Option<usize>,
    pub reserved: usize,
    pub timeout: Option<Duration>,
    pub pes_per_node: Option<usize>,
    pub device: Choice,
    pub pinned_heap: bool,
    pub vendor: Option<Arc<dyn Vendor>>,
    pub log: Option<LevelFilter>,
    pub sim_seed: u64,
    pub sim_wave_size: u32,
}

impl Config {
    /// A configuration that sets nothing.
    pub fn new() -> Self {
        Self::default()
    }

    /// The back end, in place of `ROCSHMEM_BACKEND`. The default is [`Backend::Auto`].
    pub fn backend(self, backend: Backend) -> Self {
        Self { backend: Some(backend), ..self }
    }

    /// The most that a PE's heap may hold, in place of `ROCSHMEM_HEAP_SIZE`. The default is the PE's
    /// share of the machine's or the GPU's memory. The heap takes memory only as it grows.
    ///
    /// On `hip`, and when it is pinned, a heap takes it all at init, and the default is 1 GiB or 256 MiB.
    pub fn heap_size(self, bytes: usize) -> Self {
        Self { heap_size: Some(bytes), ..self }
    }

    /// Raises the limit of a heap in host memory by `bytes`, which the C library takes for static variables.
    #[doc(hidden)]
    pub fn reserve(self, bytes: usize) -> Self {
        Self { reserved: bytes, ..self }
    }

    /// The time after which a wait fails, in place of `ROCSHMEM_TIMEOUT`. The default is never.
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout: Some(timeout), ..self }
    }

    /// This PE's GPU. By default PEs take the visible GPUs in turn.
    pub fn device(self, ordinal: usize) -> Self {
        Self { device: Choice::Ordinal(ordinal), ..self }
    }

    /// Takes the GPU that the calling thread has selected, as with `cudaSetDevice`, if it has one.
    pub fn current_device(self) -> Self {
        Self { device: Choice::Current, ..self }
    }

    /// Puts a GPU's heap in pinned host memory, in place of `ROCSHMEM_PINNED_HEAP`, so that the host can
    /// use it through [`World::host_ptr`](crate::World::host_ptr). The default is device memory.
    pub fn pinned_heap(self, pinned: bool) -> Self {
        Self { pinned_heap: Some(pinned), ..self }
    }

    /// A driver to use whatever the back end, for tests.
    #[doc(hidden)]
    pub fn vendor(self, vendor: Arc<dyn Vendor>) -> Self {
        Self { vendor: Some(vendor), ..self }
    }

    /// Treats each run of this many PEs as a node of its own, in place of `ROCSHMEM_PES_PER_NODE`, to
    /// try the network path on one machine. The PEs must be MPI ranks or threads.
    pub fn pes_per_node(self, pes: usize) -> Self {
        Self { pes_per_node: Some(pes), ..self }
    }

    /// The seed of the simulator's schedule, in place of `ROCSHMEM_SIM_SEED`. The default is 0.
    pub fn sim_seed(self, seed: u64) -> Self {
        Self { sim_seed: Some(seed), ..self }
    }

    /// The simulator's wave size, 32 or 64, in place of `ROCSHMEM_SIM_WAVE_SIZE`. The default is 32.
    pub fn sim_wave_size(self, lanes: u32) -> Self {
        Self { sim_wave_size: Some(lanes), ..self }
    }

    pub(crate) fn settings(&self) -> Result<Settings, ErrorKind> {
        fn or_variable<T>(
            set: Option<T>,
            name: &str,
            parse: impl Fn(&str) -> Result<T, String>,
        ) -> Result<Option<T>, ErrorKind> {
            if set.is_some() { Ok(set) } else { variable(name, parse) }
        }
        let heap_size = or_variable(self.heap_size, "ROCSHMEM_HEAP_SIZE", parse_size)?;
        let heap_size = or_variable(heap_size, "SHMEM_SYMMETRIC_SIZE", parse_standard_size)?;
        let sim_wave_size = or_variable(self.sim_wave_size, "ROCSHMEM_SIM_WAVE_SIZE", parse_number)?.unwrap_or(32);
        if !matches!(sim_wave_size, 32 | 64) {
            return Err(ErrorKind::Invalid(format!("the simulator's wave size is 32 or 64, not {sim_wave_size}")));
        }
        let pes_per_node = or_variable(self.pes_per_node, "ROCSHMEM_PES_PER_NODE", parse_number)?;
        if pes_per_node == Some(0) {
            return Err(ErrorKind::Invalid("ROCSHMEM_PES_PER_NODE is at least 1".into()));
        }
        Ok(Settings {
            backend: or_variable(self.backend, "ROCSHMEM_BACKEND", str::parse)?.unwrap_or_default(),
            heap_size: or_variable(heap_size, "SMA_SYMMETRIC_SIZE", parse_standard_size)?,
            reserved: self.reserved,
            timeout: or_variable(self.timeout, "ROCSHMEM_TIMEOUT", parse_seconds)?,
            device: self.device,
            pes_per_node,
            pinned_heap: or_variable(self.pinned_heap, "ROCSHMEM_PINNED_HEAP", parse_switch)?.unwrap_or(false),
            vendor: self.vendor.clone(),
            log: variable("ROCSHMEM_LOG", |text| {
                text.trim().parse().map_err(|_| "use off, error, info or debug".into())
            })?,
            sim_seed: or_variable(self.sim_seed, "ROCSHMEM_SIM_SEED", parse_number)?.unwrap_or(0),
            sim_wave_size,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn back_ends_read_back() {
        for (backend, name) in Backend::NAMES {
            assert_eq!(backend.to_string(), name);
            assert_eq!(format!(" {} ", name.to_uppercase()).parse(), Ok(backend));
        }
    }
}
