//! Ordering and completion.

use core::sync::atomic::Ordering::{AcqRel, SeqCst};

use crate::arch::Arch;
use crate::context::{Context, Engine};
use crate::fault::{Call, Fault};
use crate::job::Job;
use crate::lanes::{Lanes, Scope};

/// A system-scope fence for a whole group.
#[derive(Clone, Copy, Hash)]
#[repr(C)]
pub struct Fence {
    /// It also keeps later loads behind earlier stores.
    complete: bool,
}

impl Job for Fence {
    #[inline(always)]
    unsafe fn run<A: Arch, S: Scope>(self, lanes: Lanes<A, S>) -> Result<u64, Fault> {
        // Fences are cumulative, so one between two barriers serves every lane.
        lanes.sync();
        if lanes.leads() {
            lanes.arch.fence(if self.complete { SeqCst } else { AcqRel });
        }
        lanes.sync();
        Ok(0)
    }
}

/// Waits until every other node has applied this PE's earlier operations.
#[derive(Clone, Copy, Hash)]
#[repr(C)]
pub struct Drain;

impl Job for Drain {
    #[inline(always)]
    fn is_far(&self) -> bool {
        true
    }

    #[inline(always)]
    unsafe fn run<A: Arch, S: Scope>(self, _: Lanes<A, S>) -> Result<u64, Fault> {
        Ok(0)
    }
}

/// # Ordering
///
/// These calls are local. They cover the calling thread or group, and whatever it has
/// synchronised with.
///
/// ```
/// use rocshmem::Cmp;
///
/// rocshmem::run_threads(2, |world| {
///     let words = world.alloc_zeroed::<u64>(2)?;
///     world.p(words.at(0), 99, world.next_pe())?;
///     world.fence()?;
///     world.p(words.at(1), 1, world.next_pe())?;
///     world.wait_until(words.at(1), Cmp::Eq(1))?;
///     assert_eq!(world.load(words.at(0))?, 99);
///     Ok(())
/// })?;
/// # Ok::<(), rocshmem::Error>(())
/// ```
impl<E: Engine> Context<E> {
    /// Earlier puts and atomics to a PE arrive before later ones to the same PE.
    #[inline(always)]
    pub fn fence(&self) -> Result<(), E::Error> {
        self.perform(Call::fence, |_| Ok(Fence { complete: false })).map(drop)
    }

    /// Completes all earlier operations: every PE can see their effects.
    #[inline(always)]
    pub fn quiet(&self) -> Result<(), E::Error> {
        self.drain(Call::quiet)?;
        self.perform(Call::quiet, |_| Ok(Fence { complete: true })).map(drop)
    }

    /// Completes all earlier operations that target one of `pes`.
    #[inline(always)]
    pub fn pe_quiet(&self, pes: impl IntoIterator<Item = usize>) -> Result<(), E::Error> {
        let check = self.check(Call::quiet);
        pes.into_iter().try_for_each(|pe| check.pe(pe).map(drop)).map_err(|fault| self.engine.error(fault))?;
        self.quiet()
    }

    /// Completes operations on other nodes. A fence needs no such step, because they arrive in order.
    #[inline(always)]
    pub(crate) fn drain(&self, call: Call) -> Result<(), E::Error> {
        if self.world.spans_nodes() {
            core::hint::cold_path();
            self.perform(call, |_| Ok(Drain))?;
        }
        Ok(())
    }
}
