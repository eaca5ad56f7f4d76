//! Times every case beside its bare version, interleaved, and prints the medians.
//!
//! Usage: `ratios [PES] [TEXT]`, where only cases whose name has `TEXT` in it run.

use rocshmem_benches::{Driver, Side};

const ROUNDS: usize = 15;
/// Seconds that one timing should take.
const SAMPLE: f64 = 0.003;

fn main() -> rocshmem::Result<()> {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let given = arguments.first().and_then(|word| word.parse().ok()).filter(|&pes| pes >= 2);
    let n_pes = given.unwrap_or(2);
    let filter = arguments.get(usize::from(given.is_some())).cloned().unwrap_or_default();
    rocshmem_benches::run(n_pes, |driver| {
        let info = driver.world.info();
        println!("{n_pes} PEs on {}, {}", info.backend, info.device);
        println!("{:<52} {:>12} {:>9} {:>12} {:>10}", "case", "ns", "GB/s", "bare ns", "bare/ours");
        for (index, case) in driver.cases.iter().enumerate() {
            let name = format!("{}: {}", case.family, case.name);
            if name.contains(&filter) {
                let times = medians(driver, index, case.sides());
                let rate = if case.bytes > 8 { format!("{:.2}", case.bytes as f64 / times[0]) } else { String::new() };
                let bare =
                    times.get(1).map(|bare| format!(" {bare:>12.1} {:>10.2}", bare / times[0])).unwrap_or_default();
                println!("{}", format!("{name:<52} {:>12.1} {rate:>9}{bare}", times[0]).trim_end());
            }
        }
    })
}

/// The nanoseconds of one iteration of each side.
fn medians(driver: &Driver<'_>, index: usize, sides: &[Side]) -> Vec<f64> {
    let each = |side, iterations| driver.time(index, side, iterations).as_secs_f64() / iterations as f64;
    let fitting = |side| {
        (0..3).fold(1, |iterations, _| {
            (SAMPLE / each(side, iterations).max(1e-9)).clamp(1.0, 100.0 * iterations as f64) as u64
        })
    };
    let plans: Vec<_> = sides.iter().map(|&side| (side, fitting(side))).collect();
    let rounds: Vec<Vec<_>> =
        (0..ROUNDS).map(|_| plans.iter().map(|&(side, iterations)| each(side, iterations)).collect()).collect();
    let median = |side: usize| {
        let mut times: Vec<_> = rounds.iter().map(|round| round[side]).collect();
        times.sort_by(f64::total_cmp);
        times[ROUNDS / 2] * 1e9
    };
    (0..sides.len()).map(median).collect()
}
