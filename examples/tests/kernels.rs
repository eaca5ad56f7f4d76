//! The examples that have kernels. Each checks itself against its reference.

use std::process::{Command, ExitCode, Output};

use clap::Parser;
use rocshmem_examples::{Job, Outcome, differences};

const ALLREDUCE: &str = env!("CARGO_BIN_EXE_allreduce");
const GUPS: &str = env!("CARGO_BIN_EXE_gups");
const JACOBI: &str = env!("CARGO_BIN_EXE_jacobi");
const MOE: &str = env!("CARGO_BIN_EXE_moe");

/// A program, its arguments, and a part of what it prints. No size divides evenly, and the last wave is partial.
const RUNS: [(&str, &str, &str); 10] = [
    (ALLREDUCE, "--len 13001 --rounds 2", "13001 floats, 3 workgroups"),
    (ALLREDUCE, "--len 33 --rounds 2", "33 floats, 1 workgroups"),
    (GUPS, "--words 101 --updates 5003", "5003 updates, 3 workgroups"),
    (JACOBI, "--rows 41 --columns 311 --sweeps 53", "3 workgroups: 53 sweeps"),
    // Bands of one row.
    (JACOBI, "--rows 13 --columns 5 --sweeps 7", "3 workgroups: 7 sweeps"),
    // PEs with no rows, and a plate that converges in the first batch.
    (JACOBI, "--rows 2 --columns 3", "workgroups: 50 sweeps"),
    (MOE, "--tokens 11,5,7 --hidden 293 --experts 7 --top-k 3 --rounds 2", "tokens, 3 workgroups"),
    // PEs that send no tokens, and PEs that get none.
    (MOE, "--tokens 0,5 --hidden 9 --experts 2 --top-k 1 --rounds 2", "dispatch"),
    (MOE, "--tokens 5,0 --hidden 1 --experts 1 --top-k 1 --rounds 2", "3 workgroups"),
    (MOE, "--tokens 0 --rounds 1", "0 tokens"),
];

fn run(mut command: Command, backend: &str, arguments: &str) -> Output {
    command.args(arguments.split(' ')).env("ROCSHMEM_BACKEND", backend).env("ROCSHMEM_TIMEOUT", "60").output().unwrap()
}

/// Makes every run, with the command that `start` gives for its program.
fn all_match(backend: &str, n_pes: usize, start: impl Fn(&str) -> Command) {
    for (program, arguments, summary) in RUNS {
        let output = run(start(program), backend, &format!("{arguments} -w 3 -z 70"));
        let text = String::from_utf8_lossy(&output.stdout);
        let matched = text.contains(&format!("\n{n_pes} PEs on ")) && text.ends_with("match the reference\n");
        assert!(output.status.success() && matched && text.contains(summary), "{program} {arguments}: {output:?}");
    }
}

fn as_threads(backend: &str) {
    for n_pes in 1..=4 {
        all_match(backend, n_pes, |program| {
            let mut command = Command::new(program);
            command.args(["-n", &n_pes.to_string()]);
            command.env("ROCSHMEM_SIM_WAVE_SIZE", ["32", "64"][n_pes % 2]).env("ROCSHMEM_SIM_SEED", n_pes.to_string());
            command
        });
    }
}

#[test]
fn they_match_their_references_on_the_cpu() {
    as_threads("cpu");
}

#[test]
fn they_match_their_references_in_the_simulator() {
    as_threads("sim");
}

#[cfg(feature = "mpi")]
#[test]
fn they_match_their_references_under_mpirun() {
    for (n_pes, pes_per_node) in [(3, 3), (4, 2)] {
        all_match("cpu", n_pes, |program| {
            let mut command = Command::new("mpirun");
            command.args(["--oversubscribe", "--allow-run-as-root", "--timeout", "90", "-n", &n_pes.to_string()]);
            command.args(["--mca", "pml", "ob1", "--mca", "btl", "self,tcp", "--mca", "btl_tcp_if_include", "lo"]);
            command.args(["--mca", "oob_tcp_if_include", "lo", program]);
            command.env("ROCSHMEM_PES_PER_NODE", pes_per_node.to_string());
            command
        });
    }
}

#[test]
fn one_wrong_value_on_one_pe_fails_the_job() {
    #[derive(Parser)]
    struct Options {
        #[command(flatten)]
        job: Job,
    }
    let Options { job } = Options::parse_from(["example", "-n", "3", "--backend", "cpu"]);
    for (found, status) in [
        (&[1.0, 2.0][..], ExitCode::SUCCESS),
        (&[1.0, 2.5], ExitCode::FAILURE),
        (&[1.0, f32::NAN], ExitCode::FAILURE),
        (&[1.0], ExitCode::FAILURE),
    ] {
        let wrong_on = |pe| if pe == 2 { differences(found, &[1.0, 2.0]) } else { 0 };
        assert_eq!(job.run(|world, _| Ok(Outcome { wrong: wrong_on(world.my_pe()), summary: String::new() })), status);
    }
}

#[test]
fn bad_sizes_are_refused() {
    for (program, arguments, complaint) in [
        (ALLREDUCE, "--len 0", "from 1 to 4g"),
        (GUPS, "--words 5g", "from 1 to 4g"),
        (GUPS, "-z 2000", "1 to 1024 threads"),
        (JACOBI, "--rows 4g --columns 4g", "heap is exhausted"),
        (MOE, "--tokens 4g --hidden 4g", "heap is exhausted"),
        (MOE, "--experts 2 --top-k 3", "--top-k cannot be more than --experts"),
    ] {
        let output = run(Command::new(program), "cpu", arguments);
        assert!(!output.status.success() && String::from_utf8_lossy(&output.stderr).contains(complaint), "{output:?}");
    }
}
