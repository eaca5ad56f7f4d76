//! The handles of teams and contexts.

use std::ffi::c_int;
use std::ptr::null_mut;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};
use std::sync::atomic::{AtomicPtr, AtomicU32};

use rocshmem::{Context, Host, Team};

use crate::routine::Routine;

/// A `shmem_team_t` or `shmem_ctx_t`.
///
/// Its low byte is a place in the table, and its next three tell the place's teams apart. A context
/// holds no resources, so its handle is its team's with a serial number in the high half.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(transparent)]
pub struct Handle(usize);

/// One team of this PE.
pub struct Entry {
    handle: u32,
    pub context: Context<Host>,
    /// `None` for a predefined team, which the world owns.
    pub split: Option<Team>,
    pub num_contexts: c_int,
}

static TABLE: [AtomicPtr<Entry>; 256] = [const { AtomicPtr::new(null_mut()) }; 256];
static SERIAL: AtomicU32 = AtomicU32::new(1);

impl Handle {
    pub const INVALID: Self = Self(0);
    /// Also the default context.
    pub const WORLD: Self = Self(1);
    pub const SHARED: Self = Self(2);

    /// This handle, unless it is `SHMEM_TEAM_INVALID` or `SHMEM_CTX_INVALID`.
    #[inline(always)]
    pub fn valid(self) -> Option<Self> {
        (self != Self::INVALID).then_some(self)
    }

    /// A new context of this team.
    pub fn new_context(self) -> Self {
        Self(self.0 | (SERIAL.fetch_add(1, Relaxed).max(1) as usize) << 32)
    }

    /// The handle as C has it.
    pub fn number(self) -> usize {
        self.0
    }

    /// The team of this context.
    pub fn team(self) -> Self {
        Self(self.0 as u32 as usize)
    }

    #[inline(always)]
    fn place(self) -> &'static AtomicPtr<Entry> {
        &TABLE[self.0 as u8 as usize]
    }
}

/// The team behind a handle. A bad handle ends the job.
#[inline(always)]
pub fn entry(routine: Routine, handle: Handle) -> &'static Entry {
    // SAFETY: a program may not destroy a team, or finalize, while another of its threads uses the team.
    let entry = unsafe { handle.place().load(Acquire).as_ref() };
    entry.filter(|entry| entry.handle == handle.0 as u32).unwrap_or_else(|| refuse(routine, handle))
}

#[cold]
#[inline(never)]
fn refuse(routine: Routine, handle: Handle) -> ! {
    routine.session();
    routine.fail(match handle {
        Handle::INVALID => "the handle is SHMEM_TEAM_INVALID or SHMEM_CTX_INVALID",
        _ => "the handle names no team or context; its team may have been destroyed",
    })
}

/// Enters one of the world's own teams.
pub fn predefine(handle: Handle, context: &Context<Host>) {
    let entry = Entry { handle: handle.0 as u32, context: context.clone(), split: None, num_contexts: 0 };
    handle.place().swap(Box::into_raw(Box::new(entry)), AcqRel);
}

/// Enters a team that was split off.
pub fn insert(team: Team, num_contexts: c_int) -> Handle {
    let entry = Entry { handle: 0, context: Context::clone(&team), split: Some(team), num_contexts };
    let (entry, serial) = (Box::into_raw(Box::new(entry)), SERIAL.fetch_add(1, Relaxed) << 8);
    let mut handles = (Handle::SHARED.0 + 1..TABLE.len()).map(|place| Handle(serial as usize | place));
    let free = handles.find(|handle| handle.place().compare_exchange(null_mut(), entry, AcqRel, Relaxed).is_ok());
    let handle = free.expect("the table has more places than a PE has teams");
    // SAFETY: nobody has the handle yet.
    unsafe { (*entry).handle = handle.0 as u32 };
    handle
}

/// Destroys a team.
pub fn remove(handle: Handle) {
    let entry = handle.place().swap(null_mut(), AcqRel);
    if !entry.is_null() {
        // SAFETY: the table owned the box.
        drop(unsafe { Box::from_raw(entry) });
    }
}

/// Destroys every team.
pub fn clear() {
    (0..TABLE.len()).map(Handle).for_each(remove);
}

/// Makes every handle invalid, and runs no destructor.
pub fn forget() {
    TABLE.iter().for_each(|place| place.store(null_mut(), Relaxed));
}
