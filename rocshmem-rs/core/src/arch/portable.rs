//! Memory accesses through Rust's own atomics, which have system scope on the CPU and on AMD.
//!
//! Each function needs a valid, naturally aligned address.
#![allow(clippy::missing_safety_doc)]

use core::sync::atomic::Ordering::{self, Relaxed};
use core::sync::atomic::{AtomicI32, AtomicI64, AtomicU8, AtomicU16, AtomicU32, AtomicU64};

use super::{Rmw, Width};
use crate::operator::{Binary, Max, Min, Sum};

/// See [`Arch`](super::Arch).
#[inline(always)]
pub unsafe fn load(addr: usize, width: Width, order: Ordering) -> u64 {
    // SAFETY: the caller's promise.
    unsafe {
        match width {
            Width::B1 => AtomicU8::from_ptr(addr as _).load(order).into(),
            Width::B2 => AtomicU16::from_ptr(addr as _).load(order).into(),
            Width::B4 => AtomicU32::from_ptr(addr as _).load(order).into(),
            Width::B8 => AtomicU64::from_ptr(addr as _).load(order),
        }
    }
}

/// See [`Arch`](super::Arch).
#[inline(always)]
pub unsafe fn store(addr: usize, width: Width, value: u64) {
    // SAFETY: the caller's promise.
    unsafe {
        match width {
            Width::B1 => AtomicU8::from_ptr(addr as _).store(value as u8, Relaxed),
            Width::B2 => AtomicU16::from_ptr(addr as _).store(value as u16, Relaxed),
            Width::B4 => AtomicU32::from_ptr(addr as _).store(value as u32, Relaxed),
            Width::B8 => AtomicU64::from_ptr(addr as _).store(value, Relaxed),
        }
    }
}

/// See [`Arch`](super::Arch).
#[inline(always)]
pub unsafe fn rmw(addr: usize, width: Width, op: Rmw, value: u64, expected: u64) -> u64 {
    macro_rules! at_width {
        ($unsigned:ty, $signed:ty) => {{
            // SAFETY: the caller's promise.
            let (word, signed) = unsafe { (<$unsigned>::from_ptr(addr as _), <$signed>::from_ptr(addr as _)) };
            let swap_if = |old: u64, new: u64| match word.compare_exchange(old as _, new as _, Relaxed, Relaxed) {
                Ok(found) | Err(found) => u64::from(found),
            };
            u64::from(match op {
                Rmw::Swap => word.swap(value as _, Relaxed),
                Rmw::CompareSwap => return swap_if(expected, value),
                Rmw::Add => word.fetch_add(value as _, Relaxed),
                Rmw::And => word.fetch_and(value as _, Relaxed),
                Rmw::Or => word.fetch_or(value as _, Relaxed),
                Rmw::Xor => word.fetch_xor(value as _, Relaxed),
                Rmw::Min => word.fetch_min(value as _, Relaxed),
                Rmw::Max => word.fetch_max(value as _, Relaxed),
                Rmw::SignedMin => signed.fetch_min(value as _, Relaxed).cast_unsigned(),
                Rmw::SignedMax => signed.fetch_max(value as _, Relaxed).cast_unsigned(),
                Rmw::FloatAdd | Rmw::FloatMin | Rmw::FloatMax => {
                    return float_update(word.load(Relaxed).into(), width, op, value, swap_if);
                }
            })
        }};
    }
    if width == Width::B4 { at_width!(AtomicU32, AtomicI32) } else { at_width!(AtomicU64, AtomicI64) }
}

/// A floating-point update as a compare-swap loop that starts from the guess `old`.
#[inline(always)]
pub(super) fn float_update(mut old: u64, width: Width, op: Rmw, value: u64, swap_if: impl Fn(u64, u64) -> u64) -> u64 {
    #[inline(always)]
    fn apply<T>(op: Rmw, a: T, b: T) -> T
    where
        Sum: Binary<T>,
        Min: Binary<T>,
        Max: Binary<T>,
    {
        match op {
            Rmw::FloatMin => Min::apply(a, b),
            Rmw::FloatMax => Max::apply(a, b),
            _ => Sum::apply(a, b),
        }
    }
    loop {
        let new = if width == Width::B4 {
            apply(op, f32::from_bits(old as u32), f32::from_bits(value as u32)).to_bits().into()
        } else {
            apply(op, f64::from_bits(old), f64::from_bits(value)).to_bits()
        };
        let found = swap_if(old, new);
        if found == old {
            return old;
        }
        old = found;
    }
}
