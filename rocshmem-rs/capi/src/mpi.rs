//! MPI's life, which can begin only once and so must outlast every init and finalize.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::thread;
use std::time::Duration;

use rocshmem::World;
use rocshmem::mpi::environment::{is_finalized, is_initialized};
use rocshmem::mpi::topology::SimpleCommunicator;
use rocshmem::mpi::traits::Communicator;

static STARTED_HERE: AtomicBool = AtomicBool::new(false);

/// Takes over MPI if `world` started it.
pub fn adopt(mut world: World) -> World {
    STARTED_HERE.fetch_or(world.keep_mpi(), Relaxed);
    world
}

/// Ends MPI as the process ends, if the library started it.
pub fn finalize() {
    if STARTED_HERE.load(Relaxed) && !is_finalized() {
        // SAFETY: MPI is running.
        unsafe { rocshmem::mpi::ffi::MPI_Finalize() };
    }
}

/// Ends the job with status 0 after `grace`. To `mpirun`, a rank that merely exits with MPI running has failed.
pub fn abort_with_success(grace: Duration) {
    if is_initialized() && !is_finalized() {
        thread::sleep(grace);
        SimpleCommunicator::world().abort(0);
    }
}
