//! The kernels of the benchmarks.

#![cfg_attr(not(target_os = "linux"), no_std)]

mod footprint;
