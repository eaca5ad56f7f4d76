//! The kinds of GPU, and their names.

use std::env;
use std::process::Command;

use crate::Error;

pub(crate) const AMD: &str = "amdgcn-amd-amdhsa";

/// The GPUs to compile for.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Target {
    /// PTX for sm_70 and later.
    Nvidia,
    /// A code object for one architecture, such as `gfx90a` or `gfx942`.
    Amd(String),
}

impl Target {
    /// `nvidia`, or an AMD architecture. Features such as `:xnack-` are dropped, because the code suits either setting.
    pub fn named(name: &str) -> Self {
        match name.trim().to_lowercase().split(':').next().unwrap_or_default() {
            "nvidia" => Self::Nvidia,
            gpu => Self::Amd(gpu.into()),
        }
    }

    /// The distinct targets in a list that commas, semicolons or spaces divide. `none` adds nothing.
    pub(crate) fn list(names: &str) -> Vec<Self> {
        let mut targets = Vec::new();
        for name in names.split([',', ';']).flat_map(str::split_whitespace) {
            let target = Self::named(name);
            if !name.eq_ignore_ascii_case("none") && !targets.contains(&target) {
                targets.push(target);
            }
        }
        targets
    }

    /// LLVM only warns of an unknown processor, and goes on with a generic one.
    pub(crate) fn check(&self) -> Result<(), Error> {
        let Self::Amd(gpu) = self else { return Ok(()) };
        let mut rustc = Command::new(env::var_os("RUSTC").unwrap_or_else(|| "rustc".into()));
        let known = rustc.args(["--print", "target-cpus", "--target", AMD]).output()?.stdout;
        if gpu.starts_with("gfx") && String::from_utf8_lossy(&known).split_whitespace().any(|name| name == gpu) {
            Ok(())
        } else {
            Err(Error::UnknownTarget(gpu.clone()))
        }
    }
}

#[test]
fn lists_are_read_as_people_type_them() {
    let amd = |gpu: &str| Target::Amd(gpu.into());
    assert_eq!(
        Target::list(" NVIDIA, gfx90A:sramecc+:xnack-;gfx942  gfx90a,"),
        [Target::Nvidia, amd("gfx90a"), amd("gfx942")]
    );
    assert_eq!(Target::list("None"), []);
}

#[test]
fn only_real_architectures_pass() {
    assert!(Target::named("gfx942").check().is_ok());
    for name in ["gfx94", "mi300", "sm_90", "generic", "gfx942 -O", ""] {
        assert!(matches!(Target::named(name).check(), Err(Error::UnknownTarget(_))), "{name}");
    }
}
