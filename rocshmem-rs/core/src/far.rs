//! Addresses on other nodes.

/// Whether the job may span nodes.
///
/// On NVIDIA it is a constant that the host rewrites before the driver compiles the PTX, so a
/// kernel of a job on one node has none of the code for other nodes.
#[inline(always)]
pub(crate) fn possible() -> bool {
    #[cfg(target_arch = "nvptx64")]
    return crate::arch::nvptx::networked();
    #[cfg(not(target_arch = "nvptx64"))]
    true
}

/// The constant as the compiler writes it, and what a job on several nodes puts in its place.
pub const PTX_SWITCH: [&str; 2] = ["0&0x6e6574", "1|0x6e6574"];

/// A place in the heap of a PE that this PE cannot map. In a job it stands where an address would.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Far {
    /// The PE's number in the world.
    pub pe: usize,
    /// The distance from the start of its heap.
    pub offset: usize,
}

impl Far {
    /// No real address has this bit.
    pub const MARK: usize = 1 << 63;
    /// The offset takes this many bits, and the PE lies above them.
    pub const OFFSET_BITS: u32 = 47;

    /// The place that `addr` stands for, unless it is a real address.
    #[inline(always)]
    pub fn of(addr: usize) -> Option<Self> {
        let (pe, offset) = ((addr & !Self::MARK) >> Self::OFFSET_BITS, addr % (1 << Self::OFFSET_BITS));
        Self::is(addr).then_some(Self { pe, offset })
    }

    #[inline(always)]
    pub(crate) fn is(addr: usize) -> bool {
        addr & Self::MARK != 0
    }

    #[inline(always)]
    pub(crate) fn addr(self) -> usize {
        Self::MARK | self.pe << Self::OFFSET_BITS | self.offset
    }
}
