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

use rocshmem_core::{Arch, Ctx, Scope, Sym};

/// Part `index` of `0..len`, cut into `parts` that differ by at most one. The longer ones come first.
pub fn part(len: usize, parts: usize, index: usize) -> Range<usize> {
    let start = |index: usize| index * (len / parts) + index.min(len % parts);
    start(index.min(parts))..start((index + 1).min(parts))
}

/// Sets each element `i` of this PE's `out` to `value(i)`. The group shares the work.
///
/// # Safety
/// Nothing outside the group may access `out` meanwhile, and `value(i)` may read no element of it but `i`.
unsafe fn fill(group: &Ctx<impl Arch, impl Scope>, out: Sym<'_, f32>, value: impl Fn(usize) -> f32) {
    // A lane works out several values before it stores any, so that their loads overlap.
    const DEPTH: usize = 4;
    // SAFETY: both loops stay below the length, and each element is one lane's.
    let store = |i: usize, value| unsafe { out.as_ptr().add(i).write(value) };
    let (mut i, lanes) = (group.lane(), group.lanes());
    while i + (DEPTH - 1) * lanes < out.len() {
        let values: [f32; DEPTH] = core::array::from_fn(|k| value(i + k * lanes));
        (0..DEPTH).for_each(|k| store(i + k * lanes, values[k]));
        i += DEPTH * lanes;
    }
    while i < out.len() {
        store(i, value(i));
        i += lanes;
    }
}
