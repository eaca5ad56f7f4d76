//! The build script of the project's own packages, whose AMD code is too large to check in.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::path::Path;
use std::{env, fs, io};

use crate::compile::compile;
use crate::script::{run, setting};
use crate::{Error, Target};

/// The MI200 and MI300 series.
const DEFAULT: &str = "gfx90a,gfx942";

/// Compiles the calling package's library for the AMD GPUs in `ROCSHMEM_GPU_TARGETS`, and lists the
/// code objects in `amd.rs` of `OUT_DIR`. Its one dependency on a GPU is rocshmem-core.
#[doc(hidden)]
pub fn own_amd_kernels() {
    run(build);
}

fn build() -> Result<(), Error> {
    let variable = |name| env::var(name).map_err(io::Error::other);
    let (out, package) = (variable("OUT_DIR")?, variable("CARGO_PKG_NAME")?);
    let quoted = serde_json::Value::from;
    let (library, core) =
        (quoted(variable("CARGO_MANIFEST_DIR")? + "/src/lib.rs"), quoted(rocshmem_core::backend::SOURCE.into()));
    // A published package's own manifest would pick its core from the registry, whichever the program has.
    let text = format!(
        "package = {{ name = {package:?}, edition = \"2024\" }}\nlib.path = {library}\n\
         dependencies.rocshmem-core.path = {core}\nlints.rust.unexpected_cfgs = \"allow\"\nworkspace = {{}}\n"
    );
    let work = setting("ROCSHMEM_BUILD_DIR").unwrap_or_else(|| format!("{out}/gpu"));
    let folder = Path::new(&work).join(format!("{:x}", BuildHasherDefault::<DefaultHasher>::new().hash_one(&text)));
    let manifest = folder.join("Cargo.toml");
    fs::create_dir_all(folder)?;
    fs::write(&manifest, text)?;
    // Cargo would run the script again for a manifest that is newer than the start of this run.
    fs::File::options().write(true).open(&manifest)?.set_modified(std::time::UNIX_EPOCH)?;

    let amd = |names: &str| Target::list(names).into_iter().filter(|target| *target != Target::Nvidia).collect();
    let asked: Vec<_> = amd(&setting("ROCSHMEM_GPU_TARGETS").unwrap_or_default());
    let mut list = String::new();
    for target in if asked.is_empty() { amd(DEFAULT) } else { asked } {
        let Target::Amd(gpu) = &target else { continue };
        let code = compile(&manifest, &target, &work)?;
        fs::write(Path::new(&out).join(gpu), code)?;
        list += &format!("({gpu:?}, include_bytes!({gpu:?})), ");
    }
    Ok(fs::write(Path::new(&out).join("amd.rs"), format!("&[{list}]"))?)
}
