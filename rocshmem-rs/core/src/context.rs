//! The value that every operation is called on, and the checks that they share.

use core::marker::PhantomData;

use crate::element::Element;
use crate::far::{self, Far};
use crate::fault::{Call, Cause, Fault};
use crate::job::Job;
use crate::sym::{At, Local, Sym};
use crate::team::{Members, TeamRef};

/// Who carries out a context's calls: the host, or a group of a kernel's threads.
///
/// # Safety
/// `owns` may accept only addresses in this PE's heap, and `run` must finish the job before it returns.
pub unsafe trait Engine {
    /// What a failed call returns.
    type Error;

    /// Reports a bad argument.
    #[doc(hidden)]
    fn error(&self, fault: Fault) -> Self::Error;
    /// Whether a symmetric address belongs to this engine's world.
    #[doc(hidden)]
    fn owns(&self, world: &Members, addr: usize) -> bool;
    /// The distance to a peer's heap, given its entry in [`Members`].
    #[doc(hidden)]
    fn peer_offset(&self, entry: isize) -> isize;
    /// Runs a job.
    ///
    /// # Safety
    /// Every range in the job must be valid.
    #[doc(hidden)]
    unsafe fn run<J: Job>(&self, call: Call, job: J) -> Result<u64, Self::Error>;
}

/// An engine of one thread: the host, or one thread of a kernel.
///
/// Only it can make calls on single elements, or pass its own slices.
pub trait Solo: Engine {}

/// Communication with the PEs of one team. PE numbers count within that team.
///
/// On the host, a world or a team dereferences to one. A kernel receives one, and
/// [`wave`](Self::wave) and [`workgroup`](Self::workgroup) give the forms in which a group shares
/// the work. A group's call begins and ends with a barrier among its lanes. A context holds no
/// resources, and any number of threads may make one-sided calls on it at once.
#[derive(Clone, Copy, Debug)]
pub struct Context<E> {
    pub(crate) engine: E,
    pub(crate) team: Members,
    pub(crate) world: Members,
}

impl<E: Engine> Context<E> {
    /// # Safety
    /// Both teams must describe heaps and scratch spaces that `engine` can reach for as long as the context lives.
    #[doc(hidden)]
    #[inline(always)]
    pub unsafe fn new(engine: E, team: Members, world: Members) -> Self {
        Self { engine, team, world }
    }

    #[doc(hidden)]
    #[inline(always)]
    pub fn parts(&self) -> (&E, &Members, &Members) {
        (&self.engine, &self.team, &self.world)
    }

    #[doc(hidden)]
    #[inline(always)]
    pub fn owns(&self, addr: usize) -> bool {
        self.engine.owns(&self.world, addr)
    }

    /// This PE's number in the team.
    #[inline(always)]
    pub fn my_pe(&self) -> usize {
        self.team.my_pe as usize
    }

    /// The number of PEs in the team.
    #[inline(always)]
    pub fn n_pes(&self) -> usize {
        self.team.n_pes as usize
    }

    /// The PE after this one in a ring.
    #[inline(always)]
    pub fn next_pe(&self) -> usize {
        self.team.after(1) as usize
    }

    /// The PE before this one in a ring.
    #[inline(always)]
    pub fn prev_pe(&self) -> usize {
        self.team.after(self.team.n_pes - 1) as usize
    }

    /// The context's team, to pass to a kernel or to [`translate_pe`](Self::translate_pe).
    #[inline(always)]
    pub fn team(&self) -> TeamRef<'_> {
        TeamRef { members: self.team, team: PhantomData }
    }

    /// The number in team `to` of this team's PE `pe`, if it is in both.
    #[inline(always)]
    pub fn translate_pe(&self, pe: usize, to: TeamRef<'_>) -> Option<usize> {
        to.members.team_pe(self.team.world_pe(pe)?).filter(|_| self.owns(to.members.scratch))
    }

    /// Checks a call's arguments, which yields its job, and runs it.
    ///
    /// `plan` must build the job only from ranges that it has checked.
    #[inline(always)]
    pub(crate) fn perform<J: Job>(
        &self,
        call: Call,
        plan: impl FnOnce(Check<'_, E>) -> Result<J, Fault>,
    ) -> Result<u64, E::Error> {
        match plan(self.check(call)) {
            // SAFETY: the plan checked every range.
            Ok(job) => unsafe { self.engine.run(call, job) },
            Err(fault) => Err(self.engine.error(fault)),
        }
    }

    #[inline(always)]
    pub(crate) fn check(&self, call: Call) -> Check<'_, E> {
        Check { context: self, call }
    }
}

/// Turns a call's arguments into checked addresses.
pub(crate) struct Check<'c, E> {
    context: &'c Context<E>,
    pub call: Call,
}

impl<E: Engine> Check<'_, E> {
    #[inline(always)]
    pub fn pe(&self, pe: usize) -> Result<u32, Fault> {
        let n_pes = self.context.n_pes();
        self.call.require(pe < n_pes, Cause::BadPe { pe, n_pes })?;
        Ok(pe as u32)
    }

    /// The local side of a transfer.
    #[inline(always)]
    pub fn local(&self, local: Local) -> Result<Local, Fault> {
        self.call.require(local.private || self.context.owns(local.addr), Cause::Foreign)?;
        Ok(local)
    }

    /// The first `count` elements of the local side.
    #[inline(always)]
    pub fn prefix<T>(&self, local: Local, count: usize) -> Result<Local, Fault> {
        self.call.fits(count, local.count::<T>())?;
        self.local(local.part(0, count * size_of::<T>()))
    }

    /// This PE's copy of the first `count` elements.
    #[inline(always)]
    pub fn own<T: Element>(&self, sym: Sym<'_, T>, count: usize) -> Result<Local, Fault> {
        self.call.fits(count, sym.len())?;
        self.local(sym.local().part(0, count * size_of::<T>()))
    }

    /// PE `pe`'s copy of the first `count` elements.
    #[inline(always)]
    pub fn remote<T: Element>(&self, sym: Sym<'_, T>, count: usize, pe: usize) -> Result<Local, Fault> {
        let own = self.own(sym, count)?;
        Ok(Local { addr: self.on(own.addr, pe)?, ..own })
    }

    /// The address of this PE's copy of an element.
    #[inline(always)]
    pub fn own_element<T: Element>(&self, At { sym, index }: At<'_, T>) -> Result<usize, Fault> {
        let len = sym.len();
        self.call.require(index < len, Cause::OutOfBounds { needed: index.saturating_add(1), len })?;
        let addr = self.local(sym.local())?.addr + index * size_of::<T>();
        // SAFETY: it is in this PE's heap.
        unsafe { core::hint::assert_unchecked(!Far::is(addr)) };
        Ok(addr)
    }

    /// The address of PE `pe`'s copy of an element.
    #[inline(always)]
    pub fn element<T: Element>(&self, at: At<'_, T>, pe: usize) -> Result<usize, Fault> {
        self.on(self.own_element(at)?, pe)
    }

    #[inline(always)]
    fn on(&self, addr: usize, pe: usize) -> Result<usize, Fault> {
        self.on_member(&self.context.team, addr, pe)
    }

    /// Where PE `pe` of `team` keeps what this PE keeps at `addr`: an address, or a [`Far`] one.
    #[inline(always)]
    pub fn on_member(&self, team: &Members, addr: usize, pe: usize) -> Result<usize, Fault> {
        if team.maps(pe) {
            let near = addr.wrapping_add_signed(self.context.engine.peer_offset(team.entry(pe as u32)));
            // SAFETY: it is in a mapped heap. Saying so leaves the test above as the only one.
            unsafe { core::hint::assert_unchecked(!Far::is(near)) };
            return Ok(near);
        }
        core::hint::cold_path();
        let (n_pes, pe_in_world) = (team.n_pes as usize, team.world_pe(pe).filter(|_| far::possible()));
        self.call.require(pe_in_world.is_some(), Cause::BadPe { pe, n_pes })?;
        Ok(Far { pe: pe_in_world.unwrap_or(0), offset: addr - self.context.world.scratch }.addr())
    }
}
