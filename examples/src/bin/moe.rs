//! Dispatch and combine for a mixture-of-experts layer. The kernels are in `kernels/src/moe.rs`.

use std::process::ExitCode;
use std::time::Duration;

use clap::error::ErrorKind;
use clap::{CommandFactory, Parser};
use kernels::moe::{Combine, Dispatch, Experts, Inbox};
use rocshmem::{Module, Result, World};
use rocshmem_examples::{Job, Outcome, count, differences, noise, timed};

/// Sends tokens to their experts, and combines the results.
#[derive(Parser)]
struct Options {
    /// Tokens on each PE. The PEs take the numbers of a list in turn, as in 100,0,7
    #[arg(long, default_value = "128", value_delimiter = ',', value_parser = count::<0>)]
    tokens: Vec<usize>,
    /// Floats in a token
    #[arg(long, default_value = "2k", value_parser = count::<1>)]
    hidden: usize,
    /// Experts on all PEs together
    #[arg(long, default_value = "64", value_parser = count::<1>)]
    experts: usize,
    /// Experts that each token visits
    #[arg(long, default_value = "8", value_parser = count::<1>)]
    top_k: usize,
    /// How many batches to run, each with new tokens and routes
    #[arg(long, default_value = "5", value_parser = count::<1>)]
    rounds: usize,
    #[command(flatten)]
    job: Job,
}

/// One PE's tokens, and what a router made of them.
struct Batch {
    tokens: Vec<f32>,
    experts: Vec<u32>,
    weights: Vec<f32>,
}

fn main() -> ExitCode {
    let options = Options::parse();
    if options.top_k > options.experts {
        Options::command().error(ErrorKind::ArgumentConflict, "--top-k cannot be more than --experts").exit();
    }
    options.job.run(|world, module| moe(world, module, &options))
}

fn moe(world: &World, module: &Module, options: &Options) -> Result<Outcome> {
    let &Options { hidden, top_k, ref job, .. } = options;
    let (me, n_pes) = (world.my_pe(), world.n_pes());
    let counts: Vec<usize> = options.tokens.iter().copied().cycle().take(n_pes).collect();
    let most = counts.iter().copied().fold(0, usize::max);
    let alloc_rows = |rows: usize| world.alloc::<f32>(rows.saturating_mul(hidden));

    // The inbox has room for the worst case, in which every route of every PE leads to this one.
    let routes = most.saturating_mul(top_k);
    let (tokens, results, rows) = (alloc_rows(most)?, alloc_rows(routes)?, alloc_rows(routes.saturating_mul(n_pes))?);
    let (experts, weights, labels) = (world.alloc(routes)?, world.alloc(routes)?, world.alloc(2 * routes * n_pes)?);
    let diagonals = alloc_rows(options.experts.div_ceil(n_pes))?;
    let own_experts = (me..options.experts).step_by(n_pes);
    diagonals.write(&own_experts.flat_map(|expert| diagonal(expert).take(hidden)).collect::<Vec<_>>())?;
    let dispatch_grid = job.grid::<Dispatch>(world, module, most)?;
    let experts_grid = job.grid::<Experts>(world, module, routes)?;
    let combine_grid = job.grid::<Combine>(world, module, routes)?;

    let (mut wrong, mut dispatch_time, mut combine_time) = (0, Duration::MAX, Duration::MAX);
    for round in 0..options.rounds {
        let batch = Batch::new(options, counts[me], round * n_pes + me);
        tokens.write(&batch.tokens)?;
        experts.write(&batch.experts)?;
        weights.write(&batch.weights)?;
        let (experts, weights) = (experts.slice(..batch.experts.len())?, weights.slice(..batch.weights.len())?);
        let (sent, received) = (world.alloc_zeroed(n_pes)?, world.alloc_zeroed(n_pes)?);
        let (finished, returned) = (world.signal_word()?, world.alloc_zeroed(most)?);
        let inbox = Inbox { rows: rows.sym(), labels: labels.sym(), counts: received.sym(), hidden };

        let kernel =
            Dispatch { inbox, tokens: tokens.sym(), experts, sent: sent.sym(), finished: finished.sym(), top_k };
        dispatch_time = dispatch_time.min(timed(world, || module.launch_all(dispatch_grid, kernel))?);
        module.launch(experts_grid, Experts { inbox, diagonals: diagonals.sym() })?;
        let (results, returned) = (results.sym(), returned.sym());
        let kernel = Combine { inbox, tokens: tokens.sym(), weights, results, returned, top_k };
        combine_time = combine_time.min(timed(world, || module.launch_all(combine_grid, kernel))?);

        wrong += differences(&tokens.to_vec()?[..batch.tokens.len()], &batch.reference(options));
    }

    let total: usize = counts.iter().sum();
    let rate = |time: Duration| (total * top_k * hidden * size_of::<f32>()) as f64 / time.as_secs_f64() / 1e9;
    let summary = format!(
        "{total} tokens, {} workgroups: at best, dispatch {dispatch_time:.1?}, {:.3} GB/s; combine {combine_time:.1?}, {:.3} GB/s",
        dispatch_grid.workgroups,
        rate(dispatch_time),
        rate(combine_time)
    );
    Ok(Outcome { wrong, summary })
}

/// The parameters of an expert, which only its own PE puts in the heap.
fn diagonal(expert: usize) -> impl Iterator<Item = f32> {
    noise(!expert)
}

impl Batch {
    fn new(&Options { hidden, experts, top_k, .. }: &Options, tokens: usize, seed: usize) -> Self {
        let (mut random, mut values) = (fastrand::Rng::with_seed(seed as u64), noise(seed));
        Self {
            tokens: values.by_ref().take(tokens * hidden).collect(),
            experts: (0..tokens).flat_map(|_| random.choose_multiple(0..experts, top_k)).map(|e| e as u32).collect(),
            weights: values.take(tokens * top_k).collect(),
        }
    }

    /// The layer's output, from one PE that has every expert.
    fn reference(&self, &Options { hidden, top_k, .. }: &Options) -> Vec<f32> {
        let mut sums = vec![0.0; self.tokens.len()];
        for (route, (&expert, weight)) in self.experts.iter().zip(&self.weights).enumerate() {
            let row = route / top_k * hidden;
            for (i, factor) in (row..row + hidden).zip(diagonal(expert as usize)) {
                sums[i] += weight * (self.tokens[i] * factor);
            }
        }
        sums
    }
}
