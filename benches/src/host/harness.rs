//! Runs cases on PEs that are threads. PE 0 decides what runs, and the others follow.

use std::time::Duration;

use rocshmem::{Backend, Config, Image, Result, World};
use rustix::thread::{CpuSet, sched_getaffinity, sched_setaffinity};

use super::maker::{Buffers, Maker};
use super::timing::size_in_words;
use super::{host_cases, kernel_cases, stream_cases};

/// Which version of a case to time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    /// The library's call.
    Ours,
    /// The same work in a few bare instructions.
    Bare,
}

/// Does some number of iterations on one PE, and returns their time.
pub(crate) type Timer<'a> = Box<dyn Fn(u64) -> Result<Duration> + 'a>;

/// One operation at one size.
pub struct Case<'a> {
    /// The family of operations.
    pub family: &'static str,
    /// The case within it.
    pub name: String,
    /// The bytes that an iteration moves, or 0.
    pub bytes: usize,
    pub(crate) ours: Timer<'a>,
    pub(crate) bare: Option<Timer<'a>>,
}

impl<'a> Case<'a> {
    pub(crate) fn new(family: &'static str, name: &str, bytes: usize, ours: Timer<'a>) -> Self {
        let name = if bytes == 0 { name.into() } else { format!("{name} {}", size_in_words(bytes)) };
        Self { family, name, bytes, ours, bare: None }
    }

    pub(crate) fn beside(self, bare: Option<Timer<'a>>) -> Self {
        Self { bare, ..self }
    }

    /// The versions that it has.
    pub fn sides(&self) -> &'static [Side] {
        if self.bare.is_some() { &[Side::Ours, Side::Bare] } else { &[Side::Ours] }
    }
}

/// PE 0's hold on the job.
pub struct Driver<'a> {
    /// PE 0's world.
    pub world: &'a World,
    /// The cases, which every PE has in the same order.
    pub cases: Vec<Case<'a>>,
}

impl Driver<'_> {
    /// Has every PE do `iterations` of case `index`, and returns PE 0's time.
    pub fn time(&self, index: usize, side: Side, iterations: u64) -> Duration {
        let order = [index as u64, (side == Side::Bare).into(), iterations];
        self.follow(order).expect("the benchmark failed").expect("the case exists")
    }

    /// Carries out PE 0's order, unless it names no case.
    fn follow(&self, order: [u64; 3]) -> Result<Option<Duration>> {
        let [index, bare, iterations] = self.world.gather(order)?[0];
        let time = |case: &Case<'_>| case.bare.as_ref().filter(|_| bare != 0).unwrap_or(&case.ours)(iterations);
        self.cases.get(index as usize).map(time).transpose()
    }
}

/// Starts `n_pes` PEs and calls `lead` on PE 0.
///
/// They use `cpu`, or `cuda` if `ROCSHMEM_BENCH_PTX` names this crate's PTX.
pub fn run(n_pes: usize, lead: impl Fn(&Driver<'_>) + Sync) -> Result<()> {
    let ptx =
        std::env::var_os("ROCSHMEM_BENCH_PTX").map(|path| std::fs::read_to_string(path).expect("cannot read the PTX"));
    // SAFETY: whoever sets the variable builds the PTX from this tree.
    let image = ptx.as_deref().map_or(Image::HOST_ONLY, |ptx| unsafe { Image::from_ptx(ptx) });
    let config = Config::new().backend(if ptx.is_some() { Backend::Cuda } else { Backend::Cpu });
    let job = config.run_threads(n_pes, |world| {
        bind_to_a_core(world.my_pe());
        let (module, buffers, stream) = (world.load_module(image)?, Buffers::new(world)?, world.stream()?);
        let make = Maker { world, buffers: &buffers, stream: None };
        let mut cases = host_cases::all(make);
        cases.extend(stream_cases::all(make, &stream)?);
        cases.extend(kernel_cases::all(make, &module));
        let driver = Driver { world, cases };
        if world.my_pe() == 0 {
            lead(&driver);
        }
        while driver.follow([u64::MAX; 3])?.is_some() {}
        Ok(())
    });
    job.map(drop)
}

fn bind_to_a_core(pe: usize) {
    let allowed = sched_getaffinity(None).expect("cannot read the affinity");
    let mut own = CpuSet::new();
    own.set((0..CpuSet::MAX_CPU).filter(|&core| allowed.is_set(core)).cycle().nth(pe).expect("some core is allowed"));
    sched_setaffinity(None, &own).expect("cannot set the affinity");
}
