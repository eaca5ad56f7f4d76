//! All that is in flight. Whichever thread holds the engine moves it on.

use super::collective::Proxies;
use super::fabric::Fabric;
use super::inbox::{Inbox, Target};
use super::order::{Order, blind_access};
use super::origin::Origin;
use super::outbox::Outbox;

use super::Net;
use super::ring::{Caller, Posted, Reader};
use crate::error::Result;
use crate::pe::{Pe, Space};

pub(super) struct Engine {
    outbox: Outbox,
    origin: Origin,
    inbox: Inbox,
    pub ring: Reader,
    callers: Vec<Caller>,
    proxies: Proxies,
}

impl Engine {
    pub fn new(fabric: Box<dyn Fabric>, n_pes: usize, ring: Reader) -> Self {
        let (origin, inbox, callers, proxies) = Default::default();
        Self { outbox: Outbox::new(fabric, n_pes), origin, inbox, ring, callers, proxies }
    }

    /// Whether the fabric or a kernel is in the middle of something.
    pub fn is_busy(&self) -> bool {
        self.outbox.load != 0 || !self.inbox.is_empty() || !self.callers.is_empty()
    }

    /// Moves the host threads' queue to the outbox, and tells whether there is room for more.
    ///
    /// It comes before anything else is sent, which may have been issued after the queue's accesses.
    fn catch_up(&mut self, net: &Net) -> bool {
        let has_room = self.origin.has_room(&self.outbox);
        if has_room {
            for access in (0..net.queue.len()).map_while(|_| net.queue.pop()) {
                self.origin.access(&mut self.outbox, Space::Heap, access, None);
            }
        }
        has_room
    }

    /// Sends what there is room for of a host thread's order, and tells whether there was a piece.
    ///
    /// # Safety
    /// The promise made to [`Order::new`].
    pub unsafe fn advance(&mut self, net: &Net, pe: &Pe, order: &mut Order) -> Result<bool> {
        // SAFETY: the caller's promise.
        Ok(self.catch_up(net) && unsafe { self.origin.advance(pe, &mut self.outbox, order) }?)
    }

    pub fn flush(&mut self, net: &Net) -> bool {
        self.catch_up(net);
        self.outbox.flush()
    }

    /// Does what can be done without waiting, and tells whether there was anything.
    pub fn poll(&mut self, net: &Net, pe: &Pe) -> Result<bool> {
        let sent = self.serve_kernels(net, pe)? | self.flush(net);
        let Self { outbox, origin, inbox, .. } = self;
        let received = inbox.serve(&mut Target { pe, outbox, origin, post: &net.post })?;
        Ok(sent | received | outbox.flush() | outbox.reap())
    }

    fn serve_kernels(&mut self, net: &Net, pe: &Pe) -> Result<bool> {
        let before = (self.ring.next, self.callers.len());
        // With no room the ring fills, and the kernels wait.
        while self.origin.has_room(&self.outbox)
            && let Some(posted) = self.ring.take()
        {
            self.catch_up(net);
            match posted {
                Posted::Asked(caller) => self.callers.push(caller),
                Posted::Sent(call, command) => match blind_access(&command) {
                    Some(access) => self.origin.access(&mut self.outbox, Space::Heap, access, None),
                    None => self.proxies.run(pe, call, command)?,
                },
            }
        }
        let mut index = 0;
        while let Some(caller) = self.callers.get_mut(index) {
            if caller.advance(pe, &mut self.origin, &mut self.outbox)? {
                self.callers.swap_remove(index);
            } else {
                index += 1;
            }
        }
        Ok(before != (self.ring.next, self.callers.len()))
    }

    /// Sends what is left, and unless this PE has `finalized`, tells the other nodes why it stops.
    pub fn stop(mut self, net: &Net, pe: &Pe, finalized: bool) {
        self.flush(net);
        let failure = pe.control.failure_words();
        // A PE that only hears of a failure leaves the telling to the one that failed.
        if !finalized && failure.is_none_or(|(culprit, _)| culprit == pe.number()) {
            self.outbox.say_farewell(&pe.control.node, failure.map(|(_, words)| words));
        }
        if !self.outbox.empty_out(finalized) || !self.inbox.is_empty() {
            // The fabric may still use these buffers, and the heap.
            std::mem::forget((self, net.owner.upgrade()));
        }
    }
}
