//! `oshrun`: starts a program as the PEs of one job on this machine.

use std::ffi::OsString;
use std::process::{Command, ExitCode};
use std::{env, iter};

use clap::Parser;

/// Runs an OpenSHMEM program on this machine. For several machines, use mpirun or srun.
#[derive(Parser)]
#[command(name = "oshrun", version)]
struct Options {
    /// The number of PEs; -np and -N work too
    #[arg(short = 'n', long = "np", short_aliases = ['N', 'c'], aliases = ["n", "npes"], default_value_t = 1)]
    n_pes: usize,

    /// Sets a variable for the PEs. They inherit all others
    #[arg(short = 'x', value_name = "NAME[=VALUE]")]
    variables: Vec<String>,

    /// Open MPI's launcher needs these to do what this one always does.
    #[arg(long, alias = "allow-run-as-root", hide = true, action = clap::ArgAction::Count)]
    oversubscribe: u8,

    /// The program and its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "PROGRAM")]
    command: Vec<OsString>,
}

/// The arguments, with a second dash on the long options that launchers spell with one.
fn arguments() -> impl Iterator<Item = OsString> {
    let mut arguments = env::args_os();
    let (mut is_value, mut in_program) = (true, false);
    iter::from_fn(move || {
        let argument = arguments.next()?;
        if in_program || std::mem::take(&mut is_value) {
            return Some(argument);
        }
        let text = argument.to_string_lossy();
        let name = text.trim_start_matches('-');
        in_program = name == text || name.is_empty();
        is_value = ["n", "np", "npes", "N", "c", "x"].contains(&name);
        let is_long = ["np", "oversubscribe", "allow-run-as-root"].iter().any(|long| name.starts_with(long));
        Some(if is_long && !in_program { format!("--{name}").into() } else { argument })
    })
}

fn main() -> ExitCode {
    let Options { n_pes, variables, command: words, .. } = Options::parse_from(arguments());
    let mut command = Command::new(&words[0]);
    command.args(&words[1..]).envs(variables.iter().filter_map(|variable| variable.split_once('=')));
    rocshmem::run_processes(n_pes, command).map_or_else(
        |error| {
            eprintln!("oshrun: {}: {}", words[0].display(), error.kind());
            ExitCode::FAILURE
        },
        ExitCode::from,
    )
}
