//! The quick way through a small operation.
//!
//! A Rust call is inlined with all its branches: a GPU's heap, another node, each error. Where a routine has ruled
//! those out first, the compiler drops them, and what is left calls nothing and saves no register. So a routine
//! makes its call in two places: there, and out of line for every other case.

use std::ffi::c_int;

use rocshmem::{Element, Result, Sym};

use crate::address::Address;
use crate::routine::{Caller, Request};
use crate::types::bytes;

impl Request {
    /// The caller and the `count` elements at `address`, if PE `pe`'s copy is plain memory in this process.
    #[inline(always)]
    pub fn direct<T: Element>(
        self,
        address: Address,
        count: usize,
        pe: c_int,
    ) -> Option<(Caller<'static>, Sym<'static, T>)> {
        let (caller, addr) = (self.caller(), address.at_a_glance(bytes::<T>(count))?);
        let (host, team, _) = caller.parts();
        if host.on_gpu() || !team.maps(pe as usize) || !addr.is_multiple_of(align_of::<T>()) {
            return None;
        }
        // SAFETY: a window leads only to the heap.
        unsafe {
            std::hint::assert_unchecked(caller.owns(addr));
            Some((caller, Sym::from_raw_parts(addr as *mut T, count)))
        }
    }

    /// Makes `call` on one symmetric element, of which it `writes` or only reads PE `pe`'s copy.
    #[inline(always)]
    pub fn on_element<T: Element, R>(
        self,
        address: Address,
        pe: c_int,
        writes: bool,
        call: impl Fn(Caller<'_>, Sym<'_, T>, usize) -> Result<R>,
    ) -> R {
        if let Some((caller, element)) = self.direct(address, 1, pe) {
            return caller.check(call(caller, element, pe as usize));
        }
        out_of_line(move || {
            let (caller, pe) = (self.caller(), pe as usize);
            let element = if writes { caller.sym(address, 1) } else { caller.source(address, 1, pe) };
            caller.check(call(caller, element, pe))
        })
    }
}

#[cold]
#[inline(never)]
pub fn out_of_line<R>(work: impl FnOnce() -> R) -> R {
    work()
}
