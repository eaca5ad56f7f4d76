//! AMD GPUs. Rust's atomics and fences have system scope here, so the portable accesses serve.

use core::arch::amdgpu;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use core::sync::atomic::{AtomicU64, compiler_fence, fence};

use super::{Arch, gpu};
use crate::fault::{Call, Fault};
use crate::job::Command;
use crate::kernel::Launch;
use crate::status::{Patience, Trouble, Waiting};
use crate::tile::Chunk;

unsafe extern "C" {
    /// Unlike `s_memrealtime`, it exists on gfx11 and later too.
    #[link_name = "llvm.readsteadycounter"]
    safe fn steady_counter() -> u64;
}

/// Where a workgroup adds up its votes.
#[repr(align(64))]
struct Tally {
    taken: AtomicU64,
    sum: AtomicU64,
}

/// Workgroups of all the module's launches share these, so a launch needs no memory of its own and a graph can hold it.
static TALLIES: [Tally; 2048] = [const { Tally { taken: AtomicU64::new(0), sum: AtomicU64::new(0) } }; 2048];

/// One lane of an AMD GPU.
#[derive(Clone, Copy)]
pub struct Amdgpu {
    threads: u32,
    workgroups: u32,
}

impl Amdgpu {
    /// A thread that makes no group call.
    pub(super) const ALONE: Self = Self { threads: 1, workgroups: 1 };

    #[inline(always)]
    pub(crate) fn new<K>(launch: &Launch<K>) -> Self {
        Self { threads: launch.threads, workgroups: launch.workgroups }
    }

    /// Ends this lane's wave. Barriers stop waiting for it.
    #[inline(always)]
    pub(super) fn exit() -> ! {
        amdgpu::endpgm()
    }

    /// The sum of every thread's `value`. Rust cannot address LDS, so it goes through device memory.
    #[inline(always)]
    fn workgroup_sum(self, value: u64) -> u64 {
        let Tally { taken, sum } = &TALLIES[self.workgroup() as usize % TALLIES.len()];
        // Every thread has come before the tally is taken, so it is never held through a wait.
        self.workgroup_sync();
        while self.thread() == 0 && taken.swap(1, Acquire) != 0 {
            amdgpu::s_sleep::<1>();
        }
        self.workgroup_sync();
        if value != 0 {
            sum.fetch_add(value, Relaxed);
        }
        self.workgroup_sync();
        let all = sum.load(Relaxed);
        self.workgroup_sync();
        if self.thread() == 0 {
            sum.store(0, Relaxed);
            // Release: pairs with the next taker's acquire, which then finds the sum cleared.
            taken.store(0, Release);
        }
        all
    }
}

// SAFETY: the portable accesses have system scope, and the workgroup barrier is fenced on both sides.
unsafe impl Arch for Amdgpu {
    type Tile = Chunk;

    #[inline(always)]
    fn thread(self) -> u32 {
        amdgpu::workitem_id_x()
    }
    #[inline(always)]
    fn threads(self) -> u32 {
        self.threads
    }
    #[inline(always)]
    fn workgroup(self) -> u32 {
        amdgpu::workgroup_id_x()
    }
    #[inline(always)]
    fn workgroups(self) -> u32 {
        self.workgroups
    }
    #[inline(always)]
    fn wave_size(self) -> u32 {
        amdgpu::wavefrontsize()
    }

    #[inline(always)]
    fn wave_sync(self) {
        // A wave's lanes run in lockstep and its accesses issue in order, so only the compiler needs holding back.
        compiler_fence(SeqCst);
        amdgpu::wave_barrier();
        compiler_fence(SeqCst);
    }
    #[inline(always)]
    fn wave_ballot(self, vote: bool) -> u64 {
        amdgpu::ballot(vote)
    }
    #[inline(always)]
    fn wave_shuffle(self, value: u64, lane: u32) -> u64 {
        // SAFETY: moves registers between lanes. The instruction takes the lane as a byte address.
        let [low, high] =
            [value as u32, (value >> 32) as u32].map(|half| unsafe { amdgpu::ds_bpermute(lane * 4, half) });
        u64::from(high) << 32 | u64::from(low)
    }
    #[inline(always)]
    fn workgroup_sync(self) {
        // `s_barrier` orders no memory.
        fence(Release);
        amdgpu::s_barrier();
        fence(Acquire);
    }
    #[inline(always)]
    fn workgroup_all(self, vote: bool) -> bool {
        self.workgroup_sum(vote.into()) == self.threads.into()
    }
    #[inline(always)]
    fn workgroup_share(self, value: u64) -> u64 {
        self.workgroup_sum(if self.thread() == 0 { value } else { 0 })
    }

    #[inline(always)]
    fn pause(self, patience: &mut Patience, waiting: Waiting) -> Result<(), Fault> {
        amdgpu::s_sleep::<1>();
        gpu::pause(self, patience, waiting)
    }
    #[inline(always)]
    fn glance(self) -> Trouble {
        gpu::glance(self)
    }
    #[inline(always)]
    unsafe fn relay(self, call: Call, command: &Command) -> Result<u64, Fault> {
        // SAFETY: the caller's promise.
        Ok(unsafe { gpu::relay(call, command) })
    }
    #[inline(always)]
    fn clock(self) -> u64 {
        // The counter runs at 100 MHz on gfx94x and at 25 MHz on older parts; taking the faster rate
        // makes a timeout late there, never early.
        steady_counter() * 10
    }

    #[inline(always)]
    fn peer_offset(self, entry: isize) -> isize {
        // SAFETY: HIP picks each mapping's address, so an entry is the address of a row in a table of distances.
        unsafe { (entry as *const isize).read() }
    }
}
