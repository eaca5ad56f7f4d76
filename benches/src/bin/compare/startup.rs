//! What it costs to start and end a job, beside Open MPI's.

use std::process::Command;

use rocshmem_benches::median;

use crate::cpu::{PEER, Programs};
use crate::{Result, run, table};

/// The nanoseconds of the whole job and of the slowest PE's init, and the most bytes that a PE held.
fn launch(n_pes: usize, command: &mut Command) -> Result<[f64; 3]> {
    let (output, whole) = run(command)?;
    let numbers = output.split_whitespace().map(str::parse).collect::<std::result::Result<Vec<f64>, _>>()?;
    if numbers.len() != 2 * n_pes {
        return Err(format!("not every PE of {command:?} reported: {output}").into());
    }
    let most = |column: usize| numbers.chunks(2).map(|report| report[column]).fold(0.0, f64::max);
    Ok([whole, most(0) * 1e9, most(1)])
}

pub fn compare(programs: &Programs) -> Result<()> {
    table::heading("Start-up", &format!("PEs | Whole job | {PEER} | Ratio | Init | {PEER} | Memory of a PE | {PEER}"));
    for (n_pes, rounds) in [(2, 9), (4, 5), (16, 3), (64, 3)] {
        let [mut ours, mut peer] = programs.launchers(n_pes, "idle");
        let round = |_| Ok([launch(n_pes, &mut ours)?, launch(n_pes, &mut peer)?]);
        let rounds = (0..rounds).map(round).collect::<Result<Vec<_>>>()?;
        let [whole, init, memory] =
            [0, 1, 2].map(|column| [0, 1].map(|library| median(rounds.iter().map(|round| round[library][column]))));
        let cells = whole.map(table::duration).into_iter().chain([table::ratio(whole[1] / whole[0])]);
        let memory = memory.map(|bytes| format!("{:.1} MiB", bytes / f64::from(1 << 20)));
        table::row(&n_pes.to_string(), cells.chain(init.map(table::duration)).chain(memory));
    }
    Ok(())
}
