//! This node's side of data that crosses the network.

use rocshmem_core::backend::{Local, Rows, StridedTransfer, Transfer};
use rocshmem_core::{Call, Strided};

use super::bytes::Bytes;
use crate::error::Result;
use crate::pe::{Pe, Space};

/// Rows of a heap on this node, or of private memory.
#[derive(Clone, Copy)]
pub(super) struct Side {
    pub space: Space,
    pub rows: Rows,
    pub private: bool,
}

impl Side {
    pub fn whole(space: Space, Local { addr, bytes, private }: Local) -> Self {
        Self { space, rows: Rows { addr, block: bytes, count: 1, stride: bytes }, private }
    }

    pub fn bytes(self) -> usize {
        self.rows.block * self.rows.count
    }

    /// The range, if the fabric may use it in place. A message cannot be called back when the job
    /// fails, so that must be host memory which the library can keep alive.
    pub fn in_place(self, pe: &Pe) -> Option<Local> {
        (!self.private && self.rows.count == 1 && !pe.on_gpu(self.space)).then(|| self.span())
    }

    fn span(self) -> Local {
        Local { addr: self.rows.addr, bytes: self.rows.span(), private: self.private }
    }

    /// Packs the blocks into `packed`, which is as long as they are.
    ///
    /// # Safety
    /// The rows must be valid.
    pub unsafe fn read_into(self, pe: &Pe, call: Call, packed: &mut [u8]) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { self.packed_at(packed.as_mut_ptr(), packed.len()).fill_from(self, pe, call) }
    }

    /// # Safety
    /// The rows must be valid.
    pub unsafe fn read(self, pe: &Pe, call: Call) -> Result<Bytes> {
        let mut packed = Bytes::with_capacity(self.bytes());
        // SAFETY: the caller's promise, and the copy fills the vector.
        unsafe {
            self.packed_at(packed.as_mut_ptr(), self.bytes()).fill_from(self, pe, call)?;
            packed.set_len(self.bytes());
        }
        Ok(packed)
    }

    /// Spreads `packed` over the blocks.
    ///
    /// # Safety
    /// The rows must be valid.
    pub unsafe fn write(self, pe: &Pe, call: Call, packed: &[u8]) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { self.fill_from(self.packed_at(packed.as_ptr(), packed.len()), pe, call) }
    }

    fn packed_at(self, start: *const u8, bytes: usize) -> Self {
        assert_eq!(bytes, self.bytes());
        Self { rows: Rows { addr: start as usize, stride: self.rows.block, ..self.rows }, private: true, ..self }
    }

    unsafe fn fill_from(mut self, mut from: Self, pe: &Pe, call: Call) -> Result<()> {
        // Packets must land a word at a time. Other blocks that touch on both sides are one.
        if self.rows.block != 8 && [self, from].iter().all(|side| side.rows.stride == side.rows.block) {
            (self, from) = (Self::whole(self.space, self.span()), Self::whole(from.space, from.span()));
        }
        let (dst, src, Rows { block, count, stride, .. }) = (self.span(), from.span(), self.rows);
        // SAFETY: the caller vouches for both sides, which have the same blocks.
        unsafe {
            match pe.gpu().filter(|_| self.space == Space::Heap && !(self.private && from.private)) {
                _ if self.bytes() == 0 => Ok(()),
                Some(gpu) => gpu.copy_rows(self.rows, from.rows).map_err(|kind| pe.fail_with(call, kind)),
                None if count == 1 => pe.run(false, call, Transfer { dst, src }).map(drop),
                None => {
                    let shape = Strided::blocks(block, count, stride, from.rows.stride);
                    pe.run(false, call, StridedTransfer { dst, src, shape }).map(drop)
                }
            }
        }
    }
}
