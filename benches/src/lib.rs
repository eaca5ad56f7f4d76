//! The benchmarks' cases. Each times a call, and where there is one, a bare version of the same work.

#![cfg_attr(not(target_os = "linux"), no_std)]

#[cfg(not(target_os = "linux"))]
mod footprint;
#[cfg(target_os = "linux")]
mod harness;
#[cfg(target_os = "linux")]
mod host_cases;
#[cfg(target_os = "linux")]
mod kernel_cases;
mod kernels;
#[cfg(target_os = "linux")]
mod timing;

#[cfg(target_os = "linux")]
pub use harness::{Case, Driver, Side, run};
#[cfg(target_os = "linux")]
pub use timing::medians;
