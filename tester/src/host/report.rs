//! The results, as a table, CSV or JSON.

use std::io::{self, Write};

use indicatif::{ProgressBar, ProgressStyle};
use rocshmem::{Grid, Module, World};

use super::measure::Row;
use super::options::{Format, Options};
use super::plot;
use crate::scenarios::SCENARIOS;

pub fn list(out: &mut impl Write) -> io::Result<()> {
    for scenario in SCENARIOS {
        writeln!(out, "{:<22} {}", scenario.name, scenario.about)?;
        for variant in scenario.variants {
            let numbers: String = variant.numbers.iter().map(|number| format!(" -a {number}")).collect();
            writeln!(out, "{}", format!("    --op {:<26}{numbers}", variant.op).trim_end())?;
        }
    }
    Ok(())
}

/// PE 0's account of a run. It prints each row as it comes.
pub struct Report<'a> {
    options: &'a Options,
    rows: Vec<Row>,
    progress: ProgressBar,
    /// The first write that failed. The run goes on, because the other PEs do.
    written: io::Result<()>,
}

impl<'a> Report<'a> {
    pub fn new(world: &World, module: &Module<'_>, options: &'a Options, rows: usize) -> Self {
        let style = ProgressStyle::with_template("{bar:30} {pos}/{len} {msg}").expect("the template is valid");
        let progress = ProgressBar::new(rows as u64).with_style(style);
        let banner = banner(world, module, options);
        let written = if options.format == Format::Table {
            io::stdout().write_all(banner.as_bytes())
        } else {
            io::stderr().write_all(banner.as_bytes())
        };
        Self { options, rows: Vec::new(), progress, written }
    }

    pub fn add(&mut self, row: Row) {
        if self.written.is_ok() {
            self.written = self.progress.suspend(|| self.print(&mut io::stdout().lock(), &row));
        }
        self.progress.set_message(row.test);
        self.progress.inc(1);
        self.rows.push(row);
    }

    fn print(&self, out: &mut impl Write, row: &Row) -> io::Result<()> {
        match self.options.format {
            Format::Json => writeln!(out, "{}", serde_json::to_string(row)?),
            Format::Csv => {
                let mut writer = csv::WriterBuilder::new().has_headers(self.rows.is_empty()).from_writer(out);
                writer.serialize(row)?;
                writer.flush()
            }
            Format::Table => {
                if self.rows.last().is_none_or(|last| (last.test, last.op) != (row.test, row.op)) {
                    writeln!(out, "\n{} {}", row.test, row.op)?;
                    writeln!(
                        out,
                        "  size (B)    messages  median (us)     p99 (us)        GB/s     messages/s  check"
                    )?;
                }
                let Row { size, messages, latency_us, latency_p99_us, bandwidth_gb_s, messages_per_s, .. } = row;
                let check = if row.verified { "verified" } else { "WRONG" };
                writeln!(
                    out,
                    "{size:>10} {messages:>11} {latency_us:>12.3} {latency_p99_us:>12.3} {bandwidth_gb_s:>11.3} {messages_per_s:>14.0}  {check}"
                )
            }
        }
    }

    /// Ends the output, and tells whether all of it was written.
    pub fn finish(self, passed: bool) -> bool {
        self.progress.finish_and_clear();
        let printed = self.written.map_err(|error| format!("cannot print the results: {error}"));
        let plotted = self.options.plot.as_ref().map_or(Ok(()), |path| {
            plot::draw(path, &self.rows).map_err(|error| format!("cannot write the plot {}: {error}", path.display()))
        });
        let written = printed.and(plotted).inspect_err(|why| eprintln!("shmem_tester: {why}")).is_ok();
        let verdict = if passed && written { "PASS" } else { "FAIL" };
        (self.options.format != Format::Table || writeln!(io::stdout(), "\n{verdict}").is_ok()) && written
    }
}

fn banner(world: &World, module: &Module<'_>, options: &Options) -> String {
    let (info, workgroups) = (world.info(), options.workgroups);
    let (threads, _) = module.shape(Grid::new(workgroups, options.workgroup_size));
    let kind = if options.threads { "threads" } else { "processes" };
    let mut text = format!(
        "back end {}, device {}, {} PEs ({kind}), grid {workgroups} x {threads}\n",
        info.backend,
        info.device,
        world.n_pes()
    );
    if info.pes_on_device > 1 {
        text += &format!("{} PEs share this card, so no figure crosses a link between GPUs\n", info.pes_on_device);
    }
    if info.processes_on_device > 1 {
        text += "without MPS their processes take turns on it, and each hand-off costs a time slice; --threads avoids that\n";
    }
    text
}
