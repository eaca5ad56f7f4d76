//! The core on processors of the tests' own making.

mod memory_model;
mod variants;

use rocshmem_core::backend::Members;

/// PE `pe`'s view of a team whose heaps start at `base` and lie `stride` apart.
fn members(base: usize, stride: usize, pe: usize, n_pes: usize) -> Members {
    Members {
        first: -((pe * stride) as isize),
        step: stride as isize,
        scratch: base + pe * stride,
        my_pe: pe as u32,
        n_pes: n_pes as u32,
        start: 0,
        stride: 1,
        small: 64,
        near_first: 0,
        near_pes: n_pes as u16,
    }
}
