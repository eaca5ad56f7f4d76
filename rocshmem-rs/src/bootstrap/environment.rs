//! A placement from the variables that a launcher sets.

use std::env;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::os::fd::BorrowedFd;

use super::{Placement, UniqueId, init_error, needs_mpi};
use crate::error::Result;
use crate::launcher;
use crate::parse::{parse_number, variable};

/// The variables of one kind of launcher.
struct Convention {
    rank: &'static str,
    size: &'static str,
    /// How many of the PEs are on this machine.
    local_size: &'static str,
    /// How many machines they are on.
    machines: &'static str,
    /// Together these tell the job from any other on the machine. So does the process at the other end
    /// of MPICH's socket, or with neither the parent process.
    job: &'static [&'static str],
    mpi: Offer,
}

/// Whether a launcher makes its processes the ranks of `MPI_COMM_WORLD`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Offer {
    Never,
    /// If the site has set it up to.
    Perhaps,
    Always,
}

/// Inner launchers come first: a program under torchrun under srun sees the variables of both.
const CONVENTIONS: [Convention; 5] = [
    Convention {
        rank: launcher::PE,
        size: launcher::N_PES,
        local_size: launcher::N_PES,
        job: &[launcher::JOB],
        machines: "",
        mpi: Offer::Never,
    },
    Convention {
        rank: "RANK",
        size: "WORLD_SIZE",
        local_size: "LOCAL_WORLD_SIZE",
        job: &["MASTER_ADDR", "MASTER_PORT", "TORCHELASTIC_RUN_ID", "TORCHELASTIC_RESTART_COUNT"],
        machines: "",
        mpi: Offer::Never,
    },
    Convention {
        rank: "OMPI_COMM_WORLD_RANK",
        size: "OMPI_COMM_WORLD_SIZE",
        local_size: "OMPI_COMM_WORLD_LOCAL_SIZE",
        job: &["PMIX_NAMESPACE", "PMIX_SERVER_URI2"],
        machines: "",
        mpi: Offer::Always,
    },
    Convention {
        rank: "PMI_RANK",
        size: "PMI_SIZE",
        local_size: "MPI_LOCALNRANKS",
        job: &["SLURM_JOB_ID", "SLURM_STEP_ID"],
        machines: "SLURM_STEP_NUM_NODES",
        mpi: Offer::Always,
    },
    Convention {
        rank: "SLURM_PROCID",
        size: "SLURM_STEP_NUM_TASKS",
        local_size: "",
        job: &["SLURM_JOB_ID", "SLURM_STEP_ID"],
        machines: "SLURM_STEP_NUM_NODES",
        mpi: Offer::Perhaps,
    },
];

/// The launcher that started this process.
pub(super) struct Launcher {
    pub placement: Placement,
    #[cfg_attr(not(feature = "mpi"), expect(dead_code))]
    pub mpi: Offer,
    /// How the job spans machines, if it does.
    pub spread: Option<String>,
    states_layout: bool,
}

impl Launcher {
    pub fn on_one_node(self) -> Result<Placement> {
        self.spread.map_or(Ok(self.placement), |why| Err(needs_mpi(&why)))
    }
}

pub(super) fn detect() -> Result<Option<Launcher>> {
    let number = |name| variable(name, parse_number::<usize>).map_err(init_error);
    for convention in &CONVENTIONS {
        let Some(n_pes) = number(convention.size)? else { continue };
        let Some(pe) = number(convention.rank)? else { continue };
        let (here, machines) = (number(convention.local_size)?, number(convention.machines)?);
        let spread = match (here, machines) {
            (Some(here), _) => {
                (here != n_pes).then(|| format!("only {here} of the job's {n_pes} PEs are on this machine"))
            }
            (None, machines) => {
                machines.filter(|&machines| machines > 1).map(|machines| format!("the job is on {machines} machines"))
            }
        };

        let job: Vec<_> = convention.job.iter().filter_map(env::var_os).collect();
        // Unlike the parent, the launcher's end of the socket is the same behind a wrapper script.
        let socket = number("PMI_FD")?.filter(|_| convention.rank == "PMI_RANK");
        let parent = socket.and_then(peer_of).or(job.is_empty().then(std::os::unix::process::parent_id));
        let halves = [0, 1].map(|half| {
            let mut hasher = DefaultHasher::new();
            (half, rustix::process::geteuid().as_raw(), &job, parent).hash(&mut hasher);
            hasher.finish()
        });
        let placement = Placement { id: UniqueId(bytemuck::cast(halves)), pe, n_pes };
        return Ok(Some(Launcher {
            placement,
            mpi: convention.mpi,
            spread,
            states_layout: here.or(machines).is_some(),
        }));
    }
    Ok(None)
}

/// The process that made the socket with this descriptor.
fn peer_of(descriptor: usize) -> Option<u32> {
    // SAFETY: the launcher opened it for the life of the process, and a wrong number only fails the query.
    let socket = unsafe { BorrowedFd::borrow_raw(descriptor.try_into().ok()?) };
    Some(rustix::net::sockopt::socket_peercred(socket).ok()?.pid.as_raw_pid() as u32)
}

/// The number of PEs that a launcher started, or `None` if none started this process.
pub fn launched_pes() -> Result<Option<usize>> {
    Ok(detect()?.map(|launcher| launcher.placement.n_pes))
}

/// The number that a launcher gave this process, on any number of machines.
#[doc(hidden)]
pub fn launched_pe() -> Result<Option<usize>> {
    Ok(detect()?.map(|launcher| launcher.placement.pe))
}

impl Placement {
    /// The place that a launcher gave this process, or `None` if no launcher started it. It fails
    /// for a job on several machines, which [`Config::init`](crate::Config::init) joins through MPI.
    pub fn from_launcher() -> Result<Option<Self>> {
        detect()?.map(Launcher::on_one_node).transpose()
    }

    /// The same, but only if the launcher says that the job is on one machine.
    #[doc(hidden)]
    pub fn on_this_machine() -> Option<Self> {
        detect().ok()?.filter(|launcher| launcher.states_layout)?.on_one_node().ok()
    }
}
