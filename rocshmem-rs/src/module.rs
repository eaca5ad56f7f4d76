//! Loading and launching kernels.

use std::sync::atomic::Ordering::Relaxed;

use rocshmem_core::{Call, Cause, Kernel};

use crate::backend::{cpu, cuda, sim};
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
    world: &'w World,
    cuda: Option<cuda::Module<'w>>,
}

impl World {
    /// Loads every kernel of `image`. Collective, because loading can block behind a kernel that waits.
    ///
    /// A GPU keeps each distinct image until the world ends.
    pub fn load_module(&self, image: Image<'_>) -> Result<Module<'_>> {
        self.council.barrier(Call::load_module)?;
        let loaded = self.host().pe.cuda().map(|cuda| {
            cuda.load(image.ptx.ok_or_else(|| {
                ErrorKind::Invalid(
                    "the image has no PTX; build it with rocshmem-build, or set ROCSHMEM_BACKEND=cpu".into(),
                )
            })?)
        });
        Ok(Module { world: self, cuda: self.council.all_ok(Call::load_module, loaded.transpose())? })
    }
}

impl Module<'_> {
    /// Runs `kernel` on this PE and waits for it. One-sided.
    ///
    /// It fails if the job has failed by then, on any PE, so partial data is never reported as done.
    pub fn launch<K: Kernel>(&self, grid: Grid, kernel: K) -> Result<()> {
        self.check(grid, &kernel).map_err(|kind| self.world.error(Call::launch, kind))?;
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
        match self.world.info().backend {
            Backend::Cpu => (1, 1),
            Backend::Sim => (grid.threads, self.world.host().pe.settings.sim_wave_size),
            _ => (grid.threads, 32),
        }
    }

    fn capacity<K: Kernel>(&self, threads: u32) -> Result<u32, ErrorKind> {
        if !(1..=1024).contains(&threads) {
            return Err(ErrorKind::Invalid(format!("a workgroup has 1 to 1024 threads, not {threads}")));
        }
        match &self.cuda {
            Some(module) => module.capacity(K::NAME, threads),
            None if self.world.info().backend == Backend::Sim => Ok(sim::capacity(threads, self.world.n_pes())),
            None => Ok(cpu::CAPACITY),
        }
    }

    fn check<K: Kernel>(&self, Grid { workgroups, threads }: Grid, kernel: &K) -> Result<(), ErrorKind> {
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

    fn run<K: Kernel>(&self, grid: Grid, kernel: K, together: Option<u64>) -> Result<()> {
        let (host, world, _) = self.world.parts();
        let pe = &*host.pe;
        if let Some(error) = pe.failure(Call::launch) {
            return Err(error);
        }
        // SAFETY: the arguments belong to this world, and the grid was checked.
        unsafe {
            match &self.cuda {
                Some(module) => module.launch(pe, *world, grid, kernel)?,
                None if self.world.info().backend == Backend::Sim => sim::launch(pe, *world, grid, kernel, together)?,
                None => cpu::launch(pe, *world, grid, kernel)?,
            }
        }
        pe.failure(Call::launch).map_or(Ok(()), Err)
    }
}
