//! Compiles a `no_std` kernel crate to PTX or to an AMD code object.
//!
//! It needs the `rust-src` component, and neither CUDA nor ROCm.
//!
//! ```no_run
//! use rocshmem_build::{Target, compile};
//!
//! let ptx = compile("kernels/Cargo.toml", &Target::Nvidia, "target/kernels")?;
//! std::fs::write("kernels.ptx", ptx)?;
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs, io};

/// Everything is inlined unless it says otherwise, because a call moves its arguments to the stack.
/// Loops are neither duplicated nor partly unrolled, which on a GPU costs registers and gains nothing.
const LLVM_OPTIONS: [&str; 7] = [
    "inline-threshold=1000000",
    "inlinehint-threshold=1000000",
    "inline-cold-callsite-threshold=1000000",
    "unswitch-threshold=0",
    "unroll-runtime=false",
    "unroll-allow-partial=false",
    "unroll-peel-max-count=0",
];

/// The GPUs to compile for.
#[derive(Clone, Debug)]
pub enum Target {
    /// PTX for sm_70 and later.
    Nvidia,
    /// A code object for one architecture, such as `gfx90a` or `gfx942`.
    Amd(String),
}

/// Why a kernel crate was not compiled.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// Cargo could not be started, or its output could not be read.
    #[error(transparent)]
    Io(#[from] io::Error),
    /// Cargo failed. It has printed why.
    #[error("cargo could not compile {0} for the GPU; if it misses Rust's source, run `rustup component add rust-src`")]
    Cargo(PathBuf),
}

/// Compiles the library of the package at `manifest`, working in `target_dir`, and returns the image.
///
/// In a build script, it also tells cargo to run the script again when a source of the kernels changes.
pub fn compile(manifest: impl AsRef<Path>, target: &Target, target_dir: impl AsRef<Path>) -> Result<Vec<u8>, Error> {
    let manifest = manifest.as_ref();
    let (triple, processor, crate_type) = match target {
        Target::Nvidia => ("nvptx64-nvidia-cuda", "-Ctarget-cpu=sm_70 -Ctarget-feature=+ptx70".into(), "staticlib"),
        Target::Amd(gpu) => ("amdgcn-amd-amdhsa", format!("-Ctarget-cpu={gpu}"), "cdylib"),
    };
    let llvm_options = LLVM_OPTIONS.map(|option| format!(" -Cllvm-args=-{option}")).concat();
    let mut cargo = Command::new(env::var_os("CARGO").unwrap_or_else(|| "cargo".into()));
    cargo
        .args(["rustc", "--lib", "--release", "-Zbuild-std=core", "--message-format=json-render-diagnostics"])
        .args(["--target", triple, "--crate-type", crate_type, "--manifest-path"])
        .arg(manifest)
        .arg("--target-dir")
        .arg(target_dir.as_ref())
        .args(["--", "-Zcrate-attr=feature(abi_gpu_kernel)"])
        .env("RUSTC_BOOTSTRAP", "1")
        .env("RUSTFLAGS", format!("{processor} -Zunstable-options -Cpanic=immediate-abort{llvm_options}"))
        .env_remove("CARGO_ENCODED_RUSTFLAGS")
        .env("CARGO_PROFILE_RELEASE_LTO", "fat")
        .env("CARGO_PROFILE_RELEASE_CODEGEN_UNITS", "1")
        .env("CARGO_PROFILE_RELEASE_DEBUG", "false")
        // Under `cargo clippy`, a build script inherits a wrapper that emits no code.
        .env_remove("RUSTC_WORKSPACE_WRAPPER")
        .stderr(Stdio::inherit());
    if let Target::Nvidia = target {
        cargo.arg("--emit=asm");
    }

    let output = cargo.output()?;
    let artifact = last_artifact(&output.stdout).filter(|_| output.status.success());
    let artifact = artifact.ok_or_else(|| Error::Cargo(manifest.into()))?;
    if env::var_os("OUT_DIR").is_some() && env::var_os("NUM_JOBS").is_some() {
        for source in sources_of(&artifact)?.into_iter().chain([manifest.display().to_string()]) {
            println!("cargo::rerun-if-changed={source}");
        }
    }
    Ok(fs::read(match target {
        Target::Nvidia => assembly_of(&artifact)?,
        Target::Amd(_) => artifact,
    })?)
}

/// The file that cargo built last, which is the kernel crate's.
fn last_artifact(messages: &[u8]) -> Option<PathBuf> {
    serde_json::Deserializer::from_slice(messages)
        .into_iter::<serde_json::Value>()
        .filter_map(|message| Some(message.ok()?["filenames"][0].as_str()?.into()))
        .last()
}

/// The files in the rule that cargo writes beside an artifact, where a backslash keeps a space in a name.
fn sources_of(artifact: &Path) -> io::Result<Vec<String>> {
    let rule = fs::read_to_string(artifact.with_extension("d"))?.replace("\\ ", "\0");
    Ok(rule.split_whitespace().skip(1).map(|path| path.replace('\0', " ")).collect())
}

/// Cargo does not report the assembly. It lies in `deps`, beside the original of the reported archive.
fn assembly_of(archive: &Path) -> io::Result<PathBuf> {
    let contents = fs::read(archive)?;
    for entry in fs::read_dir(archive.with_file_name("deps"))? {
        let path = entry?.path();
        let stem = path.file_name().and_then(|name| name.to_str()?.strip_prefix("lib")?.strip_suffix(".a"));
        if let Some(stem) = stem
            && fs::read(&path)? == contents
        {
            return Ok(path.with_file_name(format!("{stem}.s")));
        }
    }
    Err(io::Error::other(format!("rustc left no PTX for {}", archive.display())))
}
