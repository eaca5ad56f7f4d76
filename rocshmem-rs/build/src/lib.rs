//! Compiles a `no_std` kernel crate to PTX or to an AMD code object.
//!
//! It needs the `rust-src` component, and neither CUDA nor ROCm. A build script's `main` is one call:
//!
//! ```no_run
//! rocshmem_build::kernels("kernels");
//! ```
//!
//! The program then loads `rocshmem::include_image!("kernels")`. Other tools call [`compile()`].

mod compile;
#[cfg(feature = "own")]
mod own;
mod script;
mod target;

use std::io;
use std::path::PathBuf;

pub use compile::compile;
#[cfg(feature = "own")]
pub use own::own_amd_kernels;
pub use script::kernels;
pub use target::Target;

/// Why a kernel crate was not compiled.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// Cargo could not be started, or its output could not be read.
    #[error(transparent)]
    Io(#[from] io::Error),
    /// Cargo failed. It has printed why.
    #[error("cargo could not compile {0} for the GPU, and has printed why")]
    Cargo(PathBuf),
    /// The kernel crate's manifest does not exist.
    #[error("there is no kernel crate, because {0} is not a file; check the path")]
    NoPackage(PathBuf),
    /// The toolchain lacks the source of `core`.
    #[error("compiling for a GPU needs the source of Rust's library; run `rustup component add rust-src`")]
    NoRustSource,
    /// The kernel crate or one of its dependencies links `std` or `alloc`.
    #[error(
        "{0} uses `std` or `alloc`, and a GPU has only `core`; mark the crate `#![no_std]`, depend on rocshmem-core \
         in place of rocshmem-rs, and turn off the default features of dependencies"
    )]
    NeedsStd(PathBuf),
    /// The compiler knows no GPU of this name.
    #[error("`{0}` is not a GPU target; give `nvidia`, or an AMD architecture as rocminfo prints it, such as `gfx942`")]
    UnknownTarget(String),
    /// The kernel crate has a lock file of its own.
    #[error(
        "{0} is outside the program's workspace, so the GPU's code could be built from other versions than the \
         program; make it a member, which a `[workspace]` line in the program's Cargo.toml does"
    )]
    OtherWorkspace(PathBuf),
}
