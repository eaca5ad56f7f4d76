//! Mail that has come for the leaders of collectives.

use std::collections::{HashMap, VecDeque};

use parking_lot::Mutex;

use crate::net::bytes::Bytes;

#[derive(Default)]
struct Pile {
    whole: VecDeque<Bytes>,
    partial: Bytes,
}

/// By channel and sender. Members make a team's collectives in one order, so letters need no numbers.
#[derive(Default)]
pub(crate) struct Post(Mutex<HashMap<(usize, usize), Pile>>);

impl Post {
    pub fn deliver(&self, channel: usize, from: usize, part: &[u8], last: bool) {
        let mut piles = self.0.lock();
        let pile = piles.entry((channel, from)).or_default();
        pile.partial.add(part);
        if last {
            pile.whole.push_back(std::mem::take(&mut pile.partial));
        }
    }

    pub fn take(&self, channel: usize, from: usize) -> Option<Bytes> {
        self.0.lock().get_mut(&(channel, from))?.whole.pop_front()
    }

    /// The sender of a letter that waits in `channel`, and what `read` makes of it.
    pub fn peek<T>(&self, channel: usize, read: impl Fn(&[u8]) -> Option<T>) -> Option<(usize, T)> {
        let piles = self.0.lock();
        piles
            .iter()
            .filter(|(key, _)| key.0 == channel)
            .filter_map(|(key, pile)| Some((key.1, read(pile.whole.front()?)?)))
            .min_by_key(|&(from, _)| from)
    }
}

impl Drop for Post {
    fn drop(&mut self) {
        self.0.get_mut().clear();
        Bytes::release_spare();
    }
}
