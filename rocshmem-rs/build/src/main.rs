//! The kernel build as a command, for scripts.

use std::io::Write;
use std::process::ExitCode;

use rocshmem_build::{Target, compile};

fn main() -> ExitCode {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [manifest, target, target_dir] = arguments.as_slice() else {
        eprintln!("usage: rocshmem-build CARGO_TOML nvidia|gfxNNN TARGET_DIR > IMAGE");
        return ExitCode::from(2);
    };
    match compile(manifest, &Target::named(target), target_dir)
        .and_then(|image| Ok(std::io::stdout().write_all(&image)?))
    {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("rocshmem-build: {error}");
            ExitCode::FAILURE
        }
    }
}
