//! Collectives of a team that spans nodes.
//!
//! The members on a node meet in the control memory, and show their jobs to the first of them. That
//! leader reads their sources, exchanges with the other nodes' leaders, and writes their results.

mod fold;
mod leaders;
mod moves;
mod post;
mod proxies;

use std::mem::MaybeUninit;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Release};

use bytemuck::{Pod, Zeroable};
use leaders::Leaders;
pub(super) use post::Post;
pub(super) use proxies::Proxies;
use rocshmem_core::backend::{Barrier, Command, Job, Local, Members, Rows, Width, portable, scratch};
use rocshmem_core::{Call, Cause};

use super::side::Side;
use crate::council;
use crate::error::Result;
use crate::pe::{Pe, Space};
use crate::team::{Shape, WORLD_SLOT};

/// One member's place at its node's meeting.
#[repr(C, align(128))]
struct Seat {
    /// As much of a team's scratch space as a barrier uses.
    scratch: [u8; scratch::INBOXES],
    taken: AtomicBool,
    call: MaybeUninit<Call>,
    command: MaybeUninit<Command>,
    /// Where the member's heap starts in its own process.
    base: usize,
    result: u64,
}

/// The room that a team needs in each control heap: a seat for the collectives on each kind of heap.
pub(crate) const MEETINGS_BYTES: usize = 2 * size_of::<Seat>();

/// What all members' calls must have in common.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Signature {
    call: u64,
    bytes: usize,
    /// The root, the element size or the operator.
    detail: u64,
}

impl Signature {
    fn new(space: Space, call: Call, command: &Command) -> Self {
        let (bytes, detail) = match *command {
            Command::Gather(job) => (job.bytes, job.root.into()),
            Command::Alltoalls(job) => (moves::strided_sides(job).map_or(0, |[dst, _]| dst.block * dst.count), 0),
            Command::Varied(job) => (0, job.unit as u64),
            Command::Fold(job) => {
                (job.bytes, (job.mode as u64) << 16 | (job.combine.kind() as u64) << 8 | job.combine.op() as u64)
            }
            _ => (0, 0),
        };
        // A council compares its calls by itself.
        let call = if space == Space::Control { Call::barrier } else { call };
        Self { call: call as u64, bytes, detail }
    }

    fn of_letter(letter: &[u8]) -> Option<Self> {
        bytemuck::try_pod_read_unaligned(letter.get(8..8 + size_of::<Self>())?).ok()
    }

    /// Fails the job unless PE `other` has the same.
    fn expect(self, pe: &Pe, call: Call, other: usize, theirs: Self) -> Result<()> {
        let family = |call| if call == Call::barrier_all as u64 { Call::barrier as u64 } else { call };
        Err(pe.fail(call.fault(if family(theirs.call) != family(self.call) {
            Cause::Skipped { pe: other, call: Call::numbered(theirs.call) }
        } else if theirs.bytes != self.bytes {
            Cause::CountsDiffer { sent: theirs.bytes, expected: self.bytes }
        } else if theirs.detail != self.detail {
            Cause::ArgumentsDiffer { pe: other }
        } else {
            return Ok(());
        })))
    }
}

/// A member on this node, as its leader sees it.
struct Member<'a, J> {
    pe: &'a Pe,
    space: Space,
    call: Call,
    /// Its number in the team.
    number: usize,
    job: J,
    /// From an address in its job to where the leader maps it.
    shift: usize,
}

impl<J> Member<'_, J> {
    fn side(&self, rows: Rows) -> Side {
        Side { space: self.space, rows: Rows { addr: rows.addr.wrapping_add(self.shift), ..rows }, private: false }
    }

    fn range(&self, range: Local) -> Side {
        self.side(Side::whole(self.space, range).rows)
    }

    /// # Safety
    /// The range must be one of the job's.
    unsafe fn read(&self, addr: usize, bytes: usize) -> Result<Vec<u8>> {
        // SAFETY: the caller's promise.
        unsafe { self.range(Local::heap(addr, bytes)).read(self.pe, self.call) }
    }

    /// # Safety
    /// The range must be one of the job's.
    unsafe fn write(&self, addr: usize, data: &[u8]) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { self.range(Local::heap(addr, data.len())).write(self.pe, self.call, data) }
    }
}

/// Takes this PE's part in a collective.
///
/// # Safety
/// Every range in the job must be valid.
pub(super) unsafe fn run(pe: &Pe, space: Space, call: Call, command: &Command) -> Result<u64> {
    let team = *command.team().expect("the job is a collective");
    let (base, control) = (pe.layout(space).expect("a team has a heap").base, pe.control.layout());
    let slot = (team.scratch - base)
        / if space == Space::Heap { scratch::BYTES } else { council::room_bytes(pe.control.n_pes) };
    let near = Shape::of(&team).near(pe);
    let meeting = near.members(pe, control, false, seat_offset(pe, slot, space));
    let seat = meeting.scratch as *mut Seat;
    // SAFETY: the seat is this PE's. Its leader uses it only between the two barriers.
    unsafe {
        if (*seat).taken.swap(true, Acquire) {
            return Err(pe.fail(call.fault(Cause::Concurrent)));
        }
        ((*seat).call, (*seat).command, (*seat).base) = (MaybeUninit::new(call), MaybeUninit::new(*command), base);
        pe.run(false, call, Barrier(meeting))?;
        if meeting.my_pe == 0 {
            lead(pe, space, call, command, 2 * slot + space as usize, meeting)?;
        }
        pe.run(false, call, Barrier(meeting))?;
        let result = (*seat).result;
        (*seat).taken.store(false, Release);
        Ok(result)
    }
}

fn seat_offset(pe: &Pe, slot: usize, space: Space) -> usize {
    (slot + 1) * council::room_bytes(pe.control.n_pes) - MEETINGS_BYTES + space as usize * size_of::<Seat>()
}

unsafe fn lead(pe: &Pe, space: Space, call: Call, command: &Command, channel: usize, meeting: Members) -> Result<()> {
    let (team, signature) = (*command.team().expect("the job is a collective"), Signature::new(space, call, command));
    let nodes: Vec<_> = pe.nodes.runs(team.start as usize, team.stride as isize, team.n_pes as usize).collect();
    let own = nodes.partition_point(|node| node.start < team.my_pe as usize);
    let leaders = Leaders { pe, call, team, channel, signature, nodes, own };
    let seats = (0..meeting.n_pes).map(|index| meeting.scratch.wrapping_add_signed(meeting.entry(index)) as *mut Seat);

    // SAFETY: every member has filled its seat and waits, and vouches for its job.
    unsafe {
        let mut members = Vec::new();
        for (number, seat) in (team.my_pe as usize..).zip(seats.clone()) {
            let (job, in_world) = ((*seat).command.assume_init(), team.world_pe(number).expect("it is a member"));
            signature.expect(pe, call, in_world, Signature::new(space, (*seat).call.assume_init(), &job))?;
            let shift = pe.heap_of(space, in_world).wrapping_sub((*seat).base);
            members.push(Member { pe, space, call, number, job, shift });
        }
        // Equal signatures mean jobs of one kind.
        macro_rules! all {
            ($kind:ident) => {
                &Vec::from_iter(members.into_iter().map(|Member { pe, space, call, number, job, shift }| {
                    let Command::$kind(job) = job else { unreachable!("the members made one call") };
                    Member { pe, space, call, number, job, shift }
                }))
            };
        }
        match command {
            Command::Gather(_) => moves::gather(&leaders, all!(Gather)),
            Command::Alltoalls(_) => moves::alltoalls(&leaders, all!(Alltoalls)),
            Command::Fold(_) => fold::fold(&leaders, all!(Fold)),
            Command::Varied(_) => {
                let received = moves::varied(&leaders, all!(Varied))?;
                seats.zip(received).for_each(|(seat, count)| (*seat).result = count as u64);
                Ok(())
            }
            _ => leaders.allgather(Vec::new()).map(drop),
        }
    }
}

impl super::Net {
    /// A PE that is in a collective of the world which this PE has not entered, and that call.
    pub fn skipped(&self, pe: &Pe) -> Option<Cause> {
        let offset = seat_offset(pe, WORLD_SLOT, Space::Heap);
        let seat = |other: usize| (pe.heap_of(Space::Control, other) + offset) as *const Seat;
        // SAFETY: each PE of the node has this seat, and its state word is only accessed atomically.
        unsafe {
            if (*seat(pe.number())).taken.load(Acquire) {
                return None;
            }
            pe.ahead(|other| Some(portable::load(seat(other) as usize + scratch::STATE, Width::B8, Acquire)))
        }
        .or_else(|| {
            let (pe, theirs) = self.post.peek(2 * WORLD_SLOT + Space::Heap as usize, Signature::of_letter)?;
            Some(Cause::Skipped { pe, call: Call::numbered(theirs.call) })
        })
    }
}
