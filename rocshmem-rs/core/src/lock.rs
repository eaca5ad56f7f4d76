//! Distributed locks: ticket locks that live on the world's PE 0.

use core::sync::atomic::Ordering::{Acquire, SeqCst};

use bytemuck::{Pod, Zeroable};

use crate::arch::{Arch, Rmw, Width};
use crate::atomic::{Access, Action};
use crate::context::{Context, Engine};
use crate::far::Far;
use crate::fault::{Call, Cause, Fault};
use crate::job::Job;
use crate::lanes::{Lanes, Scope, Thread};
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
        let (next, serving) = (self.0, self.0 + core::mem::offset_of!(Lock, serving));
        // SAFETY: the caller vouches for the lock.
        let access = |action, addr, value: u32| unsafe {
            let (alone, access) = (Lanes::<A, Thread>::new(lanes.arch, lanes.call), Access::new(action, addr, value));
            if matches!(action, Action::Load) && !Far::is(addr) {
                // Acquire: pairs with the fence below, so the next holder sees the last one's writes.
                return Ok(lanes.arch.load(addr, Width::B4, Acquire) as u32);
            }
            alone.dispatch(access).map(|old| old as u32)
        };
        // A look that missed goes round again, and one that failed ends the wait.
        let look = |tickets: Result<(u32, u32), Fault>| match tickets {
            Ok((wanted, found)) if wanted != found => Err((wanted.into(), found.into())),
            outcome => Ok(outcome.map(|_| 1)),
        };
        lanes.sync();
        lanes.once(|| {
            if lanes.call == Call::set_lock {
                let ticket = access(Action::Modify(Rmw::Add), next, 1)?;
                return lanes.poll(|| look(access(Action::Load, serving, 0).map(|found| (ticket, found))))?;
            }
            if lanes.call == Call::try_lock {
                let take = || {
                    let ticket = access(Action::Load, serving, 0)?;
                    Ok((ticket, access(Action::SwapIf(ticket.into()), next, ticket.wrapping_add(1))?))
                };
                return lanes.attempt(false, || look(take()))?.unwrap_or(Ok(0));
            }
            let ticket = access(Action::Load, serving, 0)?;
            lanes.call.require(access(Action::Load, next, 0)? != ticket, Cause::NotLocked)?;
            // The specification asks for a quiet here.
            lanes.arch.fence(SeqCst);
            access(Action::Store, serving, ticket.wrapping_add(1)).map(|_| 0)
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
        self.drain(Call::clear_lock)?;
        self.locking(Call::clear_lock, lock.into()).map(drop)
    }

    #[inline(always)]
    fn locking(&self, call: Call, lock: At<'_, Lock>) -> Result<u64, E::Error> {
        self.perform(call, |check| Ok(Locking(check.on_member(&self.world, check.own_element(lock)?, 0)?)))
    }
}
