//! Which PEs share memory.

use std::ops::Range;

/// The job's nodes. Each is a run of consecutive PEs, so any team's members on it are consecutive too.
#[derive(Clone, Debug)]
pub(crate) struct Nodes {
    /// Each node's first PE, and last the number of PEs.
    starts: Vec<usize>,
}

impl Nodes {
    /// Cuts the PEs where `machine` changes, and after every `most` PEs of a run.
    pub fn new(n_pes: usize, most: Option<usize>, machine: impl Fn(usize) -> u64) -> Self {
        let mut starts = vec![0];
        for pe in 1..n_pes {
            if machine(pe) != machine(pe - 1) || Some(pe - starts[starts.len() - 1]) == most {
                starts.push(pe);
            }
        }
        starts.push(n_pes);
        Self { starts }
    }

    pub fn count(&self) -> usize {
        self.starts.len() - 1
    }

    /// The most PEs on any node.
    pub fn widest(&self) -> usize {
        self.starts.windows(2).map(|ends| ends[1] - ends[0]).max().unwrap_or(0)
    }

    /// The PEs on the node of PE `pe`.
    pub fn around(&self, pe: usize) -> Range<usize> {
        let next = self.starts.partition_point(|&start| start <= pe);
        self.starts[next - 1]..self.starts[next]
    }

    /// Node by node, the team numbers of the `n_pes` world PEs `start`, `start + stride` and so on.
    pub fn runs(&self, start: usize, stride: isize, n_pes: usize) -> impl Iterator<Item = Range<usize>> {
        let run = move |first: usize| {
            (first < n_pes).then(|| {
                let pe = start.wrapping_add_signed(stride * first as isize);
                let node = self.around(pe);
                let room = if stride > 0 { node.end - 1 - pe } else { pe - node.start };
                first..n_pes.min(first + 1 + room / stride.unsigned_abs())
            })
        };
        std::iter::successors(run(0), move |last| run(last.end))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn runs_follow_machines_limits_and_strides() {
        let nodes = Nodes::new(9, Some(3), |pe| [7, 7, 7, 7, 2, 7, 7, 7, 7][pe]);
        assert_eq!(nodes.starts, [0, 3, 4, 5, 8, 9]);
        assert_eq!((nodes.around(6), nodes.widest()), (5..8, 3));
        assert_eq!(nodes.runs(0, 2, 4).collect::<Vec<_>>(), [0..2, 2..3, 3..4]);
        assert_eq!(nodes.runs(7, -1, 7).collect::<Vec<_>>(), [0..3, 3..4, 4..5, 5..7]);
    }
}
