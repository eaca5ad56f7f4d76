//! Loading and launching kernels.

use std::sync::atomic::Ordering::Relaxed;

use rocshmem_core::{Call, Cause, Kernel};

use crate::backend::{cpu, gpu, sim};
use crate::config::Backend;
use crate::error::{ErrorKind, Result};
use crate::image::Image;
use crate::world::World;

/// The size of a launch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Grid {
    /// The number of workgroups.
    pub workgroups: u32,
    /// Threads in each, from 1 to 1024. On `cpu` a workgroup is one thread.
    pub threads: u32,
}

impl Grid {
    /// `workgroups` workgroups of `threads` threads each.
    pub const fn new(workgroups: u32, threads: u32) -> Self {
        Self { workgroups, threads }
    }
}

/// Kernels that are ready to launch.
pub struct Module<'w> {
    pub(crate) world: &'w World,
    pub(crate) gpu: Option<gpu::Module<'w>>,
}

impl World {
    /// Loads every kernel of `image`. Collective, because loading can block behind a kernel that waits.
    ///
    /// A GPU keeps each distinct image until the world ends.
    pub fn load_module(&self, image: Image<'_>) -> Result<Module<'_>> {
        self.council.barrier(Call::load_module)?;
        let loaded = self.host().pe.gpu().map(|gpu| gpu.load(image));
        Ok(Module { world: self, gpu: self.council.all_ok(Call::load_module, loaded.transpose())? })
    }

    /// A module with no GPU code, for `cpu` and `sim`. Local.
    #[doc(hidden)]
    pub fn host_module(&self) -> Module<'_> {
        assert!(self.host().pe.gpu().is_none(), "a GPU needs its code");
        Module { world: self, gpu: None }
    }
}

impl Module<'_> {
    /// Runs `kernel` on this PE and waits for it. One-sided.
    ///
    /// It fails if the job has failed by then, on any PE, so partial data is never reported as done.
    pub fn launch<K: Kernel>(&self, grid: Grid, kernel: K) -> Result<()> {
        self.check(grid, &kernel).map_err(|kind| self.world.host().pe.refuse_or_fail(Call::launch, kind))?;
        self.run(grid, kernel, None)
    }

    /// Runs a kernel on every PE and waits for this PE's. Collective.
    ///
    /// Every PE launches, or none does; the kernels and grids may differ. On `sim` the PEs take
    /// turns, so one seed gives one interleaving of all their lanes.
    pub fn launch_all<K: Kernel>(&self, grid: Grid, kernel: K) -> Result<()> {
        let pe = &self.world.host().pe;
        let number = pe.launches.fetch_add(1, Relaxed) + 1;
        pe.control.slot().simulating.store(number, Relaxed);
        self.world.council.all_ok(Call::launch, self.check(grid, &kernel))?;
        self.run(grid, kernel, Some(number))
    }

    /// The most workgroups of `threads` threads that this PE can run of kernel `K` at once.
    pub fn resident_workgroups<K: Kernel>(&self, threads: u32) -> Result<u32> {
        self.capacity::<K>(threads).map_err(|kind| self.world.error(Call::launch, kind))
    }

    /// The threads in a workgroup, and the lanes in a full wave, that a launch of `grid` really has.
    pub fn shape(&self, grid: Grid) -> (u32, u32) {
        let pe = &self.world.host().pe;
        match pe.gpu() {
            Some(gpu) => (grid.threads, gpu.device.facts().wave_size),
            None if self.world.info().backend == Backend::Sim => (grid.threads, pe.settings.sim_wave_size),
            None => (1, 1),
        }
    }

    fn capacity<K: Kernel>(&self, threads: u32) -> Result<u32, ErrorKind> {
        if !(1..=1024).contains(&threads) {
            return Err(ErrorKind::Invalid(format!("a workgroup has 1 to 1024 threads, not {threads}")));
        }
        match &self.gpu {
            Some(module) => module.capacity(K::NAME, threads),
            None if self.world.info().backend == Backend::Sim => Ok(sim::capacity(threads, self.world.n_pes())),
            None => Ok(cpu::CAPACITY),
        }
    }

    pub(crate) fn check<K: Kernel>(&self, Grid { workgroups, threads }: Grid, kernel: &K) -> Result<(), ErrorKind> {
        if !kernel.belongs(&|addr| self.world.owns(addr)) {
            return Err(ErrorKind::Fault(Cause::Foreign));
        }
        let capacity = self.capacity::<K>(threads)?;
        if !(1..=i32::MAX as u32).contains(&workgroups) {
            return Err(ErrorKind::Invalid(format!("a grid has 1 to {} workgroups, not {workgroups}", i32::MAX)));
        }
        if K::WAITS && workgroups > capacity {
            return Err(ErrorKind::Invalid(format!(
                "{workgroups} workgroups of {threads} threads could wait for each other forever, because this PE \
                 can run only {capacity} at once; launch fewer or smaller ones"
            )));
        }
        Ok(())
    }

    pub(crate) fn run<K: Kernel>(&self, grid: Grid, kernel: K, together: Option<u64>) -> Result<()> {
        let (host, world, _) = self.world.parts();
        let pe = &*host.pe;
        if let Some(error) = pe.failure(Call::launch) {
            return Err(error);
        }
        tracing::debug!(pe = pe.number(), kernel = K::NAME, grid.workgroups, grid.threads, "launch");
        // SAFETY: the arguments belong to this world, and the grid was checked.
        unsafe {
            match &self.gpu {
                Some(module) => module.launch(pe, *world, grid, kernel)?,
                None if self.world.info().backend == Backend::Sim => sim::launch(pe, *world, grid, kernel, together)?,
                None => cpu::launch(pe, *world, grid, kernel)?,
            }
        }
        pe.failure(Call::launch).map_or(Ok(()), Err)
    }
}
