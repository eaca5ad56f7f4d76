//! How PEs find each other.
//!
//! Every source (an MPI communicator, a unique id, a launcher's environment, threads) yields a
//! [`Placement`], and for a job on several nodes a [`Network`]. Each node's PEs then meet at a [`Hub`],
//! which passes them the descriptors of shared memory.

mod environment;
mod hub;
#[cfg(feature = "mpi")]
mod mpi;

use std::str::FromStr;
use std::sync::Arc;
use std::time::Duration;
use std::{fmt, panic, thread};

pub use environment::{launched_pe, launched_pes};
pub(crate) use hub::{CalledOff, Hub};
use parking_lot::Mutex;
use rocshmem_core::backend::MAX_NODE_PES;
use rocshmem_core::{Call, Cause};

#[cfg(feature = "mpi")]
pub(crate) use self::mpi::Started;
use crate::config::Config;
use crate::control::Control;
use crate::error::{Error, ErrorKind, Result};
use crate::net::{self, Fabric, Nodes, Threads};
use crate::pe::Pe;
use crate::world::World;

/// The name of one job. One PE makes it, and the program hands it to the others as bytes or as text.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct UniqueId(pub [u8; 16]);

impl UniqueId {
    /// A fresh id.
    pub fn generate() -> Result<Self> {
        let mut bytes = [0; 16];
        rustix::rand::getrandom(&mut bytes, rustix::rand::GetRandomFlags::empty())
            .map_err(|errno| init_error(ErrorKind::system("make a unique id")(errno)))?;
        Ok(Self(bytes))
    }
}

impl fmt::Display for UniqueId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:032x}", u128::from_be_bytes(self.0))
    }
}

impl FromStr for UniqueId {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.trim();
        let number = u128::from_str_radix(text, 16).ok().filter(|_| text.len() == 32 && !text.starts_with('+'));
        number.map(|number| Self(number.to_be_bytes())).ok_or_else(|| "a unique id is 32 hexadecimal digits".into())
    }
}

/// One PE's place in a job.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Placement {
    /// The job.
    pub id: UniqueId,
    /// This PE's number.
    pub pe: usize,
    /// The number of PEs.
    pub n_pes: usize,
}

pub(crate) fn init_error(kind: ErrorKind) -> Error {
    Error::new(None, Call::init, kind)
}

/// Refuses a node's size past the limit.
pub(crate) fn check_size(n_pes: usize) -> Result<()> {
    if (1..=MAX_NODE_PES).contains(&n_pes) {
        return Ok(());
    }
    Err(init_error(ErrorKind::Invalid(format!("a node has 1 to {MAX_NODE_PES} PEs, not {n_pes}"))))
}

/// For a job that is on several nodes, and was not started through MPI.
fn needs_mpi(why: &str) -> Error {
    let build = if cfg!(feature = "mpi") { "" } else { "build the program with the `mpi` feature, and " };
    init_error(ErrorKind::Bootstrap(format!(
        "{why}, and only MPI carries a job across nodes; {build}start it with mpirun or srun and no unique id"
    )))
}

/// The nodes of a job that has several, and this PE's way to them.
pub(crate) struct Network {
    pub nodes: Nodes,
    pub fabric: Box<dyn Fabric>,
}

/// Meets the other PEs of this node, and connects to the other nodes.
pub(crate) fn meet(
    config: &Config,
    placement: Placement,
    network: Option<Network>,
    called_off: CalledOff<'_>,
) -> Result<Arc<Pe>> {
    let Placement { id, pe, n_pes } = placement;
    check_size(network.as_ref().map_or(n_pes, |network| network.nodes.widest()))?;
    if n_pes > crate::MAX_PES {
        return Err(init_error(ErrorKind::Invalid(format!("a job has at most {} PEs, not {n_pes}", crate::MAX_PES))));
    }
    if pe >= n_pes {
        return Err(init_error(ErrorKind::Fault(Cause::BadPe { pe, n_pes })));
    }
    let error = |kind| Error::new(Some(pe), Call::init, kind);
    let settings = config.settings().unwrap_or_default();
    if let Some(level) = settings.log {
        // It fails if the program or an earlier world has set a subscriber, which then gets the events.
        let _ =
            tracing_subscriber::fmt().with_max_level(level).with_writer(std::io::stderr).with_ansi(false).try_init();
    }
    tracing::debug!(pe, n_pes, "joining");
    let (nodes, fabric) = match (network, settings.pes_per_node) {
        (Some(Network { nodes, fabric }), _) => (nodes, Some(fabric)),
        (None, Some(most)) if most < n_pes => return Err(needs_mpi(&format!("ROCSHMEM_PES_PER_NODE is {most}"))),
        (None, _) => (Nodes::new(n_pes, None, |_| 0), None),
    };
    let node = nodes.around(pe);
    let id = UniqueId((u128::from_be_bytes(id.0) ^ node.start as u128).to_be_bytes());
    let on_node = Placement { id, pe: pe - node.start, n_pes: node.len() };
    let met = Hub::join(on_node, settings.timeout.unwrap_or(Duration::from_secs(60)), called_off)
        .and_then(|hub| Ok((Control::open(&hub, placement, node.clone(), settings.timeout)?, hub)));
    match (met, fabric) {
        (Ok((control, hub)), fabric) => Ok(Pe::new(control, hub, settings, nodes, fabric)),
        (Err(kind), None) => Err(error(kind)),
        (Err(kind), Some(fabric)) => {
            net::give_up(fabric, pe, n_pes, &node);
            Err(error(ErrorKind::Bootstrap(format!("on the node whose PE 0 is the job's PE {}: {kind}", node.start))))
        }
    }
}

impl Config {
    /// Joins the job that a launcher started: `mpirun`, `srun`, `torchrun` or
    /// [`run_processes`](crate::run_processes). Collective.
    ///
    /// With no launcher, the job is this one PE. With the `mpi` feature, a job under `mpirun` is
    /// `MPI_COMM_WORLD`. If the program has not started MPI, this starts it and
    /// [`World::finalize`] ends it.
    pub fn init(&self) -> Result<World> {
        let launcher = environment::detect()?;
        #[cfg(feature = "mpi")]
        if let Some(world) = self.init_through_mpi(launcher.as_ref())? {
            return Ok(world);
        }
        self.init_at(match launcher {
            Some(launcher) => launcher.on_one_node()?,
            None => Placement { id: UniqueId::generate()?, pe: 0, n_pes: 1 },
        })
    }

    /// Joins a job on one node by its unique id. Collective.
    ///
    /// It fails if the other PEs do not come within the timeout, or within a minute if none is set.
    ///
    /// ```
    /// use rocshmem::{Config, Placement, UniqueId};
    ///
    /// let id = UniqueId::generate()?;
    /// let run = move |pe| Config::new().init_at(Placement { id, pe, n_pes: 2 })?.finalize();
    /// let other = std::thread::spawn(move || run(1));
    /// run(0)?;
    /// other.join().unwrap()?;
    /// # Ok::<(), rocshmem::Error>(())
    /// ```
    pub fn init_at(&self, placement: Placement) -> Result<World> {
        World::join(self, placement, None, &|| false)
    }

    /// Runs `main` on each of `n_pes` threads that form a job, finalizes it, and returns their results.
    ///
    /// If any PE fails, it returns the first error. If one panics, so does this call.
    pub fn run_threads<R: Send>(&self, n_pes: usize, main: impl Fn(&World) -> Result<R> + Sync) -> Result<Vec<R>> {
        check_size(n_pes)?;
        let id = UniqueId::generate()?;
        let nodes = Nodes::new(n_pes, self.settings().ok().and_then(|settings| settings.pes_per_node), |_| 0);
        let connect = (nodes.count() > 1).then(|| Threads::connect(n_pes));
        let first_error = Mutex::new(None);
        let note = |error: Error| {
            let mut first = first_error.lock();
            // A PE that fails to join closes its sockets first, so the others' complaints can overtake its cause.
            let is_cause =
                |error: &Error| error.call() == Call::init && matches!(error.kind(), ErrorKind::System { .. });
            if first.as_ref().is_none_or(|first| is_cause(&error) && !is_cause(first)) {
                *first = Some(error);
            }
        };
        let run = |pe| {
            let network = connect.as_ref().map(|connect| Network { nodes: nodes.clone(), fabric: connect(pe) });
            let called_off = || first_error.lock().is_some();
            let world = World::join(self, Placement { id, pe, n_pes }, network, &called_off).map_err(note).ok()?;
            // The error is noted before the world is dropped, which is what fails the others.
            let result = main(&world).map_err(note).ok()?;
            world.finalize().map_err(note).ok().map(|()| result)
        };
        let results: Vec<_> = thread::scope(|scope| {
            let spawn = |pe| thread::Builder::new().name(format!("PE {pe}")).spawn_scoped(scope, move || run(pe));
            let threads: Vec<_> = (0..n_pes)
                .map_while(|pe| {
                    spawn(pe).map_err(|error| note(init_error(ErrorKind::system("start a thread")(error)))).ok()
                })
                .collect();
            threads
                .into_iter()
                .filter_map(|thread| thread.join().unwrap_or_else(|why| panic::resume_unwind(why)))
                .collect()
        });
        first_error.into_inner().map_or(Ok(results), Err)
    }
}
