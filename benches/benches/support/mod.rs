//! What the benchmarks under criterion share.

use std::time::Duration;

use criterion::{BenchmarkId, Criterion, SamplingMode, Throughput};
use rocshmem_benches::Side;

pub fn criterion() -> Criterion {
    Criterion::default()
        .warm_up_time(Duration::from_millis(50))
        .measurement_time(Duration::from_millis(200))
        .sample_size(20)
        .nresamples(10_000)
        .configure_from_args()
}

/// Times each of `sides` of a case that moves `bytes`.
pub fn measure(
    criterion: &mut Criterion,
    [group, name]: [&str; 2],
    bytes: usize,
    sides: &[Side],
    time: impl Fn(Side, u64) -> Duration,
) {
    let mut group = criterion.benchmark_group(group);
    group.sampling_mode(SamplingMode::Flat);
    if bytes != 0 {
        group.throughput(Throughput::Bytes(bytes as u64));
    }
    for &side in sides {
        let id = BenchmarkId::new(name, if side == Side::Ours { "ours" } else { "bare" });
        group.bench_function(id, |bencher| bencher.iter_custom(|iterations| time(side, iterations)));
    }
}
