//! Collectives whose blocks differ in size: collect and alltoallv.

use core::sync::atomic::Ordering::Relaxed;

use bytemuck::{Pod, Zeroable};

use crate::arch::{Arch, Width};
use crate::context::{Context, Engine};
use crate::element::Element;
use crate::fault::{Call, Cause, Fault};
use crate::job::Job;
use crate::lanes::{Lanes, Scope};
use crate::round::{Round, Signature};
use crate::sym::{Local, Sym};
use crate::team::{Members, scratch};

/// A range of a buffer, in elements.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub struct Span {
    /// The first element.
    pub start: usize,
    /// The number of elements.
    pub len: usize,
}

impl Span {
    #[inline(always)]
    unsafe fn load(arch: impl Arch, addr: usize) -> Self {
        // SAFETY: the caller vouches for the span.
        let [start, len] = [0, 8].map(|field| unsafe { arch.load(addr + field, Width::B8, Relaxed) } as usize);
        Self { start, len }
    }

    /// The bytes that the span covers in the `len` elements of size `unit` at `addr`.
    #[inline(always)]
    fn within(self, call: Call, addr: usize, len: usize, unit: usize) -> Result<Local, Fault> {
        call.fits(self.start.saturating_add(self.len), len)?;
        Ok(Local::heap(addr + self.start * unit, self.len * unit))
    }
}

/// Each PE takes a block from every PE, and reads its size from the sender. Its result is the
/// number of elements received.
#[derive(Clone, Copy, Hash)]
#[repr(C)]
#[allow(missing_docs)]
pub struct Varied {
    pub team: Members,
    pub dst: usize,
    pub dst_len: usize,
    pub src: usize,
    pub src_len: usize,
    pub unit: usize,
    /// The tables of spans of an alltoallv. Both are 0 for a collect.
    pub receives: usize,
    pub sends: usize,
}

impl Varied {
    /// The bytes of the source that `span` covers.
    #[inline(always)]
    pub fn sent(self, call: Call, span: Span) -> Result<Local, Fault> {
        span.within(call, self.src, self.src_len, self.unit)
    }

    /// The bytes of the destination that `span` covers, if a block of `bytes` may go there.
    #[inline(always)]
    pub fn place(self, call: Call, span: Span, bytes: usize) -> Result<Local, Fault> {
        let to = span.within(call, self.dst, self.dst_len, self.unit)?;
        call.require(to.bytes == bytes, Cause::CountsDiffer { sent: bytes, expected: to.bytes })?;
        call.require(!to.overlaps(Local::heap(self.src, self.src_len * self.unit)), Cause::Overlap)?;
        Ok(to)
    }

    /// The block of PE `sender`, and where it goes once `received` elements have come.
    #[inline(always)]
    unsafe fn block(self, arch: impl Arch, call: Call, sender: u32, received: usize) -> Result<(Local, Local), Fault> {
        let Self { team, unit, .. } = self;
        // SAFETY: the caller vouches for the team and the tables.
        let (from, place) = unsafe {
            if self.sends == 0 {
                // The sender checked this range against its own buffer.
                let notice = Span::load(arch, team.on(arch, sender, team.scratch + scratch::NOTICE));
                let len = notice.len.checked_div(unit).unwrap_or(0);
                (Local::heap(team.scratch.wrapping_add(notice.start), notice.len), Span { start: received, len })
            } else {
                let sent =
                    Span::load(arch, team.on(arch, sender, self.sends + team.my_pe as usize * size_of::<Span>()));
                let place = Span::load(arch, self.receives + sender as usize * size_of::<Span>());
                (self.sent(call, sent)?, place)
            }
        };
        let to = self.place(call, place, from.bytes)?;
        Ok((to, Local::heap(team.on(arch, sender, from.addr), from.bytes)))
    }
}

impl Job for Varied {
    #[inline(always)]
    fn signature(&self) -> Signature {
        let places = if self.sends == 0 {
            0
        } else {
            self.team.offset(self.src).wrapping_add(self.team.offset(self.sends) << 1)
        };
        Signature { bytes: 0, detail: 3 | (self.unit as u32) << 3, places }
    }

    #[inline(always)]
    fn bulk(&self) -> usize {
        self.dst_len * self.unit
    }

    #[inline(always)]
    fn team(&self) -> Option<&Members> {
        Some(&self.team)
    }

    #[inline(always)]
    unsafe fn run<A: Arch, S: Scope>(self, lanes: Lanes<A, S>) -> Result<u64, Fault> {
        let (arch, team) = (lanes.arch, self.team);
        let mut received = 0;
        // SAFETY: the caller vouches for the ranges, and `block` checks each block against them.
        unsafe {
            let round = Round::enter(lanes, team, self.signature())?;
            if self.sends == 0 {
                if lanes.leads() {
                    let notice = team.scratch + scratch::NOTICE;
                    arch.store(notice, Width::B8, self.src.wrapping_sub(team.scratch) as u64);
                    arch.store(notice + 8, Width::B8, (self.src_len * self.unit) as u64);
                }
                lanes.sync();
            }
            round.between_barriers(|_| {
                for sender in 0..team.n_pes {
                    let (to, from) = self.block(arch, lanes.call, sender, received)?;
                    arch.copy(lanes.crew(), to, from);
                    received += to.bytes.checked_div(self.unit).unwrap_or(0);
                }
                Ok(())
            })?;
        }
        Ok(received as u64)
    }
}

/// # Collectives with blocks of different sizes
///
/// These calls are collective, under the same rules as [`barrier`](Self::barrier). The sizes are
/// known only once the PEs have met, so a block that does not fit fails the job.
///
/// ```
/// rocshmem::run_threads(3, |world| {
///     let mine = world.alloc_from(&[world.my_pe() as u8; 2])?;
///     let all = world.alloc::<u8>(3)?;
///     assert_eq!(world.collect(&all, mine.slice(..world.my_pe())?)?, 3);
///     assert_eq!(all.to_vec()?, [1, 2, 2]);
///     Ok(())
/// })?;
/// # Ok::<(), rocshmem::Error>(())
/// ```
impl<E: Engine> Context<E> {
    /// Joins every PE's `src`, in PE order, in `dst` on every PE, and returns the total length.
    /// `src` may differ from PE to PE.
    #[inline(always)]
    pub fn collect<'a, T: Element>(
        &self,
        dst: impl Into<Sym<'a, T>>,
        src: impl Into<Sym<'a, T>>,
    ) -> Result<usize, E::Error> {
        self.varied(Call::collect, dst.into(), src.into(), None)
    }

    /// Sends the span `sends[j]` of `src` to PE `j`, and puts what PE `i` sends in the span
    /// `receives[i]` of `dst`, whose length must match. It returns the total length received.
    /// Every PE passes the same ranges, each with its own spans in them.
    #[inline(always)]
    pub fn alltoallv<'a, T: Element>(
        &self,
        dst: impl Into<Sym<'a, T>>,
        receives: impl Into<Sym<'a, Span>>,
        src: impl Into<Sym<'a, T>>,
        sends: impl Into<Sym<'a, Span>>,
    ) -> Result<usize, E::Error> {
        self.varied(Call::alltoallv, dst.into(), src.into(), Some((receives.into(), sends.into())))
    }

    #[inline(always)]
    fn varied<T: Element>(
        &self,
        call: Call,
        dst: Sym<'_, T>,
        src: Sym<'_, T>,
        tables: Option<(Sym<'_, Span>, Sym<'_, Span>)>,
    ) -> Result<usize, E::Error> {
        self.perform(call, |check| {
            let (receives, sends) = match tables {
                Some((receives, sends)) => {
                    (check.own(receives, self.n_pes())?.addr, check.own(sends, self.n_pes())?.addr)
                }
                None => (0, 0),
            };
            Ok(Varied {
                team: self.team,
                dst: check.own(dst, 0)?.addr,
                dst_len: dst.len(),
                src: check.own(src, 0)?.addr,
                src_len: src.len(),
                unit: size_of::<T>(),
                receives,
                sends,
            })
        })
        .map(|received| received as usize)
    }
}
