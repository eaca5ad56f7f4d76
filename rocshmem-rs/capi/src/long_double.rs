//! The routines for `long double`, which neither Rust nor a GPU has. `long_double.c` touches the values.

use std::ffi::c_int;

use bytemuck::{Pod, Zeroable};
use rocshmem::Op;

use crate::address::{Address, Pointer};
use crate::handle::Handle;
use crate::reduce::{Fold, Foldable};
use crate::rma::{get, put};
use crate::routine::{Caller, Request, Routine};

/// The bytes of a `long double`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(16))]
pub struct LongDouble([u8; 16]);

unsafe extern "C" {
    safe fn rocshmem_rs_sum(total: &mut LongDouble, term: &LongDouble);
    safe fn rocshmem_rs_product(total: &mut LongDouble, term: &LongDouble);
    safe fn rocshmem_rs_min(total: &mut LongDouble, term: &LongDouble);
    safe fn rocshmem_rs_max(total: &mut LongDouble, term: &LongDouble);
}

impl Foldable for LongDouble {
    /// Every PE reads the sources that it needs, and combines them in PE order.
    fn fold(caller: Caller<'_>, fold: Fold, dest: Address, source: Address, count: usize) {
        let me = caller.my_pe();
        let (dest, source) = (caller.sym::<Self>(dest, count), caller.source::<Self>(source, count, me));
        let (op, senders) = match fold {
            Fold::Reduce(op) => (op, caller.n_pes()),
            Fold::InclusiveSum => (Op::Sum, me + 1),
            Fold::ExclusiveSum => (Op::Sum, me),
        };
        let combine = match op {
            Op::Product => rocshmem_rs_product,
            Op::Min => rocshmem_rs_min,
            Op::Max => rocshmem_rs_max,
            _ => rocshmem_rs_sum,
        };
        let [mut totals, mut terms] = [(); 2].map(|()| vec![Self::zeroed(); count]);
        caller.check(caller.sync());
        for pe in 0..senders {
            caller.check(caller.get(if pe == 0 { &mut totals } else { &mut terms }, source, pe));
            if pe != 0 {
                totals.iter_mut().zip(&terms).for_each(|(total, term)| combine(total, term));
            }
        }
        // In place, no PE may write its result while another still reads its source.
        caller.check(caller.sync());
        caller.check(caller.put(dest, &totals, me));
    }
}

fn request(ctx: Option<&Handle>, plain: Routine, with_ctx: Routine) -> Request {
    ctx.map_or(plain.request(Handle::WORLD), |&ctx| with_ctx.request(ctx))
}

#[unsafe(no_mangle)]
extern "C" fn rocshmem_rs_long_double_p(ctx: Option<&Handle>, dest: Address, value: Pointer, pe: c_int) {
    let request = request(ctx, Routine(&"shmem_longdouble_p"), Routine(&"shmem_ctx_longdouble_p"));
    put(dest, value, size_of::<LongDouble>(), pe, request);
}

#[unsafe(no_mangle)]
extern "C" fn rocshmem_rs_long_double_g(ctx: Option<&Handle>, value: Pointer, source: Address, pe: c_int) {
    let request = request(ctx, Routine(&"shmem_longdouble_g"), Routine(&"shmem_ctx_longdouble_g"));
    get(value, source, size_of::<LongDouble>(), pe, request);
}

/// Exports routines of the C file. A Rust library exports only its own symbols, so each is a bare jump.
macro_rules! forward {
    ($($name:literal => $target:ident,)+) => {$(
        unsafe extern "C" {
            fn $target();
        }
        forward!("" $name, $target);
        forward!("p" $name, $target);
    )+};
    ($prefix:literal $name:literal, $target:ident) => {
        const _: () = {
            #[unsafe(naked)]
            #[unsafe(export_name = concat!($prefix, $name))]
            extern "C" fn jump() {
                #[cfg(target_arch = "x86_64")]
                std::arch::naked_asm!("jmp {}", sym $target);
                #[cfg(not(target_arch = "x86_64"))]
                std::arch::naked_asm!("b {}", sym $target);
            }
        };
    };
}

forward! {
    "shmem_longdouble_p" => rocshmem_rs_p,
    "shmem_longdouble_g" => rocshmem_rs_g,
    "shmem_ctx_longdouble_p" => rocshmem_rs_ctx_p,
    "shmem_ctx_longdouble_g" => rocshmem_rs_ctx_g,
}
