//! A placement from the variables that a launcher sets.

use std::env;
use std::hash::{DefaultHasher, Hash, Hasher};

use super::{Placement, UniqueId, init_error, spans_nodes};
use crate::config::{parse_number, variable};
use crate::error::Result;
use crate::launcher;

/// The variables of one kind of launcher.
struct Convention {
    rank: &'static str,
    size: &'static str,
    /// How many of the PEs are on this machine.
    local_size: &'static str,
    /// Together these tell the job from any other on the machine. Where all are unset, the parent process does.
    job: &'static [&'static str],
    is_mpirun: bool,
}

/// Inner launchers come first: a program under torchrun under srun sees the variables of both.
const CONVENTIONS: [Convention; 5] = [
    Convention {
        rank: launcher::PE,
        size: launcher::N_PES,
        local_size: launcher::N_PES,
        job: &[launcher::JOB],
        is_mpirun: false,
    },
    Convention {
        rank: "RANK",
        size: "WORLD_SIZE",
        local_size: "LOCAL_WORLD_SIZE",
        job: &["MASTER_ADDR", "MASTER_PORT", "TORCHELASTIC_RUN_ID", "TORCHELASTIC_RESTART_COUNT"],
        is_mpirun: false,
    },
    Convention {
        rank: "OMPI_COMM_WORLD_RANK",
        size: "OMPI_COMM_WORLD_SIZE",
        local_size: "OMPI_COMM_WORLD_LOCAL_SIZE",
        job: &["PMIX_NAMESPACE", "PMIX_SERVER_URI2"],
        is_mpirun: true,
    },
    Convention { rank: "PMI_RANK", size: "PMI_SIZE", local_size: "MPI_LOCALNRANKS", job: &[], is_mpirun: true },
    Convention {
        rank: "SLURM_PROCID",
        size: "SLURM_STEP_NUM_TASKS",
        local_size: "",
        job: &["SLURM_JOB_ID", "SLURM_STEP_ID"],
        is_mpirun: false,
    },
];

/// The launcher that started this process.
pub(super) struct Launcher {
    pub placement: Placement,
    #[cfg_attr(not(feature = "mpi"), expect(dead_code))]
    pub is_mpirun: bool,
}

pub(super) fn detect() -> Result<Option<Launcher>> {
    let number = |name| variable(name, parse_number::<usize>).map_err(init_error);
    for convention in &CONVENTIONS {
        let Some(n_pes) = number(convention.size)? else { continue };
        let Some(pe) = number(convention.rank)? else { continue };
        if let Some(here) = number(convention.local_size)?.filter(|&here| here != n_pes) {
            return Err(spans_nodes(here, n_pes));
        }

        let job: Vec<_> = convention.job.iter().filter_map(env::var_os).collect();
        let parent = job.is_empty().then(std::os::unix::process::parent_id);
        let halves = [0, 1].map(|half| {
            let mut hasher = DefaultHasher::new();
            (half, rustix::process::geteuid().as_raw(), &job, parent).hash(&mut hasher);
            hasher.finish()
        });
        let placement = Placement { id: UniqueId(bytemuck::cast(halves)), pe, n_pes };
        return Ok(Some(Launcher { placement, is_mpirun: convention.is_mpirun }));
    }
    Ok(None)
}

impl Placement {
    /// The place that a launcher gave this process, or `None` if no launcher started it.
    pub fn from_launcher() -> Result<Option<Self>> {
        Ok(detect()?.map(|launcher| launcher.placement))
    }
}
