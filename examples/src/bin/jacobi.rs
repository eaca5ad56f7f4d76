//! Solves Laplace's equation on a plate, with halo exchange. The kernel is in `kernels/src/jacobi.rs`.

use std::process::ExitCode;

use clap::Parser;
use kernels::jacobi::Sweeps;
use kernels::part;
use rocshmem::{Max, Module, Result, World};
use rocshmem_examples::{Job, Outcome, count, differences, noise, timed};

/// The sweeps between two looks at the change.
const BATCH: usize = 50;

/// Solves Laplace's equation on a plate by Jacobi sweeps, with halo exchange.
#[derive(Parser)]
struct Options {
    /// Rows of the plate, which the PEs share
    #[arg(long, default_value = "1k", value_parser = count::<1>)]
    rows: usize,
    /// Columns of the plate
    #[arg(long, default_value = "1k", value_parser = count::<1>)]
    columns: usize,
    /// The most sweeps to make
    #[arg(long, default_value = "500", value_parser = count::<1>)]
    sweeps: usize,
    /// Stop once no point changes by more than this in a sweep
    #[arg(long, default_value_t = 1e-4)]
    tolerance: f32,
    #[command(flatten)]
    job: Job,
}

fn main() -> ExitCode {
    let options = Options::parse();
    options.job.run(|world, module| jacobi(world, module, &options))
}

fn jacobi(world: &World, module: &Module, options: &Options) -> Result<Outcome> {
    let &Options { rows, columns, sweeps, tolerance, ref job } = options;
    let grid = job.grid::<Sweeps>(world, module, rows / world.n_pes())?;
    let (width, own) = (columns + 2, part(rows, world.n_pes(), world.my_pe()));

    // An allocation has one size on all PEs: here that of the longest share, and two halos.
    let len = width.saturating_mul(rows.div_ceil(world.n_pes()) + 2);
    let plates = [world.alloc(len)?, world.alloc(len)?];
    let start: Vec<f32> = noise(0).take(width * (rows + 2)).collect();
    for plate in &plates {
        plate.write(&start[width * own.start..width * (own.end + 2)])?;
    }
    let bands = grid.workgroups as usize;
    let (from_above, from_below, largest) = (world.alloc_zeroed(bands)?, world.alloc_zeroed(bands)?, world.alloc(1)?);

    let (mut made, mut change) = (0, f32::INFINITY);
    let time = timed(world, || {
        while made == 0 || made < sweeps && change > tolerance {
            let end = sweeps.min(made + BATCH);
            let kernel = Sweeps {
                old: plates[made % 2].sym(),
                new: plates[1 - made % 2].sym(),
                from_above: from_above.sym(),
                from_below: from_below.sym(),
                change: largest.sym(),
                rows,
                columns,
                first: made as u64,
                end: end as u64,
            };
            world.store(&largest, 0)?;
            module.launch_all(grid, kernel)?;
            world.reduce(&largest, &largest, Max)?;
            (made, change) = (end, f32::from_bits(world.load(&largest)?));
        }
        Ok(())
    })?;

    let (expected, expected_change) = reference(start, width, made);
    let found = &plates[made % 2].to_vec()?[width..width * (own.len() + 1)];
    let expected = &expected[width * (own.start + 1)..width * (own.end + 1)];
    let rate = (rows * columns) as f64 * made as f64 / time.as_secs_f64() / 1e9;
    Ok(Outcome {
        wrong: differences(found, expected) + usize::from(change != expected_change),
        summary: format!(
            "{rows} x {columns} points, {bands} workgroups: {made} sweeps to a change of {change:.2e} in {time:.1?}, \
             {rate:.3} billion points/s"
        ),
    })
}

/// The whole plate after `sweeps`, and the largest change in the last. It adds in the kernel's order, so the bits match.
fn reference(mut old: Vec<f32>, width: usize, sweeps: usize) -> (Vec<f32>, f32) {
    let mut new = old.clone();
    for _ in 0..sweeps {
        for row in (width..old.len() - width).step_by(width) {
            for i in row + 1..row + width - 1 {
                new[i] = (old[i - width] + old[i + width] + old[i - 1] + old[i + 1]) * 0.25;
            }
        }
        std::mem::swap(&mut old, &mut new);
    }
    let change = old.iter().zip(&new).map(|(last, before)| (last - before).abs()).fold(0.0, f32::max);
    (old, change)
}
