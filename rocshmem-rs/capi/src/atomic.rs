//! Atomic memory operations. Their bodies work on words of 4 or 8 bytes.

use std::ffi::c_int;

use rocshmem::AtomicInteger;

use crate::address::{Address, Pointer};
use crate::routine::Request;
use crate::types::Bits;

macro_rules! bodies {
    ($($method:ident($($operand:ident),+) $(-> $result:ty)?;)+) => {$(
        #[inline(never)]
        extern "C" fn $method<T: AtomicInteger>(
            dest: Address, $($operand: T,)+ pe: c_int, request: Request,
        ) $(-> $result)? {
            request.on_element(dest, pe, true, #[inline(always)] move |caller, dest, pe| {
                caller.$method(dest, $($operand,)+ pe)
            })
        }
    )+};
}

bodies! {
    set(value);
    add(value);
    and(value);
    or(value);
    xor(value);
    swap(value) -> T;
    compare_swap(cond, value) -> T;
    fetch_add(value) -> T;
    fetch_and(value) -> T;
    fetch_or(value) -> T;
    fetch_xor(value) -> T;
}

#[inline(never)]
extern "C" fn fetch<T: AtomicInteger>(source: Address, pe: c_int, request: Request) -> T {
    request.on_element(
        source,
        pe,
        false,
        #[inline(always)]
        |caller, source, pe| caller.fetch(source, pe),
    )
}

#[inline(always)]
fn inc<T: AtomicInteger + From<u8>>(dest: Address, pe: c_int, request: Request) {
    add(dest, T::from(1), pe, request);
}

#[inline(always)]
fn fetch_inc<T: AtomicInteger + From<u8>>(dest: Address, pe: c_int, request: Request) -> T {
    fetch_add(dest, T::from(1), pe, request)
}

/// Hands over the result of a non-blocking routine.
#[inline(never)]
extern "C" fn deliver<T: AtomicInteger>(fetched: Pointer, value: T, request: Request) {
    request.caller().write(fetched, value);
}

type Word<T> = <T as Bits>::Word;

/// Routines that return nothing.
macro_rules! plain {
    ($name:literal, $type:ty: $($op:literal $body:ident($($operand:ident),*)),+) => {
        export_with_ctx! {$(
            fn $name "_atomic_" $op(request, dest: Address, $($operand: $type,)* pe: c_int) {
                $body::<Word<$type>>(dest, $($operand.word(),)* pe, request)
            }
        )+}
    };
}

/// Routines that return the old value, and their non-blocking forms.
macro_rules! fetching {
    ($name:literal, $type:ty: $($op:literal $body:ident($($operand:ident),*)),+) => {
        export_with_ctx! {$(
            fn $name "_atomic_" $op(request, dest: Address, $($operand: $type,)* pe: c_int) -> $type {
                Bits::of($body(dest, $($operand.word(),)* pe, request))
            }

            fn $name "_atomic_" $op "_nbi"(request, fetched: Pointer, dest: Address, $($operand: $type,)* pe: c_int) {
                deliver(fetched, $body::<Word<$type>>(dest, $($operand.word(),)* pe, request), request)
            }
        )+}
    };
}

/// Routines under their deprecated names, which take no context.
macro_rules! deprecated {
    ($name:literal, $type:ty: $($op:literal $body:ident($($operand:ident),*) -> $result:ty),+) => {
        export! {$(
            fn "shmem_" $name $op(routine, dest: Address, $($operand: $type,)* pe: c_int) -> $result {
                let request = routine.request(crate::handle::Handle::WORLD);
                bytemuck::cast($body::<Word<$type>>(dest, $($operand.word(),)* pe, request))
            }
        )+}
    };
}

macro_rules! standard {
    ($name:literal, $type:ty) => {
        plain!($name, $type: "inc" inc(), "add" add(value));
        fetching!($name, $type: "fetch_inc" fetch_inc(), "fetch_add" fetch_add(value));
        fetching!($name, $type: "compare_swap" compare_swap(cond, value));
        deprecated!($name, $type: "_inc" inc() -> (), "_add" add(value) -> (), "_finc" fetch_inc() -> $type);
        deprecated!($name, $type: "_fadd" fetch_add(value) -> $type, "_cswap" compare_swap(cond, value) -> $type);
    };
}

macro_rules! extended {
    ($name:literal, $type:ty) => {
        plain!($name, $type: "set" set(value));
        fetching!($name, $type: "fetch" fetch(), "swap" swap(value));
        deprecated!($name, $type: "_set" set(value) -> (), "_fetch" fetch() -> $type, "_swap" swap(value) -> $type);
    };
}

macro_rules! bitwise {
    ($name:literal, $type:ty) => {
        plain!($name, $type: "and" and(value), "or" or(value), "xor" xor(value));
        fetching!($name, $type: "fetch_and" fetch_and(value), "fetch_or" fetch_or(value), "fetch_xor" fetch_xor(value));
    };
}

standard_amo_types!(standard);
extended_amo_types!(extended);
bitwise_amo_types!(bitwise);
deprecated!("", i64: "swap" swap(value) -> i64);
