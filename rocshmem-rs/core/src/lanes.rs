//! Scopes: the threads that do one operation together.

use core::marker::PhantomData;
use core::sync::atomic::Ordering;

use crate::arch::{Arch, Width};
use crate::copy::Crew;
use crate::fault::{Call, Cause, Fault};
use crate::status::{Patience, Trouble, Waiting};
use crate::tile::Tile;

/// A failed look at a variable: the value wanted and the value found.
pub(crate) type Miss = (u64, u64);

/// A scope, as a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs)]
pub enum Level {
    Thread,
    Wave,
    Workgroup,
}

/// Who makes a call together: [`Thread`], [`Wave`] or [`Workgroup`].
pub trait Scope: Copy {
    #[doc(hidden)]
    const LEVEL: Level;
}

/// One thread calls on its own.
#[derive(Clone, Copy, Debug)]
pub struct Thread;
/// Every lane of a wave (a warp) makes the same call with the same arguments.
#[derive(Clone, Copy, Debug)]
pub struct Wave;
/// Every thread of a workgroup (a block) makes the same call with the same arguments.
#[derive(Clone, Copy, Debug)]
pub struct Workgroup;

impl Scope for Thread {
    const LEVEL: Level = Level::Thread;
}
impl Scope for Wave {
    const LEVEL: Level = Level::Wave;
}
impl Scope for Workgroup {
    const LEVEL: Level = Level::Workgroup;
}

/// Lanes in the calling thread's wave. The last wave of a workgroup may be partial.
#[inline(always)]
pub(crate) fn wave_lanes(arch: impl Arch) -> u32 {
    let first = arch.thread() - arch.thread() % arch.wave_size();
    arch.wave_size().min(arch.threads() - first)
}

/// `try_for_each`, which the host's compiler would leave out of line, with all that `step` uses copied to the stack.
#[inline(always)]
pub(crate) fn try_each<T>(
    items: impl Iterator<Item = T>,
    mut step: impl FnMut(T) -> Result<(), Fault>,
) -> Result<(), Fault> {
    for item in items {
        step(item)?;
    }
    Ok(())
}

/// The part of a job that one launch does.
///
/// A large collective is three launches, so that workgroups which never wait can move its data.
/// Peers cannot tell them from one launch that does the whole.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u32)]
pub enum Stage {
    /// All of it.
    Whole,
    /// A collective up to its first barrier.
    Open,
    /// The data, which every workgroup of the grid shares.
    Data,
    /// A collective from its second barrier on.
    Close,
}

/// One lane's view of the group that is making `call`.
#[derive(Clone, Copy)]
pub struct Lanes<A, S> {
    pub(crate) arch: A,
    pub(crate) call: Call,
    pub(crate) stage: Stage,
    scope: PhantomData<S>,
}

impl<A: Arch> Lanes<A, Workgroup> {
    /// The lanes of a launch that does `stage` of a job. Only a job with some `bulk` has stages.
    #[inline(always)]
    pub fn staged(arch: A, call: Call, stage: Stage) -> Self {
        Self { stage, ..Self::new(arch, call) }
    }
}

impl<A: Arch, S: Scope> Lanes<A, S> {
    /// The lanes of scope `S` around the calling thread.
    #[inline(always)]
    pub fn new(arch: A, call: Call) -> Self {
        Self { arch, call, stage: Stage::Whole, scope: PhantomData }
    }

    #[inline(always)]
    pub(crate) fn does(self, stage: Stage) -> bool {
        self.stage == Stage::Whole || self.stage == stage
    }

    #[inline(always)]
    pub(crate) fn crew(self) -> Crew {
        let arch = self.arch;
        match S::LEVEL {
            Level::Thread => Crew { lane: 0, lanes: 1, row: 1 },
            Level::Wave => Crew { lane: arch.thread() % arch.wave_size(), lanes: wave_lanes(arch), row: A::Tile::ROW },
            Level::Workgroup if self.stage == Stage::Data => Crew {
                lane: arch.workgroup() * arch.threads() + arch.thread(),
                lanes: arch.workgroups() * arch.threads(),
                row: A::Tile::ROW,
            },
            Level::Workgroup => Crew { lane: arch.thread(), lanes: arch.threads(), row: A::Tile::ROW },
        }
    }

    #[inline(always)]
    pub(crate) fn leads(self) -> bool {
        self.crew().lane == 0
    }

    /// The group's barrier. It orders memory among the lanes.
    #[inline(always)]
    pub(crate) fn sync(self) {
        match S::LEVEL {
            Level::Thread => {}
            Level::Wave => self.arch.wave_sync(),
            Level::Workgroup => self.arch.workgroup_sync(),
        }
    }

    /// A barrier that tells whether every lane comes, and passes true.
    #[inline(always)]
    pub(crate) fn all(self, vote: bool) -> bool {
        match S::LEVEL {
            Level::Thread => vote,
            Level::Wave => {
                // A vote alone orders no memory.
                self.sync();
                self.arch.wave_ballot(vote).count_ones() == self.crew().lanes
            }
            Level::Workgroup => self.arch.workgroup_all(vote),
        }
    }

    /// A barrier that returns the value that lane 0 passes.
    #[inline(always)]
    pub(crate) fn share(self, value: u64) -> u64 {
        match S::LEVEL {
            Level::Thread => value,
            Level::Wave => {
                self.sync();
                self.arch.wave_shuffle(value, 0)
            }
            Level::Workgroup => self.arch.workgroup_share(value),
        }
    }

    /// A barrier after which every lane fails if one has, so that none goes on with partial data.
    #[inline(always)]
    pub(crate) fn all_ok<T>(self, outcome: Result<T, Fault>) -> Result<T, Fault> {
        let all_ok = self.all(outcome.is_ok());
        let value = outcome?;
        self.call.require(all_ok, Cause::JobFailed)?;
        Ok(value)
    }

    /// Lane 0 does `work`, and every lane gets its outcome.
    #[inline(always)]
    pub(crate) fn once(self, work: impl FnOnce() -> Result<u64, Fault>) -> Result<u64, Fault> {
        let value = self.all_ok(if self.leads() { work() } else { Ok(0) })?;
        Ok(self.share(value))
    }

    /// Repeats `probe` until it succeeds. A miss gives the value wanted and the value found.
    #[inline(always)]
    pub(crate) fn poll<T>(self, mut probe: impl FnMut() -> Result<T, Miss>) -> Result<T, Fault> {
        let mut patience = Patience::default();
        loop {
            match probe() {
                Ok(value) => return Ok(value),
                Err((wanted, found)) => self.arch.pause(&mut patience, Waiting { call: self.call, wanted, found })?,
            }
        }
    }

    /// A [`poll`](Self::poll) if `blocking`, and otherwise one try. A miss then fails if a wait
    /// would, so that a loop of tests ends with the job.
    #[inline(always)]
    pub(crate) fn attempt<T>(
        self,
        blocking: bool,
        mut probe: impl FnMut() -> Result<T, Miss>,
    ) -> Result<Result<T, Miss>, Fault> {
        let mut trouble = Trouble::default();
        let outcome = self.poll(|| {
            loop {
                let outcome = probe();
                if blocking || outcome.is_ok() {
                    return outcome.map(Ok);
                }
                // A PE may have written just before it went, so trouble means one more try.
                if trouble != Trouble::default() {
                    return Ok(outcome);
                }
                trouble = self.arch.glance();
                if trouble == Trouble::default() {
                    return Ok(outcome);
                }
            }
        })?;
        if outcome.is_err() {
            trouble.refuse(self.call)?;
        }
        Ok(outcome)
    }

    /// Waits until the word at `addr` is `ready`, and acquires what its writer released.
    #[inline(always)]
    pub(crate) unsafe fn await_word(
        self,
        addr: usize,
        width: Width,
        wanted: u64,
        ready: impl Fn(u64) -> bool,
    ) -> Result<u64, Fault> {
        self.poll(|| {
            // SAFETY: the caller vouches for the word.
            let found = unsafe { self.arch.load(addr, width, Ordering::Acquire) };
            if ready(found) { Ok(found) } else { Err((wanted, found)) }
        })
    }
}
