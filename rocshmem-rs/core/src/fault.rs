//! What can go wrong in an operation, as plain data that a kernel can hand to the host.

use core::fmt;

macro_rules! calls {
    ($($name:ident,)+) => {
        /// The public call in which a fault arose.
        #[allow(non_camel_case_types, missing_docs)]
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[repr(u64)]
        #[non_exhaustive]
        pub enum Call {
            $($name,)+
        }

        impl Call {
            /// The call that a peer gave as a number.
            #[doc(hidden)]
            pub fn numbered(number: u64) -> Self {
                [$(Self::$name),+].get(number as usize).copied().unwrap_or(Self::launch)
            }
        }
    };
}

calls! {
    init, finalize, global_exit, alloc, free, gather, split, load_module, launch,
    slice, cast, ptr, load, store,
    p, g, put, get, put_strided, get_strided,
    fetch, set, swap, compare_swap, add, and, or, xor, min, max,
    put_signal, signal, signal_fetch, send, recv,
    wait_until, wait_until_all, wait_until_any, wait_until_some, test, test_all, test_any, test_some,
    fence, quiet, set_lock, try_lock, clear_lock,
    barrier, barrier_all, broadcast, collect, fcollect, alltoall, alltoalls, alltoallv,
    reduce, reduce_scatter, scan,
    fill, stream, synchronize, capture, replay,
}

/// Why a call failed.
#[allow(missing_docs)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u64)]
#[non_exhaustive]
pub enum Cause {
    /// The team has no such PE.
    BadPe { pe: usize, n_pes: usize },
    /// The call reaches past the end of a buffer. Both figures count elements.
    OutOfBounds { needed: usize, len: usize },
    /// A range ends before it starts.
    Backwards { start: usize, end: usize },
    /// A buffer or team belongs to another world.
    Foreign,
    /// A C++ kernel passed this many bytes at this address where symmetric memory belongs.
    NotSymmetric { addr: usize, bytes: usize },
    /// A C++ kernel passed a null pointer as its own side of a copy.
    Null,
    /// A C++ kernel passed a team or context that does not exist.
    BadHandle,
    /// A C++ kernel that was built for one node needs another.
    Lean,
    /// A C++ kernel passed this number as a comparison.
    BadComparison { given: i64 },
    /// A C++ kernel passed this number as a signal operator.
    BadSignal { given: i64 },
    /// Source and destination share some, but not all, of their bytes.
    Overlap,
    /// The strides make destination blocks overlap.
    BadStride,
    /// An address does not suit the element type.
    Misaligned { offset: usize, align: usize },
    /// A length does not divide into equal parts.
    Indivisible { len: usize, parts: usize },
    /// A message's tag is zero.
    ZeroTag,
    /// In `alltoallv`, sender and receiver disagree on a length in bytes.
    CountsDiffer { sent: usize, expected: usize },
    /// A PE passed another length to the same collective: this many bytes for each block.
    LengthsDiffer { pe: usize, theirs: usize },
    /// A PE passed another root, type, operator or range to the same collective.
    ArgumentsDiffer { pe: usize },
    /// Two threads or groups of one PE are in collectives of the same team.
    Concurrent,
    /// A PE is in a collective that this PE, which is in another of the same team, has skipped.
    Skipped { pe: usize, call: Call },
    /// `clear_lock` found the lock free.
    NotLocked,
    /// A wait ran past the timeout.
    TimedOut { wanted: u64, found: u64 },
    /// The simulator found every PE waiting.
    Deadlock { wanted: u64, found: u64 },
    /// The simulator found that these two threads of a group did not make the same group call.
    Divergent { thread: usize, other: usize },
    /// On a GPU, a thread of the group returned before a group call.
    Abandoned,
    /// A C++ group passed memory of which each thread has its own copy.
    ThreadLocal,
    /// A PE died, or left without `finalize`.
    Gone { pe: usize },
    /// The PE panicked.
    Panicked,
    /// The GPU driver reported this error code.
    Device { code: u64 },
    /// A message from another node was not one that this version sends.
    Garbled { pe: usize },
    /// The PE could not get a thread, a stack or a descriptor.
    Resources,
    /// The PE called `global_exit`.
    Exit { status: u64 },
    /// A kernel gave up, with a code of its own.
    User { code: u64 },
    /// The job failed elsewhere. The host reports that first failure in place of this one.
    // It stays last, for `from_words`.
    JobFailed,
}

/// A failed call. In a kernel it fails the launch and the job, and on a GPU it ends the thread at once.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C)]
pub struct Fault {
    /// The call that failed.
    pub call: Call,
    /// Why it failed.
    pub cause: Cause,
}

impl Fault {
    /// The fault that another node sent as the words of its record, unless they are none.
    #[doc(hidden)]
    pub fn from_words(words @ [call, cause, ..]: [u64; 4]) -> Option<Self> {
        let last = Cause::JobFailed;
        // SAFETY: a `repr(u64)` enum starts with its tag. With both tags in range, any payload is valid.
        unsafe {
            (Call::numbered(call) as u64 == call && cause <= *(&raw const last).cast::<u64>())
                .then(|| core::mem::transmute::<[u64; 4], Self>(words))
        }
    }

    /// A kernel's own reason to give up.
    #[inline(always)]
    pub const fn user(code: u64) -> Self {
        Call::launch.fault(Cause::User { code })
    }
}

impl Call {
    /// This call, failed for `cause`.
    #[inline(always)]
    pub const fn fault(self, cause: Cause) -> Fault {
        core::hint::cold_path();
        Fault { call: self, cause }
    }

    #[inline(always)]
    pub(crate) fn require(self, holds: bool, cause: Cause) -> Result<(), Fault> {
        if holds {
            return Ok(());
        }
        #[cfg(any(target_arch = "nvptx64", target_arch = "amdgpu"))]
        crate::arch::gpu::abort(self.fault(cause));
        #[cfg(not(any(target_arch = "nvptx64", target_arch = "amdgpu")))]
        Err(self.fault(cause))
    }

    #[inline(always)]
    pub(crate) fn fits(self, needed: usize, len: usize) -> Result<(), Fault> {
        self.require(needed <= len, Cause::OutOfBounds { needed, len })
    }
}

impl fmt::Display for Cause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::BadPe { pe, n_pes } => {
                // C passes -1 where it has no PE.
                write!(f, "there is no PE {}; the team has PEs 0 to {}", pe as isize, n_pes.saturating_sub(1))
            }
            Self::OutOfBounds { needed, len } => {
                write!(f, "out of bounds: the call needs {needed} elements and the buffer has {len}")
            }
            Self::Backwards { start, end } => write!(f, "the range {start}..{end} ends before it starts"),
            Self::Foreign => f.write_str("the buffer or team belongs to another world"),
            Self::NotSymmetric { addr, bytes } => {
                write!(f, "the {bytes} bytes at {addr:#x} are not in this PE's symmetric heap; use rocshmem_malloc")
            }
            Self::Null => f.write_str("the local buffer is a null pointer"),
            Self::BadHandle => f.write_str("the team or context is invalid or was destroyed"),
            Self::ThreadLocal => {
                f.write_str("each thread passed its own local memory; a group needs global or shared memory")
            }
            Self::Lean => f.write_str("the call involves another node; compile the kernel without ROCSHMEM_LEAN"),
            Self::BadComparison { given } => write!(f, "{given} is not a comparison; use a ROCSHMEM_CMP_ constant"),
            Self::BadSignal { given } => write!(f, "{given} is not a signal operator; use a ROCSHMEM_SIGNAL_ constant"),
            Self::Overlap => f.write_str("source and destination overlap; use separate buffers"),
            Self::BadStride => f.write_str("destination blocks overlap; each stride must be at least what it repeats"),
            Self::Misaligned { offset, align } => {
                write!(f, "misaligned: the address is {offset} bytes past a multiple of {align}")
            }
            Self::Indivisible { len, parts } => write!(f, "a length of {len} is not a multiple of {parts}"),
            Self::ZeroTag => f.write_str("tag 0 marks an empty mailbox; count tags from 1"),
            Self::CountsDiffer { sent, expected } => {
                write!(f, "a peer sends {sent} bytes where this PE expects {expected}")
            }
            Self::LengthsDiffer { pe, theirs } => {
                write!(f, "PE {pe} passed another length ({theirs} bytes); every PE must pass the same")
            }
            Self::ArgumentsDiffer { pe } => {
                write!(f, "PE {pe} passed another root, type, operator or range; every PE must pass the same")
            }
            Self::Concurrent => f.write_str(
                "another thread of this PE is in a collective of the same team; \
                 call it from one thread or one group, or give each its own team",
            ),
            Self::Skipped { pe, call } => {
                write!(f, "PE {pe} called {call:?}; every PE must make the same collective calls in the same order")
            }
            Self::NotLocked => f.write_str("the lock is not held"),
            Self::TimedOut { wanted, found } => {
                write!(f, "timed out (the wait compares with {wanted} and found {found})")
            }
            Self::Deadlock { wanted, found } => {
                write!(f, "deadlock: every PE is waiting (this wait compares with {wanted} and found {found})")
            }
            Self::Divergent { thread, other } => write!(
                f,
                "divergent group call: threads {thread} and {other} of a workgroup did not make the same call; \
                 every lane of a group must, with the same arguments"
            ),
            Self::Abandoned => {
                f.write_str("divergent group call: a thread returned early; every lane of a group must make the call")
            }
            Self::Gone { pe } => write!(f, "PE {pe} died or left without calling finalize"),
            Self::Panicked => f.write_str("the PE panicked"),
            // CUDA and HIP agree on this code.
            Self::Device { code: 2 } => f.write_str("the GPU is out of memory"),
            Self::Device { code } => write!(f, "the GPU driver reported error {code}"),
            Self::Garbled { pe } => {
                write!(f, "PE {pe} sent a message that makes no sense; do all PEs run one program?")
            }
            Self::Resources => f.write_str("the system refused a thread, a stack or a descriptor"),
            Self::Exit { status } => write!(f, "the job was ended with status {}", status as i32),
            Self::User { code } => write!(f, "the kernel gave up with code {code}"),
            Self::JobFailed => f.write_str("the job has failed"),
        }
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}: {}", self.call, self.cause)
    }
}

impl core::error::Error for Fault {}
