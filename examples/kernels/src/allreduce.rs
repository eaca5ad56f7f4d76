//! A ring all-reduce. Each workgroup runs a ring of its own, with its namesakes on the other PEs.

use rocshmem_core::{Arch, Cmp, Ctx, Fault, Kernel, Signal, Sym, kernel};

use crate::{fill, part};

/// Chunks start on cache lines, which hold this many values.
const LINE: usize = 32;

kernel! {
    /// Replaces `data` with its sum over all PEs. Every PE launches the same number of workgroups.
    pub struct AllReduce<'a> {
        /// The values, and then their sums.
        pub data: Sym<'a, f32>,
        /// Room for the previous PE's partial sums, as long as `data`.
        pub inbox: Sym<'a, f32>,
        /// For each workgroup, the chunks that have arrived. It starts at zero.
        pub arrived: Sym<'a, u64>,
    }
}

impl Kernel for AllReduce<'_> {
    fn run(self, ctx: Ctx<impl Arch>) -> Result<(), Fault> {
        let (group, n, len) = (ctx.workgroup(), ctx.n_pes(), self.data.len());
        let arrived = self.arrived.at(group.index());
        // At each step a PE passes on the chunk that it received in the step before.
        let chunk = |step: usize| {
            let lines =
                part(len.div_ceil(LINE), group.count() * n, group.index() * n + (ctx.my_pe() + 2 * n - step) % n);
            len.min(lines.start * LINE)..len.min(lines.end * LINE)
        };

        // A chunk gathers every PE's values on its first lap, and delivers their sum on its second.
        for step in 0..2 * (n - 1) {
            let summing = step < n - 1;
            let to = if summing { self.inbox } else { self.data }.slice(chunk(step))?;
            group.put_signal(to, self.data.slice(chunk(step))?, arrived, Signal::Add(1), ctx.next_pe())?;
            group.wait_until(arrived, Cmp::Gt(step as u64))?;
            if summing {
                let (own, theirs) = (self.data.slice(chunk(step + 1))?, self.inbox.slice(chunk(step + 1))?);
                // SAFETY: the ranges are equally long. The previous PE has finished with `theirs`, and cannot
                // write `own` before this PE has passed it on.
                unsafe { fill(&group, own, |i| *own.as_ptr().add(i) + *theirs.as_ptr().add(i)) };
            }
        }
        Ok(())
    }
}
