//! A running C or CUDA program whose PEs time operations on order. `c/orders.h` is its side.

use std::io::{BufRead, BufReader, Write};
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::PathBuf;
use std::thread::{self, JoinHandle};
use std::time::Duration;

use super::harness::Side;
use super::timing::size_in_words;

/// How long a PE may take over one order.
const PATIENCE: Duration = Duration::from_secs(120);

/// One operation at one size.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Order {
    /// The name in the program's table.
    pub operation: &'static str,
    /// The length of a message, or 0.
    pub bytes: usize,
    /// How far the source is out of alignment.
    pub skew: usize,
}

impl Order {
    /// An order with an aligned source.
    pub const fn new(operation: &'static str, bytes: usize) -> Self {
        Self { operation, bytes, skew: 0 }
    }

    /// The same with the source `skew` bytes further on.
    pub const fn skewed(self, skew: usize) -> Self {
        Self { skew, ..self }
    }

    /// Its name in a table.
    pub fn name(self) -> String {
        let size = if self.bytes == 0 { String::new() } else { format!(" {}", size_in_words(self.bytes)) };
        format!("{}{size}{}", self.operation, if self.skew == 0 { "" } else { ", unaligned" })
    }
}

/// The PEs of one job, asleep between orders. Dropping it ends them.
pub struct Job {
    pes: Vec<UnixStream>,
    launcher: Option<JoinHandle<bool>>,
}

impl Job {
    /// Waits for the `n_pes` that `launch` starts. It gets the socket's path, and returns whether the job ended well.
    pub fn start(n_pes: usize, launch: impl FnOnce(PathBuf) -> bool + Send + 'static) -> Self {
        let folder = tempfile::tempdir().expect("cannot make a folder for the socket");
        let path = folder.path().join("orders");
        let listener = UnixListener::bind(&path).expect("cannot make the socket");
        listener.set_nonblocking(true).expect("cannot set up the socket");
        let (launcher, mut pes) = (thread::spawn(|| launch(path)), Vec::new());
        while pes.len() < n_pes {
            assert!(!launcher.is_finished(), "the timed program ended before it took orders");
            match listener.accept() {
                Ok((pe, _)) => pes.push(pe),
                Err(_) => thread::sleep(Duration::from_millis(10)),
            }
        }
        pes.iter().try_for_each(|pe| pe.set_read_timeout(Some(PATIENCE))).expect("cannot set up the socket");
        Self { pes, launcher: Some(launcher) }
    }

    /// The seconds that the slowest PE takes over `iterations`. Every PE has checked its result.
    pub fn time(&self, order: Order, side: Side, iterations: u64) -> f64 {
        let (Order { operation, bytes, skew }, bare) = (order, u8::from(side == Side::Bare));
        let line = format!("{operation} {bare} {bytes} {skew} {iterations}\n");
        let sent = self.pes.iter().try_for_each(|mut pe| pe.write_all(line.as_bytes()));
        let answer = |pe| BufReader::new(pe).lines().next()?.ok()?.parse::<f64>().ok();
        let slowest = sent.ok().and_then(|()| self.pes.iter().map(answer).reduce(|a, b| Some(a?.max(b?)))?);
        slowest.unwrap_or_else(|| panic!("a PE failed in {}", order.name()))
    }

    /// The versions that the program has of an operation.
    pub fn sides(&self, order: Order) -> &'static [Side] {
        if self.time(order, Side::Bare, 1).is_nan() { &[Side::Ours] } else { &[Side::Ours, Side::Bare] }
    }
}

impl Drop for Job {
    fn drop(&mut self) {
        self.pes.clear();
        if let Some(launcher) = self.launcher.take().filter(|_| !thread::panicking()) {
            assert!(launcher.join().is_ok_and(|ended_well| ended_well), "the timed program failed as it ended");
        }
    }
}
