//! Runs the same programs on this library and on its peers, and prints tables in Markdown.
//! `scripts/compare` builds the programs, and then calls this.

mod cpu;
mod gpu;
mod gpu_code;
mod plot;
mod startup;
mod table;

use std::error::Error;
use std::path::PathBuf;
use std::process::{Command, ExitCode, Stdio};
use std::time::Instant;

use clap::Parser;

type Result<T> = std::result::Result<T, Box<dyn Error>>;

/// Compares rocshmem-rs with its peers.
#[derive(Parser)]
enum Part {
    /// Times OpenSHMEM calls and programs beside Open MPI's, and draws plots
    Cpu {
        #[command(flatten)]
        programs: cpu::Programs,
        /// Times only the cases whose name has this in it, and draws nothing
        only: Option<String>,
    },
    /// Times jobs that only start and end beside Open MPI's
    Startup(cpu::Programs),
    /// Compiles kernels of one call for NVSHMEM, the C++ header and the Rust core
    GpuCode(gpu_code::Tools),
    /// Times kernels beside NVSHMEM's
    Gpu {
        /// The number of PEs, each with a GPU of its own
        n_pes: usize,
        /// benches/cuda/timed.cu, built for this library
        ours: PathBuf,
        /// The same, built for NVSHMEM
        nvshmem: Option<PathBuf>,
        /// Leaves out messages of more bytes than this
        #[arg(long, default_value_t = usize::MAX, hide_default_value = true)]
        most: usize,
    },
}

/// Runs a command to its end, and returns its output and the nanoseconds that it took.
fn run(command: &mut Command) -> Result<(String, f64)> {
    let start = Instant::now();
    let output = command.stdin(Stdio::null()).output().map_err(|error| format!("cannot run {command:?}: {error}"))?;
    let taken = start.elapsed().as_nanos() as f64;
    if !output.status.success() {
        return Err(format!("{command:?} failed: {}", String::from_utf8_lossy(&output.stderr)).into());
    }
    Ok((String::from_utf8(output.stdout)?, taken))
}

/// Starts a program that takes orders. The socket's path is its last argument.
fn start_job(n_pes: usize, mut command: Command) -> rocshmem_benches::Job {
    rocshmem_benches::Job::start(n_pes, move |socket| {
        let status = command.arg(socket).stdin(Stdio::null()).status();
        status.unwrap_or_else(|error| panic!("cannot run {command:?}: {error}")).success()
    })
}

fn main() -> ExitCode {
    let outcome = match Part::parse() {
        Part::Cpu { programs, only } => cpu::compare(&programs, only.as_deref()),
        Part::Startup(programs) => startup::compare(&programs),
        Part::GpuCode(tools) => gpu_code::compare(&tools),
        Part::Gpu { n_pes, ours, nvshmem, most } => {
            gpu::compare(n_pes, &ours, nvshmem.as_deref(), most);
            Ok(())
        }
    };
    outcome.inspect_err(|error| eprintln!("compare: {error}")).map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}
