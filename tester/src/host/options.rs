//! The command line.

use std::path::PathBuf;
use std::time::Duration;

use clap::builder::RangedU64ValueParser;
use clap::{Parser, ValueEnum};
use rocshmem::Backend;

use super::{Scenario, Variant};

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Format {
    Table,
    Csv,
    Json,
}

fn range<T: TryFrom<u64> + Clone + Send + Sync>(least: u64, most: u64) -> RangedU64ValueParser<T> {
    RangedU64ValueParser::new().range(least..=most)
}

fn message_size(text: &str) -> Result<usize, String> {
    match rocshmem::parse_size(text)? {
        size @ 1..=0x1_0000_0000 => Ok(size),
        _ => Err("a message has 1 byte to 4 GiB".into()),
    }
}

/// Verifies and times the operations of rocshmem-rs.
///
/// Run it under a launcher (mpirun -n 4 shmem_tester -t ping_pong), or let it start its own PEs
/// (shmem_tester -n 4 -t all). It exits with 0 if every PE verified, 1 for a failed check, and 2
/// for a wrong call.
#[derive(Parser)]
#[command(name = "shmem_tester", version)]
pub struct Options {
    /// A scenario, a comma-separated list of them, or `all`
    #[arg(short, long, value_name = "NAME", value_delimiter = ',', required_unless_present_any = ["number", "list", "info"])]
    test: Vec<String>,
    /// Only this variant of the scenarios
    #[arg(long, value_name = "NAME")]
    op: Option<String>,
    /// rocSHMEM's test number, instead of -t
    #[arg(short = 'a', conflicts_with_all = ["test", "op"])]
    number: Option<u32>,
    /// Start this many PEs [default: the launcher's, else 2]
    #[arg(short = 'n', value_parser = range::<usize>(2, rocshmem::MAX_PES as u64))]
    pub pes: Option<usize>,
    /// Start the PEs as threads, not processes
    #[arg(long)]
    pub threads: bool,
    /// auto, cpu, sim, cuda or hip [default: ROCSHMEM_BACKEND, else auto]
    #[arg(long)]
    pub backend: Option<Backend>,
    /// Workgroups
    #[arg(short, default_value_t = 1, value_parser = range::<u32>(1, 1 << 16))]
    pub workgroups: u32,
    /// Threads in a workgroup
    #[arg(short = 'z', value_name = "THREADS", default_value_t = 64, value_parser = range::<u32>(1, 1024))]
    pub workgroup_size: u32,
    /// The largest message; sizes double up to it
    #[arg(short, default_value = "1MiB", value_parser = message_size)]
    pub size: usize,
    /// random_access: neighbouring threads that access neighbouring slots of one PE
    #[arg(short, default_value_t = 64, value_parser = range::<u32>(1, 64))]
    pub coalescing: u32,
    /// random_access: threads that take part, of every 64 (also -ta)
    #[arg(long, value_name = "THREADS", default_value_t = 64, value_parser = range::<u32>(1, 64))]
    pub thread_access: u32,
    /// random_access: only put (0) or only get (1)
    #[arg(short = 'o', value_parser = range::<usize>(0, 1))]
    direction: Option<usize>,
    /// rocSHMEM's context options. They change nothing, because a context holds no resources
    #[arg(short = 'x', value_parser = range::<u8>(0, 15))]
    context_options: Option<u8>,
    /// Timed iterations for each size [default: what fits a time budget]
    #[arg(long, value_parser = range::<u64>(1, 1 << 31))]
    pub iterations: Option<u64>,
    /// The seed of the data, and of the simulator's schedule [default: 0]
    #[arg(long)]
    pub seed: Option<u64>,
    /// Seconds after which a wait fails [default: ROCSHMEM_TIMEOUT, else 60]
    #[arg(long, value_name = "SECONDS", value_parser = rocshmem::parse_seconds)]
    pub timeout: Option<Duration>,
    /// List the scenarios, their variants and their numbers
    #[arg(long)]
    pub list: bool,
    /// Print the back ends, GPUs, peer access and settings, for a bug report
    #[arg(long)]
    pub info: bool,
    /// How to print the results
    #[arg(long, value_enum, default_value_t = Format::Table, ignore_case = true)]
    pub format: Format,
    /// Draw latency and bandwidth against size
    #[arg(long, value_name = "FILE.svg")]
    pub plot: Option<PathBuf>,
}

fn normal(name: &str) -> String {
    name.trim().to_lowercase().replace('-', "_")
}

fn listing<'a>(names: impl Iterator<Item = &'a str>) -> String {
    names.collect::<Vec<_>>().join(", ")
}

impl Options {
    pub fn from_arguments() -> Self {
        // clap would read rocSHMEM's `-ta` as `-t a`.
        Self::parse_from(std::env::args_os().map(|word| if word == "-ta" { "--thread-access".into() } else { word }))
    }

    /// The variants to run, in order.
    pub fn choose<'a>(&self, all: &[&'a Scenario]) -> Result<Vec<(&'a Scenario, &'a Variant)>, String> {
        let mut scenarios = if self.number.is_some() { all.to_vec() } else { Vec::new() };
        for typed in &self.test {
            let (name, before) = (normal(typed), scenarios.len());
            scenarios.extend(all.iter().filter(|scenario| name == "all" || name == scenario.name));
            if scenarios.len() == before {
                let known = listing(all.iter().map(|scenario| scenario.name));
                return Err(format!("unknown test {typed:?}; the tests are {known}, and all"));
            }
        }
        let variants: Vec<_> = scenarios
            .iter()
            .flat_map(|&scenario| scenario.variants.iter().map(move |variant| (scenario, variant)))
            .collect();

        let direction = self.direction.map(|direction| ["put", "get"][direction]);
        let wanted = |(scenario, variant): &(&Scenario, &Variant)| {
            self.number.is_none_or(|number| variant.numbers.contains(&number))
                && self.op.as_ref().is_none_or(|op| normal(op) == variant.op)
                && direction.is_none_or(|direction| scenario.name != "random_access" || direction == variant.op)
        };
        let chosen: Vec<_> = variants.iter().copied().filter(wanted).collect();
        match (self.number, &self.op) {
            _ if !chosen.is_empty() => Ok(chosen),
            (Some(number), _) => Err(format!("unknown test number {number}; --list shows the numbers")),
            (_, op) => {
                let known = listing(variants.iter().map(|(_, variant)| variant.op));
                Err(format!("no variant {:?} matches; the variants are {known}", op.as_deref().unwrap_or_default()))
            }
        }
    }
}
