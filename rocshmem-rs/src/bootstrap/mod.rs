//! How PEs find each other.
//!
//! Every source (an MPI communicator, a unique id, a launcher's environment, threads) yields a
//! [`Placement`]. The PEs then meet at a [`Hub`], which passes them the descriptors of shared memory.

mod environment;
mod hub;
#[cfg(feature = "mpi")]
mod mpi;

use std::str::FromStr;
use std::{fmt, panic, thread};

pub(crate) use hub::Hub;
use parking_lot::Mutex;
use rocshmem_core::Call;

#[cfg(feature = "mpi")]
pub(crate) use self::mpi::Started;
use crate::config::Config;
use crate::error::{Error, ErrorKind, Result};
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
        let number = u128::from_str_radix(text.trim(), 16).ok().filter(|_| text.trim().len() == 32);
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

/// Refuses a job size past the limit.
pub(crate) fn check_size(n_pes: usize) -> Result<()> {
    if (1..=crate::MAX_PES).contains(&n_pes) {
        return Ok(());
    }
    Err(init_error(ErrorKind::Invalid(format!("a job has 1 to {} PEs, not {n_pes}", crate::MAX_PES))))
}

fn spans_nodes(here: usize, n_pes: usize) -> Error {
    init_error(ErrorKind::Bootstrap(format!(
        "only {here} of the job's {n_pes} PEs are on this machine; this version needs them all on one"
    )))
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
            Some(launcher) => launcher.placement,
            None => Placement { id: UniqueId::generate()?, pe: 0, n_pes: 1 },
        })
    }

    /// Joins a job by its unique id. Collective.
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
        World::join(self, placement)
    }

    /// Runs `main` on each of `n_pes` threads that form a job, finalizes it, and returns their results.
    ///
    /// If any PE fails, it returns the first error. If one panics, so does this call.
    pub fn run_threads<R: Send>(&self, n_pes: usize, main: impl Fn(&World) -> Result<R> + Sync) -> Result<Vec<R>> {
        check_size(n_pes)?;
        let id = UniqueId::generate()?;
        let first_error = Mutex::new(None);
        let note = |error| {
            first_error.lock().get_or_insert(error);
        };
        let run = |pe| {
            let world = self.init_at(Placement { id, pe, n_pes }).map_err(note).ok()?;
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
