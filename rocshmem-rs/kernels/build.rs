//! Compiles the kernel for AMD GPUs, if they are wanted.

fn main() {
    #[cfg(feature = "amd")]
    rocshmem_build::own_amd_kernels();
}
