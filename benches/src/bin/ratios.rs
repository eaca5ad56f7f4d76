//! Times every case beside its bare version, interleaved, and prints the medians.
//!
//! Usage: `ratios [PES] [TEXT]`, where only cases whose name has `TEXT` in it run.

use rocshmem_benches::medians;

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
                let times =
                    medians(case.sides(), |side, iterations| driver.time(index, side, iterations).as_secs_f64());
                let rate = if case.bytes > 8 { format!("{:.2}", case.bytes as f64 / times[0]) } else { String::new() };
                let bare =
                    times.get(1).map(|bare| format!(" {bare:>12.1} {:>10.2}", bare / times[0])).unwrap_or_default();
                println!("{}", format!("{name:<52} {:>12.1} {rate:>9}{bare}", times[0]).trim_end());
            }
        }
    })
}
