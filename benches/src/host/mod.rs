//! All that does not run in a kernel.

pub mod c_cases;
mod harness;
mod host_cases;
mod job;
mod kernel_cases;
mod maker;
mod stream_cases;
mod timing;

pub use harness::{Case, Driver, Side, run};
pub use job::{Job, Order};
pub use timing::{median, medians, samples, size_in_words};
