//! Nodes that are threads of one process, for trying the network path without MPI.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;

use crossbeam_queue::SegQueue;
use parking_lot::Mutex;
use rocshmem_core::backend::Local;

use super::{Fabric, Lane, Transit};

#[derive(Default)]
struct Inbox {
    batches: SegQueue<(usize, Vec<u64>)>,
    bulk: Mutex<HashMap<usize, VecDeque<Vec<u8>>>>,
}

pub(crate) struct Threads {
    inboxes: Arc<[Inbox]>,
    pe: usize,
}

impl Threads {
    /// What makes each PE's end.
    pub fn connect(n_pes: usize) -> impl Fn(usize) -> Box<dyn Fabric> + Sync {
        let inboxes: Arc<[_]> = (0..n_pes).map(|_| Inbox::default()).collect();
        move |pe| Box::new(Self { inboxes: inboxes.clone(), pe })
    }
}

impl Fabric for Threads {
    unsafe fn send(&mut self, pe: usize, lane: Lane, data: Local) -> Transit {
        // SAFETY: the caller's promise.
        let bytes = unsafe { std::slice::from_raw_parts(data.addr as *const u8, data.bytes) };
        match lane {
            Lane::Batch => self.inboxes[pe].batches.push((self.pe, bytemuck::cast_slice(bytes).into())),
            Lane::Bulk => self.inboxes[pe].bulk.lock().entry(self.pe).or_default().push_back(bytes.into()),
        }
        Box::new(|| true)
    }

    unsafe fn receive_bulk(&mut self, pe: usize, room: Local) -> Transit {
        let (inboxes, own) = (self.inboxes.clone(), self.pe);
        // The messages of one sender are asked after in order, so the first in line is this one.
        Box::new(move || {
            let Some(bytes) = inboxes[own].bulk.lock().entry(pe).or_default().pop_front() else { return false };
            // SAFETY: the caller's promise.
            unsafe { (room.addr as *mut u8).copy_from_nonoverlapping(bytes.as_ptr(), bytes.len().min(room.bytes)) };
            true
        })
    }

    fn receive_batch(&mut self) -> Option<(usize, Vec<u64>)> {
        self.inboxes[self.pe].batches.pop()
    }
}
