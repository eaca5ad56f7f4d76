//! Memory management routines.

use std::collections::BTreeMap;
use std::ffi::c_long;

use parking_lot::RwLock;
use rocshmem::{Buffer, ErrorKind, Result, World};

use crate::address::{Address, HEAP};
use crate::ending;
use crate::handle::Handle;
use crate::routine::Routine;

/// The program's allocations.
pub struct Allocations {
    /// `ROCSHMEM_CHECK` is on.
    checked: bool,
    by_address: RwLock<BTreeMap<usize, Buffer<u8>>>,
}

impl Allocations {
    pub fn new(checked: bool) -> Self {
        Self { checked, by_address: RwLock::default() }
    }

    /// The bytes from `addr` to the end of its allocation, if it is in one.
    pub fn room(&self, addr: usize) -> Option<usize> {
        let all = self.by_address.read();
        let (start, buffer) = all.range(..=addr).next_back()?;
        buffer.len().checked_sub(addr - start)
    }

    fn insert(&self, buffer: Buffer<u8>) -> Address {
        let start = buffer.sym().as_ptr() as usize;
        if !self.checked {
            HEAP.widen(start..start + buffer.len());
        }
        self.by_address.write().insert(start, buffer);
        Address(start)
    }
}

impl Drop for Allocations {
    fn drop(&mut self) {
        HEAP.close();
    }
}

/// Allocates `size` bytes with `alloc`, or returns null on every PE. Like `free`, it is a barrier that completes puts.
fn allocate(routine: Routine, size: usize, alloc: impl FnOnce(&World) -> Result<Buffer<u8>>) -> Address {
    let session = routine.session();
    if size == 0 {
        return Address::NULL;
    }
    match alloc(&session.world) {
        Err(error) if error.cause().is_none() && !matches!(error.kind(), ErrorKind::Mismatch(_)) => {
            // Few programs test for null, and their crash would not say why.
            if session.world.my_pe() == 0 {
                routine.say(format_args!("returning NULL: {}", error.kind()));
            }
            Address::NULL
        }
        outcome => session.allocations.insert(routine.check(outcome)),
    }
}

fn malloc(routine: Routine, size: usize) -> Address {
    allocate(routine, size, |world| world.alloc(size))
}

fn align(routine: Routine, alignment: usize, size: usize) -> Address {
    allocate(routine, size, |world| world.alloc_aligned(size, alignment))
}

fn not_allocated(routine: Routine, Address(addr): Address) -> ! {
    routine.fail(format_args!("{addr:#x} is not a symmetric allocation: it was freed already, or never allocated"))
}

fn free(routine: Routine, ptr: Address) {
    if ptr == Address::NULL || ending::skips_clean_up() {
        return;
    }
    let session = routine.session();
    let buffer = session.allocations.by_address.write().remove(&ptr.0);
    let buffer = buffer.unwrap_or_else(|| not_allocated(routine, ptr));
    routine.check(session.world.free(buffer));
}

fn realloc(routine: Routine, ptr: Address, size: usize) -> Address {
    if ptr == Address::NULL {
        return malloc(routine, size);
    }
    let held = routine.session().allocations.by_address.read().get(&ptr.0).map(Buffer::len);
    let held = held.unwrap_or_else(|| not_allocated(routine, ptr));
    let moved = malloc(routine, size);
    if moved == Address::NULL && size != 0 {
        return if size <= held { ptr } else { Address::NULL };
    }
    let (caller, kept) = (routine.on(Handle::WORLD), held.min(size));
    caller.check(caller.put(caller.sym::<u8>(moved, kept), caller.sym(ptr, kept), caller.my_pe()));
    free(routine, ptr);
    moved
}

export! {
    fn "shmem_malloc"(routine, size: usize) -> Address {
        malloc(routine, size)
    }

    fn "shmem_malloc_with_hints"(routine, size: usize, _hints: c_long) -> Address {
        malloc(routine, size)
    }

    fn "shmem_calloc"(routine, count: usize, size: usize) -> Address {
        let size = count.saturating_mul(size);
        allocate(routine, size, |world| world.alloc_zeroed(size))
    }

    fn "shmem_align"(routine, alignment: usize, size: usize) -> Address {
        align(routine, alignment, size)
    }

    fn "shmem_realloc"(routine, ptr: Address, size: usize) -> Address {
        realloc(routine, ptr, size)
    }

    fn "shmem_free"(routine, ptr: Address) {
        free(routine, ptr);
    }

    fn "shmalloc"(routine, size: usize) -> Address {
        malloc(routine, size)
    }

    fn "shmemalign"(routine, alignment: usize, size: usize) -> Address {
        align(routine, alignment, size)
    }

    fn "shrealloc"(routine, ptr: Address, size: usize) -> Address {
        realloc(routine, ptr, size)
    }

    fn "shfree"(routine, ptr: Address) {
        free(routine, ptr);
    }
}
