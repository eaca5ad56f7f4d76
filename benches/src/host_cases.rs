//! Calls that the host makes.

use std::hint::{black_box, spin_loop};
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicU64, fence};
use std::time::Instant;

use rocshmem::{Backend, Buffer, Cmp, Lock, Max, Min, Packet, Result, Signal, Span, Strided, Sum, World, bf16, f16};

use crate::harness::{Case, Timer};

const MIB: usize = 1 << 20;
pub const BIGGEST: usize = 256 * MIB;
/// `u64`s from one flag to the next.
pub const LINE: usize = 16;

pub struct Buffers {
    pub dst: Buffer<u8>,
    pub src: Buffer<u8>,
    /// Zero at the start of every timing.
    pub words: Buffer<u64>,
    mailbox: Buffer<Packet>,
    lock: Buffer<Lock>,
    spans: Buffer<Span>,
}

impl Buffers {
    pub fn new(world: &World) -> Result<Self> {
        let biggest = if world.info().backend == Backend::Cuda { BIGGEST } else { 64 * MIB };
        // Bytes that are ordinary numbers in every floating-point type.
        let data = b"89:;<=>".repeat(biggest / 7 + 20);
        Ok(Self {
            dst: world.alloc_from(&data[..biggest + 128])?,
            src: world.alloc_from(&data[..biggest + 128])?,
            words: world.alloc(LINE * world.n_pes().max(4))?,
            mailbox: world.alloc(2048)?,
            lock: world.alloc_zeroed(1)?,
            spans: world.alloc(world.n_pes())?,
        })
    }

    /// Clears the flags, and lines the PEs up.
    pub fn reset(&self, world: &World) -> Result<()> {
        self.words.write(&vec![0; self.words.len()])?;
        world.put(self.mailbox.sym().cast()?, &[0u64; 4096], world.my_pe())?;
        world.gather(()).map(drop)
    }
}

#[derive(Clone, Copy)]
struct Maker<'a> {
    world: &'a World,
    buffers: &'a Buffers,
}

impl<'a> Maker<'a> {
    /// The first `pes` PEs repeat `step`, which gets the count of iterations from 1.
    fn by(self, pes: usize, step: impl Fn(u64) -> Result<()> + 'a) -> Timer<'a> {
        Box::new(move |iterations| {
            self.buffers.reset(self.world)?;
            let start = Instant::now();
            if self.world.my_pe() < pes {
                (1..iterations + 1).try_for_each(&step)?;
            }
            Ok(start.elapsed())
        })
    }

    fn one(self, step: impl Fn(u64) -> Result<()> + 'a) -> Timer<'a> {
        self.by(1, step)
    }

    fn every(self, step: impl Fn(u64) -> Result<()> + 'a) -> Timer<'a> {
        self.by(usize::MAX, step)
    }

    /// PEs 0 and 1 take turns to `send` to the other and to `receive`.
    fn rally(
        self,
        send: impl Fn(u64, usize) -> Result<()> + 'a,
        receive: impl Fn(u64) -> Result<()> + 'a,
    ) -> Timer<'a> {
        let serves = self.world.my_pe() == 0;
        self.by(2, move |round| {
            if serves {
                send(round, 1).and_then(|()| receive(round))
            } else {
                receive(round).and_then(|()| send(round, 0))
            }
        })
    }

    fn mapped<T: rocshmem::Element>(self, buffer: &Buffer<T>, pe: usize) -> *mut T {
        self.world.ptr(buffer, pe).ok().flatten().expect("the PE is mapped").as_ptr()
    }

    /// PE `pe`'s flags, for a bare case. They may be used only on a host heap.
    fn flags(self, pe: usize) -> &'a [AtomicU64] {
        // SAFETY: the buffer is mapped, and bare cases access it only atomically.
        unsafe { std::slice::from_raw_parts(self.mapped(&self.buffers.words, pe).cast(), self.buffers.words.len()) }
    }
}

/// PE 0 repeats `step`.
pub fn one_sided<'a>(world: &'a World, buffers: &'a Buffers, step: impl Fn(u64) -> Result<()> + 'a) -> Timer<'a> {
    Maker { world, buffers }.one(step)
}

pub fn all<'a>(world: &'a World, buffers: &'a Buffers) -> Vec<Case<'a>> {
    let make = Maker { world, buffers };
    let mut cases: Vec<_> = transfers(make).into_iter().chain(synchronising(make)).chain(collectives(make)).collect();
    if world.info().backend == Backend::Cpu {
        for case in &mut cases {
            case.bare = bare(make, &case.name, case.bytes);
        }
    }
    cases
}

fn transfers(make: Maker<'_>) -> Vec<Case<'_>> {
    let Maker { world, buffers: Buffers { dst, src, words, .. } } = make;
    let mut cases = vec![
        Case::new("rma", "p", 8, make.one(move |round| world.p(words, round, black_box(1)))),
        Case::new("rma", "g", 8, make.one(move |_| world.g(words, black_box(1)).and_then(keep))),
        Case::new("atomic", "fetch_add", 8, make.one(move |_| world.fetch_add(words, 1, black_box(1)).and_then(keep))),
        Case::new(
            "atomic",
            "compare_swap",
            8,
            make.one(move |round| world.compare_swap(words, round - 1, round, 1).map(drop)),
        ),
        Case::new("atomic", "float add", 8, make.one(move |_| world.add(words.sym().cast()?, 1.0f64, 1))),
        Case::new("atomic", "contended add", 8, make.every(move |_| world.add(words, 1, 0))),
    ];
    for bytes in [8, 1000, 64 << 10, MIB, 64 * MIB] {
        let put = move |_| world.put(dst, src.slice(..black_box(bytes))?, 1).and_then(|()| world.quiet());
        cases.push(Case::new("rma", "put + quiet", bytes, make.one(put)));
        cases.push(Case::new(
            "rma",
            "get",
            bytes,
            make.one(move |_| world.get(dst.slice(..black_box(bytes))?, src, 1)),
        ));
    }
    for (block, count) in [(8, 16), (8, 16 << 10), (200, 1000)] {
        let shape = Strided::blocks(block, count, 2 * block, 3 * block);
        let put = move |_| world.put_strided(dst, src, black_box(shape), 1);
        cases.push(Case::new("strided", &format!("put in blocks of {block},"), block * count, make.one(put)));
    }
    cases
}

fn synchronising(make: Maker<'_>) -> Vec<Case<'_>> {
    let Maker { world, buffers: Buffers { dst, src, words, mailbox, lock, .. } } = make;
    let wait = move |round| world.wait_until(words, Cmp::Ge(round)).map(drop);
    let mut cases = vec![
        Case::new("wait", "ping-pong", 0, make.rally(move |round, pe| world.p(words, round, pe), wait)),
        Case::new("barrier", "barrier_all", 0, make.every(|_| world.barrier_all())),
        Case::new(
            "lock",
            "set and clear",
            0,
            make.one(move |_| world.set_lock(lock).and_then(|()| world.clear_lock(lock))),
        ),
        Case::new(
            "lock",
            "contended",
            0,
            make.every(move |_| world.set_lock(lock).and_then(|()| world.clear_lock(lock))),
        ),
        Case::new("heap", "alloc + free", 0, make.every(|_| world.free(world.alloc::<u8>(4096)?))),
        Case::new("team", "split + drop", 0, make.every(|_| world.split_strided(0, 1, 2).map(drop))),
    ];
    for bytes in [8, 64 << 10] {
        let send = move |round, pe| world.put_signal(dst, src.slice(..bytes)?, words, Signal::Set(round), pe);
        cases.push(Case::new("signal", "put_signal round trip", bytes, make.rally(send, wait)));
        let test = move |_| world.test_all(src.slice(..bytes)?.cast::<u64>()?, Cmp::Ne(0)).and_then(keep);
        cases.push(Case::new("wait", "test_all", bytes, make.one(test)));
    }
    for bytes in [8, 1 << 10] {
        let send = move |round, pe| world.send(mailbox, src.slice(..bytes)?, round as u32, pe);
        let receive = move |round| world.recv(dst.slice(..bytes)?, mailbox, round as u32);
        cases.push(Case::new("message", "send round trip", bytes, make.rally(send, receive)));
    }
    cases
}

fn collectives(make: Maker<'_>) -> Vec<Case<'_>> {
    let Maker { world, buffers: Buffers { dst, src, spans, .. } } = make;
    let (n_pes, mut cases) = (world.n_pes(), Vec::new());
    for bytes in [8, 256, 1000, 16 << 10, MIB] {
        let mut add = |family, name, timer| cases.push(Case::new(family, name, bytes, timer));
        let (block, whole) = (move || src.slice(..bytes), move || src.slice(..n_pes * bytes));
        add("reduction", "f32 sum", make.every(move |_| world.reduce(dst.sym().cast::<f32>()?, block()?.cast()?, Sum)));
        add("collective", "broadcast", make.every(move |_| world.broadcast(dst, block()?, 0)));
        if bytes != 8 && bytes != MIB {
            continue;
        }
        add("reduction", "f16 sum", make.every(move |_| world.reduce(dst.sym().cast::<f16>()?, block()?.cast()?, Sum)));
        add(
            "reduction",
            "bf16 sum",
            make.every(move |_| world.reduce(dst.sym().cast::<bf16>()?, block()?.cast()?, Sum)),
        );
        add("reduction", "u8 min", make.every(move |_| world.reduce(dst, block()?, Min)));
        add("reduction", "f64 max", make.every(move |_| world.reduce(dst.sym().cast::<f64>()?, block()?.cast()?, Max)));
        add("reduction", "i64 max", make.every(move |_| world.reduce(dst.sym().cast::<i64>()?, block()?.cast()?, Max)));
        add(
            "reduction",
            "reduce_scatter",
            make.every(move |_| world.reduce_scatter(dst.sym().cast::<f32>()?, whole()?.cast()?, Sum)),
        );
        add(
            "reduction",
            "inclusive_scan",
            make.every(move |_| world.inclusive_scan(dst.sym().cast::<u32>()?, block()?.cast()?)),
        );
        add("collective", "fcollect", make.every(move |_| world.fcollect(dst, block()?)));
        add("collective", "collect", make.every(move |_| world.collect(dst, block()?).map(drop)));
        add("collective", "alltoall", make.every(move |_| world.alltoall(dst, whole()?)));
        let table: Vec<_> = (0..n_pes).map(|pe| Span { start: pe * bytes, len: bytes }).collect();
        let exchange = make.every(move |_| world.alltoallv(dst, spans, src, spans).map(drop));
        add(
            "collective",
            "alltoallv",
            Box::new(move |iterations| spans.write(&table).and_then(|()| exchange(iterations))),
        );
    }
    cases
}

/// The floor of a case: the same loads and stores on shared memory, with no checks and no library.
fn bare<'a>(make: Maker<'a>, name: &str, bytes: usize) -> Option<Timer<'a>> {
    let Maker { world, buffers: Buffers { dst, src, .. } } = make;
    let (me, flags) = (world.my_pe(), (0..world.n_pes()).map(|pe| make.flags(pe)).collect::<Vec<_>>());
    let (own, theirs) = (flags[me], &flags[usize::from(me == 0)][0]);
    let copy = move |to: *mut u8, from: *mut u8| {
        // SAFETY: both buffers are mapped and long enough, and no other PE touches them.
        unsafe { std::ptr::copy_nonoverlapping(black_box(from), to, black_box(bytes)) };
        Ok(())
    };
    let crowded = world.n_pes() > 2;
    let wait = move |flag: &AtomicU64, round| {
        while flag.load(Acquire) < round {
            if crowded { std::thread::yield_now() } else { spin_loop() }
        }
        Ok(())
    };
    let store = move |round| {
        black_box(theirs).store(round, Release);
        Ok(())
    };
    let [to, from, remote_to, remote_from] =
        [(dst, 0), (src, 0), (dst, 1), (src, 1)].map(|(buffer, pe)| make.mapped(buffer, pe));
    Some(match name.split(' ').next()? {
        "p" => make.one(store),
        "g" => make.one(move |_| keep(black_box(theirs).load(Relaxed))),
        "fetch_add" => make.one(move |_| keep(black_box(theirs).fetch_add(1, Relaxed))),
        "get" => make.one(move |_| copy(to, remote_from)),
        "put" if name.contains("quiet") => make.one(move |_| copy(remote_to, from).map(|()| fence(SeqCst))),
        "ping-pong" => make.rally(move |round, _| store(round), move |round| wait(&own[0], round)),
        "barrier_all" => make.every(move |round| {
            let others = || (0..flags.len()).filter(|&pe| pe != me);
            others().for_each(|pe| flags[pe][me * LINE].store(round, Release));
            others().try_for_each(|pe| wait(&own[pe * LINE], round))
        }),
        _ => return None,
    })
}

/// Keeps the compiler from dropping the work that made `value`.
fn keep<T>(value: T) -> Result<()> {
    black_box(value);
    Ok(())
}
