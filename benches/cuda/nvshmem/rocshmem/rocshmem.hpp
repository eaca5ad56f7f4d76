// NVSHMEM under rocSHMEM's names. With this folder on the include path, the benchmarks' sources build for NVSHMEM.
#pragma once

#include <nvshmem.h>
#include <nvshmemx.h>

#define ROCSHMEM_INIT_WITH_UNIQUEID NVSHMEMX_INIT_WITH_UNIQUEID
#define ROCSHMEM_SIGNAL_ADD NVSHMEM_SIGNAL_ADD
#define ROCSHMEM_CMP_GE NVSHMEM_CMP_GE
#define ROCSHMEM_TEAM_WORLD NVSHMEM_TEAM_WORLD

#define rocshmem_finalize nvshmem_finalize
#define rocshmem_calloc nvshmem_calloc
#define rocshmem_ptr nvshmem_ptr
#define rocshmem_putmem nvshmem_putmem
#define rocshmem_getmem nvshmem_getmem
#define rocshmem_barrier_all nvshmem_barrier_all
#define rocshmem_long_p nvshmem_long_p
#define rocshmem_long_g nvshmem_long_g
#define rocshmem_long_atomic_fetch_add nvshmem_long_atomic_fetch_add
#define rocshmem_long_wait_until nvshmem_long_wait_until
#define rocshmem_putmem_wave nvshmemx_putmem_warp
#define rocshmem_getmem_wave nvshmemx_getmem_warp
#define rocshmem_putmem_wg nvshmemx_putmem_block
#define rocshmem_getmem_wg nvshmemx_getmem_block
#define rocshmem_putmem_signal_wg nvshmemx_putmem_signal_block
#define rocshmem_barrier_all_wg nvshmemx_barrier_all_block
#define rocshmem_float_sum_reduce_wg nvshmemx_float_sum_reduce_block

namespace rocshmem {

// NVSHMEM's structures carry a version, which their initializers set.
struct rocshmem_uniqueid_t {
    nvshmemx_uniqueid_t id = NVSHMEMX_UNIQUEID_INITIALIZER;
};
struct rocshmem_init_attr_t {
    nvshmemx_init_attr_t attr = NVSHMEMX_INIT_ATTR_INITIALIZER;
};

inline int rocshmem_get_uniqueid(rocshmem_uniqueid_t *uid) { return nvshmemx_get_uniqueid(&uid->id); }
inline int rocshmem_set_attr_uniqueid_args(int rank, int ranks, rocshmem_uniqueid_t *uid, rocshmem_init_attr_t *attr) {
    return nvshmemx_set_attr_uniqueid_args(rank, ranks, &uid->id, &attr->attr);
}
inline int rocshmem_init_attr(unsigned flags, rocshmem_init_attr_t *attr) { return nvshmemx_init_attr(flags, &attr->attr); }

inline void abort_unless_zero(int status, const char *what) {
    if (status != 0) fprintf(stderr, "%s failed with status %d\n", what, status), abort();
}

template <class Argument>
void rocshmem_collective_launch(void (*kernel)(Argument), dim3 grid, dim3 block, cudaStream_t stream, Argument argument) {
    void *pointers[] = {&argument};
    abort_unless_zero(nvshmemx_collective_launch((const void *)kernel, grid, block, pointers, 0, stream), "a launch");
}

// NVSHMEM launches on a stream of its own.
inline void rocshmem_stream_synchronize(cudaStream_t) { abort_unless_zero(cudaDeviceSynchronize(), "a kernel"); }

}  // namespace rocshmem
