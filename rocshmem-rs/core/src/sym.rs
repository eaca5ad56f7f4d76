//! Views of symmetric memory, and the local side of a transfer.

use core::fmt;
use core::marker::PhantomData;
use core::ops::{Bound, RangeBounds};

use crate::context::Solo;
use crate::element::Element;
use crate::fault::{Call, Cause, Fault};

/// A range of a symmetric allocation. It names the same elements on every PE.
///
/// It gives no reference to its elements, because a peer may write them at any time.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Sym<'a, T> {
    addr: usize,
    len: usize,
    buffer: PhantomData<&'a T>,
}

impl<'a, T: Element> Sym<'a, T> {
    /// The `len` elements at `ptr` in this PE's heap.
    ///
    /// # Safety
    /// They must be aligned, and lie in one allocation that lives for `'a`.
    #[inline(always)]
    pub unsafe fn from_raw_parts(ptr: *mut T, len: usize) -> Self {
        Self { addr: ptr as usize, len, buffer: PhantomData }
    }

    /// This PE's copy: a device pointer on a GPU back end.
    #[inline(always)]
    pub fn as_ptr(self) -> *mut T {
        self.addr as *mut T
    }

    /// The number of elements.
    #[inline(always)]
    pub fn len(self) -> usize {
        self.len
    }

    /// Whether there are no elements.
    #[inline(always)]
    pub fn is_empty(self) -> bool {
        self.len == 0
    }

    /// One element. The call that receives it checks the index.
    #[inline(always)]
    pub fn at(self, index: usize) -> At<'a, T> {
        At { sym: self, index }
    }

    /// A part of the range.
    #[inline(always)]
    pub fn slice(self, range: impl RangeBounds<usize>) -> Result<Self, Fault> {
        let start = match range.start_bound() {
            Bound::Included(&start) => start,
            Bound::Excluded(&start) => start.saturating_add(1),
            Bound::Unbounded => 0,
        };
        let end = match range.end_bound() {
            Bound::Included(&end) => end.saturating_add(1),
            Bound::Excluded(&end) => end,
            Bound::Unbounded => self.len.max(start),
        };
        Call::slice.fits(end, self.len)?;
        Call::slice.require(start <= end, Cause::Backwards { start, end })?;
        Ok(Self { addr: self.addr + start * size_of::<T>(), len: end - start, ..self })
    }

    /// The same bytes as elements of another type, if they are aligned for it and fill whole elements.
    #[inline(always)]
    pub fn cast<U: Element>(self) -> Result<Sym<'a, U>, Fault> {
        const { assert!(size_of::<U>() != 0, "a symmetric element cannot be empty") };
        let (offset, align) = (self.addr % align_of::<U>(), align_of::<U>());
        Call::cast.require(offset == 0, Cause::Misaligned { offset, align })?;
        let (len, parts) = (self.local().bytes, size_of::<U>());
        Call::cast.require(len.is_multiple_of(parts), Cause::Indivisible { len, parts })?;
        Ok(Sym { addr: self.addr, len: len / parts, buffer: PhantomData })
    }

    #[inline(always)]
    pub(crate) fn local(self) -> Local {
        Local::heap(self.addr, self.len * size_of::<T>())
    }
}

impl<T> fmt::Debug for Sym<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Sym({:#x}, len {})", self.addr, self.len)
    }
}

/// One symmetric element. A buffer or [`Sym`] converts to its first element.
#[derive(Clone, Copy, Debug)]
pub struct At<'a, T> {
    pub(crate) sym: Sym<'a, T>,
    pub(crate) index: usize,
}

impl<'a, T: Element> From<Sym<'a, T>> for At<'a, T> {
    #[inline(always)]
    fn from(sym: Sym<'a, T>) -> Self {
        sym.at(0)
    }
}

/// A range of bytes, with its type erased.
#[derive(Clone, Copy, Debug, Hash)]
#[repr(C)]
pub struct Local {
    /// Where it starts.
    pub addr: usize,
    /// Its length.
    pub bytes: usize,
    /// It is the calling thread's own memory and not a heap: a stack, or pageable host memory.
    pub private: bool,
}

impl Local {
    /// A range of some PE's heap.
    #[inline(always)]
    pub fn heap(addr: usize, bytes: usize) -> Self {
        Self { addr, bytes, private: false }
    }

    #[inline(always)]
    pub(crate) fn part(self, offset: usize, bytes: usize) -> Self {
        Self { addr: self.addr + offset, bytes, ..self }
    }

    #[inline(always)]
    pub(crate) fn overlaps(self, other: Self) -> bool {
        self.addr.max(other.addr) < (self.addr + self.bytes).min(other.addr + other.bytes)
    }

    /// The number of elements of `T` in it.
    #[inline(always)]
    pub(crate) fn count<T>(self) -> usize {
        self.bytes / size_of::<T>()
    }
}

/// Local data that a call on engine `E` can read: symmetric memory, or for a lone thread any slice.
///
/// # Safety
/// The range must hold elements of `T` and stay readable while the caller holds what it was made from.
pub unsafe trait Source<T, E> {
    #[doc(hidden)]
    fn source(self) -> Local;
}

/// Local memory that a call on engine `E` can write: symmetric memory, or for a lone thread any slice.
///
/// # Safety
/// The range must hold elements of `T` and stay writable while the caller holds what it was made from.
pub unsafe trait Dest<T, E> {
    #[doc(hidden)]
    fn dest(self) -> Local;
}

// SAFETY: a `Sym` lies in a live allocation.
unsafe impl<T: Element, E> Source<T, E> for Sym<'_, T> {
    #[inline(always)]
    fn source(self) -> Local {
        self.local()
    }
}

// SAFETY: as above, and nothing holds a reference into it.
unsafe impl<T: Element, E> Dest<T, E> for Sym<'_, T> {
    #[inline(always)]
    fn dest(self) -> Local {
        self.local()
    }
}

// SAFETY: the range is the borrowed slice.
unsafe impl<T: Element, E: Solo, S: AsRef<[T]> + ?Sized> Source<T, E> for &S {
    #[inline(always)]
    fn source(self) -> Local {
        let slice = self.as_ref();
        Local { addr: slice.as_ptr() as usize, bytes: size_of_val(slice), private: true }
    }
}

// SAFETY: the range is the borrowed slice, and any bytes are a valid `T`.
unsafe impl<T: Element, E: Solo, S: AsMut<[T]> + ?Sized> Dest<T, E> for &mut S {
    #[inline(always)]
    fn dest(self) -> Local {
        let slice = self.as_mut();
        Local { addr: slice.as_mut_ptr() as usize, bytes: size_of_val(slice), private: true }
    }
}
