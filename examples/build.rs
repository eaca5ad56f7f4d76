//! Compiles the kernels for GPUs.

fn main() {
    #[cfg(feature = "gpu")]
    rocshmem_build::kernels("kernels");
}
