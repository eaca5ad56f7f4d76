//! Direct access to a peer's memory.

use crate::atomic::{Access, Action};
use crate::context::{Check, Context, Engine, Solo};
use crate::element::{Element, Scalar};
use crate::fault::{Call, Fault};
use crate::sym::Sym;

/// Another PE's copy of a symmetric range, mapped into this process.
///
/// It is not a symmetric address, so no communication call accepts it.
#[derive(Clone, Copy, Debug)]
pub struct Peer<'a, T> {
    sym: Sym<'a, T>,
    offset: usize,
}

impl<T: Element> Peer<'_, T> {
    /// The mapped address: a device pointer on a GPU back end.
    #[inline(always)]
    pub fn as_ptr(self) -> *mut T {
        self.sym.as_ptr().wrapping_byte_add(self.offset)
    }

    #[inline(always)]
    fn address(self, check: Check<'_, impl Engine>, index: usize) -> Result<usize, Fault> {
        Ok(check.own_element(self.sym.at(index))?.wrapping_add(self.offset))
    }
}

impl<T: Scalar> Peer<'_, T> {
    /// Loads one element through the pointer.
    #[inline(always)]
    pub fn load<E: Solo>(self, context: &Context<E>, index: usize) -> Result<T, E::Error> {
        context
            .perform(Call::load, |check| Ok(Access::new(Action::Load, self.address(check, index)?, T::zeroed())))
            .map(T::from_word)
    }

    /// Stores one element through the pointer.
    #[inline(always)]
    pub fn store<E: Solo>(self, context: &Context<E>, index: usize, value: T) -> Result<(), E::Error> {
        context
            .perform(Call::store, |check| Ok(Access::new(Action::Store, self.address(check, index)?, value)))
            .map(drop)
    }
}

impl<E: Engine> Context<E> {
    /// PE `pe`'s copy of `sym`, or `None` if that PE is on another node. One-sided.
    ///
    /// ```
    /// rocshmem::run_threads(2, |world| {
    ///     let cell = world.alloc_zeroed::<u64>(1)?;
    ///     let theirs = world.ptr(&cell, world.next_pe())?.expect("both PEs are on this machine");
    ///     theirs.store(world, 0, 42)?;
    ///     world.barrier_all()?;
    ///     assert_eq!(world.load(&cell)?, 42);
    ///     Ok(())
    /// })?;
    /// # Ok::<(), rocshmem::Error>(())
    /// ```
    #[inline(always)]
    pub fn ptr<'a, T: Element>(&self, sym: impl Into<Sym<'a, T>>, pe: usize) -> Result<Option<Peer<'a, T>>, E::Error> {
        let sym = sym.into();
        let remote = self.check(Call::ptr).remote(sym, 0, pe).map_err(|fault| self.engine.error(fault))?;
        Ok(self.team.maps(pe).then_some(Peer { sym, offset: remote.addr.wrapping_sub(sym.local().addr) }))
    }
}
