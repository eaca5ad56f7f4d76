//! A program's pointers, as checked ranges.

use std::marker::PhantomData;
use std::ops::Range;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use rocshmem::{Cause, Dest, Element, Host, Source, Sym};
use rocshmem_core::backend::Local;

use crate::routine::{Caller, Routine};
use crate::statics;
use crate::types::bytes;

/// An argument that must be a symmetric address. Nothing is assumed of it.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(transparent)]
pub struct Address(pub usize);

/// An argument that may point anywhere in this PE. Only C makes one, and vouches for as many
/// elements as its call names.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Pointer(usize);

/// Symmetric addresses that a call accepts at a glance. Any other takes the slow way.
pub struct Window {
    start: AtomicUsize,
    end: AtomicUsize,
}

/// All that has been allocated. With `ROCSHMEM_CHECK` both windows stay shut.
pub static HEAP: Window = Window::shut();
/// The largest run of static variables.
pub static STATICS: Window = Window::shut();
/// The distance from a static variable to its twin in the heap.
pub static TO_TWIN: AtomicUsize = AtomicUsize::new(0);

impl Window {
    const fn shut() -> Self {
        Self { start: AtomicUsize::new(usize::MAX), end: AtomicUsize::new(0) }
    }

    pub fn widen(&self, range: Range<usize>) {
        if !self.holds(range.start, range.len()) {
            self.start.fetch_min(range.start, Relaxed);
            self.end.fetch_max(range.end, Relaxed);
        }
    }

    pub fn close(&self) {
        self.start.store(usize::MAX, Relaxed);
        self.end.store(0, Relaxed);
    }

    /// The bytes from `addr` to the window's end, if it is inside.
    fn room(&self, addr: usize) -> Option<usize> {
        self.end.load(Relaxed).checked_sub(addr).filter(|_| addr >= self.start.load(Relaxed))
    }

    #[inline(always)]
    fn holds(&self, addr: usize, bytes: usize) -> bool {
        addr >= self.start.load(Relaxed) && addr.checked_add(bytes).is_some_and(|end| end <= self.end.load(Relaxed))
    }
}

/// Where a symmetric address leads.
pub struct Place {
    /// The address in the heap.
    pub addr: usize,
    /// The bytes from there on that a call may use.
    pub room: usize,
    /// It is the twin of a constant, and holds nothing until a call copies the constant there.
    pub constant: bool,
}

impl Address {
    pub const NULL: Self = Self(0);

    /// Where this address leads, if it is symmetric.
    pub fn place(self, routine: Routine) -> Option<Place> {
        let in_heap = HEAP.room(self.0).or_else(|| routine.session().allocations.room(self.0));
        in_heap.map(|room| Place { addr: self.0, room, constant: false }).or_else(|| statics::place(self.0))
    }

    /// The address in the heap, if the range is in a window.
    #[inline(always)]
    pub fn at_a_glance(self, bytes: usize) -> Option<usize> {
        if HEAP.holds(self.0, bytes) {
            return Some(self.0);
        }
        // Not rare, but one of the two must jump.
        std::hint::cold_path();
        STATICS.holds(self.0, bytes).then(|| self.0.wrapping_add(TO_TWIN.load(Relaxed)))
    }

    /// The address in the heap. `reader` is the PE whose copy the call reads, if it writes none.
    #[inline(always)]
    fn in_heap(self, caller: Caller<'_>, bytes: usize, reader: Option<usize>) -> usize {
        self.at_a_glance(bytes).unwrap_or_else(|| self.look_up(caller, bytes, reader))
    }

    #[cold]
    #[inline(never)]
    fn look_up(self, caller: Caller<'_>, bytes: usize, reader: Option<usize>) -> usize {
        let (Self(addr), routine) = (self, caller.routine);
        if bytes == 0 {
            // The specification allows any address with a length of zero, and Rust's calls want one of the heap.
            return caller.parts().1.scratch;
        }
        let Some(place) = self.place(routine) else {
            routine.fail(format_args!("{addr:#x} is not a symmetric address; {}", statics::advice()))
        };
        if bytes > place.room {
            let (room, what) = (place.room, if place.addr == addr { "allocation" } else { "executable's segment" });
            let needs = format_args!("the call needs {bytes} bytes at {addr:#x}");
            routine.fail(format_args!("out of bounds: {needs}, and only {room} are left in the {what}"));
        }
        if place.constant {
            let Some(pe) = reader else { routine.fail(format_args!("{addr:#x} is a constant, and cannot be written")) };
            // A constant is the same on every PE, so this PE can supply any other's.
            // SAFETY: the twin is part of an allocation.
            let twin = unsafe { Sym::from_raw_parts(place.addr as *mut u8, bytes) };
            caller.check(caller.put(twin, Near::new(addr, bytes, true), pe));
            caller.check(caller.quiet());
        }
        place.addr
    }
}

/// The local side of a call.
#[derive(Clone, Copy)]
pub struct Near<T>(Local, PhantomData<T>);

impl<T> Near<T> {
    #[inline(always)]
    fn new(addr: usize, bytes: usize, private: bool) -> Self {
        Self(Local { addr, bytes, private }, PhantomData)
    }
}

// SAFETY: it is made only from ranges that the program vouches for or that were checked.
unsafe impl<T> Source<T, Host> for Near<T> {
    #[inline(always)]
    fn source(self) -> Local {
        self.0
    }
}

// SAFETY: as above.
unsafe impl<T> Dest<T, Host> for Near<T> {
    #[inline(always)]
    fn dest(self) -> Local {
        self.0
    }
}

impl Pointer {
    pub fn is_null(self) -> bool {
        self.0 == 0
    }

    /// The `bytes` at this pointer as plain memory, unless it is clearly no address.
    #[inline(always)]
    pub fn plain(self, bytes: usize) -> Option<Near<u8>> {
        (self.0 as isize > 0).then(|| Near::new(self.0, bytes, true))
    }

    /// The same pointer, to be checked as a symmetric one.
    #[inline(always)]
    pub fn address(self) -> Address {
        Address(self.0)
    }
}

impl Caller<'_> {
    /// The `count` symmetric elements at `address`. A bad range ends the job.
    #[inline(always)]
    pub fn sym<T: Element>(self, address: Address, count: usize) -> Sym<'static, T> {
        self.aligned(address.in_heap(self, bytes::<T>(count), None), count)
    }

    /// Like [`sym`](Self::sym), for elements that the call only reads, on PE `pe`.
    #[inline(always)]
    pub fn source<T: Element>(self, address: Address, count: usize, pe: usize) -> Sym<'static, T> {
        self.aligned(address.in_heap(self, bytes::<T>(count), Some(pe)), count)
    }

    #[inline(always)]
    fn aligned<T: Element>(self, addr: usize, count: usize) -> Sym<'static, T> {
        #[cold]
        #[inline(never)]
        fn misaligned(routine: Routine, addr: usize, align: usize) -> ! {
            routine.fail(Cause::Misaligned { offset: addr % align, align })
        }
        if !addr.is_multiple_of(align_of::<T>()) && count != 0 {
            misaligned(self.routine, addr, align_of::<T>());
        }
        // SAFETY: the range is in the heap, which stays mapped until finalize. It may cross from one
        // allocation to the next, which harms only the program.
        unsafe { Sym::from_raw_parts(addr as *mut T, count) }
    }

    /// The `count` local elements at `pointer`.
    #[inline(always)]
    pub fn near<T>(self, pointer: Pointer, count: usize) -> Near<T> {
        let bytes = bytes::<T>(count);
        if self.owns(pointer.0) {
            return Near::new(pointer.address().in_heap(self, bytes, None), bytes, false);
        }
        if pointer.is_null() && count != 0 {
            self.routine.fail("the local address is a null pointer");
        }
        Near::new(pointer.0, bytes, true)
    }

    /// Copies local elements, which may be in a GPU's memory.
    pub fn read<T: Element>(self, pointer: Pointer, count: usize) -> Vec<T> {
        let (Near::<T>(from, _), mut values) = (self.near(pointer, count), vec![T::zeroed(); count]);
        if count != 0 {
            let world = &self.routine.session().world;
            // SAFETY: the program vouches for its elements.
            self.check(unsafe { world.copy_bytes(values.as_mut_ptr().cast(), from.addr as _, from.bytes) });
        }
        values
    }

    /// Stores one local element, which may be in a GPU's memory.
    pub fn write<T: Element>(self, pointer: Pointer, value: T) {
        let (Near::<T>(to, _), world) = (self.near(pointer, 1), &self.routine.session().world);
        // SAFETY: the program vouches for its element.
        self.check(unsafe { world.copy_bytes(to.addr as _, (&raw const value).cast(), to.bytes) });
    }
}
