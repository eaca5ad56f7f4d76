//! The calls that a stream offers: those of a context that need no result.

use rocshmem_core::{
    At, AtomicInteger, AtomicNumber, Call, Cmp, Element, Integer, Operator, Scalar, Signal, Span, Strided, Sum, Sym,
};

use super::Stream;
use super::local::{Readable, Side, Writable};
use crate::error::Result;

/// Each row names calls that share a signature. `lends` marks the argument that is the local side.
macro_rules! queued {
    ($($($name:ident),+ [$($generics:tt)*] $arguments:tt $(lends $local:ident)? $(where $operator:ident: $bound:path)?;)+) => {$(
        queued!(@each [$($name)+] [$($generics)*] $arguments [$($local)?] [$($operator: $bound)?]);
    )+};
    (@each [$($name:ident)+] $generics:tt $arguments:tt $local:tt $bounds:tt) => {$(
        queued!(@one $name $generics $arguments $local $bounds);
    )+};
    (@one $name:ident [$($generics:tt)*] ($($argument:ident: $type:ty),*) [$($local:ident)?] [$($bounds:tt)*]) => {
        #[doc = concat!("Queues [`", stringify!($name), "`](crate::Context::", stringify!($name), ").")]
        pub fn $name<$($generics)*>(&self, $($argument: $type),*) -> Result<()> where $($bounds)* {
            $(let $local = Side(&$local.lend(self, Call::$name)?);)?
            self.queue(false $(|| $local.0.brief)?, |context| context.$name($($argument),*))
        }
    };
}

/// # Transfers and signals
///
/// The local side may be reused once the stream has passed the call.
impl Stream<'_> {
    queued! {
        put ['a, T: Element] (dst: impl Into<Sym<'a, T>>, src: impl Readable<T>, pe: usize) lends src;
        get ['a, T: Element] (dst: impl Writable<T>, src: impl Into<Sym<'a, T>>, pe: usize) lends dst;
        put_strided ['a, T: Element]
            (dst: impl Into<Sym<'a, T>>, src: impl Readable<T>, shape: Strided, pe: usize) lends src;
        get_strided ['a, T: Element]
            (dst: impl Writable<T>, src: impl Into<Sym<'a, T>>, shape: Strided, pe: usize) lends dst;
        put_signal ['a, T: Element]
            (dst: impl Into<Sym<'a, T>>, src: impl Readable<T>, word: impl Into<At<'a, u64>>, signal: Signal, pe: usize)
            lends src;
        p ['a, T: Scalar] (dst: impl Into<At<'a, T>>, value: T, pe: usize);
        fill ['a, T: Scalar] (dst: impl Into<Sym<'a, T>>, value: T);
        signal ['a] (word: impl Into<At<'a, u64>>, signal: Signal, pe: usize);
        wait_until ['a, T: Integer] (variable: impl Into<At<'a, T>>, cmp: Cmp<T>);
        fence, quiet [] ();
    }
}

/// # Atomics
///
/// A fetching call leaves the old value in this PE's `fetched`, where the stream's later work finds it.
impl Stream<'_> {
    queued! {
        set, add, min, max ['a, T: AtomicNumber] (target: impl Into<At<'a, T>>, value: T, pe: usize);
        and, or, xor ['a, T: AtomicInteger] (target: impl Into<At<'a, T>>, value: T, pe: usize);
        inc ['a, T: AtomicInteger] (target: impl Into<At<'a, T>>, pe: usize);
        fetch_nbi ['a, T: AtomicNumber] (fetched: impl Into<At<'a, T>>, target: impl Into<At<'a, T>>, pe: usize);
        fetch_inc_nbi ['a, T: AtomicInteger] (fetched: impl Into<At<'a, T>>, target: impl Into<At<'a, T>>, pe: usize);
        swap_nbi, fetch_add_nbi, fetch_min_nbi, fetch_max_nbi ['a, T: AtomicNumber]
            (fetched: impl Into<At<'a, T>>, target: impl Into<At<'a, T>>, value: T, pe: usize);
        fetch_and_nbi, fetch_or_nbi, fetch_xor_nbi ['a, T: AtomicInteger]
            (fetched: impl Into<At<'a, T>>, target: impl Into<At<'a, T>>, value: T, pe: usize);
        compare_swap_nbi ['a, T: AtomicInteger]
            (fetched: impl Into<At<'a, T>>, target: impl Into<At<'a, T>>, expected: T, value: T, pe: usize);
    }
}

/// # Collectives
///
/// Peers may make the same call on a stream, on the host or in a kernel. A team's collectives run in the
/// order of this PE's calls, whether those are on one stream, on several, or on the host. One inside a kernel
/// follows only its own stream, so synchronize that before a collective elsewhere.
impl Stream<'_> {
    queued! {
        barrier, barrier_all, sync, sync_all [] ();
        broadcast ['a, T: Element] (dst: impl Into<Sym<'a, T>>, src: impl Into<Sym<'a, T>>, root: usize);
        fcollect, collect, alltoall ['a, T: Element] (dst: impl Into<Sym<'a, T>>, src: impl Into<Sym<'a, T>>);
        alltoalls ['a, T: Element]
            (dst: impl Into<Sym<'a, T>>, src: impl Into<Sym<'a, T>>, count: usize, dst_stride: usize, src_stride: usize);
        alltoallv ['a, T: Element] (
            dst: impl Into<Sym<'a, T>>,
            receives: impl Into<Sym<'a, Span>>,
            src: impl Into<Sym<'a, T>>,
            sends: impl Into<Sym<'a, Span>>
        );
        reduce, reduce_scatter ['a, T: Element]
            (dst: impl Into<Sym<'a, T>>, src: impl Into<Sym<'a, T>>, op: impl Operator<T>);
        inclusive_scan, exclusive_scan ['a, T: Element]
            (dst: impl Into<Sym<'a, T>>, src: impl Into<Sym<'a, T>>) where Sum: Operator<T>;
    }
}
