//! Compiles the scenarios for AMD GPUs, if they are wanted.

fn main() {
    #[cfg(feature = "hip")]
    rocshmem_build::own_amd_kernels();
}
