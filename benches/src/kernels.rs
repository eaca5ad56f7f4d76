//! Kernels that time one operation each, and bare kernels that do the same work by hand.

use core::hint::spin_loop;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use core::sync::atomic::{AtomicU64, fence};

use rocshmem_core::{Arch, Cmp, Ctx, Fault, Kernel, Lock, Packet, Scope, Signal, Strided, Sum, Sym, args, kernel};

/// The word of `words` that receives the time, clear of the flags.
pub const ELAPSED: usize = 63;

args! {
    pub struct Work<'a> {
        pub dst: Sym<'a, u8>,
        pub src: Sym<'a, u8>,
        /// All of the buffer that starts with `dst`.
        pub room: Sym<'a, u8>,
        pub words: Sym<'a, u64>,
        pub mailbox: Sym<'a, Packet>,
        pub lock: Sym<'a, Lock>,
        pub iterations: u64,
    }
}

impl Work<'_> {
    /// The first `pes` PEs repeat `step`, which gets the count of iterations from 1.
    fn time(
        self,
        ctx: &Ctx<impl Arch>,
        pes: usize,
        mut step: impl FnMut(u64) -> Result<(), Fault>,
    ) -> Result<(), Fault> {
        // One PE's launch may be well ahead of another's.
        if pes > 1 {
            ctx.workgroup().barrier_all()?;
        }
        let start = ctx.clock();
        if ctx.my_pe() < pes {
            for round in 1..self.iterations + 1 {
                step(round)?;
            }
        }
        ctx.workgroup().quiet()?;
        if ctx.workgroup().lane() == 0 {
            ctx.max(self.words.at(ELAPSED), ctx.clock() - start, ctx.my_pe())
        } else {
            Ok(())
        }
    }

    /// PEs 0 and 1 take turns to `send` to the other and to `receive`.
    fn rally(
        self,
        ctx: &Ctx<impl Arch>,
        send: impl Fn(u64) -> Result<(), Fault>,
        receive: impl Fn(u64) -> Result<(), Fault>,
    ) -> Result<(), Fault> {
        self.time(ctx, 2, |round| {
            if ctx.my_pe() == 0 {
                send(round).and_then(|()| receive(round))
            } else {
                receive(round).and_then(|()| send(round))
            }
        })
    }

    fn flag(&self, ctx: &Ctx<impl Arch>, pe: usize) -> Result<&AtomicU64, Fault> {
        // SAFETY: the word is mapped, and bare kernels access it only atomically.
        Ok(unsafe { AtomicU64::from_ptr(ctx.ptr(self.words, pe)?.ok_or(Fault::user(0))?.as_ptr()) })
    }

    /// A get by a plain loop: 16 bytes at a time if both ends are aligned, and else a byte at a time.
    fn plain_get(self, group: Ctx<impl Arch, impl Scope>) -> Result<(), Fault> {
        let (to, from) = (self.dst.as_ptr(), group.ptr(self.src, 1)?.ok_or(Fault::user(0))?.as_ptr());
        // SAFETY: both ranges are mapped, and have this length.
        unsafe {
            if (to as usize | from as usize | self.dst.len()).is_multiple_of(16) {
                let (to, from) = (to.cast::<u128>(), from.cast::<u128>());
                group.share(self.dst.len() / 16).for_each(|index| to.add(index).write(from.add(index).read_volatile()));
            } else {
                group.share(self.dst.len()).for_each(|index| to.add(index).write(from.add(index).read_volatile()));
            }
        }
        group.sync_lanes();
        Ok(())
    }
}

fn spin(flag: &AtomicU64, round: u64) -> Result<(), Fault> {
    while flag.load(Acquire) < round {
        spin_loop();
    }
    Ok(())
}

macro_rules! timed {
    ($($name:ident: |$work:ident, $ctx:ident| $body:expr;)+) => {$(
        kernel! {
            pub struct $name<'a> {
                work: Work<'a>,
            }
        }

        impl<'a> From<Work<'a>> for $name<'a> {
            fn from(work: Work<'a>) -> Self {
                Self { work }
            }
        }

        impl Kernel for $name<'_> {
            fn run(self, $ctx: Ctx<impl Arch>) -> Result<(), Fault> {
                let $work = self.work;
                $body
            }
        }
    )+};
}

timed! {
    // Each load's address depends on the one before, so that the time is a latency.
    G: |work, ctx| {
        let mut index = 0;
        work.time(&ctx, 1, |_| ctx.g(work.words.at(index), 1).map(|value| index = value as usize))
    };
    BareG: |work, ctx| {
        let (first, mut index) = (work.flag(&ctx, 1)?.as_ptr(), 0);
        work.time(&ctx, 1, |_| {
            // SAFETY: the word is 0, so the index stays 0.
            index = unsafe { first.add(index).read_volatile() } as usize;
            Ok(())
        })
    };
    FetchAdd: |work, ctx| {
        let mut old = 0;
        work.time(&ctx, 1, |_| ctx.fetch_add(work.words, old, 1).map(|value| old = value))
    };
    BareFetchAdd: |work, ctx| {
        let (word, mut old) = (work.flag(&ctx, 1)?, 0);
        work.time(&ctx, 1, |_| {
            old = word.fetch_add(old, Relaxed);
            Ok(())
        })
    };
    CombinedAdd: |work, ctx| work.time(&ctx, 1, |round| ctx.wave().fetch_add_combined(work.words, round, 1).map(drop));
    PingPong: |work, ctx| work.rally(
        &ctx,
        |round| ctx.p(work.words, round, ctx.my_pe() ^ 1),
        |round| ctx.wait_until(work.words, Cmp::Ge(round)).map(drop),
    );
    BarePingPong: |work, ctx| {
        let (own, theirs) = (work.flag(&ctx, ctx.my_pe())?, work.flag(&ctx, usize::from(ctx.my_pe() == 0))?);
        let send = |round| {
            theirs.store(round, Relaxed);
            Ok(())
        };
        work.rally(&ctx, send, |round| spin(own, round))
    };
    PutSignal: |work, ctx| work.rally(
        &ctx,
        |round| ctx.workgroup().put_signal(work.dst, work.src, work.words, Signal::Set(round), ctx.my_pe() ^ 1),
        |round| ctx.workgroup().wait_until(work.words, Cmp::Ge(round)).map(drop),
    );
    Barrier: |work, ctx| work.time(&ctx, usize::MAX, |_| ctx.workgroup().barrier_all());
    // For two PEs.
    BareBarrier: |work, ctx| {
        let (own, theirs) = (work.flag(&ctx, ctx.my_pe())?, work.flag(&ctx, ctx.next_pe())?);
        work.time(&ctx, usize::MAX, |round| {
            ctx.workgroup().sync_lanes();
            if ctx.index() == 0 {
                fence(Release);
                theirs.store(round, Relaxed);
                spin(own, round)?;
            }
            ctx.workgroup().sync_lanes();
            Ok(())
        })
    };
    FloatSum: |work, ctx| work.time(&ctx, usize::MAX, |_| ctx.workgroup().reduce(work.dst.cast::<f32>()?, work.src.cast()?, Sum));
    Broadcast: |work, ctx| work.time(&ctx, usize::MAX, |_| ctx.workgroup().broadcast(work.dst, work.src, 0));
    Fcollect: |work, ctx| work.time(&ctx, usize::MAX, |_| ctx.workgroup().fcollect(work.room, work.src));
    Message: |work, ctx| work.rally(
        &ctx,
        |round| ctx.wave().send(work.mailbox, work.src, round as u32, ctx.my_pe() ^ 1),
        |round| ctx.wave().recv(work.dst, work.mailbox, round as u32),
    );
    StridedPut: |work, ctx| {
        let shape = Strided::elements(work.src.len(), 2, 1);
        work.time(&ctx, 1, |_| ctx.workgroup().put_strided(work.room, work.src, shape, 1))
    };
    Locked: |work, ctx| work.time(&ctx, usize::MAX, |_| ctx.set_lock(work.lock).and_then(|()| ctx.clear_lock(work.lock)));
    WaveGet: |work, ctx| work.time(&ctx, 1, |_| ctx.wave().get(work.dst, work.src, 1));
    BareWaveGet: |work, ctx| work.time(&ctx, 1, |_| work.plain_get(ctx.wave()));
    BareWorkgroupGet: |work, ctx| work.time(&ctx, 1, |_| work.plain_get(ctx.workgroup()));
    WorkgroupGet: |work, ctx| work.time(&ctx, 1, |_| ctx.workgroup().get(work.dst, work.src, 1));
}

kernel! {
    /// One get, of which the workgroups take equal parts.
    pub struct GridGet<'a> {
        pub dst: Sym<'a, u8>,
        pub src: Sym<'a, u8>,
    }
}

impl Kernel for GridGet<'_> {
    const WAITS: bool = false;

    fn run(self, ctx: Ctx<impl Arch>) -> Result<(), Fault> {
        let group = ctx.workgroup();
        let len = self.dst.len() / group.count();
        let start = group.index() * len;
        group.get(self.dst.slice(start..start + len)?, self.src.slice(start..)?, 1)
    }
}
