//! A placement from an MPI communicator.

use std::ffi::{c_int, c_void};
use std::ptr::null_mut;
use std::sync::{Arc, Once, Weak};
use std::thread::{self, ThreadId};

use mpi::topology::SimpleCommunicator;
use mpi::traits::{Communicator, CommunicatorCollectives, Root};
use mpi::{Threading, environment, ffi};
use parking_lot::Mutex;

use super::environment::{Launcher, Offer};
use super::{Network, Placement, UniqueId, init_error};
use crate::config::Config;
use crate::error::{ErrorKind, Result};
use crate::net::{Mpi, Nodes};
use crate::pe::Pe;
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
            unsafe { ffi::MPI_Finalize() };
        }
        Ok(())
    }
}

/// If the program ends MPI first, the PE leaves its job, because its progress thread may call MPI no more.
fn leave_when_mpi_ends(pe: &Arc<Pe>) {
    static PES: Mutex<Vec<Weak<Pe>>> = Mutex::new(Vec::new());
    static HOOKED: Once = Once::new();

    extern "C" fn leave(_: ffi::MPI_Comm, _: c_int, _: *mut c_void, _: *mut c_void) -> c_int {
        for pe in PES.lock().iter().filter_map(Weak::upgrade) {
            pe.net().leave(&pe);
        }
        0
    }

    unsafe extern "C" fn never_copy(
        _: ffi::MPI_Comm,
        _: c_int,
        _: *mut c_void,
        _: *mut c_void,
        _: *mut c_void,
        copied: *mut c_int,
    ) -> c_int {
        // SAFETY: MPI passes the flag to set.
        unsafe { *copied = 0 };
        0
    }

    // `MPI_Finalize` begins by deleting the attributes of `MPI_COMM_SELF`.
    // SAFETY: MPI is running, and the attribute has no value.
    HOOKED.call_once(|| unsafe {
        let mut key = 0;
        ffi::MPI_Comm_create_keyval(Some(never_copy), Some(leave), &mut key, null_mut());
        ffi::MPI_Comm_set_attr(ffi::RSMPI_COMM_SELF, key, null_mut());
    });
    let mut pes = PES.lock();
    pes.retain(|pe| pe.strong_count() != 0);
    pes.push(Arc::downgrade(pe));
}

impl Config {
    /// Forms a job of the ranks of `communicator`, in their order. Collective over it.
    ///
    /// If they are on several nodes, MPI must run at `MPI_THREAD_MULTIPLE` until the world has ended.
    pub fn init_mpi(&self, communicator: &impl Communicator) -> Result<World> {
        let (pe, n_pes) = (communicator.rank() as usize, communicator.size() as usize);
        let mut id = UniqueId::generate()?;
        communicator.process_at_rank(0).broadcast_into(&mut id.0[..]);
        let network =
            self.find_nodes(communicator)?.map(|nodes| Network { nodes, fabric: Box::new(Mpi::new(communicator)) });
        let world = World::join(self, Placement { id, pe, n_pes }, network, &|| false)?;
        if world.host().pe.net.is_some() {
            leave_when_mpi_ends(&world.host().pe);
        }
        Ok(world)
    }

    /// The nodes, if there are several. Every rank gets the same answer.
    fn find_nodes(&self, communicator: &impl Communicator) -> Result<Option<Nodes>> {
        // A machine goes by its lowest rank.
        let mut machine = communicator.rank() as u64;
        communicator.split_shared(0).process_at_rank(0).broadcast_into(&mut machine);
        let most = self.settings().ok().and_then(|settings| settings.pes_per_node).unwrap_or(0);
        let threaded = environment::threading_support() == Threading::Multiple;
        let mut all = vec![[0; 3]; communicator.size() as usize];
        communicator.all_gather_into(&[machine, most as u64, threaded.into()][..], all.as_flattened_mut());

        let refuse = |message| Err(init_error(ErrorKind::Bootstrap(message)));
        if let Some(pe) = all.iter().position(|theirs| theirs[1] != all[0][1]) {
            return refuse(format!("ROCSHMEM_PES_PER_NODE differs between PE 0 and PE {pe}; give every PE the same"));
        }
        let nodes = Nodes::new(all.len(), Some(most), |pe| all[pe][0]);
        match all.iter().position(|theirs| theirs[2] == 0) {
            Some(pe) if nodes.count() > 1 => refuse(format!(
                "the job spans nodes, and PE {pe} runs MPI below MPI_THREAD_MULTIPLE; ask MPI_Init_thread for that \
                 level, or let this library start MPI"
            )),
            _ => Ok(Some(nodes).filter(|nodes| nodes.count() > 1)),
        }
    }

    /// The job of `MPI_COMM_WORLD`, if this process belongs to one.
    pub(super) fn init_through_mpi(&self, launcher: Option<&Launcher>) -> Result<Option<World>> {
        let splits = self.settings().is_ok_and(|settings| settings.pes_per_node.is_some());
        let under_mpirun = launcher.is_some_and(|launcher| match launcher.mpi {
            Offer::Always => true,
            Offer::Perhaps => launcher.spread.is_some() || splits,
            Offer::Never => false,
        });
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
                    "the launcher started {} PEs but MPI sees {}; use the mpirun of the MPI that this program was built \
                     with, or give srun the --mpi option that suits it",
                    launcher.placement.n_pes,
                    everyone.size()
                ))))
            }
            _ => Ok(Some(self.init_mpi(&everyone)?.ending(started))),
        }
    }
}
