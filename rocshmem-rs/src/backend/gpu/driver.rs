//! All that differs between the vendors' drivers. Programs do not use it, and it changes freely.
//!
//! Handles and addresses travel as `usize`. Each `unsafe` method needs live ones, of this driver.

#![allow(clippy::missing_safety_doc, reason = "the module says it once")]

use std::ffi::CStr;
use std::fmt::Debug;
use std::mem::MaybeUninit;
use std::os::fd::OwnedFd;
use std::panic::RefUnwindSafe;

use rocshmem_core::backend::{PARAMETER_WORDS, Rows};

use crate::config::Backend;
use crate::error::ErrorKind;
use crate::image::Image;
use crate::module::Grid;

/// The result of a driver's call.
pub type Result<T> = std::result::Result<T, ErrorKind>;

/// A kernel's parameters.
pub type Words = [MaybeUninit<u128>; PARAMETER_WORDS];

/// A kind of GPU.
pub trait Vendor: Debug + Send + Sync + RefUnwindSafe {
    /// The number of visible GPUs. With none, it says why.
    fn count(&self) -> Result<usize>;
    /// The GPU that the program has selected on this thread.
    fn current(&self) -> Option<usize>;
    /// Opens one of the visible GPUs.
    fn open(&self, ordinal: usize) -> Result<Box<dyn Driver>>;
}

/// What a GPU is.
#[derive(Clone, Debug)]
#[allow(missing_docs)]
pub struct Facts {
    pub backend: Backend,
    pub name: String,
    pub ordinal: usize,
    /// The same in every process that sees this GPU.
    pub id: [u64; 2],
    pub memory: usize,
    pub multiprocessors: u32,
    pub wave_size: u32,
    /// Its atomics on host memory are atomic with those of other GPUs.
    pub host_atomics: bool,
}

/// The kinds of thing that must be given back.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs)]
pub enum Resource {
    Stream,
    Event,
    Graph,
    Module,
    Pool,
    Staging { stream: usize },
    Pinned,
    Registered,
    Reserved { bytes: usize },
    Physical,
    Mapped { bytes: usize },
    Allocated,
    Opened,
}

/// Where an address lies.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Place {
    /// Memory that the driver does not know.
    Pageable,
    /// Pinned, managed or this GPU's memory, which its kernels reach at this address.
    Reachable(usize),
    /// The memory of the GPU with this ordinal.
    OtherGpu(usize),
}

/// One open GPU. Every call after [`enter`](Self::enter) needs it to be in force.
pub trait Driver: Send + Sync {
    /// What the GPU is.
    fn facts(&self) -> &Facts;
    /// How PEs come by each other's device memory.
    fn sharing(&self) -> Sharing<'_>;
    /// Selects the GPU on this thread, and keeps the calls that follow from spoiling a capture
    /// that they are no part of. It returns what `leave` restores.
    fn enter(&self) -> Result<[u32; 2]>;
    /// Undoes the thread's latest `enter`.
    unsafe fn leave(&self, saved: [u32; 2]);
    /// Prepares to use the memory of PE `pe`'s GPU, and refuses one on which atomics would not be atomic.
    fn reach(&self, pe: usize, id: [u64; 2]) -> Result<()>;
    /// Gives back something that is no longer in use.
    unsafe fn release(&self, resource: Resource, handle: usize);

    /// Host memory that kernels reach at the same address.
    fn pinned(&self, bytes: usize) -> Result<usize>;
    /// Pins host memory.
    unsafe fn register(&self, host: usize, bytes: usize) -> Result<()>;
    /// Where kernels reach registered memory.
    unsafe fn device_address(&self, host: usize) -> Result<usize>;
    /// A pool of device memory. It keeps what it has, because giving any back can wait for running kernels.
    fn pool(&self) -> Result<usize>;
    /// Memory of a pool, for use on `stream`.
    unsafe fn stage(&self, pool: usize, stream: usize, bytes: usize) -> Result<usize>;
    /// Where any address lies.
    fn locate(&self, addr: usize) -> Result<Place>;

    /// A stream that does not wait for the program's default stream.
    fn stream(&self) -> Result<usize>;
    /// Whether a stream of the program's runs on this GPU, in the library's context.
    unsafe fn accepts(&self, stream: usize) -> Result<bool>;
    /// Queues a copy between any two kinds of memory.
    unsafe fn copy(&self, stream: usize, dst: usize, src: usize, bytes: usize) -> Result<()>;
    /// Queues a copy of blocks that do not overlap, between host and device memory.
    unsafe fn copy_rows(&self, stream: usize, dst: Rows, src: Rows) -> Result<()>;
    /// Queues the zeroing of a range.
    unsafe fn zero(&self, stream: usize, addr: usize, bytes: usize) -> Result<()>;
    /// Waits for the stream.
    unsafe fn synchronize(&self, stream: usize) -> Result<()>;
    /// Whether the stream has finished.
    unsafe fn is_idle(&self, stream: usize) -> Result<bool>;
    /// An event that keeps no time.
    fn event(&self) -> Result<usize>;
    /// Queues an event.
    unsafe fn record(&self, stream: usize, event: usize) -> Result<()>;
    /// Has a stream wait for an event, as it was last recorded.
    unsafe fn follow(&self, stream: usize, event: usize) -> Result<()>;
    /// Whether its stream has reached the event.
    unsafe fn has_happened(&self, event: usize) -> Result<bool>;

    /// Whether the stream's work goes into a graph.
    unsafe fn is_capturing(&self, stream: usize) -> Result<bool>;
    /// Starts a capture that restricts only this thread.
    unsafe fn begin_capture(&self, stream: usize) -> Result<()>;
    /// Ends the capture, even if it fails, and returns a graph that is ready to launch.
    unsafe fn end_capture(&self, stream: usize) -> Result<usize>;
    /// Queues a graph.
    unsafe fn replay(&self, stream: usize, graph: usize) -> Result<()>;

    /// The code in `image` for this GPU.
    fn code<'a>(&self, image: Image<'a>) -> Result<&'a [u8]>;
    /// Loads a module.
    unsafe fn load(&self, code: &[u8]) -> Result<usize>;
    /// Does whatever the driver would leave to a kernel's first launch, and returns the functions that it met.
    unsafe fn prepare(&self, module: usize, code: &[u8]) -> Result<Vec<(String, usize)>>;
    /// One of a module's kernels.
    unsafe fn function(&self, module: usize, name: &CStr) -> Result<usize>;
    /// The address and size of one of a module's variables.
    unsafe fn global(&self, module: usize, name: &CStr) -> Result<(usize, usize)>;
    /// The workgroups of `threads` threads that one multiprocessor runs at once.
    unsafe fn occupancy(&self, function: usize, threads: u32) -> Result<u32>;
    /// Queues a kernel.
    unsafe fn launch(&self, stream: usize, function: usize, grid: Grid, words: &mut Words) -> Result<()>;
}

/// How PEs come by each other's device memory.
#[derive(Clone, Copy)]
pub enum Sharing<'a> {
    /// At addresses of their choice, so kernels find a peer by a stride.
    Mapped(&'a dyn Mapper),
    /// At addresses that the driver picks, so kernels find a peer in a table.
    Opened(&'a dyn Opener),
}

/// Virtual memory, shared by descriptors.
pub trait Mapper {
    /// A range of addresses.
    fn reserve(&self, bytes: usize, align: usize) -> Result<usize>;
    /// Physical memory. A mapping of it keeps it alive.
    fn create(&self, bytes: usize) -> Result<usize>;
    /// A descriptor that names physical memory in any process.
    unsafe fn export(&self, physical: usize) -> Result<OwnedFd>;
    /// The physical memory that a descriptor names.
    unsafe fn import(&self, exported: &OwnedFd) -> Result<usize>;
    /// Maps physical memory in a reserved range.
    unsafe fn map(&self, physical: usize, addr: usize, bytes: usize) -> Result<()>;
    /// Lets this GPU use a mapping.
    unsafe fn allow(&self, addr: usize, bytes: usize) -> Result<()>;
}

/// Whole allocations, shared by handles.
pub trait Opener {
    /// Device memory that stays coherent with peers while kernels run.
    fn allocate(&self, bytes: usize) -> Result<usize>;
    /// A handle that other processes, and not this one, can open.
    unsafe fn export(&self, addr: usize) -> Result<[u8; 64]>;
    /// The address in this process of another's allocation.
    unsafe fn open(&self, handle: [u8; 64]) -> Result<usize>;
}
