//! The whole of a program's build script.

use std::path::{self, Path, PathBuf};
use std::process::Stdio;
use std::{env, fs, io};

use crate::compile::{cargo, compile};
use crate::{Error, Target};

/// Compiles the kernel crate in `folder`, relative to the package, for `rocshmem::include_image!(folder)`.
///
/// Call it from a build script. A failure fails the build. The crate is built with its default features.
///
/// | Variable | Meaning | Default |
/// |---|---|---|
/// | `ROCSHMEM_GPU_TARGETS` | A list such as `nvidia,gfx90a,gfx942`, or `none` for `cpu` and `sim` alone | `nvidia` |
/// | `ROCSHMEM_BUILD_DIR` | Where the GPU's build works. Packages that share it compile Rust's `core` once. | in `OUT_DIR` |
pub fn kernels(folder: &str) {
    // A package can hold its own kernels, and then the GPU's build runs this script again.
    if matches!(env::var("CARGO_CFG_TARGET_ARCH").as_deref(), Ok("nvptx64" | "amdgpu")) {
        return;
    }
    run(|| build(folder));
}

/// Fails the build if `script` fails.
pub(crate) fn run(script: impl FnOnce() -> Result<(), Error>) {
    if let Err(error) = script() {
        println!("cargo::error=rocshmem-build: {error}");
        // Cargo shows the compiler's messages only for a script that fails.
        std::process::exit(1);
    }
}

fn build(folder: &str) -> Result<(), Error> {
    let out = env::var_os("OUT_DIR").ok_or_else(|| io::Error::other("`kernels` must be called from a build script"))?;
    let out = Path::new(&out).join(format!("image-of-{}", folder.replace('/', "%")));
    fs::create_dir_all(&out)?;

    let manifest = path::absolute(Path::new(folder).join("Cargo.toml"))?;
    let workspace = workspace_of(&manifest)?;
    if workspace != workspace_of(&path::absolute("Cargo.toml")?)? {
        return Err(Error::OtherWorkspace(manifest));
    }
    // The compiler lists only local sources. These two stand for the rest.
    for file in [workspace.with_file_name("Cargo.lock"), workspace].iter().filter(|file| file.exists()) {
        println!("cargo::rerun-if-changed={}", file.display());
    }

    let work = setting("ROCSHMEM_BUILD_DIR").map_or_else(|| out.with_file_name("gpu"), PathBuf::from);
    let targets = Target::list(&setting("ROCSHMEM_GPU_TARGETS").unwrap_or_else(|| "nvidia".into()));
    targets.iter().try_for_each(Target::check)?;
    let (mut ptx, mut amd) = ("None".to_owned(), String::new());
    for target in &targets {
        let name = match target {
            Target::Nvidia => {
                ptx = r#"Some(include_str!("nvidia"))"#.into();
                "nvidia"
            }
            Target::Amd(gpu) => {
                amd += &format!("({gpu:?}, include_bytes!({gpu:?}) as &[u8]), ");
                gpu
            }
        };
        fs::write(out.join(name), compile(&manifest, target, &work)?)?;
    }
    let image = out.join("image.rs");
    fs::write(&image, format!("({ptx}, &[{amd}])"))?;
    println!("cargo::rustc-env=ROCSHMEM_IMAGE_OF_{folder}={}", image.display());
    Ok(())
}

/// A variable that is set and not blank.
pub(crate) fn setting(name: &str) -> Option<String> {
    println!("cargo::rerun-if-env-changed={name}");
    env::var(name).ok().filter(|value| !value.trim().is_empty())
}

/// The manifest of the workspace that a package is in.
fn workspace_of(manifest: &Path) -> Result<PathBuf, Error> {
    if !manifest.is_file() {
        return Err(Error::NoPackage(manifest.into()));
    }
    let mut cargo = cargo();
    cargo.args(["locate-project", "--workspace", "--message-format=plain", "--manifest-path"]).arg(manifest);
    let output = cargo.stderr(Stdio::inherit()).output()?;
    if !output.status.success() {
        return Err(Error::Cargo(manifest.into()));
    }
    Ok(fs::canonicalize(String::from_utf8_lossy(&output.stdout).trim_end())?)
}
