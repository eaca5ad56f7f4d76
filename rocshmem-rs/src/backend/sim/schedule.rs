//! The scheduler of one PE's lanes.

use std::cell::Cell;
use std::io;

use corosensei::stack::DefaultStack;
use corosensei::{Coroutine, CoroutineResult, Yielder};
use fastrand::Rng;
use rocshmem_core::backend::{Level, Members, Waiting, run_kernel};
use rocshmem_core::{Call, Cause, Fault, Kernel};

use super::lane::{Lane, Meeting, Purpose, Resume, Stop};
use crate::module::Grid;
use crate::pe::Pe;

/// Only the pages that a lane touches take memory.
const STACK_BYTES: usize = 512 << 10;

/// How a turn ended.
pub(super) enum Turn {
    Progressed,
    /// Every lane that can run has only polled again; this is what one of them waits for.
    Stalled(Waiting),
    Finished,
}

struct Thread {
    /// `None` once it has returned.
    coroutine: Option<Coroutine<Resume, Stop, Result<(), Fault>>>,
    meeting: Option<Meeting>,
    reply: Option<u64>,
    /// It has polled, and has not met or begun another wait since.
    waiting: Option<Waiting>,
}

#[derive(Default)]
struct Workgroup {
    threads: Vec<Thread>,
    running: usize,
    /// Lanes at a meeting of each wave, and last of the whole workgroup.
    arrived: Vec<usize>,
}

/// A thread: the place of its workgroup, and its index there.
type Id = (usize, usize);

pub(super) struct Scheduler<'a, K> {
    pe: &'a Pe,
    world: Members,
    grid: Grid,
    kernel: K,
    random: Rng,
    /// The resident workgroups. A place is free when none of its threads is running.
    places: Vec<Workgroup>,
    next_workgroup: u32,
    ready: Vec<Id>,
    /// Lanes whose poll failed. They poll again in the next turn.
    polling: Vec<Id>,
    /// A lane that sits out this many more turns. An even choice would never leave one far behind.
    held: Option<(Id, u32)>,
    spare_stacks: Vec<DefaultStack>,
}

impl<'a, K: Kernel> Scheduler<'a, K> {
    /// # Safety
    /// `world` and the kernel's arguments must belong to `pe`.
    pub unsafe fn new(pe: &'a Pe, world: Members, grid: Grid, kernel: K, random: Rng) -> Self {
        let resident = super::capacity(grid.threads, world.n_pes as usize).min(grid.workgroups);
        let places = (0..resident).map(|_| Workgroup::default()).collect();
        let (ready, polling, spare_stacks) = Default::default();
        Self { pe, world, grid, kernel, random, places, next_workgroup: 0, ready, polling, held: None, spare_stacks }
    }

    /// Starts the next workgroups, in order, wherever there is room.
    pub fn admit(&mut self) -> io::Result<()> {
        let (threads, wave_size) = (self.grid.threads, self.pe.settings.sim_wave_size);
        for place in 0..self.places.len() {
            if self.next_workgroup == self.grid.workgroups {
                break;
            }
            if self.places[place].running == 0 {
                let started =
                    (0..threads).map(|thread| self.start(self.next_workgroup, thread)).collect::<Result<_, _>>()?;
                let arrived = vec![0; threads.div_ceil(wave_size) as usize + 1];
                self.places[place] = Workgroup { threads: started, running: threads as usize, arrived };
                self.ready.extend((0..threads as usize).map(|thread| (place, thread)));
                self.next_workgroup += 1;
            }
        }
        Ok(())
    }

    fn start(&mut self, workgroup: u32, thread: u32) -> io::Result<Thread> {
        let stack = self.spare_stacks.pop().map_or_else(|| DefaultStack::new(STACK_BYTES), Ok)?;
        let Self { pe, world, grid, kernel, .. } = *self;
        let body = Box::new(move |yielder: &Yielder<Resume, Stop>, first: Resume| {
            let accesses = Cell::new(first.accesses);
            let (writing, calls) = Default::default();
            let lane = Lane { yielder, pe, grid, workgroup, thread, accesses, writing, calls };
            // SAFETY: the promise made to `new`.
            unsafe { run_kernel(&lane, world, kernel) }
        });
        // SAFETY: the scheduler owns the coroutine, and does not outlive what the body borrows.
        let coroutine = Some(unsafe { Coroutine::with_stack_unchecked(stack, body) });
        Ok(Thread { coroutine, meeting: None, reply: None, waiting: None })
    }

    /// Runs a random number of steps.
    pub fn turn(&mut self) -> Result<Turn, Fault> {
        self.ready.append(&mut self.polling);
        let mut progressed = self.held.is_some();
        match &mut self.held {
            Some((_, 0)) => self.ready.extend(self.held.take().map(|(id, _)| id)),
            Some((_, turns)) => *turns -= 1,
            None => {}
        }
        // Short turns interleave the PEs finely; long ones get bulk work done between hand-offs.
        let most = (2 * self.ready.len() + 32) << self.random.u32(..8).saturating_sub(4).pow(2);
        for _ in 0..self.random.usize(1..=most) {
            if self.ready.is_empty() {
                break;
            }
            let id = self.ready.swap_remove(self.random.usize(..self.ready.len()));
            progressed |= self.step(id)?;
        }

        let stuck = self.places.iter().find(|workgroup| workgroup.running != 0);
        match (self.ready.iter().chain(&self.polling).next(), stuck) {
            _ if self.held.is_some() => Ok(Turn::Progressed),
            (None, None) if self.next_workgroup == self.grid.workgroups => Ok(Turn::Finished),
            (None, Some(workgroup)) => Err(self.absentee(workgroup)),
            (Some(&(place, thread)), _) if !progressed => {
                Ok(self.places[place].threads[thread].waiting.map_or(Turn::Progressed, Turn::Stalled))
            }
            _ => Ok(Turn::Progressed),
        }
    }

    /// Resumes one lane, and tells whether it did more than poll again.
    fn step(&mut self, id @ (place, index): Id) -> Result<bool, Fault> {
        let workgroup = &mut self.places[place];
        let thread = &mut workgroup.threads[index];
        // Mostly short steps, which interleave finely, and some long ones, which let a lane run far ahead.
        let accesses = (1 << self.random.u32(..8)) >> 1;
        let reply = thread.reply.take().unwrap_or_else(|| self.random.u64(..));
        let coroutine = thread.coroutine.as_mut().expect("a ready lane has not returned");
        let was_waiting = thread.waiting.take();
        match coroutine.resume(Resume { accesses, reply }) {
            CoroutineResult::Yield(Stop::Preempted { writing }) => {
                // A poll is made of loads, so a lane that was waiting is still waiting until it does more.
                thread.waiting = was_waiting.filter(|_| !writing);
                if writing && self.held.is_none() && !self.ready.is_empty() && self.random.u8(..8) == 0 {
                    self.held = Some((id, 1 << self.random.u32(..6)));
                } else {
                    self.ready.push(id);
                }
                return Ok(thread.waiting.is_none());
            }
            CoroutineResult::Yield(Stop::Polling { waiting, first }) => {
                thread.waiting = Some(waiting);
                self.polling.push(id);
                return Ok(first);
            }
            CoroutineResult::Yield(Stop::Meeting(meeting)) => {
                thread.meeting = Some(meeting);
                self.arrive(id, meeting)?;
            }
            CoroutineResult::Return(outcome) => {
                self.spare_stacks.extend(thread.coroutine.take().map(Coroutine::into_stack));
                workgroup.running -= 1;
                // Lanes that only follow a failed one return at about the same time; its fault is the one to report.
                if !outcome.is_err_and(|fault| fault.cause == Cause::JobFailed) {
                    outcome?;
                }
            }
        }
        Ok(true)
    }

    /// Holds the meeting, if this lane is the last of its group to come.
    fn arrive(&mut self, (place, index): Id, meeting: Meeting) -> Result<(), Fault> {
        let lanes = self.group_of(index, meeting.level);
        let Workgroup { threads, arrived, .. } = &mut self.places[place];
        let group = if meeting.level == Level::Wave {
            index / self.pe.settings.sim_wave_size as usize
        } else {
            arrived.len() - 1
        };
        arrived[group] += 1;
        if arrived[group] < lanes.len() {
            return Ok(());
        }
        arrived[group] = 0;

        let all: Vec<_> = threads[lanes.clone()].iter_mut().filter_map(|thread| thread.meeting.take()).collect();
        if let Some(other) = all.iter().position(|other| (other.purpose, other.call) != (all[0].purpose, all[0].call)) {
            return Err(divergent(lanes.start, lanes.start + other));
        }
        let votes =
            all.iter().enumerate().fold(0, |votes, (lane, vote)| votes | u64::from(vote.value != 0) << (lane % 64));
        for (thread, own) in lanes.zip(&all) {
            threads[thread].reply =
                Some(if own.purpose == Purpose::Exchange { all[own.from as usize].value } else { votes });
            self.ready.push((place, thread));
        }
        Ok(())
    }

    fn group_of(&self, index: usize, level: Level) -> std::ops::Range<usize> {
        let threads = self.grid.threads as usize;
        let size = if level == Level::Wave { self.pe.settings.sim_wave_size as usize } else { threads };
        let first = index / size * size;
        first..threads.min(first + size)
    }

    /// In a workgroup where no lane can run, a lane at a meeting and one that will never come to it.
    fn absentee(&self, workgroup: &Workgroup) -> Fault {
        let level_of = |index: usize| workgroup.threads[index].meeting.map(|meeting| meeting.level);
        let (thread, level) = (0..workgroup.threads.len())
            .find_map(|index| Some((index, level_of(index)?)))
            .expect("a lane that cannot run is at a meeting");
        divergent(thread, self.group_of(thread, level).find(|&other| level_of(other) != Some(level)).unwrap_or(thread))
    }
}

fn divergent(thread: usize, other: usize) -> Fault {
    Call::launch.fault(Cause::Divergent { thread, other })
}
