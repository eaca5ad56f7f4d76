//! Calls that are queued on a stream. A timing ends when the stream has run them.

use rocshmem::{Cmp, Result, Signal, Stream, Strided, Sum};

use super::harness::Case;
use super::maker::{Buffers, MIB, Maker};

/// Calls in the graph that is replayed.
const CAPTURED: usize = 16;

pub fn all<'a>(make: Maker<'a>, stream: &'a Stream<'a>) -> Result<Vec<Case<'a>>> {
    let (make, Buffers { dst, src, words, .. }) = (Maker { stream: Some(stream), ..make }, make.buffers);
    let mut cases = Vec::new();
    let mut add = |name: &str, bytes, timer| cases.push(Case::new("stream", name, bytes, timer));
    add("p", 8, make.one(move |round| stream.p(words, round, 1)));
    add("add", 8, make.one(move |_| stream.add(words, 1, 1)));
    add("barrier_all", 0, make.every(|_| stream.barrier_all()));
    add(
        "put of every other byte,",
        1000,
        make.one(move |_| stream.put_strided(dst, src, Strided::elements(1000, 2, 1), 1)),
    );
    let graph = stream.capture(|| (0..CAPTURED).try_for_each(|_| stream.barrier_all()))?;
    add(&format!("graph of {CAPTURED} barriers"), 0, make.every(move |_| stream.replay(&graph)));

    for (bytes, skew) in [(8, 0), (1004, 4), (MIB, 0), (64 * MIB, 0)] {
        let (from, to) = (src.slice(skew..skew + bytes)?, dst.slice(..bytes)?);
        add("put", bytes, make.one(move |_| stream.put(to, from, 1)));
        add("get", bytes, make.one(move |_| stream.get(to, from, 1)));
        let send = move |round, pe| stream.put_signal(to, from, words, Signal::Set(round), pe);
        add("put_signal round trip", bytes, make.rally(send, move |round| stream.wait_until(words, Cmp::Ge(round))));
        add("f32 sum", bytes, make.every(move |_| stream.reduce(to.cast::<f32>()?, from.cast()?, Sum)));
        add("broadcast", bytes, make.every(move |_| stream.broadcast(to, from, 0)));
        if bytes <= MIB {
            let whole = src.slice(skew..skew + make.world.n_pes() * bytes)?;
            add("alltoall", bytes, make.every(move |_| stream.alltoall(dst, whole)));
        }
    }
    Ok(cases)
}
