//! Calls that the host makes.

use std::hint::black_box;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::fence;

use rocshmem::{Cmp, Max, Min, Result, Signal, Span, Strided, Sum, bf16, f16};

use super::harness::Case;
use super::maker::{Buffers, LINE, MIB, Maker};

pub fn all(make: Maker<'_>) -> Vec<Case<'_>> {
    [words(make), transfers(make), synchronising(make), collectives(make)].into_iter().flatten().collect()
}

fn words(make: Maker<'_>) -> Vec<Case<'_>> {
    let (Maker { world, buffers: Buffers { words, .. }, .. }, flag) = (make, make.flag(1, 0));
    vec![
        Case::new("rma", "p", 8, make.one(move |round| world.p(words, round, black_box(1))))
            .beside(make.bare(make.one(move |round| black_box(flag).set(round)))),
        Case::new("rma", "g", 8, make.one(move |_| world.g(words, black_box(1)).and_then(keep)))
            .beside(make.bare(make.one(move |_| keep(black_box(flag).word().load(Relaxed))))),
        Case::new("atomic", "fetch_add", 8, make.one(move |_| world.fetch_add(words, 1, black_box(1)).and_then(keep)))
            .beside(make.bare(make.one(move |_| keep(black_box(flag).word().fetch_add(1, Relaxed))))),
        Case::new(
            "atomic",
            "compare_swap",
            8,
            make.one(move |round| world.compare_swap(words, round - 1, round, 1).map(drop)),
        ),
        Case::new("atomic", "float add", 8, make.one(move |_| world.add(words.sym().cast()?, 1.0f64, 1))),
        Case::new("atomic", "contended add", 8, make.every(move |_| world.add(words, 1, 0))),
    ]
}

fn transfers(make: Maker<'_>) -> Vec<Case<'_>> {
    let (Maker { world, buffers: Buffers { dst, src, .. }, .. }, mut cases) = (make, Vec::new());
    let aligned = [8, 1000, 64 << 10, MIB, 64 * MIB].map(|bytes| (bytes, 0, ""));
    let unaligned = [3, 1001, 300_007, 50_000_017].map(|bytes| (bytes, 5, ", unaligned,"));
    for (bytes, skew, alignment) in aligned.into_iter().chain(unaligned) {
        let copy = |to: usize, from: usize| {
            let (to, from) = (make.mapped(dst, to), make.mapped(src, from).wrapping_add(skew));
            move || {
                // SAFETY: both buffers are mapped and long enough, and no other PE touches them.
                unsafe { std::ptr::copy_nonoverlapping(black_box(from), to, black_box(bytes)) };
                Ok(())
            }
        };
        let (bare_put, bare_get, source) = (copy(1, 0), copy(0, 1), move || src.slice(skew..skew + black_box(bytes)));
        let put = move |_| world.put(dst, source()?, 1).and_then(|()| world.quiet());
        let get = move |_| world.get(dst.slice(..black_box(bytes))?, source()?, 1);
        cases.extend([
            Case::new("rma", &format!("put + quiet{alignment}"), bytes, make.one(put))
                .beside(make.bare(make.one(move |_| bare_put().map(|()| fence(SeqCst))))),
            Case::new("rma", &format!("get{alignment}"), bytes, make.one(get))
                .beside(make.bare(make.one(move |_| bare_get()))),
        ]);
    }
    for (block, count) in [(8, 16), (8, 16 << 10), (3, 1000), (200, 1000)] {
        let shape = Strided::blocks(block, count, 2 * block, 3 * block);
        let put = move |_| world.put_strided(dst, src, black_box(shape), 1);
        cases.push(Case::new("strided", &format!("put in blocks of {block},"), block * count, make.one(put)));
    }
    cases
}

fn synchronising(make: Maker<'_>) -> Vec<Case<'_>> {
    let Maker { world, buffers: Buffers { dst, src, words, mailbox, lock, .. }, .. } = make;
    let wait = move |round| world.wait_until(words, Cmp::Ge(round)).map(drop);
    let (me, n_pes) = (world.my_pe(), world.n_pes());
    let (own, theirs) = (make.flag(me, 0), make.flag(usize::from(me == 0), 0));
    let others = (0..n_pes).filter(|&pe| pe != me);
    let flags: Vec<_> = others.map(|pe| (make.flag(pe, me * LINE), make.flag(me, pe * LINE))).collect();
    let bare_barrier = move |round| {
        flags.iter().try_for_each(|(theirs, _)| theirs.set(round))?;
        flags.iter().try_for_each(|(_, own)| own.wait(round, n_pes))
    };
    let mut cases = vec![
        Case::new("wait", "ping-pong", 0, make.rally(move |round, pe| world.p(words, round, pe), wait))
            .beside(make.bare(make.rally(move |round, _| theirs.set(round), move |round| own.wait(round, n_pes)))),
        Case::new("barrier", "barrier_all", 0, make.every(|_| world.barrier_all()))
            .beside(make.bare(make.every(bare_barrier))),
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
    for bytes in [8, 100, 1 << 10] {
        let send = move |round, pe| world.send(mailbox, src.slice(..bytes)?, round as u32, pe);
        let receive = move |round| world.recv(dst.slice(..bytes)?, mailbox, round as u32);
        cases.push(Case::new("message", "send round trip", bytes, make.rally(send, receive)));
    }
    cases
}

fn collectives(make: Maker<'_>) -> Vec<Case<'_>> {
    let Maker { world, buffers: Buffers { dst, src, spans, .. }, .. } = make;
    let (n_pes, mut cases) = (world.n_pes(), Vec::new());
    for bytes in [8, 72, 256, 1000, 16 << 10, 100_004, MIB, 64 * MIB] {
        let mut add = |family, name, timer| cases.push(Case::new(family, name, bytes, timer));
        let (block, whole) = (move || src.slice(..bytes), move || src.slice(..n_pes * bytes));
        add("reduction", "f32 sum", make.every(move |_| world.reduce(dst.sym().cast::<f32>()?, block()?.cast()?, Sum)));
        add("collective", "broadcast", make.every(move |_| world.broadcast(dst, block()?, 0)));
        if ![8, 1000, MIB].contains(&bytes) {
            continue;
        }
        let skewed = move || src.slice(4..4 + bytes);
        add(
            "reduction",
            "f32 sum, unaligned,",
            make.every(move |_| world.reduce(dst.sym().cast::<f32>()?, skewed()?.cast()?, Sum)),
        );
        add("collective", "broadcast, unaligned,", make.every(move |_| world.broadcast(dst, skewed()?, 0)));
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

/// Keeps the compiler from dropping the work that made `value`.
fn keep<T>(value: T) -> Result<()> {
    black_box(value);
    Ok(())
}
