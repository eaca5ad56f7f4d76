//! The examples' kernels. The same code runs on NVIDIA and AMD GPUs, on the CPU and in the simulator.
//!
//! They communicate through the context, and do their arithmetic through plain pointers, which a GPU
//! caches and a CPU vectorises.

#![no_std]

pub mod allreduce;
pub mod gups;
pub mod jacobi;
pub mod moe;

use core::ops::Range;

/// Part `index` of `0..len`, cut into `parts` that differ by at most one. The longer ones come first.
pub fn part(len: usize, parts: usize, index: usize) -> Range<usize> {
    let start = |index: usize| index * (len / parts) + index.min(len % parts);
    start(index.min(parts))..start((index + 1).min(parts))
}
