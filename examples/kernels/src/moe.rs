//! A mixture-of-experts layer: tokens go to their experts' PEs, and the results come back.
//!
//! Expert `e` lives on PE `e % n_pes`. A route is one token's choice of one expert: route
//! `token * top_k + choice`. The rows that PE `source` sends land in rows `slot * n_pes + source` of the
//! inbox, so a sender hands out slots without asking the receiver.

use rocshmem_core::{Arch, Cmp, Ctx, Fault, Kernel, Signal, Sym, args, kernel};

use crate::fill;

args! {
    /// What dispatch leaves on a PE for the experts and for combine.
    pub struct Inbox<'a> {
        /// The tokens that have come, and later the experts' results.
        pub rows: Sym<'a, f32>,
        /// For each row, its route on the PE that sent it, and its expert's index on this one.
        pub labels: Sym<'a, u32>,
        /// For each PE, one more than the rows that it has sent, so that zero means "not yet".
        pub counts: Sym<'a, u64>,
        /// The values in a row.
        pub hidden: usize,
    }
}

impl<'a> Inbox<'a> {
    fn row(self, matrix: Sym<'a, f32>, index: usize) -> Result<Sym<'a, f32>, Fault> {
        matrix.slice(index * self.hidden..(index + 1) * self.hidden)
    }

    /// Shares the rows that have come among the waves. `visit` gets each one's index and sender.
    fn for_each(self, ctx: &Ctx<impl Arch>, visit: impl Fn(usize, usize) -> Result<(), Fault>) -> Result<(), Fault> {
        for index in (ctx.wave().index()..self.labels.len() / 2).step_by(ctx.wave().count()) {
            let (slot, source) = (index / ctx.n_pes(), index % ctx.n_pes());
            if slot as u64 + 1 < ctx.load(self.counts.at(source))? {
                visit(index, source)?;
            }
        }
        Ok(())
    }
}

kernel! {
    /// Sends each token to each of its experts, and ends once every PE's tokens have come.
    pub struct Dispatch<'a> {
        /// Where they land. Its counts start at zero.
        pub inbox: Inbox<'a>,
        /// This PE's tokens, a row each.
        pub tokens: Sym<'a, f32>,
        /// The expert of each route. It is empty on a PE with no tokens.
        pub experts: Sym<'a, u32>,
        /// For each PE, the rows sent to it. It starts at zero.
        pub sent: Sym<'a, u64>,
        /// The workgroups that have sent all theirs. It starts at zero.
        pub finished: Sym<'a, u64>,
        /// The routes of each token.
        pub top_k: usize,
    }
}

impl Kernel for Dispatch<'_> {
    fn run(self, ctx: Ctx<impl Arch>) -> Result<(), Fault> {
        let (inbox, wave, group, me, n) = (self.inbox, ctx.wave(), ctx.workgroup(), ctx.my_pe(), ctx.n_pes());
        for route in (wave.index()..self.experts.len()).step_by(wave.count()) {
            let expert = ctx.load(self.experts.at(route))? as usize;
            let (pe, mut index) = (expert % n, 0);
            if wave.lane() == 0 {
                index = ctx.fetch_inc(self.sent.at(pe), me)? as usize * n + me;
                ctx.p(inbox.labels.at(2 * index), route as u32, pe)?;
                ctx.p(inbox.labels.at(2 * index + 1), (expert / n) as u32, pe)?;
            }
            let to = inbox.row(inbox.rows, wave.shuffle(index, 0))?;
            wave.put_nbi(to, inbox.row(self.tokens, route / self.top_k)?, pe)?;
        }

        // Each workgroup completes its own puts. Then the first tells every PE its count, even if that is none.
        group.quiet()?;
        group.signal(self.finished, Signal::Add(1), me)?;
        if group.index() == 0 {
            group.wait_until(self.finished, Cmp::Eq(group.count() as u64))?;
            for pe in group.share(n) {
                ctx.signal(inbox.counts.at(me), Signal::Set(ctx.load(self.sent.at(pe))? + 1), pe)?;
            }
            group.wait_until_all(inbox.counts, Cmp::Gt(0))?;
        }
        Ok(())
    }
}

kernel! {
    /// Stands for the experts' networks: it multiplies each row by its expert's diagonal matrix.
    pub struct Experts<'a> {
        /// What dispatch left.
        pub inbox: Inbox<'a>,
        /// A row for each expert of this PE.
        pub diagonals: Sym<'a, f32>,
    }
}

impl Kernel for Experts<'_> {
    const WAITS: bool = false;

    fn run(self, ctx: Ctx<impl Arch>) -> Result<(), Fault> {
        let inbox = self.inbox;
        inbox.for_each(&ctx, |index, _| {
            let expert = ctx.load(inbox.labels.at(2 * index + 1))? as usize;
            let (row, diagonal) = (inbox.row(inbox.rows, index)?, inbox.row(self.diagonals, expert)?);
            // SAFETY: the rows are equally long, and after dispatch only this wave touches `row`.
            unsafe { fill(&ctx.wave(), row, |i| *row.as_ptr().add(i) * *diagonal.as_ptr().add(i)) };
            Ok(())
        })
    }
}

kernel! {
    /// Sends the experts' results home, and replaces each token with the weighted sum of its own.
    pub struct Combine<'a> {
        /// What the experts left.
        pub inbox: Inbox<'a>,
        /// This PE's tokens, a row each.
        pub tokens: Sym<'a, f32>,
        /// The weight of each route. It is empty on a PE with no tokens.
        pub weights: Sym<'a, f32>,
        /// Room for a row for each route.
        pub results: Sym<'a, f32>,
        /// For each token, the results that have come. It starts at zero.
        pub returned: Sym<'a, u64>,
        /// The routes of each token.
        pub top_k: usize,
    }
}

impl Kernel for Combine<'_> {
    fn run(self, ctx: Ctx<impl Arch>) -> Result<(), Fault> {
        let (inbox, top_k, group) = (self.inbox, self.top_k, ctx.workgroup());
        inbox.for_each(&ctx, |index, source| {
            let route = ctx.load(inbox.labels.at(2 * index))? as usize;
            let (to, from) = (inbox.row(self.results, route)?, inbox.row(inbox.rows, index)?);
            ctx.wave().put_signal(to, from, self.returned.at(route / top_k), Signal::Add(1), source)
        })?;

        for token in (group.index()..self.weights.len() / top_k).step_by(group.count()) {
            group.wait_until(self.returned.at(token), Cmp::Eq(top_k as u64))?;
            let routes = token * top_k..(token + 1) * top_k;
            let results = self.results.slice(routes.start * inbox.hidden..routes.end * inbox.hidden)?.as_ptr();
            let (weights, out) = (self.weights.slice(routes)?.as_ptr(), inbox.row(self.tokens, token)?);
            // SAFETY: the elements lie in the ranges above, every result has come, and the token is this group's.
            unsafe {
                fill(&group, out, |i| (0..top_k).map(|k| *weights.add(k) * *results.add(k * inbox.hidden + i)).sum())
            };
        }
        Ok(())
    }
}
