//! Messages through MPI, on a communicator of the library's own. Only host memory is passed to it.

use std::mem::{ManuallyDrop, MaybeUninit};

use mpi::datatype::Equivalence;
use mpi::ffi::{self, MPI_Request};
use mpi::point_to_point::Status;
use mpi::raw::AsRaw;
use mpi::topology::SimpleCommunicator;
use mpi::traits::Communicator;
use rocshmem_core::backend::Local;

use super::{BATCH_WORDS, Fabric, Lane, Transit};

struct Request(MPI_Request);

// SAFETY: MPI runs at `MPI_THREAD_MULTIPLE`, where any thread may use a handle.
unsafe impl Send for Request {}

impl Request {
    /// # Safety
    /// `call` must start a request, and write its handle.
    unsafe fn start(call: impl FnOnce(*mut MPI_Request) -> i32) -> Self {
        let mut handle = MaybeUninit::uninit();
        // The communicator's errors are fatal, so a call that returns has succeeded.
        call(handle.as_mut_ptr());
        // SAFETY: the caller's promise.
        Self(unsafe { handle.assume_init() })
    }

    fn test(&mut self) -> Option<Status> {
        let (mut done, mut status) = (0, MaybeUninit::zeroed());
        // SAFETY: the handle is a request's or null, and a status is plain data.
        unsafe {
            ffi::MPI_Test(&mut self.0, &mut done, status.as_mut_ptr());
            (done != 0).then(|| Status::from_raw(status.assume_init()))
        }
    }

    fn transit(mut self) -> Transit {
        Box::new(move || self.test().is_some())
    }
}

pub(crate) struct Mpi {
    /// Only `close` frees it. After a failure, MPI could hand late messages to the next one that it makes.
    communicator: ManuallyDrop<SimpleCommunicator>,
    /// A receive into `batch` is posted whenever this is set.
    arrival: Option<Request>,
    batch: Vec<u64>,
}

// SAFETY: as for a request.
unsafe impl Send for Mpi {}

impl Mpi {
    /// Collective over `parent`, whose ranks become the PEs. MPI must allow `MPI_THREAD_MULTIPLE`.
    pub fn new(parent: &impl Communicator) -> Self {
        let communicator = ManuallyDrop::new(parent.duplicate());
        // SAFETY: both handles are MPI's.
        unsafe { ffi::MPI_Comm_set_errhandler(communicator.as_raw(), ffi::RSMPI_ERRORS_ARE_FATAL) };
        Self { communicator, arrival: None, batch: vec![0; BATCH_WORDS] }
    }

    unsafe fn receive(&self, rank: i32, lane: Lane, Local { addr, bytes, .. }: Local) -> Request {
        let (unit, communicator) = (u8::equivalent_datatype().as_raw(), self.communicator.as_raw());
        // SAFETY: the caller vouches for the range.
        unsafe {
            Request::start(|out| ffi::MPI_Irecv(addr as _, bytes as i32, unit, rank, lane as i32, communicator, out))
        }
    }
}

impl Fabric for Mpi {
    unsafe fn send(&mut self, pe: usize, lane: Lane, Local { addr, bytes, .. }: Local) -> Transit {
        let (unit, communicator) = (u8::equivalent_datatype().as_raw(), self.communicator.as_raw());
        // SAFETY: the caller's promise.
        unsafe {
            Request::start(|out| {
                ffi::MPI_Isend(addr as _, bytes as i32, unit, pe as i32, lane as i32, communicator, out)
            })
        }
        .transit()
    }

    unsafe fn receive_bulk(&mut self, pe: usize, room: Local) -> Transit {
        // SAFETY: the caller's promise.
        unsafe { self.receive(pe as i32, Lane::Bulk, room) }.transit()
    }

    fn receive_batch(&mut self) -> Option<(usize, Vec<u64>)> {
        let room = Local::heap(self.batch.as_mut_ptr() as usize, 8 * BATCH_WORDS);
        // SAFETY: the batch is freed only once the receive has ended.
        let mut arrival =
            self.arrival.take().unwrap_or_else(|| unsafe { self.receive(ffi::RSMPI_ANY_SOURCE, Lane::Batch, room) });
        let Some(status) = arrival.test() else {
            self.arrival = Some(arrival);
            return None;
        };
        let words = status.count(u8::equivalent_datatype()) as usize / 8;
        Some((status.source_rank() as usize, self.batch[..words].into()))
    }

    fn close(mut self: Box<Self>) {
        // SAFETY: dropping `self` does not use it.
        let communicator = unsafe { ManuallyDrop::take(&mut self.communicator) };
        drop((self, communicator));
    }
}

impl Drop for Mpi {
    fn drop(&mut self) {
        if let Some(arrival) = &mut self.arrival {
            // SAFETY: the request is active.
            unsafe { ffi::MPI_Cancel(&mut arrival.0) };
            // It may have met a message whose sender has died, so it is not waited for.
            if arrival.test().is_none() {
                std::mem::take(&mut self.batch).leak();
            }
        }
    }
}
