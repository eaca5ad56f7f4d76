//! The processor that one simulated lane sees.

use std::cell::Cell;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};
use std::sync::atomic::Ordering;

use corosensei::Yielder;
use rocshmem_core::backend::{Chunk, Command, Level, Patience, Rmw, Trouble, Waiting, Watch, Width, portable};
use rocshmem_core::{Arch, Call, Fault};

use crate::module::Grid;
use crate::pe::Pe;
use crate::watch::now;

/// What a group does when its lanes meet.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Purpose {
    Sync,
    /// Every lane gets one bit for each lane that brought a value other than 0.
    Vote,
    /// Every lane gets the value of the lane that it names.
    Exchange,
}

/// One lane's arrival at a group operation.
#[derive(Clone, Copy, Debug)]
pub(super) struct Meeting {
    pub level: Level,
    pub purpose: Purpose,
    /// A digest of the call that the lane is in.
    pub call: u64,
    pub value: u64,
    pub from: u32,
}

/// Why a lane hands control back.
pub(super) enum Stop {
    /// Its accesses for this step are used up. It is `writing` if it has stored since its last failed poll.
    Preempted {
        writing: bool,
    },
    /// A poll failed, for the `first` time in this wait or not.
    Polling {
        waiting: Waiting,
        first: bool,
    },
    Meeting(Meeting),
}

/// What a lane is resumed with.
#[derive(Clone, Copy)]
pub(super) struct Resume {
    /// Memory accesses that it may make before it is preempted.
    pub accesses: u32,
    /// The result of the meeting that it stopped at, or else a random number.
    pub reply: u64,
}

/// A lane's state. It lives on the lane's own stack.
pub(super) struct Lane<'a> {
    pub yielder: &'a Yielder<Resume, Stop>,
    pub pe: &'a Pe,
    pub grid: Grid,
    pub workgroup: u32,
    pub thread: u32,
    pub accesses: Cell<u32>,
    pub writing: Cell<bool>,
    /// The digests of its latest wave and workgroup calls, until their first meeting.
    pub calls: [Cell<u64>; 3],
}

impl Lane<'_> {
    fn stop(&self, why: Stop) -> u64 {
        let Resume { accesses, reply } = self.yielder.suspend(why);
        self.accesses.set(accesses);
        reply
    }

    fn meet(&self, level: Level, purpose: Purpose, value: u64, from: u32) -> u64 {
        self.stop(Stop::Meeting(Meeting { level, purpose, call: self.calls[level as usize].take(), value, from }))
    }

    /// Comes before every memory access.
    #[inline]
    fn access(&self, addr: usize, bytes: usize) {
        assert!(addr.is_multiple_of(bytes), "a GPU would fault on this misaligned access of {bytes} bytes");
        match self.accesses.get().checked_sub(1) {
            Some(left) => self.accesses.set(left),
            None => drop(self.noise()),
        }
    }
}

// SAFETY: accesses are Rust's atomics, and the scheduler holds each lane at a meeting until its whole group is there.
unsafe impl Arch for &Lane<'_> {
    type Tile = Chunk;

    fn thread(self) -> u32 {
        self.thread
    }
    fn threads(self) -> u32 {
        self.grid.threads
    }
    fn workgroup(self) -> u32 {
        self.workgroup
    }
    fn workgroups(self) -> u32 {
        self.grid.workgroups
    }
    fn wave_size(self) -> u32 {
        self.pe.settings.sim_wave_size
    }

    fn wave_sync(self) {
        self.meet(Level::Wave, Purpose::Sync, 0, 0);
    }
    fn wave_ballot(self, vote: bool) -> u64 {
        self.meet(Level::Wave, Purpose::Vote, vote.into(), 0)
    }
    fn wave_shuffle(self, value: u64, lane: u32) -> u64 {
        self.meet(Level::Wave, Purpose::Exchange, value, lane)
    }
    fn workgroup_sync(self) {
        self.meet(Level::Workgroup, Purpose::Sync, 0, 0);
    }
    fn workgroup_all(self, vote: bool) -> bool {
        self.meet(Level::Workgroup, Purpose::Vote, (!vote).into(), 0) == 0
    }
    fn workgroup_share(self, value: u64) -> u64 {
        self.meet(Level::Workgroup, Purpose::Exchange, value, 0)
    }
    fn expect_uniform(self, level: Level, work: &impl Hash) {
        if level != Level::Thread {
            self.calls[level as usize].set(BuildHasherDefault::<DefaultHasher>::new().hash_one(work));
        }
    }

    fn pause(self, patience: &mut Patience, waiting: Waiting) -> Result<(), Fault> {
        patience.polls = patience.polls.wrapping_add(1);
        if patience.polls.is_multiple_of(64) {
            self.pe.review(patience, waiting)?;
        }
        self.writing.set(false);
        self.stop(Stop::Polling { waiting, first: patience.polls == 1 });
        Ok(())
    }
    fn glance(self) -> Trouble {
        self.pe.glance()
    }
    fn faulted(self, fault: Fault) {
        self.pe.raise(fault);
    }
    fn clock(self) -> u64 {
        now()
    }
    unsafe fn relay(self, call: Call, command: &Command) -> Result<u64, Fault> {
        // SAFETY: the caller vouches for the job, and the ring is this PE's.
        unsafe { self.pe.control.status().ring.post(self, call, command) }
    }
    fn noise(self) -> u64 {
        self.stop(Stop::Preempted { writing: self.writing.get() })
    }

    unsafe fn load(self, addr: usize, width: Width, order: Ordering) -> u64 {
        self.access(addr, width as usize);
        // SAFETY: the caller's promise.
        unsafe { portable::load(addr, width, order) }
    }
    unsafe fn store(self, addr: usize, width: Width, value: u64) {
        self.writing.set(true);
        self.access(addr, width as usize);
        // SAFETY: the caller's promise.
        unsafe { portable::store(addr, width, value) }
    }
    unsafe fn rmw(self, addr: usize, width: Width, op: Rmw, value: u64, expected: u64) -> u64 {
        self.writing.set(true);
        self.access(addr, width as usize);
        // SAFETY: the caller's promise.
        unsafe { portable::rmw(addr, width, op, value, expected) }
    }
    unsafe fn load_wide(self, addr: usize) -> Chunk {
        self.access(addr, 16);
        // SAFETY: the caller's promise.
        unsafe { (addr as *const Chunk).read_volatile() }
    }
    unsafe fn store_wide(self, addr: usize, value: Chunk) {
        self.writing.set(true);
        self.access(addr, 16);
        // SAFETY: the caller's promise.
        unsafe { (addr as *mut Chunk).write_volatile(value) }
    }
}
