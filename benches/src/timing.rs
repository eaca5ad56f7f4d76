//! Times versions of one case in turn, so that a change in the machine's speed hits all alike.

const ROUNDS: usize = 15;
/// Seconds that one timing should take.
const SAMPLE: f64 = 0.003;

/// The median nanoseconds of one iteration of each of `sides`. `time` gives the seconds of some iterations of one.
pub fn medians<S: Copy>(sides: &[S], time: impl Fn(S, u64) -> f64) -> Vec<f64> {
    let each = |side, iterations| time(side, iterations) / iterations as f64;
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
