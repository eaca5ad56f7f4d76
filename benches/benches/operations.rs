//! Every case under criterion: all at 2 PEs, and the barriers at 4 and 8 too.

use std::time::Duration;

use criterion::{BenchmarkId, Criterion, SamplingMode, Throughput};
use rocshmem_benches::Side;

fn main() -> rocshmem::Result<()> {
    for n_pes in [2, 4, 8] {
        rocshmem_benches::run(n_pes, |driver| {
            let mut criterion = Criterion::default()
                .warm_up_time(Duration::from_millis(100))
                .measurement_time(Duration::from_millis(500))
                .sample_size(30)
                .nresamples(10_000)
                .configure_from_args();
            for (index, case) in
                driver.cases.iter().enumerate().filter(|(_, case)| n_pes == 2 || case.family == "barrier")
            {
                let mut group = criterion.benchmark_group(format!("{}/{n_pes} PEs", case.family));
                group.sampling_mode(SamplingMode::Flat);
                if case.bytes != 0 {
                    group.throughput(Throughput::Bytes(case.bytes as u64));
                }
                for &side in case.sides() {
                    let id = BenchmarkId::new(&case.name, if side == Side::Ours { "ours" } else { "bare" });
                    group.bench_function(id, |bencher| {
                        bencher.iter_custom(|iterations| driver.time(index, side, iterations))
                    });
                }
            }
        })?;
    }
    Ok(())
}
