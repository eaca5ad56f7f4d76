//! A team's members and its scratch space.

use core::marker::PhantomData;

use crate::arch::Arch;
use crate::far;

/// The most PEs in a job.
pub const MAX_PES: usize = 16_384;
/// The most PEs on one node.
pub const MAX_NODE_PES: usize = 1024;

/// The layout of a team's scratch space, which starts zeroed and is the same on every PE.
pub mod scratch {
    /// Words that different PEs write lie this far apart: a GPU cache line, and the pair of lines
    /// that a CPU prefetches together.
    pub const LINE: usize = 128;
    /// A barrier round signals up to this many peers.
    pub const FAN: usize = 7;
    const ROUNDS: usize = 4;
    const _: () = assert!((FAN + 1).pow(ROUNDS as u32) >= super::MAX_NODE_PES);

    /// The count of this PE's collectives.
    pub const STATE: usize = 0;
    /// The length in its latest signature, for the message if the PEs disagree.
    pub const LENGTH: usize = 8;
    /// The offset and length that this PE shows its peers during `collect`.
    pub const NOTICE: usize = LINE;
    /// One more than the result of the collective that the host ran for a kernel, or 0 until then.
    pub const ANSWER: usize = NOTICE + 16;
    /// The team's `Members`, for C++ kernels, which know a team by its slot.
    pub const MEMBERS: usize = NOTICE + 32;
    /// One flag for each peer of each barrier round.
    pub const FLAGS: usize = 2 * LINE;
    /// Two inboxes for small collectives, used in turn.
    pub const INBOXES: usize = FLAGS + ROUNDS * FAN * LINE;
    /// The size of one inbox.
    pub const INBOX_BYTES: usize = 64 << 10;
    /// The size of it all.
    pub const BYTES: usize = INBOXES + 2 * INBOX_BYTES;
}

/// A team as one of its members sees it.
#[derive(Clone, Copy, Debug, Default, Hash)]
#[repr(C)]
pub struct Members {
    /// The distance from this PE's heap to that of the team's PE 0; see `Arch::peer_offset`.
    pub first: isize,
    /// How that distance changes from one team PE to the next.
    pub step: isize,
    /// The address of this PE's scratch space.
    pub scratch: usize,
    /// This PE's number in the team.
    pub my_pe: u32,
    /// The team's size.
    pub n_pes: u32,
    /// The world number of the team's PE 0.
    pub start: u32,
    /// The difference in world number from one team PE to the next; never 0.
    pub stride: i32,
    /// Collectives of up to this many bytes for each PE travel as packets.
    /// A multiple of 64, and the packets of all PEs fit in an inbox.
    pub small: u32,
    /// The team number of the first member on this node.
    pub near_first: u16,
    /// The members on this node. Their numbers follow each other, and only they have entries.
    pub near_pes: u16,
}

impl Members {
    /// Whether this PE maps the heap of team PE `pe`. It does not if there is no such PE.
    #[inline(always)]
    pub fn maps(&self, pe: usize) -> bool {
        if far::possible() {
            pe.wrapping_sub(self.near_first.into()) < self.near_pes.into()
        } else {
            pe < self.n_pes as usize
        }
    }

    /// Whether some members are on other nodes.
    #[inline(always)]
    pub fn spans_nodes(&self) -> bool {
        far::possible() && u32::from(self.near_pes) != self.n_pes
    }

    /// The entry of team PE `pe`, which must be on this node.
    #[inline(always)]
    pub fn entry(&self, pe: u32) -> isize {
        self.first.wrapping_add(self.step.wrapping_mul(pe as isize))
    }

    /// Where team PE `pe` keeps what this PE keeps at `addr`.
    #[inline(always)]
    pub(crate) fn on(&self, arch: impl Arch, pe: u32, addr: usize) -> usize {
        addr.wrapping_add_signed(arch.peer_offset(self.entry(pe)))
    }

    /// What is the same on every member about a symmetric address.
    #[inline(always)]
    pub(crate) fn offset(&self, addr: usize) -> usize {
        addr.wrapping_sub(self.scratch)
    }

    /// The PE `distance` places after this one, for a distance of at most the team's size.
    #[inline(always)]
    pub(crate) fn after(&self, distance: u32) -> u32 {
        let pe = self.my_pe + distance;
        if pe >= self.n_pes { pe - self.n_pes } else { pe }
    }

    /// Whether a collective with blocks of `bytes` travels as packets.
    #[inline(always)]
    pub(crate) fn is_small(&self, bytes: usize) -> bool {
        self.small != 0 && bytes <= self.small as usize
    }

    /// The world number of team PE `pe`.
    #[inline(always)]
    pub fn world_pe(&self, pe: usize) -> Option<usize> {
        (pe < self.n_pes as usize).then(|| (self.start as i32 + self.stride * pe as i32) as usize)
    }

    /// The team number of world PE `pe`.
    #[inline(always)]
    pub fn team_pe(&self, pe: usize) -> Option<usize> {
        let distance = i32::try_from(pe).ok()? - self.start as i32;
        let index = distance.checked_div(self.stride)?;
        (index * self.stride == distance && (index as u32) < self.n_pes).then_some(index as usize)
    }
}

/// A borrowed team, to pass to a kernel.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct TeamRef<'a> {
    pub(crate) members: Members,
    pub(crate) team: PhantomData<&'a ()>,
}
