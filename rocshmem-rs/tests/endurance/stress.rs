//! Random calls from several threads on several teams, each checked against a model.
//!
//! `ROCSHMEM_STRESS_OPERATIONS` sets the calls in each job, and `ROCSHMEM_STRESS_SEED` picks them.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use fastrand::Rng;
use rocshmem::{Backend, Buffer, Config, Grid, Image, Lock, Module, Team, World};

use crate::actor::Actor;
use crate::step::Step;
use crate::*;

/// What all threads of all PEs contend for.
pub struct Commons<'w> {
    world: &'w World,
    module: &'w Module<'w>,
    lock: Buffer<Lock>,
    /// One is raised by atomics, and one under the lock.
    counters: Buffer<u64>,
    /// This PE's calls, and how often it has raised the counters.
    pub calls: AtomicUsize,
    raised: AtomicUsize,
}

impl Commons<'_> {
    /// Makes the call from the host, or for a low `who` from a workgroup of any size.
    pub fn make(&self, team: &Team, step: Step, who: u8) -> Result<()> {
        self.calls.fetch_add(1, Relaxed);
        if who < 48 { self.module.launch(Grid::new(1, 1 + u32::from(who)), step) } else { step.make(team) }
    }

    pub fn contend(&self, random: &mut Rng) -> Result<()> {
        let (world, pe) = (self.world, random.usize(..self.world.n_pes()));
        world.inc(self.counters.at(0), pe)?;
        if !world.try_lock(&self.lock)? {
            world.set_lock(&self.lock)?;
        }
        world.p(self.counters.at(1), world.g(self.counters.at(1), pe)? + 1, pe)?;
        world.clear_lock(&self.lock)?;
        self.raised.fetch_add(1, Relaxed);
        world.quiet()
    }
}

/// Runs up to three threads on new teams and buffers, and returns the calls that all PEs made.
fn epoch(world: &World, module: &Module, random: &mut Rng) -> Result<usize> {
    let (lock, counters) = (world.alloc_zeroed(1)?, world.alloc_zeroed(2)?);
    let commons = Commons { world, module, lock, counters, calls: 0.into(), raised: 0.into() };
    let mut actors = (0..random.usize(1..=3)).map(|_| Actor::new(world, random)).collect::<Result<Vec<_>>>()?;
    thread::scope(|scope| {
        let act = |actor: &Actor| actor.act(&commons).unwrap();
        for actor in &actors {
            scope.spawn(move || act(actor));
        }
    });
    world.barrier_all()?;

    let [by_atomics, under_lock] = [0, 1].map(|index| world.load(commons.counters.at(index)));
    let all = world.gather([
        by_atomics? as usize,
        under_lock? as usize,
        commons.raised.into_inner(),
        commons.calls.into_inner(),
    ])?;
    let [by_atomics, under_lock, raised, calls] = [0, 1, 2, 3].map(|column| all.iter().map(|pe| pe[column]).sum());
    assert_eq!((by_atomics, under_lock), (raised, raised));
    // Each PE drops them in an order of its own.
    Rng::with_seed(random.u64(..) ^ world.my_pe() as u64).shuffle(&mut actors);
    Ok(calls)
}

/// This process's resident memory in KiB, at a moment when no PE is at work.
fn resident(world: &World) -> Result<usize> {
    world.barrier_all()?;
    let status = fs::read_to_string("/proc/self/status").unwrap();
    let kib = status.split_whitespace().skip_while(|&word| word != "VmRSS:").nth(1).unwrap().parse().unwrap();
    world.barrier_all().map(|()| kib)
}

fn stress(world: &World, operations: usize) -> Result<()> {
    let module = world.load_module(Image::HOST_ONLY)?;
    let (mut random, mut calls) = (Rng::with_seed(setting("ROCSHMEM_STRESS_SEED", 0) as u64), 0);
    let mut run_until = |end| {
        while calls < end {
            calls += epoch(world, &module, &mut random)?;
        }
        resident(world)
    };
    let (warm, last) = (run_until(operations / 4)?, run_until(operations)?);
    assert!(last < warm + 8 * 1024, "resident memory grew from {warm} to {last} KiB");
    if world.my_pe() == 0 {
        eprintln!("{calls} calls on {} PEs; {warm} KiB resident after a quarter, {last} at the end", world.n_pes());
    }
    Ok(())
}

/// Runs a job whose part is a back end, a number of calls, and a number of threads or "launched".
fn run(wrapper: &[&str], backend: &str, pes: &str, pes_per_node: usize, brief: usize) {
    play(|part| {
        // A thread that fails ends the process, because the others would wait for it.
        let report = std::panic::take_hook();
        std::panic::set_hook(Box::new(move |panic| {
            report(panic);
            std::process::exit(1);
        }));
        // The heap is small enough to run out if buffers leak.
        let backend: Backend = part[0].parse().unwrap();
        let config = Config::new().backend(backend).heap_size(4 << 20).timeout(Duration::from_secs(60));
        let pe = |world: &World| stress(world, part[1].parse().unwrap());
        match part[2].parse() {
            Ok(n_pes) => config.run_threads(n_pes, pe).map(drop),
            Err(_) => config.init().and_then(|world| pe(&world).and_then(|()| world.finalize())),
        }
    });
    let operations = setting("ROCSHMEM_STRESS_OPERATIONS", brief);
    let mut command = again(wrapper, &format!("{backend} {operations} {pes}"));
    command.env("ROCSHMEM_PES_PER_NODE", pes_per_node.to_string());
    print!("{}", succeeds(command, 120 + operations as u64 / 2000));
}

#[test]
fn threads_on_the_cpu() {
    run(&[], "cpu", "5", 5, 200_000);
}

#[test]
fn threads_in_the_simulator() {
    run(&[], "sim", "3", 3, 20_000);
}

#[test]
fn threads_on_three_nodes() {
    run(&[], "cpu", "5", 2, 20_000);
}

#[cfg(feature = "mpi")]
#[test]
fn processes_under_mpirun() {
    run(MPIRUN, "cpu", "launched", 4, 50_000);
    run(MPIRUN, "cpu", "launched", 2, 10_000);
}
