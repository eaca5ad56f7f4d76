//! Finds out why a collective does not end: its PEs have made different calls.

use std::sync::atomic::Ordering::Relaxed;

use parking_lot::Mutex;
use rocshmem_core::backend::{TeamState, Watch, Width, portable, scratch};
use rocshmem_core::{Call, Cause, Fault};

use crate::council;
use crate::pe::{Pe, Space};
use crate::team::{SLOTS, Shape};

/// Nanoseconds between two looks. A PE that has only just finished a collective can seem to be in
/// another, so a mismatch counts once two looks agree.
const LOOK_EVERY: u64 = 250_000_000;

#[derive(Clone, Copy, PartialEq, Eq)]
struct Sighting {
    fault: Fault,
    /// This PE's state, which tells one collective from the next.
    state: TeamState,
    certain: bool,
}

pub(crate) struct Mismatches {
    /// The team that each slot last had.
    teams: Mutex<[Option<Shape>; SLOTS]>,
    /// The time of the next look, and what the last one saw.
    suspicion: Mutex<(u64, Option<Sighting>)>,
}

impl Default for Mismatches {
    fn default() -> Self {
        Self { teams: Mutex::new([None; SLOTS]), suspicion: Mutex::default() }
    }
}

impl Mismatches {
    pub fn watch(&self, slot: usize, shape: Shape) {
        self.teams.lock()[slot] = Some(shape);
    }
}

/// Why PE `pe`'s `call` of `sent` bytes does not go with this PE's `own` call of `expected` bytes.
pub(crate) fn difference(pe: usize, (own, expected): (Call, usize), (call, sent): (Call, usize)) -> Cause {
    match () {
        () if call != own => Cause::Skipped { pe, call },
        () if sent != expected => Cause::LengthsDiffer { pe, theirs: sent },
        () => Cause::ArgumentsDiffer { pe },
    }
}

impl Pe {
    /// Fails the job if PEs wait for each other in different collectives, and returns what only
    /// seems so. A long wait calls it.
    pub fn look_for_mismatch(&self, now: u64) -> Option<Cause> {
        let (next_look, last) = &mut *self.mismatches.suspicion.try_lock()?;
        if now >= *next_look {
            let teams = *self.mismatches.teams.lock();
            let seen = teams.iter().enumerate().find_map(|(slot, team)| self.mismatch_in(slot, (*team)?));
            if let Some(sighting) = seen.filter(|sighting| sighting.certain && seen == *last) {
                self.raise(sighting.fault);
            }
            (*next_look, *last) = (now + LOOK_EVERY, seen);
        }
        last.map(|sighting| sighting.fault.cause)
    }

    fn mismatch_in(&self, slot: usize, team: Shape) -> Option<Sighting> {
        let (near, me) = (team.near(self), self.number());
        let spans_nodes = near.n_pes != team.n_pes;
        let word = |space, pe, field| {
            // SAFETY: the words are in the team's scratch space, or across nodes in its seats, on a PE of this node.
            unsafe {
                let offset = match space {
                    _ if spans_nodes => crate::net::seat_offset(self, slot, space),
                    Space::Control => slot * council::room_bytes(self.control.n_pes),
                    Space::Heap => {
                        return self.memory.get()?.peek(self.heap_of(space, pe) + slot * scratch::BYTES + field);
                    }
                };
                Some(portable::load(self.heap_of(Space::Control, pe) + offset + field, Width::B8, Relaxed))
            }
        };
        let ours = TeamState(word(Space::Heap, me, scratch::STATE)?);
        let mut level =
            (0..near.n_pes).map(|pe| near.start.wrapping_add_signed(near.stride * pe as isize)).filter_map(|pe| {
                let theirs = TeamState(word(Space::Heap, pe, scratch::STATE)?);
                Some((pe, theirs, theirs.call().filter(|_| theirs.is_level_with(ours))?))
            });
        if let Some(own) = ours.call() {
            let (pe, _, call) = level.find(|(_, theirs, _)| !theirs.agrees_with(ours))?;
            let length = |pe| word(Space::Heap, pe, scratch::LENGTH).map(|bytes| bytes as usize);
            let fault = own.fault(difference(pe, (own, length(me)?), (call, length(pe)?)));
            return Some(Sighting { fault, state: ours, certain: true });
        }

        // Calls such as `alloc` meet in the control memory, so a PE that is in a barrier instead never notices them.
        let council = TeamState(word(Space::Control, me, scratch::STATE)?);
        let seated = |space| self.net.as_ref().filter(|_| spans_nodes).and_then(|net| net.seated(self, slot, space));
        let own = council.call().or_else(|| seated(Space::Control))?;
        // Work that is still queued may yet join the peer.
        if seated(Space::Heap).is_some() || self.gpu().is_some_and(|gpu| !gpu.sweep(self)) {
            return None;
        }
        let letter = || self.net.as_ref().filter(|_| spans_nodes)?.waiting_letter(slot);
        let (pe, call) = level.next().map(|(pe, _, call)| (pe, call)).or_else(letter)?;
        // So may a kernel that the library did not launch.
        let certain = self.gpu().is_none_or(|gpu| !gpu.has_foreign_work.load(Relaxed));
        Some(Sighting { fault: own.fault(Cause::Skipped { pe, call }), state: council, certain })
    }
}
