//! OpenSHMEM calls and programs, beside Open MPI's.

use std::path::PathBuf;
use std::process::Command;

use rocshmem_benches::{Order, c_cases};

use crate::table::{self, Times};
use crate::{Result, plot, start_job};

/// Where a job's pages lie changes its times, so each count of PEs gets this many jobs.
const LAUNCHES: usize = 3;
pub const PEER: &str = "Open MPI";

/// The same sources, built for both libraries.
#[derive(clap::Args)]
pub struct Programs {
    /// Holds the folders `ours` and `openmpi`, each with `oshrun`, `timed` and `idle`. The plots go here
    pub folder: PathBuf,
}

impl Programs {
    /// Commands that run `program` on this library and on Open MPI.
    pub fn launchers(&self, n_pes: usize, program: &str) -> [Command; 2] {
        ["ours", "openmpi"].map(|library| {
            let mut command = Command::new(self.folder.join(library).join("oshrun"));
            command.args(["-np", &n_pes.to_string()]).arg(self.folder.join(library).join(program));
            command
        })
    }
}

fn name((n_pes, order): (usize, Order)) -> String {
    if n_pes == 2 { order.name() } else { format!("{}, {n_pes} PEs", order.name()) }
}

pub fn compare(programs: &Programs, only: Option<&str>) -> Result<()> {
    let wanted = c_cases::all().into_iter().filter(|&case| only.is_none_or(|text| name(case).contains(text)));
    let mut results: Vec<_> = wanted.map(|case| (case, Times::default())).collect();
    if results.is_empty() {
        return Err(format!("no case has {:?} in its name", only.unwrap_or_default()).into());
    }
    for _ in 0..LAUNCHES {
        for results in results.chunk_by_mut(|(a, _), (b, _)| a.0 == b.0) {
            let n_pes = results[0].0.0;
            let [ours, peer] = programs.launchers(n_pes, "timed").map(|command| start_job(n_pes, command));
            results.iter_mut().for_each(|((_, order), times)| times.measure(*order, &ours, Some(&peer)));
        }
    }

    let times_of = |case| &results.iter().find(|(other, _)| *other == case).expect("every case has run").1;
    let columns = format!("Case | {}", table::columns(PEER));
    let print = |title, cases: &mut dyn Iterator<Item = (usize, Order)>| {
        table::heading(title, &columns);
        cases.for_each(|case| table::row(&name(case), times_of(case).cells()));
    };
    if only.is_some() {
        print("Chosen cases", &mut results.iter().map(|&(case, _)| case));
        return Ok(());
    }

    table::heading("Headline cases", &format!("{columns} | Goal"));
    let mut ratios = Vec::new();
    for (n_pes, order, goal) in c_cases::HEADLINE {
        let (name, times) = (name((n_pes, order)), times_of((n_pes, order)));
        table::row(&name, times.cells().into_iter().chain([goal.to_string()]));
        ratios.push((name, times.ratios().map(|ratio| ratio.expect("a headline case has every version"))));
    }
    let mean = |side: usize| (ratios.iter().map(|(_, both)| both[side].ln()).sum::<f64>() / ratios.len() as f64).exp();
    println!("| **geometric mean** | | | | **{}** | {} | 2.5 |", table::ratio(mean(0)), table::ratio(mean(1)));
    print("Other cases", &mut c_cases::OTHERS.iter().copied());
    print("Whole programs", &mut c_cases::PROGRAMS.into_iter());
    print("Every size", &mut c_cases::SWEPT.into_iter().flat_map(c_cases::sweep).map(|order| (2, order)));

    let sweeps = c_cases::SWEPT.map(|swept| c_cases::sweep(swept).map(|order| (order, times_of((2, order)))).collect());
    plot::headline(&programs.folder.join("headline.svg"), &ratios)?;
    plot::sizes(&programs.folder.join("sizes.svg"), &sweeps)
}
