//! The benchmarks' cases. Each times a call, and where there is one, a bare version of the same work.

#![cfg_attr(not(target_os = "linux"), no_std)]

#[cfg(target_os = "linux")]
mod host;
mod kernels;

#[cfg(target_os = "linux")]
pub use host::*;
