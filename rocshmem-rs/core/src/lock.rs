//! Distributed locks: ticket locks that live on the world's PE 0.

use core::sync::atomic::Ordering::{Acquire, Relaxed, SeqCst};

use bytemuck::{Pod, Zeroable};

use crate::arch::{Arch, Rmw, Width};
use crate::context::{Context, Engine};
use crate::fault::{Call, Cause, Fault};
use crate::job::Job;
use crate::lanes::{Lanes, Scope};
use crate::sym::At;

/// A job-wide lock. Allocate it zeroed.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Lock {
    /// The next ticket to hand out.
    next: u32,
    /// The ticket that holds the lock, or that will get it at once.
    serving: u32,
}

/// What the call says, done to the lock at this address. Its result is 1 if it took the lock.
#[derive(Clone, Copy, Hash)]
#[repr(C)]
pub struct Locking(usize);

impl Job for Locking {
    #[inline(always)]
    unsafe fn run<A: Arch, S: Scope>(self, lanes: Lanes<A, S>) -> Result<u64, Fault> {
        let (arch, width) = (lanes.arch, Width::B4);
        let (next, serving) = (self.0, self.0 + core::mem::offset_of!(Lock, serving));
        lanes.sync();
        // SAFETY: the caller vouches for the lock.
        lanes.once(|| unsafe {
            if lanes.call == Call::set_lock {
                let ticket = arch.rmw(next, width, Rmw::Add, 1, 0);
                return lanes.await_word(serving, width, ticket, |found| found == ticket).map(|_| 1);
            }
            let following = |ticket: u64| u64::from((ticket as u32).wrapping_add(1));
            if lanes.call == Call::try_lock {
                let taken = lanes.attempt(false, || {
                    // Acquire: pairs with the fence below, so the next holder sees the last one's writes.
                    let ticket = arch.load(serving, width, Acquire);
                    let found = arch.rmw(next, width, Rmw::CompareSwap, following(ticket), ticket);
                    if found == ticket { Ok(()) } else { Err((ticket, found)) }
                })?;
                return Ok(taken.is_ok().into());
            }
            let ticket = arch.load(serving, width, Relaxed);
            lanes.call.require(arch.load(next, width, Relaxed) != ticket, Cause::NotLocked)?;
            // The specification asks for a quiet here.
            arch.fence(SeqCst);
            arch.store(serving, width, following(ticket));
            Ok(0)
        })
    }
}

/// # Locks
///
/// These calls are one-sided. Waiters get the lock in the order in which they asked. The holder is
/// the calling thread or group, so several threads of one PE may contend; on AMD, two lanes of one
/// wave must not.
///
/// ```
/// use rocshmem::Lock;
///
/// rocshmem::run_threads(4, |world| {
///     let lock = world.alloc_zeroed::<Lock>(1)?;
///     let total = world.alloc_zeroed::<u64>(1)?;
///     world.set_lock(&lock)?;
///     world.p(&total, world.g(&total, 0)? + 1, 0)?;
///     world.clear_lock(&lock)?;
///     world.barrier_all()?;
///     assert_eq!(world.g(&total, 0)?, 4);
///     Ok(())
/// })?;
/// # Ok::<(), rocshmem::Error>(())
/// ```
impl<E: Engine> Context<E> {
    /// Waits for the lock and takes it.
    #[inline(always)]
    pub fn set_lock<'a>(&self, lock: impl Into<At<'a, Lock>>) -> Result<(), E::Error> {
        self.locking(Call::set_lock, lock.into()).map(drop)
    }

    /// Takes the lock if it is free, and tells whether it did.
    #[inline(always)]
    pub fn try_lock<'a>(&self, lock: impl Into<At<'a, Lock>>) -> Result<bool, E::Error> {
        self.locking(Call::try_lock, lock.into()).map(|taken| taken != 0)
    }

    /// Completes the holder's operations and releases the lock.
    #[inline(always)]
    pub fn clear_lock<'a>(&self, lock: impl Into<At<'a, Lock>>) -> Result<(), E::Error> {
        self.locking(Call::clear_lock, lock.into()).map(drop)
    }

    #[inline(always)]
    fn locking(&self, call: Call, lock: At<'_, Lock>) -> Result<u64, E::Error> {
        let home = self.engine.peer_offset(self.world.entry(0));
        self.perform(call, |check| Ok(Locking(check.own_element(lock)?.wrapping_add_signed(home))))
    }
}
