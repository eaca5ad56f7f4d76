//! The C library: OpenSHMEM 1.6 as a thin layer over [`rocshmem`].
//!
//! The headers in `include/` declare its routines, and the modules follow the specification's
//! chapters. A routine turns its handle into a `Context` and its addresses into checked ranges, and
//! makes the Rust call. An error ends the job.

#[macro_use]
mod export;
#[macro_use]
mod types;

mod active_set;
mod address;
mod atomic;
mod collective;
mod context;
mod direct;
mod ending;
mod environment;
mod gpu;
mod handle;
mod lock;
mod long_double;
mod memory;
#[cfg(feature = "mpi")]
mod mpi;
mod old_collective;
mod reduce;
mod rma;
mod routine;
mod session;
mod setup;
mod signal;
mod statics;
mod team;
mod wait;
