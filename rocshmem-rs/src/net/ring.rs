//! The host's end of the ring in which kernels post jobs; see the core's `relay`.

use std::ptr::copy_nonoverlapping;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Release};

use rocshmem_core::Call;
use rocshmem_core::backend::{Command, Job, Ring, Slot, phase};

use super::order::Order;
use super::origin::Origin;
use super::outbox::Outbox;
use crate::error::Result;
use crate::pe::{Pe, Space};

const BODY: usize = size_of::<Slot>() - std::mem::offset_of!(Slot, body);

/// A slot, for one lap.
#[derive(Clone, Copy)]
struct Place {
    slot: usize,
    free: u64,
}

impl Place {
    fn new(ring: Ring, ticket: u64) -> Self {
        let (slot, free) = ring.place(ticket);
        Self { slot, free }
    }

    fn slot(self) -> *mut Slot {
        self.slot as *mut Slot
    }

    fn turn(&self) -> &AtomicU64 {
        // SAFETY: the ring lies in the control memory, which outlives the network.
        unsafe { AtomicU64::from_ptr(&raw mut (*self.slot()).turn) }
    }

    fn phase(self) -> u64 {
        // Acquire: pairs with the kernel's release of `turn`.
        self.turn().load(Acquire).wrapping_sub(self.free)
    }

    fn pass(self, phase: u64) {
        self.turn().store(self.free + phase, Release);
    }

    fn body(self) -> *mut u8 {
        // SAFETY: it stays inside the slot.
        unsafe { (&raw mut (*self.slot()).body).cast() }
    }

    /// # Safety
    /// It must be the host's move.
    unsafe fn tell(self, phase: u64, value: u64, bytes: usize) {
        // SAFETY: the caller's promise.
        unsafe { ((*self.slot()).value, (*self.slot()).bytes) = (value, bytes as u64) };
        self.pass(phase);
    }
}

/// Reads the ring in ticket order.
pub(super) struct Reader {
    ring: Ring,
    pub next: u64,
}

/// A job that a kernel has posted.
pub(super) enum Posted {
    /// Its thread has gone on, or waits elsewhere.
    Sent(Call, Command),
    Asked(Caller),
}

impl Reader {
    pub fn new(ring: Ring) -> Self {
        Self { ring, next: 0 }
    }

    pub fn take(&mut self) -> Option<Posted> {
        let place = Place::new(self.ring, self.next);
        let phase = Some(place.phase()).filter(|&phase| phase == phase::SENT || phase == phase::ASKED)?;
        self.next += 1;
        // SAFETY: it is the host's move, and the kernel has written a job.
        let (call, command) = unsafe { (Call::numbered((*place.slot()).call), place.body().cast::<Command>().read()) };
        if phase == phase::ASKED {
            return Some(Posted::Asked(Caller::new(place, call, command)));
        }
        place.pass(phase::LAP);
        Some(Posted::Sent(call, command))
    }

    /// The ticket after the last job whose thread has gone on. One before it may not be posted yet.
    pub fn horizon(&self) -> u64 {
        let sent = |&ticket: &u64| Place::new(self.ring, ticket).phase() == phase::SENT;
        (self.next..self.next + Ring::SLOTS).rfind(sent).map_or(0, |ticket| ticket + 1)
    }
}

enum Step {
    /// The private range is being copied in.
    Read,
    Run(Order),
    /// It is being copied back, and this is the result.
    Write(u64),
}

/// A thread of a kernel that waits at its slot.
pub(super) struct Caller {
    place: Place,
    call: Call,
    command: Command,
    /// The address of the job's private range, if it has one, and its stand-in.
    private: usize,
    copy: Vec<u8>,
    written: bool,
    step: Step,
    /// The part of the copy that was last asked for.
    part: std::ops::Range<usize>,
}

impl Caller {
    fn new(place: Place, call: Call, mut command: Command) -> Self {
        let (mut private, mut copy, mut written) = (0, Vec::new(), false);
        command.locals(|local, is_written| {
            if local.private {
                (private, copy, written) = (local.addr, vec![0; local.bytes], is_written);
                local.addr = copy.as_mut_ptr() as usize;
            }
        });
        // A get overwrites all of it, but a strided one leaves gaps.
        let skipped = if written && matches!(command, Command::Transfer(_)) { copy.len() } else { 0 };
        Self { place, call, command, private, copy, written, step: Step::Read, part: skipped..skipped }
    }

    /// Takes the job as far as it can go now, and tells whether the thread has its result.
    pub fn advance(&mut self, pe: &Pe, origin: &mut Origin, outbox: &mut Outbox) -> Result<bool> {
        while self.place.phase() == phase::ASKED {
            let next = self.part.end..self.copy.len().min(self.part.end + BODY);
            let (body, theirs) = (self.place.body(), (self.private + next.start) as u64);
            // SAFETY: it is the host's move. The kernel vouches for the job, and waits until it is done.
            unsafe {
                match &mut self.step {
                    Step::Read => {
                        copy_nonoverlapping(body, self.copy.as_mut_ptr().add(self.part.start), self.part.len());
                        if next.is_empty() {
                            self.step = Step::Run(Order::new(pe, Space::Heap, self.call, self.command)?);
                        } else {
                            self.place.tell(phase::READ, theirs, next.len());
                        }
                        self.part = next;
                    }
                    Step::Run(order) => {
                        origin.advance(pe, outbox, order)?;
                        let Some(result) = order.result() else { break };
                        self.step = Step::Write(result);
                        if self.written {
                            self.part = 0..0;
                        }
                    }
                    Step::Write(result) if next.is_empty() => {
                        self.place.tell(phase::DONE, *result, 0);
                        return Ok(true);
                    }
                    Step::Write(_) => {
                        copy_nonoverlapping(self.copy.as_ptr().add(next.start), body, next.len());
                        self.place.tell(phase::WRITE, theirs, next.len());
                        self.part = next;
                    }
                }
            }
        }
        Ok(false)
    }
}
