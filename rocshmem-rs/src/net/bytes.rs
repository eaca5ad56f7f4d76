//! Staging buffers whose memory is reused. The allocator gives long ones back to the system at
//! once, and faulting them in again takes longer than sending them.

use std::ops::{Deref, DerefMut};

use parking_lot::Mutex;

/// Shorter buffers are left to the allocator.
const SHORTEST: usize = 16 << 10;
/// The most memory that waits for reuse.
const MOST: usize = 64 << 20;

/// The least recently used comes first.
static SPARE: Mutex<Vec<Vec<u8>>> = Mutex::new(Vec::new());

#[derive(Default)]
pub(crate) struct Bytes(Vec<u8>);

impl Bytes {
    pub fn with_capacity(bytes: usize) -> Self {
        if !(SHORTEST..=MOST / 4).contains(&bytes) {
            return Self(Vec::with_capacity(bytes));
        }
        let (capacity, mut spare) = (bytes.next_power_of_two(), SPARE.lock());
        let found = spare.iter().rposition(|buffer| buffer.capacity() == capacity);
        Self(found.map_or_else(|| Vec::with_capacity(capacity), |index| spare.remove(index)))
    }

    pub fn concat(blocks: &[impl AsRef<[u8]>]) -> Self {
        let mut all = Self::with_capacity(blocks.iter().map(|block| block.as_ref().len()).sum());
        blocks.iter().for_each(|block| all.extend_from_slice(block.as_ref()));
        all
    }

    /// Appends `more`, and grows into a reused buffer.
    pub fn add(&mut self, more: &[u8]) {
        if more.len() > self.capacity() - self.len() {
            let mut longer = Self::with_capacity((self.len() + more.len()).max(2 * self.capacity()));
            longer.extend_from_slice(self);
            *self = longer;
        }
        self.extend_from_slice(more);
    }

    pub fn release_spare() {
        *SPARE.lock() = Vec::new();
    }
}

impl Drop for Bytes {
    fn drop(&mut self) {
        if (SHORTEST..=MOST / 4).contains(&self.capacity()) {
            let mut spare = SPARE.lock();
            self.clear();
            spare.push(std::mem::take(&mut self.0));
            while spare.len() > 32 || spare.iter().map(Vec::capacity).sum::<usize>() > MOST {
                spare.remove(0);
            }
        }
    }
}

impl From<&[u8]> for Bytes {
    fn from(block: &[u8]) -> Self {
        Self::concat(&[block])
    }
}

impl Clone for Bytes {
    fn clone(&self) -> Self {
        self[..].into()
    }
}

impl AsRef<[u8]> for Bytes {
    fn as_ref(&self) -> &[u8] {
        self
    }
}

impl Deref for Bytes {
    type Target = Vec<u8>;

    fn deref(&self) -> &Vec<u8> {
        &self.0
    }
}

impl DerefMut for Bytes {
    fn deref_mut(&mut self) -> &mut Vec<u8> {
        &mut self.0
    }
}
