//! Times versions of one case in turn, so that a change in the machine's speed hits all alike.

const ROUNDS: usize = 15;
/// Seconds that one timing should take.
const SAMPLE: f64 = 0.003;

/// For each of `sides`, the nanoseconds of one iteration in each round. `time` gives the seconds of some iterations.
pub fn samples<S: Copy>(sides: &[S], time: impl Fn(S, u64) -> f64) -> Vec<Vec<f64>> {
    let each = |side, iterations| time(side, iterations) / iterations as f64;
    let fitting = |side| {
        (0..4).fold(1, |iterations, _| {
            (SAMPLE / each(side, iterations).max(1e-10)).clamp(1.0, 100.0 * iterations as f64) as u64
        })
    };
    let plans: Vec<_> = sides.iter().map(|&side| (side, fitting(side))).collect();
    let mut samples = vec![Vec::new(); sides.len()];
    for _ in 0..ROUNDS {
        for (times, &(side, iterations)) in samples.iter_mut().zip(&plans) {
            times.push(each(side, iterations) * 1e9);
        }
    }
    samples
}

/// The median of each side's [`samples`].
pub fn medians<S: Copy>(sides: &[S], time: impl Fn(S, u64) -> f64) -> Vec<f64> {
    samples(sides, time).into_iter().map(median).collect()
}

/// The middle one of some values.
pub fn median(values: impl IntoIterator<Item = f64>) -> f64 {
    let mut values: Vec<_> = values.into_iter().collect();
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

/// A number of bytes, in the largest unit that divides it.
pub fn size_in_words(bytes: usize) -> String {
    match bytes.trailing_zeros() {
        20.. => format!("{} MiB", bytes >> 20),
        10.. => format!("{} KiB", bytes >> 10),
        _ => format!("{bytes} B"),
    }
}
