//! The local side of a transfer on a stream, and memory that the program has allocated by itself.

use std::marker::PhantomData;

use cudarc::driver::SyncOnDrop;
use rocshmem_core::backend::Local;
use rocshmem_core::{Call, Dest, Element, Source, Sym};

use super::Stream;
use super::record::Recorder;
use crate::error::{Error, ErrorKind, Result};
use crate::heap::Buffer;
use crate::host::Host;

/// Pageable, pinned, managed or device memory of the program's own, as the local side of a host's
/// or a stream's call.
///
/// A call refuses another GPU's memory. On a stream, a call with pageable memory waits for the
/// stream and for itself.
#[derive(Clone, Copy, Debug)]
pub struct Pointer<T> {
    local: Local,
    element: PhantomData<T>,
}

impl<T: Element> Pointer<T> {
    /// The `len` elements at `ptr`. A null or misaligned pointer is an error, unless `len` is 0.
    ///
    /// # Safety
    /// They must stay valid, and free of conflicting accesses, until each call that takes the result
    /// has run for the last time. A call that writes them needs them writable. On `cpu` and `sim` they
    /// must be host memory.
    pub unsafe fn new(ptr: *const T, len: usize) -> Result<Self> {
        let (addr, bytes) = (ptr as usize, len.saturating_mul(size_of::<T>()));
        let complaint = match () {
            () if len != 0 && ptr.is_null() => "is null",
            () if len != 0 && !ptr.is_aligned() => "is not aligned for its elements",
            () if addr.saturating_add(bytes) > isize::MAX as usize => "runs past the end of memory",
            () => return Ok(Self { local: Local { addr, bytes, private: true }, element: PhantomData }),
        };
        let message = format!("the local pointer {ptr:?}, to {len} elements, {complaint}");
        Err(Error::new(None, Call::ptr, ErrorKind::Invalid(message)))
    }
}

// SAFETY: the promise made to `new`.
unsafe impl<T: Element> Source<T, Host> for Pointer<T> {
    #[inline(always)]
    fn source(self) -> Local {
        self.local
    }
}

// SAFETY: as above.
unsafe impl<T: Element> Dest<T, Host> for Pointer<T> {
    #[inline(always)]
    fn dest(self) -> Local {
        self.local
    }
}

/// A local side, while a call is being queued.
pub struct Lent<'s> {
    pub(super) local: Local,
    /// It is valid only until the call returns.
    pub(super) brief: bool,
    /// Tells cudarc of the use, once it is queued.
    pub(super) _guard: Option<SyncOnDrop<'s>>,
}

// SAFETY: the promise of whatever lent it.
unsafe impl<T> Source<T, Recorder<'_>> for Side<'_, '_> {
    fn source(self) -> Local {
        self.0.local
    }
}

// SAFETY: as above.
unsafe impl<T> Dest<T, Recorder<'_>> for Side<'_, '_> {
    fn dest(self) -> Local {
        self.0.local
    }
}

/// What the recorder takes. The loan outlives it.
pub(super) struct Side<'a, 's>(pub &'a Lent<'s>);

/// Local data that a stream can read: symmetric memory, a [`Pointer`], a slice, or cudarc's device memory.
///
/// A call with a slice waits for the stream and for itself, so that nothing queued outlives the borrow.
///
/// # Safety
/// The range must hold elements of `T` until the call has run.
pub unsafe trait Readable<T> {
    #[doc(hidden)]
    fn lend<'s>(self, stream: &'s Stream<'_>, call: Call) -> Result<Lent<'s>>
    where
        Self: 's;
}

/// Local memory that a stream can write, of the same kinds as [`Readable`].
///
/// # Safety
/// The range must be writable elements of `T` until the call has run.
pub unsafe trait Writable<T> {
    #[doc(hidden)]
    fn lend<'s>(self, stream: &'s Stream<'_>, call: Call) -> Result<Lent<'s>>
    where
        Self: 's;
}

macro_rules! as_on_the_host {
    ($($trait:ident, $host:ident::$local:ident, brief $brief:literal: $([$($extra:tt)*] $type:ty),+;)+) => {$($(
        // SAFETY: a stream holds symmetric memory, a pointer has its promise, and a brief loan is not queued.
        unsafe impl<T: Element, $($extra)*> $trait<T> for $type {
            fn lend<'s>(self, _: &'s Stream<'_>, _: Call) -> Result<Lent<'s>>
            where
                Self: 's,
            {
                Ok(Lent { local: $host::<T, Host>::$local(self), brief: $brief, _guard: None })
            }
        }
    )+)+};
}

as_on_the_host! {
    Readable, Source::source, brief false: [] Sym<'_, T>, [] &Buffer<T>, [] Pointer<T>;
    Writable, Dest::dest, brief false: [] Sym<'_, T>, [] &Buffer<T>, [] Pointer<T>;
    Readable, Source::source, brief true: [] &[T], [] &Vec<T>, [const N: usize] &[T; N];
    Writable, Dest::dest, brief true: [] &mut [T], [] &mut Vec<T>, [const N: usize] &mut [T; N];
}
