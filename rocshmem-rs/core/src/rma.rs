//! Put and get.

use crate::arch::Arch;
use crate::atomic::{Access, Action};
use crate::context::{Check, Context, Engine, Solo};
use crate::element::{Element, Scalar};
use crate::far::Far;
use crate::fault::{Call, Cause, Fault};
use crate::job::Job;
use crate::lanes::{Lanes, Scope};
use crate::sym::{At, Dest, Local, Source, Sym};

/// A copy between ranges of equal length.
#[derive(Clone, Copy, Hash)]
#[repr(C)]
#[allow(missing_docs)]
pub struct Transfer {
    pub dst: Local,
    pub src: Local,
}

impl Transfer {
    #[inline(always)]
    fn new(call: Call, dst: Local, src: Local) -> Result<Self, Fault> {
        let shifted = !dst.private && !src.private && (1..src.bytes).contains(&dst.addr.abs_diff(src.addr));
        call.require(!shifted, Cause::Overlap)?;
        Ok(Self { dst, src })
    }

    #[inline(always)]
    pub(crate) fn put<T: Element>(
        check: Check<'_, impl Engine>,
        dst: Sym<'_, T>,
        src: Local,
        pe: usize,
    ) -> Result<Self, Fault> {
        Self::new(check.call, check.remote(dst, src.count::<T>(), pe)?, check.local(src)?)
    }
}

impl Job for Transfer {
    #[inline(always)]
    fn bulk(&self) -> usize {
        self.src.bytes
    }

    #[inline(always)]
    fn is_far(&self) -> bool {
        Far::is(self.dst.addr) || Far::is(self.src.addr)
    }

    #[inline(always)]
    fn locals(&mut self, mut visit: impl FnMut(&mut Local, bool)) {
        visit(&mut self.src, false);
        visit(&mut self.dst, true);
    }

    #[inline(always)]
    unsafe fn run<A: Arch, S: Scope>(self, lanes: Lanes<A, S>) -> Result<u64, Fault> {
        // Any lane may have written the source, and any lane may go on to fence or read the result.
        lanes.sync();
        // SAFETY: the caller's promise.
        unsafe { lanes.arch.copy(lanes.crew(), self.dst, self.src) };
        // A lane that has returned early has left holes.
        lanes.all_ok(Ok(0))
    }
}

/// # Remote memory access
///
/// These calls are one-sided. The local side gives the number of elements, and the remote side
/// must have at least as many.
///
/// ```
/// rocshmem::run_threads(3, |world| {
///     let inbox = world.alloc::<u32>(2)?;
///     world.put(&inbox, &[7, world.my_pe() as u32], world.next_pe())?;
///     world.barrier_all()?;
///     assert_eq!(inbox.to_vec()?, [7, world.prev_pe() as u32]);
///     assert_eq!(world.g(inbox.at(1), world.next_pe())?, world.my_pe() as u32);
///     Ok(())
/// })?;
/// # Ok::<(), rocshmem::Error>(())
/// ```
impl<E: Engine> Context<E> {
    /// Copies `src` to the start of `dst` on PE `pe`. `src` may be reused at once; the data is
    /// certain to have arrived after a [`quiet`](Self::quiet) or a barrier.
    #[inline(always)]
    pub fn put<'a, T: Element>(
        &self,
        dst: impl Into<Sym<'a, T>>,
        src: impl Source<T, E>,
        pe: usize,
    ) -> Result<(), E::Error> {
        self.perform(Call::put, |check| Transfer::put(check, dst.into(), src.source(), pe)).map(drop)
    }

    /// Fills `dst` from the start of `src` on PE `pe`.
    #[inline(always)]
    pub fn get<'a, T: Element>(
        &self,
        dst: impl Dest<T, E>,
        src: impl Into<Sym<'a, T>>,
        pe: usize,
    ) -> Result<(), E::Error> {
        self.perform(Call::get, |check| {
            let dst = check.local(dst.dest())?;
            Transfer::new(check.call, dst, check.remote(src.into(), dst.count::<T>(), pe)?)
        })
        .map(drop)
    }

    /// A [`put`](Self::put) that may read `src` until the next [`quiet`](Self::quiet).
    /// `src` is symmetric, because no borrow would last that long.
    #[inline(always)]
    pub fn put_nbi<'a, T: Element>(
        &self,
        dst: impl Into<Sym<'a, T>>,
        src: impl Into<Sym<'a, T>>,
        pe: usize,
    ) -> Result<(), E::Error> {
        self.put(dst, src.into(), pe)
    }

    /// A [`get`](Self::get) whose data is certain to be in `dst` only after the next [`quiet`](Self::quiet).
    #[inline(always)]
    pub fn get_nbi<'a, T: Element>(
        &self,
        dst: impl Into<Sym<'a, T>>,
        src: impl Into<Sym<'a, T>>,
        pe: usize,
    ) -> Result<(), E::Error> {
        self.get(dst.into(), src, pe)
    }

    /// Writes one element on PE `pe`, in one store.
    #[inline(always)]
    pub fn p<'a, T: Scalar>(&self, dst: impl Into<At<'a, T>>, value: T, pe: usize) -> Result<(), E::Error>
    where
        E: Solo,
    {
        self.access(Call::p, Action::Store, dst.into(), value, pe).map(drop)
    }

    /// Reads one element of PE `pe`, in one load.
    #[inline(always)]
    pub fn g<'a, T: Scalar>(&self, src: impl Into<At<'a, T>>, pe: usize) -> Result<T, E::Error>
    where
        E: Solo,
    {
        self.access(Call::g, Action::Load, src.into(), T::zeroed(), pe)
    }

    /// Reads one element of this PE's own copy.
    #[inline(always)]
    pub fn load<'a, T: Scalar>(&self, src: impl Into<At<'a, T>>) -> Result<T, E::Error>
    where
        E: Solo,
    {
        self.perform(Call::load, |check| Ok(Access::new(Action::Load, check.own_element(src.into())?, T::zeroed())))
            .map(T::from_word)
    }

    /// Writes one element of this PE's own copy.
    #[inline(always)]
    pub fn store<'a, T: Scalar>(&self, dst: impl Into<At<'a, T>>, value: T) -> Result<(), E::Error>
    where
        E: Solo,
    {
        self.perform(Call::store, |check| Ok(Access::new(Action::Store, check.own_element(dst.into())?, value)))
            .map(drop)
    }
}
