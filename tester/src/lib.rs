//! The scenarios of `shmem_tester`. Each is a kernel, which is compiled for every back end, and a
//! check on the host.

#![cfg_attr(not(target_os = "linux"), no_std)]

#[cfg(target_os = "linux")]
mod host;
mod probe;
mod scenarios;

#[cfg(target_os = "linux")]
pub use host::main;
