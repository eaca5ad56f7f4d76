//! Kernels on a fake GPU. Threads run one after another, so one workgroup alone is one thread.

use rocshmem::driver::Words;
use rocshmem::{Arch, Call, Cause, Fault, Grid, Kernel};
use rocshmem_core::backend::{Chunk, Command, Launch, Patience, Status, Trouble, Waiting, run_kernel};
use rocshmem_kernels::Execute;
use rocshmem_test_kernels::{Flood, Move, Poke, Together, Waiter};

pub(super) type Function = unsafe fn(Lane, &Words) -> Result<(), Fault>;

/// The kernels of every module.
pub(super) const KERNELS: [(&str, Function); 6] = [
    entry::<Execute>(),
    entry::<Flood<'_>>(),
    entry::<Move<'_>>(),
    entry::<Poke<'_>>(),
    entry::<Together<'_>>(),
    entry::<Waiter<'_>>(),
];

const fn entry<K: Kernel>() -> (&'static str, Function) {
    // SAFETY: the words hold a launch of the kernel of this name.
    (K::NAME, |lane, words| unsafe {
        let launch = words.as_ptr().cast::<Launch<K>>().read_unaligned();
        run_kernel(lane, launch.world, launch.kernel)
    })
}

pub(super) unsafe fn run(function: Function, status: Status, by_table: bool, grid: Grid, words: &Words) {
    let grid = if grid.workgroups == 1 { Grid::new(1, 1) } else { grid };
    for index in (0..grid.workgroups * grid.threads).rev() {
        let lane = Lane { status, by_table, grid, index };
        // SAFETY: the caller vouches for the launch and the status.
        unsafe {
            if let Err(fault) = function(lane, words) {
                let missed = matches!(fault.cause, Cause::JobFailed);
                status.raise(lane, if missed { fault.call.fault(Cause::Abandoned) } else { fault });
            }
        }
    }
}

#[derive(Clone, Copy)]
pub(super) struct Lane {
    status: Status,
    by_table: bool,
    grid: Grid,
    index: u32,
}

// SAFETY: accesses are Rust's atomics. Only a grid whose threads share nothing has several, so barriers can be empty.
// Each block below uses the status, which is the module's.
#[allow(clippy::undocumented_unsafe_blocks)]
unsafe impl Arch for Lane {
    type Tile = Chunk;
    const ON_HOST: bool = false;

    fn thread(self) -> u32 {
        self.index % self.grid.threads
    }
    fn threads(self) -> u32 {
        self.grid.threads
    }
    fn workgroup(self) -> u32 {
        self.index / self.grid.threads
    }
    fn workgroups(self) -> u32 {
        self.grid.workgroups
    }
    fn wave_size(self) -> u32 {
        1
    }
    fn wave_sync(self) {}
    fn wave_ballot(self, vote: bool) -> u64 {
        vote.into()
    }
    fn wave_shuffle(self, value: u64, _: u32) -> u64 {
        value
    }
    fn workgroup_sync(self) {}
    fn workgroup_all(self, vote: bool) -> bool {
        vote
    }
    fn workgroup_share(self, value: u64) -> u64 {
        value
    }
    fn pause(self, patience: &mut Patience, waiting: Waiting) -> Result<(), Fault> {
        patience.polls += 1;
        if patience.polls < 100 {
            std::thread::yield_now();
        } else {
            std::thread::sleep(std::time::Duration::from_micros(100));
        }
        unsafe {
            self.status
                .review(self, self.clock(), patience, waiting)
                .map(|()| self.status.assist(self, patience, waiting))
        }
    }
    fn glance(self) -> Trouble {
        unsafe { self.status.trouble(self) }
    }
    fn clock(self) -> u64 {
        let time = rustix::time::clock_gettime(rustix::time::ClockId::Monotonic);
        time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
    }
    unsafe fn relay(self, call: Call, command: &Command) -> Result<u64, Fault> {
        unsafe { self.status.ring.post(self, call, command) }
    }
    fn peer_offset(self, entry: isize) -> isize {
        if self.by_table { unsafe { (entry as *const isize).read() } } else { entry }
    }
}
