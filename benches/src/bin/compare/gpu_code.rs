//! The registers, stack and compile time of kernels that make one call. It needs no GPU.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::SystemTime;

use rocshmem_benches::median;

use crate::{Result, run, table};

const ROUNDS: usize = 3;
const ONE_CALL: &str = "rocshmem-rs/capi/tests/cpp/one_call.cu";
const RUST_KERNELS: &str = "benches/footprint";
const SMALL: &str = "__global__ void kernel(long *word) { rocshmem_long_p(word, 1, 0); }";

/// Each call, with its kernel in C++ and in Rust.
const KERNELS: [[&str; 3]; 8] = [
    ["p", "p", "OneP"],
    ["g", "g", "OneG"],
    ["fetch_add", "fetch_add", "OneFetchAdd"],
    ["wave put", "put_wave", "OneWavePut"],
    ["workgroup put", "put_wg", "OneWorkgroupPut"],
    ["workgroup put with signal", "put_signal_wg", "OnePutSignal"],
    ["workgroup barrier", "barrier_wg", "OneBarrier"],
    ["workgroup float sum", "sum_wg", "OneFloatSum"],
];

/// What the kernels are built with. The working folder is the repository's root.
#[derive(clap::Args)]
pub struct Tools {
    /// The folder of nvcc, ptxas and cuobjdump
    cuda: PathBuf,
    /// The folder of NVSHMEM's include and lib
    nvshmem: PathBuf,
    /// The program of the package rocshmem-build
    builder: PathBuf,
    /// A folder to work in
    folder: PathBuf,
}

#[derive(Clone, Copy)]
enum Library {
    Nvshmem,
    Header,
    LeanHeader,
}

impl Tools {
    /// Compiles `source` as far as machine code, and returns the nanoseconds.
    fn nvcc(&self, library: Library, source: &Path, cubin: &Path) -> Result<f64> {
        let mut nvcc = Command::new(self.cuda.join("nvcc"));
        nvcc.args(["-arch=sm_90", "-cubin", "-o"]).args([cubin, source]);
        match library {
            Library::Nvshmem => {
                nvcc.args(["-rdc=true", "-dlink", "-Ibenches/cuda/nvshmem", "-lnvshmem_device"]);
                nvcc.arg("-I").arg(self.nvshmem.join("include")).arg("-L").arg(self.nvshmem.join("lib"))
            }
            Library::Header => nvcc.arg("-Irocshmem-rs/capi/include"),
            Library::LeanHeader => nvcc.args(["-Irocshmem-rs/capi/include", "-DROCSHMEM_LEAN"]),
        };
        Ok(run(&mut nvcc)?.1)
    }

    /// The same for the Rust kernels, as after an edit: the crates that they use are built already.
    fn rustc(&self, cubin: &Path) -> Result<f64> {
        let (package, ptx) = (Path::new(RUST_KERNELS), cubin.with_extension("ptx"));
        File::open(package.join("src/lib.rs"))?.set_modified(SystemTime::now())?;
        let (text, compiling) =
            run(Command::new(&self.builder).arg(package.join("Cargo.toml")).args(["nvidia", "target/gpu"]))?;
        fs::write(&ptx, text)?;
        Ok(compiling + run(Command::new(self.cuda.join("ptxas")).args(["-arch=sm_90", "-o"]).args([cubin, &ptx]))?.1)
    }

    /// The registers and stack of one kernel.
    fn usage(&self, cubin: &Path, kernel: &str) -> Result<String> {
        let (text, _) = run(Command::new(self.cuda.join("cuobjdump")).arg("--dump-resource-usage").arg(cubin))?;
        let (_, rest) =
            text.split_once(&format!("Function {kernel}:")).ok_or_else(|| format!("there is no kernel {kernel}"))?;
        let field = |name| {
            rest.split_whitespace().find_map(|word| word.strip_prefix(name)).ok_or("cuobjdump's output has changed")
        };
        Ok(format!("{}, {} B", field("REG:")?, field("STACK:")?))
    }
}

/// The median time of each of `count` builds, which take turns.
fn times(count: usize, build: impl Fn(usize) -> Result<f64>) -> Result<Vec<String>> {
    let rounds = (0..ROUNDS).map(|_| (0..count).map(&build).collect()).collect::<Result<Vec<Vec<_>>>>()?;
    Ok((0..count).map(|column| table::duration(median(rounds.iter().map(|round| round[column])))).collect())
}

pub fn compare(tools: &Tools) -> Result<()> {
    let libraries = [Library::Nvshmem, Library::Header, Library::LeanHeader];
    let cubin = |column: usize| tools.folder.join(format!("{column}.cubin"));
    let small = tools.folder.join("small.cu");
    fs::write(&small, format!("#include <rocshmem/rocshmem.hpp>\nusing namespace rocshmem;\n{SMALL}\n"))?;
    let one = times(libraries.len(), |column| tools.nvcc(libraries[column], &small, &cubin(column)))?;
    let all = times(libraries.len() + 1, |column| match libraries.get(column) {
        Some(&library) => tools.nvcc(library, Path::new(ONE_CALL), &cubin(column)),
        None => tools.rustc(&cubin(column)),
    })?;

    table::heading("Registers and stack", "Kernel | NVSHMEM | C++ header | With `ROCSHMEM_LEAN` | Rust");
    for [call, cpp, rust] in KERNELS {
        let names = [cpp, cpp, cpp, &format!("rocshmem_footprint_{rust}")];
        let cells = names.iter().enumerate().map(|(column, name)| tools.usage(&cubin(column), name));
        table::row(call, cells.collect::<Result<Vec<_>>>()?);
    }
    table::row("compiling `p` alone", one.into_iter().chain([String::new()]));
    table::row("compiling all eight", all);
    Ok(())
}
