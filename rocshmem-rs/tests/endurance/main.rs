//! Jobs under strain: long random runs, kills at random moments, and tight limits. They use `cpu` and `sim`.
//!
//! Each test starts this program again for its PEs, with a part to play.

mod actor;
mod kills;
mod limits;
mod model;
#[cfg(feature = "mpi")]
mod nodes;
mod step;
mod stress;

use std::fs::{self, File};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};
use std::{env, thread};

use rocshmem::Result;
use rustix::process::{Pid, Signal, kill_process_group, test_kill_process_group};
use tempfile::NamedTempFile;

const PART: &str = "ROCSHMEM_TEST_PART";
/// Four ranks that talk TCP on the loopback interface.
#[cfg(feature = "mpi")]
#[rustfmt::skip]
const MPIRUN: &[&str] = &[
    "mpirun", "--oversubscribe", "--allow-run-as-root", "-n", "4", "--mca", "pml", "ob1", "--mca", "btl", "self,tcp",
    "--mca", "btl_tcp_if_include", "lo", "--mca", "oob_tcp_if_include", "lo",
];

/// Runs the calling test again with these words as its part, behind `wrapper` if that is not empty.
fn again(wrapper: &[&str], part: &str) -> Command {
    let program = env::current_exe().unwrap();
    let mut words = wrapper.iter().copied().chain(program.to_str());
    let mut command = Command::new(words.next().unwrap());
    // The test harness names each thread after its test.
    command.args(words).args(["--exact", thread::current().name().unwrap(), "--nocapture", "--test-threads=2"]);
    command.env(PART, part);
    command
}

/// In a process that [`again`] started, plays the part and exits.
fn play(part: impl FnOnce(&[&str]) -> Result<()>) {
    let Ok(words) = env::var(PART) else { return };
    let outcome = part(&words.split(' ').collect::<Vec<_>>());
    rocshmem::print_line(outcome.as_ref().map_or_else(ToString::to_string, |()| "played".into()));
    std::process::exit(outcome.is_err().into());
}

/// A count from the environment, such as `1000` or `1g`.
fn setting(name: &str, default: usize) -> usize {
    env::var(name).map_or(default, |text| rocshmem::parse_size(&text).expect(name))
}

/// A process that leads a group of its own. Dropping it ends the group.
struct Started {
    child: Child,
    errors: NamedTempFile,
    ended: bool,
}

impl Started {
    fn new(command: &mut Command) -> Self {
        let errors = NamedTempFile::new().unwrap();
        let file = File::options().append(true).open(&errors).unwrap();
        let child = command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(file).process_group(0).spawn().unwrap();
        Self { child, errors, ended: false }
    }

    /// Its status and standard error. It must end within `seconds`, and leave no process behind.
    fn finish(mut self, seconds: u64) -> (ExitStatus, String) {
        let (start, errors) = (Instant::now(), || fs::read_to_string(&self.errors).unwrap());
        loop {
            if let Some(status) = self.child.try_wait().unwrap() {
                self.ended = test_kill_process_group(Pid::from_child(&self.child)).is_err();
                assert!(self.ended, "it left a process: {}", errors());
                return (status, errors());
            }
            assert!(start.elapsed().as_secs() < seconds, "it hangs: {}", errors());
            thread::sleep(Duration::from_millis(2));
        }
    }
}

impl Drop for Started {
    fn drop(&mut self) {
        if !self.ended {
            // These fail only if the processes have already gone.
            let _ = kill_process_group(Pid::from_child(&self.child), Signal::KILL);
            let _ = self.child.wait();
        }
    }
}

/// Runs a command whose PEs must play their parts to the end, and returns its standard error.
fn succeeds(mut command: Command, seconds: u64) -> String {
    let (status, errors) = Started::new(&mut command).finish(seconds);
    assert!(status.success() && errors.contains("played\n"), "{command:?} ended with {status}: {errors}");
    errors
}
