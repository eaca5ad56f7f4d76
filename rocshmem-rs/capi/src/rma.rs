//! Remote memory access routines. Their bodies move bytes, or one word.

use std::ffi::c_int;

use rocshmem::{Scalar, Strided};

use crate::address::{Address, Pointer};
use crate::direct::out_of_line;
use crate::routine::{Request, Routine};
use crate::signal::put_signal;
use crate::types::{Bits, bytes};

#[inline(never)]
pub extern "C" fn put(dest: Address, source: Pointer, bytes: usize, pe: c_int, request: Request) {
    if let Some(source) = source.plain(bytes)
        && let Some((caller, dest)) = request.direct(dest, bytes, pe)
    {
        return caller.check(caller.put(dest, source, pe as usize));
    }
    out_of_line(move || {
        let caller = request.caller();
        caller.check(caller.put(caller.sym::<u8>(dest, bytes), caller.near(source, bytes), pe as usize));
    });
}

#[inline(never)]
pub extern "C" fn get(dest: Pointer, source: Address, bytes: usize, pe: c_int, request: Request) {
    if let Some(dest) = dest.plain(bytes)
        && let Some((caller, source)) = request.direct(source, bytes, pe)
    {
        return caller.check(caller.get(dest, source, pe as usize));
    }
    out_of_line(move || {
        let (caller, pe) = (request.caller(), pe as usize);
        caller.check(caller.get(caller.near(dest, bytes), caller.source::<u8>(source, bytes, pe), pe));
    });
}

#[inline(never)]
extern "C" fn get_nbi(dest: Pointer, source: Address, bytes: usize, pe: c_int, request: Request) {
    let caller = request.caller();
    // Only the heap can take data after the call has returned.
    if !caller.owns(dest.address().0) {
        return get(dest, source, bytes, pe, request);
    }
    let (dest, pe) = (caller.sym::<u8>(dest.address(), bytes), pe as usize);
    caller.check(caller.get_nbi(dest, caller.source(source, bytes, pe), pe));
}

#[inline(never)]
extern "C" fn p<T: Scalar>(dest: Address, value: T, pe: c_int, request: Request) {
    request.on_element(
        dest,
        pe,
        true,
        #[inline(always)]
        move |caller, dest, pe| caller.p(dest, value, pe),
    );
}

#[inline(never)]
extern "C" fn g<T: Scalar>(source: Address, pe: c_int, request: Request) -> T {
    request.on_element(
        source,
        pe,
        false,
        #[inline(always)]
        |caller, source, pe| caller.g(source, pe),
    )
}

/// The arguments of a strided routine: `count` blocks of `block` elements of `size` bytes.
#[repr(C)]
pub struct Blocks {
    pub size: usize,
    pub dst: isize,
    pub sst: isize,
    pub block: usize,
    pub count: usize,
}

impl Blocks {
    /// The bytes that the blocks span in the destination and in the source. Bad strides end the job.
    pub fn spans(&self, routine: Routine) -> [usize; 2] {
        let &Self { size, dst, sst, block, count } = self;
        [("dst", dst), ("sst", sst)].map(|(name, stride)| {
            if count == 0 || block == 0 {
                return 0;
            }
            if count > 1 && (stride < 0 || (stride as usize) < block) {
                routine.fail(format_args!("{name} is {stride}; a stride must be at least {block}"));
            }
            (count - 1).saturating_mul(stride as usize).saturating_add(block).saturating_mul(size)
        })
    }

    fn in_bytes(&self) -> Strided {
        let scale = |elements: usize| elements.saturating_mul(self.size);
        Strided::blocks(scale(self.block), self.count, scale(self.dst as usize), scale(self.sst as usize))
    }
}

#[inline(never)]
extern "C" fn put_strided(dest: Address, source: Pointer, blocks: &Blocks, pe: c_int, request: Request) {
    let caller = request.caller();
    let [to, from] = blocks.spans(caller.routine);
    let (dest, source) = (caller.sym::<u8>(dest, to), caller.near(source, from));
    caller.check(caller.put_strided(dest, source, blocks.in_bytes(), pe as usize));
}

#[inline(never)]
extern "C" fn get_strided(dest: Pointer, source: Address, blocks: &Blocks, pe: c_int, request: Request) {
    let (caller, pe) = (request.caller(), pe as usize);
    let [to, from] = blocks.spans(caller.routine);
    let (dest, source) = (caller.near(dest, to), caller.source::<u8>(source, from, pe));
    caller.check(caller.get_strided(dest, source, blocks.in_bytes(), pe));
}

/// The contiguous routines for elements of `$type`, whose verb stands between `$before` and `$after`.
macro_rules! contiguous {
    ($($before:literal)* _ $after:literal, $type:ty) => {
        export_with_ctx! {
            fn $($before)* "put" $after(request, dest: Address, source: Pointer, count: usize, pe: c_int) {
                put(dest, source, bytes::<$type>(count), pe, request)
            }

            fn $($before)* "put" $after "_nbi"(request, dest: Address, source: Pointer, count: usize, pe: c_int) {
                put(dest, source, bytes::<$type>(count), pe, request)
            }

            fn $($before)* "get" $after(request, dest: Pointer, source: Address, count: usize, pe: c_int) {
                get(dest, source, bytes::<$type>(count), pe, request)
            }

            fn $($before)* "get" $after "_nbi"(request, dest: Pointer, source: Address, count: usize, pe: c_int) {
                get_nbi(dest, source, bytes::<$type>(count), pe, request)
            }
        }
        signalling!($($before)* "put" $after "_signal", $type);
        signalling!($($before)* "put" $after "_signal_nbi", $type);
    };
}

macro_rules! signalling {
    ($($name:literal)+, $type:ty) => {
        export_with_ctx! {
            fn $($name)+(
                request, dest: Address, source: Pointer, count: usize, word: Address, value: u64, op: c_int, pe: c_int,
            ) {
                put_signal(dest, source, bytes::<$type>(count), word, value, op, pe, request)
            }
        }
    };
}

/// The strided routines of one direction.
macro_rules! strided {
    ($($before:literal)* _ $verb:literal $after:literal, $type:ty, $body:ident($dest:ty, $source:ty)) => {
        export_with_ctx! {
            fn $($before)* "i" $verb $after(
                request, dest: $dest, source: $source, dst: isize, sst: isize, count: usize, pe: c_int,
            ) {
                $body(dest, source, &Blocks { size: size_of::<$type>(), dst, sst, block: 1, count }, pe, request)
            }

            fn $($before)* "ib" $verb $after(
                request, dest: $dest, source: $source, dst: isize, sst: isize, block: usize, count: usize, pe: c_int,
            ) {
                $body(dest, source, &Blocks { size: size_of::<$type>(), dst, sst, block, count }, pe, request)
            }
        }
    };
}

macro_rules! transfers {
    ($($before:literal)* _ $after:literal, $type:ty) => {
        contiguous!($($before)* _ $after, $type);
        strided!($($before)* _ "put" $after, $type, put_strided(Address, Pointer));
        strided!($($before)* _ "get" $after, $type, get_strided(Pointer, Address));
    };
}

macro_rules! typed {
    ($name:literal, $type:ty) => {
        transfers!($name "_" _ "", $type);
    };
}

macro_rules! sized {
    ($bits:literal, $type:ty) => {
        transfers!(_ $bits, $type);
    };
}

macro_rules! single {
    ($name:literal, $type:ty) => {
        export_with_ctx! {
            fn $name "_p"(request, dest: Address, value: $type, pe: c_int) {
                p(dest, value.word(), pe, request)
            }

            fn $name "_g"(request, source: Address, pe: c_int) -> $type {
                Bits::of(g(source, pe, request))
            }
        }
    };
}

rma_types!(typed);
rows!(sized: "8" u8, "16" u16, "32" u32, "64" u64, "128" u128);
contiguous!(_ "mem", u8);
scalar_types!(single);
