//! A PE's sign of life: a lock on one byte of the control memory, which the kernel drops when the PE dies.

use std::fs::File;
use std::io;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd};
use std::ptr::null_mut;

use rustix::mm::{Advice, MapFlags, ProtFlags, madvise, mmap, munmap};

/// The lock belongs to an opening of the file that only this mapping keeps alive. A descriptor
/// would live on in a forked child, and hide the PE's death.
pub(crate) struct Sign(usize);

impl Sign {
    pub fn put_up(shared: BorrowedFd<'_>, pe: usize) -> io::Result<Self> {
        // A passed descriptor shares the sender's opening.
        let own = File::options().read(true).write(true).open(format!("/proc/self/fd/{}", shared.as_raw_fd()))?;
        byte_lock(own.as_fd(), libc::F_OFD_SETLK, pe)?;
        // SAFETY: the kernel picks the page, which nothing accesses.
        unsafe {
            let sign = Self(mmap(null_mut(), 1, ProtFlags::empty(), MapFlags::SHARED, &own, 0)? as usize);
            madvise(sign.0 as _, 1, Advice::LinuxDontFork)?;
            Ok(sign)
        }
    }

    pub fn is_missing(shared: BorrowedFd<'_>, pe: usize) -> bool {
        byte_lock(shared, libc::F_OFD_GETLK, pe).is_ok_and(|held| !held)
    }
}

impl Drop for Sign {
    fn drop(&mut self) {
        // SAFETY: the page is owned. Unmapping a whole mapping cannot fail.
        let _ = unsafe { munmap(self.0 as _, 1) };
    }
}

/// Takes (`F_OFD_SETLK`) or asks about (`F_OFD_GETLK`) the lock on one byte, and tells whether it is held.
fn byte_lock(file: BorrowedFd<'_>, command: libc::c_int, byte: usize) -> io::Result<bool> {
    let mut lock = libc::flock {
        l_type: libc::F_WRLCK as _,
        l_whence: libc::SEEK_SET as _,
        l_start: byte as _,
        l_len: 1,
        l_pid: 0,
    };
    // SAFETY: both commands take a `flock`.
    match unsafe { libc::fcntl(file.as_raw_fd(), command, &raw mut lock) } {
        0 => Ok(lock.l_type != libc::F_UNLCK as libc::c_short),
        _ => Err(io::Error::last_os_error()),
    }
}
