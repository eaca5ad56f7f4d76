//! Measures random atomic updates of a table that spans the PEs. The kernel is in `kernels/src/gups.rs`.

use std::process::ExitCode;

use clap::Parser;
use kernels::gups::{RandomAccess, Update};
use rocshmem::{Module, Result, World};
use rocshmem_examples::{Job, Outcome, count, differences, timed};

/// Measures random atomic updates of a table that spans the PEs, in billions a second (GUPS).
#[derive(Parser)]
struct Options {
    /// Words of the table on each PE
    #[arg(long, default_value = "4m", value_parser = count::<1>)]
    words: usize,
    /// Updates by all PEs together
    #[arg(long, default_value = "16m", value_parser = count::<1>)]
    updates: usize,
    #[command(flatten)]
    job: Job,
}

fn main() -> ExitCode {
    let options = Options::parse();
    options.job.run(|world, module| gups(world, module, &options))
}

fn gups(world: &World, module: &Module, &Options { words, updates, ref job }: &Options) -> Result<Outcome> {
    let grid = job.grid::<RandomAccess>(world, module, updates / world.n_pes() / 256)?;
    let table = world.alloc(words)?;
    let mut expected: Vec<u64> = (0..words as u64).collect();
    table.write(&expected)?;

    let time = timed(world, || module.launch_all(grid, RandomAccess { table: table.sym(), updates }))?;

    // The updates are atomic, so not one may be lost.
    for number in 0..updates {
        let Update { pe, index, value } = Update::numbered(number, world.n_pes(), words);
        if pe == world.my_pe() {
            expected[index] ^= value;
        }
    }
    let rate = updates as f64 / time.as_secs_f64() / 1e9;
    let summary = format!("{updates} updates, {} workgroups: {time:.1?}, {rate:.4} GUPS", grid.workgroups);
    Ok(Outcome { wrong: differences(&table.to_vec()?, &expected), summary })
}
