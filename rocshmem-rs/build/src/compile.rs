//! One run of cargo for one GPU.

use std::path::{self, Path, PathBuf};
use std::process::Command;
use std::{env, fs, io};

use crate::Error;
use crate::target::{AMD, Target};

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

/// Compiles the library of the package at `manifest`, working in `target_dir`, and returns the image.
///
/// In a build script, it also tells cargo to run the script again when a source of the kernels changes.
pub fn compile(manifest: impl AsRef<Path>, target: &Target, target_dir: impl AsRef<Path>) -> Result<Vec<u8>, Error> {
    let manifest = manifest.as_ref();
    if !manifest.is_file() {
        return Err(Error::NoPackage(path::absolute(manifest)?));
    }
    target.check()?;
    let target_dir = path::absolute(target_dir)?;
    let (triple, processor, crate_type) = match target {
        Target::Nvidia => ("nvptx64-nvidia-cuda", "-Ctarget-cpu=sm_70 -Ctarget-feature=+ptx70".into(), "staticlib"),
        Target::Amd(gpu) => (AMD, format!("-Ctarget-cpu={gpu}"), "cdylib"),
    };
    let llvm_options = LLVM_OPTIONS.map(|option| format!(" -Cllvm-args=-{option}")).concat();
    let mut cargo = cargo();
    cargo
        .args(["rustc", "--lib", "--release", "-Zbuild-std=core", "--message-format=json-render-diagnostics"])
        .args(["--target", triple, "--crate-type", crate_type, "--manifest-path"])
        .arg(manifest)
        .arg("--target-dir")
        .arg(&target_dir)
        .args(["--", "-Zcrate-attr=feature(abi_gpu_kernel)"])
        .env("RUSTC_BOOTSTRAP", "1")
        .env("RUSTFLAGS", format!("{processor} -Zunstable-options -Cpanic=immediate-abort{llvm_options}"))
        .env_remove("CARGO_ENCODED_RUSTFLAGS")
        .env("CARGO_PROFILE_RELEASE_LTO", "fat")
        .env("CARGO_PROFILE_RELEASE_CODEGEN_UNITS", "1")
        .env("CARGO_PROFILE_RELEASE_DEBUG", "false")
        // A configured build folder is locked by the cargo that runs the build script.
        .env("CARGO_BUILD_BUILD_DIR", &target_dir)
        // Under `cargo clippy`, a build script inherits a wrapper that emits no code.
        .env_remove("RUSTC_WORKSPACE_WRAPPER");
    if let Target::Nvidia = target {
        cargo.arg("--emit=asm");
    }

    // Another build in this folder could replace the artifact between cargo's exit and the reads below.
    fs::create_dir_all(&target_dir)?;
    let turn = fs::File::create(target_dir.join("rocshmem-build.lock"))?;
    turn.lock()?;
    let output = cargo.output()?;
    let complaints = String::from_utf8_lossy(&output.stderr);
    eprint!("{complaints}");
    let artifact = last_artifact(&output.stdout).filter(|_| output.status.success());
    let artifact = artifact.ok_or_else(|| diagnose(manifest, &complaints))?;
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

/// The cargo that runs the build script, or else the user's.
pub(crate) fn cargo() -> Command {
    Command::new(env::var_os("CARGO").unwrap_or_else(|| "cargo".into()))
}

/// Names the common mistakes, for which the compiler's own advice misleads.
fn diagnose(manifest: &Path, complaints: &str) -> Error {
    if complaints.contains("unable to build with the standard library") {
        Error::NoRustSource
    } else if ["std", "alloc"].iter().any(|name| complaints.contains(&format!("can't find crate for `{name}`"))) {
        Error::NeedsStd(manifest.into())
    } else {
        Error::Cargo(manifest.into())
    }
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
