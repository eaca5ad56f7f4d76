//! The C interface under criterion, through the program that `scripts/compare` runs.

mod support;

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;
use std::{env, fs};

use rocshmem_benches::{Job, c_cases};

/// Builds the program against the library that cargo has put beside this benchmark.
fn build() -> PathBuf {
    let (package, program) =
        (Path::new(env!("CARGO_MANIFEST_DIR")), Path::new(env!("CARGO_TARGET_TMPDIR")).join("timed"));
    let libraries = env::current_exe().expect("the benchmark has a path").with_file_name("");
    let files = fs::read_dir(package.join("c/timed")).expect("cannot list the sources").flatten();
    let mut cc = Command::new("cc");
    cc.args(["-O3", "-march=native", "-o"]).arg(&program).arg("-I").arg(package.join("../rocshmem-rs/capi/include"));
    cc.args(files.map(|file| file.path()).filter(|path| path.extension().is_some_and(|end| end == "c")));
    cc.arg("-L").arg(&libraries).args(["-lrocshmem_rs", "-Xlinker", "-rpath", "-Xlinker"]).arg(&libraries);
    assert!(cc.status().expect("cannot run cc").success(), "the C program does not build");
    program
}

fn main() {
    let (program, mut criterion) = (build(), support::criterion());
    for cases in c_cases::all().chunk_by(|a, b| a.0 == b.0) {
        let (n_pes, mut command) = (cases[0].0, Command::new(&program));
        let job = Job::start(n_pes, move |socket| {
            // Cargo's search path may lead to the library of an earlier build.
            command.arg(socket).env_remove("LD_LIBRARY_PATH");
            rocshmem::run_processes(n_pes, command).expect("cannot start the C program") == 0
        });
        for &(_, order) in cases {
            let time = |side, iterations| Duration::from_secs_f64(job.time(order, side, iterations));
            support::measure(
                &mut criterion,
                [&format!("C/{n_pes} PEs"), &order.name()],
                order.bytes,
                job.sides(order),
                time,
            );
        }
    }
}
