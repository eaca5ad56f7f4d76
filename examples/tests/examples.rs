//! Each example, as its users start it.

use std::process::{Command, Stdio};

const RING: &str = env!("CARGO_BIN_EXE_ring");
const RING_OF_3: [&str; 3] =
    ["PE 0 of 3 received 2; the sum is 3", "PE 1 of 3 received 0; the sum is 3", "PE 2 of 3 received 1; the sum is 3"];

/// The sorted lines that the commands print, when they run together.
fn lines(commands: impl IntoIterator<Item = Command>) -> Vec<String> {
    let start = |mut command: Command| command.env("ROCSHMEM_TIMEOUT", "30").stdout(Stdio::piped()).spawn().unwrap();
    let children: Vec<_> = commands.into_iter().map(start).collect();
    let outputs: Vec<_> = children.into_iter().map(|child| child.wait_with_output().unwrap()).collect();
    assert!(outputs.iter().all(|output| output.status.success()));
    let text: String = outputs.iter().map(|output| String::from_utf8_lossy(&output.stdout)).collect();
    let mut lines: Vec<_> = text.lines().map(String::from).collect();
    lines.sort();
    lines
}

#[test]
fn ring_runs_alone() {
    assert_eq!(lines([Command::new(RING)]), ["PE 0 of 1 received 0; the sum is 0"]);
}

#[test]
fn ring_forms_one_job_from_the_variables_of_torchrun_and_srun() {
    let job = std::process::id().to_string();
    for [rank, size, name] in
        [["RANK", "WORLD_SIZE", "TORCHELASTIC_RUN_ID"], ["SLURM_PROCID", "SLURM_STEP_NUM_TASKS", "SLURM_JOB_ID"]]
    {
        let pe = |pe: usize| {
            let mut command = Command::new(RING);
            command.env(rank, pe.to_string()).env(size, "3").env(name, &job);
            command
        };
        assert_eq!(lines((0..3).map(pe)), RING_OF_3);
    }
}

#[test]
fn a_job_on_several_machines_is_refused() {
    let output =
        Command::new(RING).envs([("RANK", "0"), ("WORLD_SIZE", "4"), ("LOCAL_WORLD_SIZE", "2")]).output().unwrap();
    assert!(!output.status.success());
    assert!(String::from_utf8_lossy(&output.stderr).contains("only 2 of the job's 4 PEs are on this machine"));
}

#[cfg(feature = "mpi")]
#[test]
fn examples_run_under_mpirun() {
    let mpirun = |ranks, program| {
        let mut command = Command::new("mpirun");
        command.args(["--oversubscribe", "--allow-run-as-root", "--timeout", "60", "-n", ranks, program]);
        lines([command])
    };
    assert_eq!(mpirun("3", RING), RING_OF_3);
    let halves = [0, 1, 2, 3]
        .map(|rank| format!("rank {rank} is PE {} of 2; their ranks add up to {}", rank / 2, 2 + rank % 2 * 2));
    assert_eq!(mpirun("4", env!("CARGO_BIN_EXE_with_mpi")), halves);
}
