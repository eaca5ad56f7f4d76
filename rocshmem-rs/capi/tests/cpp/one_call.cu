// Kernels that make one call each, whose registers, stack and instructions scripts/checks/cpp reads.
// It also serves as a module for NVRTC and for `hipcc --genco`.
#include <rocshmem/rocshmem.hpp>

using namespace rocshmem;

extern "C" {
__global__ void p(long *dest, long value, int pe) { rocshmem_long_p(dest, value, pe); }
__global__ void g(long *out, long *source, int pe) { *out = rocshmem_long_g(source, pe); }
__global__ void fetch_add(long *out, long *dest, int pe) { *out = rocshmem_long_atomic_fetch_add(dest, 1, pe); }
__global__ void put_wave(void *dest, void *source, size_t bytes, int pe) {
    rocshmem_putmem_wave(dest, source, bytes, pe);
}
__global__ void put_wg(void *dest, void *source, size_t bytes, int pe) { rocshmem_putmem_wg(dest, source, bytes, pe); }
__global__ void put_signal_wg(void *dest, void *source, size_t bytes, uint64_t *word, int pe) {
    rocshmem_putmem_signal_wg(dest, source, bytes, word, 1, ROCSHMEM_SIGNAL_ADD, pe);
}
__global__ void barrier_wg() { rocshmem_barrier_all_wg(); }
__global__ void sum_wg(float *dest, float *source, size_t count) {
    rocshmem_float_sum_reduce_wg(ROCSHMEM_TEAM_WORLD, dest, source, count);
}
}
