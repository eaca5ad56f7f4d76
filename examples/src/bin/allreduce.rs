//! Sums a vector over all PEs with a ring of puts and signals. The kernel is in `kernels/src/allreduce.rs`.

use std::process::ExitCode;
use std::time::Duration;

use clap::Parser;
use kernels::allreduce::AllReduce;
use rocshmem::{Module, Result, World};
use rocshmem_examples::{Job, Outcome, count, differences, noise, timed};

/// Sums a vector over all PEs with a ring of puts and signals.
#[derive(Parser)]
struct Options {
    /// Floats in the vector
    #[arg(long, default_value = "4m", value_parser = count::<1>)]
    len: usize,
    /// How often to sum, each time with new values
    #[arg(long, default_value = "5", value_parser = count::<1>)]
    rounds: usize,
    #[command(flatten)]
    job: Job,
}

fn main() -> ExitCode {
    let options = Options::parse();
    options.job.run(|world, module| allreduce(world, module, &options))
}

fn allreduce(world: &World, module: &Module, &Options { len, rounds, ref job }: &Options) -> Result<Outcome> {
    let n_pes = world.n_pes();
    let grid = job.grid::<AllReduce>(world, module, len / n_pes / 1024)?;
    let (data, inbox) = (world.alloc(len)?, world.alloc(len)?);

    let (mut wrong, mut best) = (0, Duration::MAX);
    for round in 0..rounds {
        let values_of = |pe| noise(round * n_pes + pe).take(len);
        data.write(&values_of(world.my_pe()).collect::<Vec<_>>())?;
        let arrived = world.alloc_zeroed(grid.workgroups as usize)?;
        let kernel = AllReduce { data: data.sym(), inbox: inbox.sym(), arrived: arrived.sym() };
        best = best.min(timed(world, || module.launch_all(grid, kernel))?);

        let mut sums = vec![0.0; len];
        for pe in 0..n_pes {
            sums.iter_mut().zip(values_of(pe)).for_each(|(sum, value)| *sum += value);
        }
        wrong += differences(&data.to_vec()?, &sums);
    }

    let rate = (len * size_of::<f32>()) as f64 / best.as_secs_f64() / 1e9;
    let summary = format!("{len} floats, {} workgroups: {best:.1?} at best, {rate:.3} GB/s", grid.workgroups);
    Ok(Outcome { wrong, summary })
}
