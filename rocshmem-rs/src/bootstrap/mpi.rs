//! A placement from an MPI communicator.

use std::thread::{self, ThreadId};

use mpi::topology::SimpleCommunicator;
use mpi::traits::{Communicator, Root};
use mpi::{Threading, environment};

use super::environment::Launcher;
use super::{Placement, UniqueId, init_error, spans_nodes};
use crate::config::Config;
use crate::error::{ErrorKind, Result};
use crate::world::World;

/// Proof that the library started MPI, on this thread, and so must end it.
pub(crate) struct Started(ThreadId);

impl Started {
    /// Ends MPI. This is collective, so it is not done in `Drop`.
    pub fn finalize(self) -> Result<(), ErrorKind> {
        if self.0 != thread::current().id() {
            return Err(ErrorKind::Invalid("init started MPI, so the thread that called it must call finalize".into()));
        }
        if !environment::is_finalized() {
            // SAFETY: MPI is running, and this is its main thread.
            unsafe { mpi::ffi::MPI_Finalize() };
        }
        Ok(())
    }
}

impl Config {
    /// Forms a job of the ranks of `communicator`, in their order. Collective over it.
    pub fn init_mpi(&self, communicator: &impl Communicator) -> Result<World> {
        let (pe, n_pes) = (communicator.rank() as usize, communicator.size() as usize);
        let here = communicator.split_shared(0).size() as usize;
        if here != n_pes {
            return Err(spans_nodes(here, n_pes));
        }
        let mut id = UniqueId::generate()?;
        communicator.process_at_rank(0).broadcast_into(&mut id.0[..]);
        self.init_at(Placement { id, pe, n_pes })
    }

    /// The job of `MPI_COMM_WORLD`, if this process belongs to one.
    pub(super) fn init_through_mpi(&self, launcher: Option<&Launcher>) -> Result<Option<World>> {
        let under_mpirun = launcher.is_some_and(|launcher| launcher.is_mpirun);
        if environment::is_finalized() || !under_mpirun && !environment::is_initialized() {
            return Ok(None);
        }
        let started = mpi::initialize_with_threading(Threading::Multiple).map(|(universe, _)| {
            // Dropping it would finalize MPI.
            std::mem::forget(universe);
            Started(thread::current().id())
        });
        let everyone = SimpleCommunicator::world();
        match launcher {
            Some(launcher) if launcher.placement.n_pes != everyone.size() as usize => {
                if !under_mpirun {
                    return Ok(None);
                }
                Err(init_error(ErrorKind::Bootstrap(format!(
                    "mpirun started {} PEs but MPI sees {}; use the mpirun of the MPI that this program was built with",
                    launcher.placement.n_pes,
                    everyone.size()
                ))))
            }
            _ => Ok(Some(self.init_mpi(&everyone)?.ending(started))),
        }
    }
}
