//! What carries messages between nodes.

#[cfg(feature = "mpi")]
mod mpi;
mod threads;

use rocshmem_core::backend::Local;
pub(crate) use threads::Threads;

#[cfg(feature = "mpi")]
pub(crate) use self::mpi::Mpi;

/// The most words in a batch. It stays under the 64 KiB that Open MPI sends over TCP with no handshake.
pub(crate) const BATCH_WORDS: usize = 60 << 7;

/// A message under way. Calling it moves the message on, and tells whether it is done with its memory.
pub(crate) type Transit = Box<dyn FnMut() -> bool + Send>;

/// Between two PEs, the messages of each lane arrive in the order in which they were sent.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Lane {
    /// Records, which the receiver does not expect.
    Batch,
    /// Data that a record has announced.
    Bulk,
}

pub(crate) trait Fabric: Send {
    /// # Safety
    /// `data` must stay readable until the message is done.
    unsafe fn send(&mut self, pe: usize, lane: Lane, data: Local) -> Transit;

    /// # Safety
    /// `room` must stay writable until the message is done.
    unsafe fn receive_bulk(&mut self, pe: usize, room: Local) -> Transit;

    /// The next batch that has arrived, and its sender.
    fn receive_batch(&mut self) -> Option<(usize, Vec<u64>)>;

    /// Ends it, when no message is on its way to this PE.
    fn close(self: Box<Self>) {}
}
