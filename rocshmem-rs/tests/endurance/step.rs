//! One call of the stress test, which the host or a kernel makes.

use rocshmem::{
    Arch, Arg, Cmp, Context, Ctx, Engine, Fault, Host, Kernel, Max, Packet, Result, Signal, Span, Strided, Sum, Sym,
    TeamRef, Xor, kernel,
};

/// Declares an enum, and the list of its variants.
macro_rules! choices {
    ($name:ident: $($variant:ident)+) => {
        #[derive(Clone, Copy, Debug, PartialEq)]
        pub enum $name { $($variant),+ }

        impl $name {
            pub const ALL: &[Self] = &[$(Self::$variant),+];
        }
    };
}

choices!(Transfer: Put PutNbi PutSignal PutStrided Get GetNbi GetStrided);
choices!(Word: P G Set Fetch Swap CompareSwap Miss Inc Add Min Max And Or Xor);
choices!(Collective: Broadcast Fcollect Collect Alltoall Alltoalls Alltoallv Sum Max Xor Scatter Scan Exscan Shift);

#[derive(Clone, Copy, Debug)]
pub enum Call {
    Transfer(Transfer),
    Collective(Collective),
}

// SAFETY: it holds no address, and these kernels never run on a GPU.
unsafe impl Arg for Call {}

kernel! {
    pub struct Step<'a> {
        pub call: Call,
        pub team: TeamRef<'a>,
        pub dst: Sym<'a, u32>,
        pub src: Sym<'a, u32>,
        /// The target or the root.
        pub pe: usize,
        pub signal: Sym<'a, u64>,
        pub mailbox: Sym<'a, Packet>,
        pub tag: u32,
        pub receives: Sym<'a, Span>,
        pub sends: Sym<'a, Span>,
    }
}

impl Step<'_> {
    pub fn make<E: Engine>(self, team: &Context<E>) -> Result<(), E::Error> {
        let Self { dst, src, pe, .. } = self;
        let shape = Strided::elements(src.len() / 3, 2, 3);
        match self.call {
            Call::Transfer(transfer) => match transfer {
                Transfer::Put => team.put(dst, src, pe),
                Transfer::PutNbi => team.put_nbi(dst, src, pe),
                Transfer::PutSignal => team.put_signal(dst, src, self.signal, Signal::Add(1), pe),
                Transfer::PutStrided => team.put_strided(dst, src, shape, pe),
                Transfer::Get => team.get(dst, src, pe),
                Transfer::GetNbi => team.get_nbi(dst, src, pe),
                Transfer::GetStrided => team.get_strided(dst, src, shape, pe),
            },
            Call::Collective(collective) => match collective {
                Collective::Broadcast => team.broadcast(dst, src, pe),
                Collective::Fcollect => team.fcollect(dst, src),
                Collective::Collect => team.collect(dst, src).map(drop),
                Collective::Alltoall => team.alltoall(dst, src),
                Collective::Alltoalls => team.alltoalls(dst, src, src.len() / team.n_pes() / 3, 2, 3),
                Collective::Alltoallv => team.alltoallv(dst, self.receives, src, self.sends).map(drop),
                Collective::Sum => team.reduce(dst, src, Sum),
                Collective::Max => team.reduce(dst, src, Max),
                Collective::Xor => team.reduce(dst, src, Xor),
                Collective::Scatter => team.reduce_scatter(dst, src, Sum),
                Collective::Scan => team.inclusive_scan(dst, src),
                Collective::Exscan => team.exclusive_scan(dst, src),
                Collective::Shift => {
                    team.send(self.mailbox, src, self.tag, team.next_pe())?;
                    team.recv(dst, self.mailbox, self.tag)?;
                    team.sync()
                }
            },
        }
    }

    /// Makes a call on the first element of `dst` on the target, and leaves what it fetches in this PE's `src`.
    pub fn make_word(self, team: &Context<Host>, word: Word, value: u32, old: u32) -> Result<()> {
        let Self { dst, src, pe, .. } = self;
        match word {
            Word::P => team.p(dst, value, pe),
            Word::G => team.store(src, team.g(dst, pe)?),
            Word::Set => team.set(dst, value, pe),
            Word::Fetch => team.fetch_nbi(src, dst, pe),
            Word::Swap => team.store(src, team.swap(dst, value, pe)?),
            Word::CompareSwap => team.store(src, team.compare_swap(dst, old, value, pe)?),
            Word::Miss => team.compare_swap_nbi(src, dst, !old, value, pe),
            Word::Inc => team.inc(dst, pe),
            Word::Add => team.fetch_add_nbi(src, dst, value, pe),
            Word::Min => team.store(src, team.fetch_min(dst, value, pe)?),
            Word::Max => team.max(dst, value, pe),
            Word::And => team.fetch_and_nbi(src, dst, value, pe),
            Word::Or => team.or(dst, value, pe),
            Word::Xor => team.store(src, team.fetch_xor(dst, value, pe)?),
        }
    }

    /// Signals every member after this PE's calls, and waits for `total` signals.
    pub fn hand_over(self, team: &Context<Host>, total: u64) -> Result<()> {
        team.fence()?;
        (0..team.n_pes()).try_for_each(|pe| team.signal(self.signal, Signal::Add(1), pe))?;
        assert_eq!(team.wait_until(self.signal, Cmp::Ge(total))?, total);
        Ok(())
    }
}

impl Kernel for Step<'_> {
    fn run(self, ctx: Ctx<impl Arch>) -> Result<(), Fault> {
        self.make(&ctx.on(self.team).workgroup())
    }
}
