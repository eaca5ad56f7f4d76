//! Barriers, and the bookkeeping that every collective shares.

use core::sync::atomic::Ordering::Release;

use crate::arch::{Arch, Rmw, Width};
use crate::context::{Context, Engine};
use crate::fault::{Call, Cause, Fault};
use crate::job::Job;
use crate::lanes::{Lanes, Scope, Stage};
use crate::packet::Mailbox;
use crate::team::{Members, scratch};

/// What an exchange adds to a team's state word.
pub const EXCHANGE: u32 = 1 << 8;

/// The call that a peer with state word `theirs` is in, if a PE with `ours` has not entered it.
pub fn call_ahead(ours: u64, theirs: u64) -> Option<Call> {
    (theirs & !0xfe == ours.wrapping_add(1)).then(|| Call::numbered(theirs >> 1 & 0x7f))
}

/// One PE's passage through one collective.
///
/// The team's state word is the same on every member between collectives. During one, bit 0 is
/// set and bits 1 to 7 name the call. The rest of the low half counts exchanges of packets, and the
/// high half counts barriers. It lives in the heap, so the host and kernels can take turns on a team.
pub(crate) struct Round<A, S> {
    pub lanes: Lanes<A, S>,
    pub team: Members,
    state: u64,
}

impl<A: Arch, S: Scope> Round<A, S> {
    /// Starts a collective. It is a barrier among the lanes.
    #[inline(always)]
    pub unsafe fn enter(lanes: Lanes<A, S>, team: Members) -> Result<Self, Fault> {
        let (mut state, opens) = (0, lanes.does(Stage::Open));
        if lanes.leads() {
            // SAFETY: the caller vouches for the team.
            state = unsafe {
                lanes.arch.rmw(team.scratch + scratch::STATE, Width::B8, Rmw::Or, (lanes.call as u64) << 1 | 1, 0)
            };
        }
        let state = lanes.share(state);
        lanes.call.require(state & 1 == 0 || !opens, Cause::Concurrent)?;
        // A later stage finds the word marked, and with the first barrier not yet counted.
        Ok(Self { lanes, team, state: if opens { state } else { (state & !0xff).wrapping_add(1 << 32) } })
    }

    /// Ends the collective. It is a barrier among the lanes.
    #[inline(always)]
    pub fn leave(self) -> Result<u64, Fault> {
        if self.lanes.leads() {
            // SAFETY: `enter`'s caller vouched for the team.
            unsafe { self.lanes.arch.store(self.team.scratch + scratch::STATE, Width::B8, self.state) };
        }
        self.lanes.sync();
        Ok(0)
    }

    /// A dissemination barrier of radix 8: one round up to 8 PEs, two up to 64. The lanes must
    /// have met since their last write, and have met again when it returns.
    #[inline(always)]
    pub fn barrier(&mut self) -> Result<(), Fault> {
        self.state = self.state.wrapping_add(1 << 32);
        let Self { lanes, team, state } = *self;
        let (arch, crew) = (lanes.arch, lanes.crew());
        let (mut span, mut flags) = (1, team.scratch + scratch::FLAGS);
        while span < team.n_pes {
            let peers = (scratch::FAN as u32).min((team.n_pes - 1) >> span.trailing_zeros()) as usize;
            if (crew.lane as usize) < peers {
                // Release: pairs with the acquire below, and passes on what earlier rounds acquired.
                arch.fence(Release);
            }
            for peer in crew.indices(peers) {
                let flag = team.on(arch, team.after((peer as u32 + 1) * span), flags + peer * scratch::LINE);
                // SAFETY: the flag is in a member's scratch space.
                unsafe { arch.store(flag, Width::B8, state) };
            }
            // A peer may already be in the next barrier, so a later value counts too.
            let arrived = |found: u64| found.wrapping_sub(state) as i64 >= 0;
            lanes.all_ok(crew.indices(peers).try_for_each(|peer| {
                // SAFETY: the flag is in this PE's scratch space.
                unsafe { lanes.await_word(flags + peer * scratch::LINE, Width::B8, state, arrived) }.map(drop)
            }))?;
            span *= scratch::FAN as u32 + 1;
            flags += scratch::FAN * scratch::LINE;
        }
        Ok(())
    }

    /// Runs `work` between two barriers: every source is ready before it, and free again after.
    #[inline(always)]
    pub fn between_barriers(mut self, work: impl FnOnce(&Self) -> Result<(), Fault>) -> Result<u64, Fault> {
        if self.lanes.does(Stage::Open) {
            self.barrier()?;
        }
        if self.lanes.does(Stage::Data) {
            self.lanes.all_ok(work(&self))?;
        }
        if !self.lanes.does(Stage::Close) {
            return Ok(0);
        }
        self.barrier()?;
        self.leave()
    }

    /// The mailbox on PE `receiver` for PE `sender`, in this exchange.
    #[inline(always)]
    pub fn mailbox(&self, sender: u32, receiver: u32) -> Mailbox {
        let own = self.inbox() + (sender * 2 * self.team.small) as usize;
        Mailbox { addr: self.team.on(self.lanes.arch, receiver, own), tag: self.state as u32 | 1 }
    }

    #[inline(always)]
    fn inbox(&self) -> usize {
        self.team.scratch + scratch::INBOXES + (self.state as u32 / EXCHANGE % 2) as usize * scratch::INBOX_BYTES
    }

    /// Ends a collective in which this PE has received packets from every member.
    ///
    /// Hearing from all is what makes two inboxes enough: no peer can start the exchange after next
    /// until this PE has started the next.
    #[inline(always)]
    pub fn finish_exchange(mut self, received: Result<(), Fault>) -> Result<u64, Fault> {
        let lanes = self.lanes;
        lanes.all_ok(received)?;
        if self.state as u32 >= (2 * EXCHANGE).wrapping_neg() {
            core::hint::cold_path();
            // Tags are about to repeat, so each inbox forgets its old ones after its last use.
            for word in lanes.crew().indices((self.team.n_pes * self.team.small / 4) as usize) {
                // SAFETY: the word is in this PE's inbox.
                unsafe { lanes.arch.store(self.inbox() + word * 8, Width::B8, 0) };
            }
            lanes.arch.fence(Release);
        }
        self.state = self.state.wrapping_add(EXCHANGE.into());
        self.leave()
    }
}

/// A barrier of a team.
#[derive(Clone, Copy, Hash)]
#[repr(C)]
pub struct Barrier(pub Members);

impl Job for Barrier {
    #[inline(always)]
    fn team(&self) -> Option<&Members> {
        Some(&self.0)
    }

    #[inline(always)]
    unsafe fn run<A: Arch, S: Scope>(self, lanes: Lanes<A, S>) -> Result<u64, Fault> {
        // SAFETY: the caller's promise.
        let mut round = unsafe { Round::enter(lanes, self.0) }?;
        round.barrier()?;
        round.leave()
    }
}

/// # Barriers
///
/// These calls are collective: on each PE of the team, exactly one thread or group makes the call.
/// Members make a team's collectives in the same order, one at a time. Different teams are
/// independent, so give each workgroup its own team to run several at once.
///
/// ```
/// rocshmem::run_threads(4, |world| {
///     let seen = world.alloc_zeroed::<u8>(4)?;
///     for pe in 0..4 {
///         world.p(seen.at(world.my_pe()), 1, pe)?;
///     }
///     world.barrier_all()?;
///     assert_eq!(seen.to_vec()?, [1; 4]);
///     Ok(())
/// })?;
/// # Ok::<(), rocshmem::Error>(())
/// ```
impl<E: Engine> Context<E> {
    /// Completes the caller's operations, and waits until every PE of the team has done the same.
    #[inline(always)]
    pub fn barrier(&self) -> Result<(), E::Error> {
        self.drain(Call::barrier)?;
        self.sync()
    }

    /// A [`barrier`](Self::barrier) of the whole world, whatever this context's team.
    #[inline(always)]
    pub fn barrier_all(&self) -> Result<(), E::Error> {
        self.drain(Call::barrier_all)?;
        self.sync_all()
    }

    /// Waits until every PE of the team has called it. It completes stores to this PE's own
    /// memory, and promises nothing about puts.
    #[inline(always)]
    pub fn sync(&self) -> Result<(), E::Error> {
        self.perform(Call::barrier, |_| Ok(Barrier(self.team))).map(drop)
    }

    /// A [`sync`](Self::sync) of the whole world, whatever this context's team.
    #[inline(always)]
    pub fn sync_all(&self) -> Result<(), E::Error> {
        self.perform(Call::barrier_all, |_| Ok(Barrier(self.world))).map(drop)
    }
}
