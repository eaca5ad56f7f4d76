//! The kernels of the library's tests. They are a crate so that they can be compiled for a GPU.

#![no_std]
#![allow(missing_docs)]

mod tasks;

use rocshmem_core::{Arch, Cmp, Ctx, Fault, Kernel, Signal, Strided, Sym, kernel};
pub use tasks::*;

kernel! {
    /// Reads the payload into the cache with ordinary loads, asks for a new one, and reads it again.
    pub struct CachedReader<'a> {
        pub payload: Sym<'a, u64>,
        pub fresh: Sym<'a, u64>,
        /// The request, the signal, and the count of stale words.
        pub words: Sym<'a, u64>,
        pub rounds: u64,
    }
}

impl Kernel for CachedReader<'_> {
    fn run(self, ctx: Ctx<impl Arch>) -> Result<(), Fault> {
        let group = ctx.workgroup();
        let stale = |round: u64| {
            // SAFETY: the index is in bounds, and the writer is waiting for a request.
            let words = group.share(self.payload.len()).map(|index| unsafe { self.payload.as_ptr().add(index).read() });
            words.filter(|&word| word != round).count() as u64
        };
        for round in 1..=self.rounds {
            if ctx.my_pe() == 0 {
                group.wait_until(self.words.at(0), Cmp::Eq(round))?;
                group.share(self.fresh.len()).try_for_each(|index| ctx.store(self.fresh.at(index), round))?;
                group.put_signal(self.payload, self.fresh, self.words.at(1), Signal::Set(round), 1)?;
            } else {
                let before = stale(round - 1);
                group.signal(self.words.at(0), Signal::Set(round), 0)?;
                group.wait_until(self.words.at(1), Cmp::Eq(round))?;
                ctx.add(self.words.at(2), before + stale(round), 1)?;
            }
        }
        Ok(())
    }
}

kernel! {
    /// Sets word 1, waits as a workgroup for word 0, and then has its last thread set word 2.
    pub struct Waiter<'a> {
        pub words: Sym<'a, u64>,
    }
}

impl Kernel for Waiter<'_> {
    fn run(self, ctx: Ctx<impl Arch>) -> Result<(), Fault> {
        ctx.store(self.words.at(1), 1)?;
        ctx.workgroup().wait_until(self.words, Cmp::Eq(7))?;
        if ctx.index() + 1 == ctx.count() { ctx.store(self.words.at(2), 1) } else { Ok(()) }
    }
}

kernel! {
    /// Every thread sets one word of a PE to 7.
    pub struct Poke<'a> {
        pub words: Sym<'a, u64>,
        pub index: usize,
        pub pe: usize,
        pub ignore_fault: bool,
    }
}

impl Kernel for Poke<'_> {
    const WAITS: bool = false;

    fn run(self, ctx: Ctx<impl Arch>) -> Result<(), Fault> {
        let outcome = ctx.signal(self.words.at(self.index), Signal::Set(7), self.pe);
        if self.ignore_fault { Ok(()) } else { outcome }
    }
}

kernel! {
    /// One of several ways to break the rules of group calls.
    pub struct Misuse<'a> {
        pub words: Sym<'a, u64>,
        pub way: u32,
    }
}

impl Kernel for Misuse<'_> {
    fn run(self, ctx: Ctx<impl Arch>) -> Result<(), Fault> {
        let (odd, group) = (ctx.index() % 2, ctx.workgroup());
        match self.way {
            0 if odd == 0 => group.quiet(),
            0 => Ok(()),
            1 => ctx.wave().put(self.words.slice(odd..)?, self.words.slice(4..5)?, 0),
            2 if odd == 0 => group.fence(),
            2 => ctx.wave().fence(),
            3 => ctx.barrier_all(),
            4 if ctx.index() >= 50 => Ok(()),
            4 => group.put(self.words.slice(..4)?, self.words.slice(4..)?, 0),
            _ => Err(Fault::user(self.way.into())),
        }
    }
}

kernel! {
    /// Every thread draws a ticket from PE 0, and writes it down.
    pub struct Tickets<'a> {
        pub counter: Sym<'a, u64>,
        pub drawn: Sym<'a, u64>,
    }
}

impl Kernel for Tickets<'_> {
    const WAITS: bool = false;

    fn run(self, ctx: Ctx<impl Arch>) -> Result<(), Fault> {
        ctx.store(self.drawn.at(ctx.index()), ctx.fetch_inc(self.counter, 0)?)
    }
}

kernel! {
    /// Every thread writes its lane, its wave's size, a ballot, a shuffle and a combined fetch-add.
    pub struct WaveFacts<'a> {
        pub facts: Sym<'a, [u64; 5]>,
        pub bins: Sym<'a, u64>,
    }
}

impl Kernel for WaveFacts<'_> {
    fn run(self, ctx: Ctx<impl Arch>) -> Result<(), Fault> {
        let wave = ctx.wave();
        let (lane, lanes) = (wave.lane(), wave.lanes());
        let facts = [
            lane as u64,
            lanes as u64,
            wave.ballot(lane % 3 == 0),
            wave.shuffle((ctx.index() as u64) << 33, lanes - 1 - lane),
            wave.fetch_add_combined(self.bins.at(3 * wave.index() + lane % 3), lane as u64, ctx.my_pe())?,
        ];
        ctx.put(self.facts.slice(ctx.index()..)?, &[facts], ctx.my_pe())
    }
}

kernel! {
    /// Moves bytes from the next PE to a thread's own array, and from there to the next PE.
    pub struct ThroughStack<'a> {
        pub dst: Sym<'a, u8>,
        pub src: Sym<'a, u8>,
    }
}

impl Kernel for ThroughStack<'_> {
    fn run(self, ctx: Ctx<impl Arch>) -> Result<(), Fault> {
        let mut own = [0; 40];
        ctx.get(&mut own[1..38], self.src.slice(3..)?, ctx.next_pe())?;
        ctx.put_strided(self.dst, &own[1..], Strided::elements(19, 1, 2), ctx.next_pe())
    }
}

kernel! {
    /// The last thread writes just before a group's test, and again just after a group's signal.
    pub struct Bracketed<'a> {
        pub words: Sym<'a, u64>,
    }
}

impl Kernel for Bracketed<'_> {
    fn run(self, ctx: Ctx<impl Arch>) -> Result<(), Fault> {
        let (group, last) = (ctx.workgroup(), ctx.index() + 1 == ctx.count());
        for round in 1..=50 {
            if last {
                ctx.store(self.words, 2 * round)?;
            }
            if !group.test(self.words, Cmp::Eq(2 * round))? {
                return Err(Fault::user(round));
            }
            group.signal(self.words, Signal::Set(2 * round + 1), ctx.my_pe())?;
        }
        Ok(())
    }
}

kernel! {
    /// Tests a word until it is not 0.
    pub struct Tester<'a> {
        pub word: Sym<'a, u64>,
    }
}

impl Kernel for Tester<'_> {
    fn run(self, ctx: Ctx<impl Arch>) -> Result<(), Fault> {
        while !ctx.wave().test(self.word, Cmp::Ne(0))? {}
        Ok(())
    }
}

kernel! {
    /// Every thread adds 1 to the next PE's counter, again and again.
    pub struct Flood<'a> {
        pub counter: Sym<'a, u64>,
        pub times: u64,
    }
}

impl Kernel for Flood<'_> {
    const WAITS: bool = false;

    fn run(self, ctx: Ctx<impl Arch>) -> Result<(), Fault> {
        (0..self.times).try_for_each(|_| ctx.add(self.counter, 1, ctx.next_pe()))
    }
}
