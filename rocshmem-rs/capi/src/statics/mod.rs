//! Symmetric static variables.
//!
//! The executable has a twin of its own size in the heap, whose pages are mapped over its variables.
//! So a variable and its twin are the same memory, and a call on one is a call on the other.

mod fork;
mod freeze;
mod home;
mod image;

use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;

pub use fork::is_forked_child;
pub use freeze::BlockedSignals;
use home::Home;
use image::IMAGE;
use parking_lot::Mutex;
use rocshmem::{Buffer, World};
use rustix::param::page_size;

use crate::address::{Place, STATICS, TO_TWIN};
use crate::routine::Routine;

/// Where the variables live since they were last shared. They stay there after finalize, which saves
/// copying them back.
static HOME: Mutex<Option<Home>> = Mutex::new(None);

/// The heap that the twin takes.
pub fn room_needed() -> usize {
    IMAGE.span.len() + page_size()
}

/// Makes the variables symmetric if all PEs run one executable, and returns the twin. Collective.
pub fn share(routine: Routine, world: &World, checked: bool) -> Option<Buffer<u8>> {
    if routine.check(world.gather(IMAGE.digest)).iter().any(|&digest| digest != IMAGE.digest) {
        return None;
    }
    let twin = routine.check(world.alloc_aligned::<u8>(IMAGE.span.len(), page_size()));
    let start = twin.sym().as_ptr() as usize;
    let (file, heaps) = world.heap_file().expect("the heap is in host memory");
    let mut home = HOME.lock();
    let moved = home.take().map_or(Ok(()), Home::leave).and_then(|()| Home::enter(file, start - heaps.start));
    *home = Some(moved.unwrap_or_else(|error| routine.fail(format_args!("cannot share static variables: {error}"))));
    drop(home);

    TO_TWIN.store(start.wrapping_sub(IMAGE.span.start), Relaxed);
    if let Some(largest) = IMAGE.variables.iter().max_by_key(|pages| pages.range.len()).filter(|_| !checked) {
        STATICS.widen(largest.range.clone());
    }
    // No PE may write another's variables before they have moved.
    routine.check(world.barrier_all());
    Some(twin)
}

/// Ends the variables' symmetry after finalize, and frees the heap that they would keep alive.
pub fn withdraw(heap_limit: usize) {
    STATICS.close();
    TO_TWIN.store(0, Relaxed);
    if let Some(home) = &*HOME.lock() {
        home.release(heap_limit);
    }
}

/// Where `addr` leads, if it is in the executable and that is symmetric.
pub fn place(addr: usize) -> Option<Place> {
    let to_twin = Some(TO_TWIN.load(Relaxed)).filter(|&distance| distance != 0)?;
    let holds = |range: &&Range<usize>| range.contains(&addr);
    let variables = IMAGE.variables.iter().map(|pages| &pages.range).find(holds);
    let range = variables.or_else(|| IMAGE.segments.iter().find(holds))?;
    Some(Place { addr: addr.wrapping_add(to_twin), room: range.end - addr, constant: variables.is_none() })
}

/// What to tell a program that passed an address which is not symmetric.
pub fn advice() -> &'static str {
    match TO_TWIN.load(Relaxed) {
        0 => "use the symmetric heap (static variables need shmem_init, and the same executable on every PE)",
        _ => "use the symmetric heap, or a global or static variable of the executable",
    }
}
