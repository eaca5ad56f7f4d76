//! Kernels of one call each, whose registers and stack show what that call costs.
#![no_std]
#![allow(dead_code, reason = "they are compiled and read, never launched")]

use rocshmem_core::{Arch, Ctx, Fault, Kernel, Signal, Sum, Sym, kernel};

macro_rules! one_call {
    ($($name:ident: |$ctx:ident, $args:ident| $call:expr;)+) => {$(
        kernel! {
            struct $name<'a> {
                dst: Sym<'a, f32>,
                src: Sym<'a, f32>,
                word: Sym<'a, u64>,
                value: u64,
                pe: usize,
            }
        }

        impl Kernel for $name<'_> {
            fn run(self, $ctx: Ctx<impl Arch>) -> Result<(), Fault> {
                let $args = self;
                $call
            }
        }
    )+};
}

one_call! {
    OneP: |ctx, k| ctx.p(k.word, k.value, k.pe);
    OneG: |ctx, k| ctx.store(k.word, ctx.g(k.word, k.pe)?);
    OneFetchAdd: |ctx, k| ctx.store(k.word, ctx.fetch_add(k.word, k.value, k.pe)?);
    OneWavePut: |ctx, k| ctx.wave().put(k.dst, k.src, k.pe);
    OneWorkgroupPut: |ctx, k| ctx.workgroup().put(k.dst, k.src, k.pe);
    OnePutSignal: |ctx, k| ctx.workgroup().put_signal(k.dst, k.src, k.word, Signal::Add(k.value), k.pe);
    OneBarrier: |ctx, _k| ctx.workgroup().barrier_all();
    OneFloatSum: |ctx, k| ctx.workgroup().reduce(k.dst, k.src, Sum);
}
