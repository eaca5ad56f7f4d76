// Host calls that are queued on a stream. They return at once, and a graph can capture them.
//
// A `stream` is a `cudaStream_t`, `CUstream` or `hipStream_t`. A bad argument ends the job at once.
#pragma once

namespace rocshmem {
namespace detail {

extern "C" {
void rocshmem_rs_put_on_stream(void *dest, const void *source, size_t bytes, int pe, void *stream);
void rocshmem_rs_get_on_stream(void *dest, const void *source, size_t bytes, int pe, void *stream);
void rocshmem_rs_signal_on_stream(uint64_t *word, uint64_t value, int op, int pe, void *stream);
void rocshmem_rs_put_signal_on_stream(void *dest, const void *source, size_t bytes, uint64_t *word, uint64_t value,
                                      int op, int pe, void *stream);
void rocshmem_rs_wait_on_stream(uint64_t *word, int cmp, uint64_t value, void *stream);
void rocshmem_rs_quiet_on_stream(void *stream);
void rocshmem_rs_barrier_on_stream(shmem_team_t team, void *stream);
void rocshmem_rs_broadcast_on_stream(shmem_team_t team, void *dest, const void *source, size_t bytes, int root,
                                     void *stream);
void rocshmem_rs_fcollect_on_stream(shmem_team_t team, void *dest, const void *source, size_t bytes, void *stream);
void rocshmem_rs_alltoall_on_stream(shmem_team_t team, void *dest, const void *source, size_t bytes, void *stream);
void rocshmem_rs_reduce_on_stream(Kind kind, Op op, shmem_team_t team, void *dest, const void *source, size_t bytes,
                                  void *stream);
}

/// Stream 0 as this translation unit means it. Both runtimes number the per-thread stream 2.
static inline void *meant(void *stream) {
#if defined(CUDA_API_PER_THREAD_DEFAULT_STREAM) || defined(HIP_API_PER_THREAD_DEFAULT_STREAM)
    if (!stream) return reinterpret_cast<void *>(2);
#endif
    return stream;
}

}  // namespace detail

static inline void rocshmem_putmem_on_stream(void *dest, const void *source, size_t nelems, int pe, void *stream) {
    detail::rocshmem_rs_put_on_stream(dest, source, nelems, pe, detail::meant(stream));
}
static inline void rocshmem_getmem_on_stream(void *dest, const void *source, size_t nelems, int pe, void *stream) {
    detail::rocshmem_rs_get_on_stream(dest, source, nelems, pe, detail::meant(stream));
}
static inline void rocshmem_signal_op_on_stream(uint64_t *sig_addr, uint64_t signal, int sig_op, int pe, void *stream) {
    detail::rocshmem_rs_signal_on_stream(sig_addr, signal, sig_op, pe, detail::meant(stream));
}
static inline void rocshmem_putmem_signal_on_stream(void *dest, const void *source, size_t nelems, uint64_t *sig_addr,
                                                    uint64_t signal, int sig_op, int pe, void *stream) {
    detail::rocshmem_rs_put_signal_on_stream(dest, source, nelems, sig_addr, signal, sig_op, pe, detail::meant(stream));
}
static inline void rocshmem_signal_wait_until_on_stream(uint64_t *sig_addr, int cmp, uint64_t value, void *stream) {
    detail::rocshmem_rs_wait_on_stream(sig_addr, cmp, value, detail::meant(stream));
}
static inline void rocshmem_quiet_on_stream(void *stream) {
    detail::rocshmem_rs_quiet_on_stream(detail::meant(stream));
}

static inline void rocshmem_barrier_on_stream(rocshmem_team_t team, void *stream) {
    detail::rocshmem_rs_barrier_on_stream(detail::team_of(team), detail::meant(stream));
}
static inline void rocshmem_barrier_all_on_stream(void *stream) {
    rocshmem_barrier_on_stream(ROCSHMEM_TEAM_WORLD, stream);
}
static inline void rocshmem_sync_all_on_stream(void *stream) { rocshmem_barrier_all_on_stream(stream); }

static inline void rocshmem_broadcastmem_on_stream(rocshmem_team_t team, void *dest, const void *source, size_t nelems,
                                                   int root, void *stream) {
    detail::rocshmem_rs_broadcast_on_stream(detail::team_of(team), dest, source, nelems, root, detail::meant(stream));
}
static inline void rocshmem_fcollectmem_on_stream(rocshmem_team_t team, void *dest, const void *source, size_t nelems,
                                                  void *stream) {
    detail::rocshmem_rs_fcollect_on_stream(detail::team_of(team), dest, source, nelems, detail::meant(stream));
}
static inline void rocshmem_alltoallmem_on_stream(rocshmem_team_t team, void *dest, const void *source, size_t nelems,
                                                  void *stream) {
    detail::rocshmem_rs_alltoall_on_stream(detail::team_of(team), dest, source, nelems, detail::meant(stream));
}

#define ROCSHMEM_REDUCTION_ON_STREAM(name, OP)                                                                     \
    template <class T>                                                                                             \
    static void rocshmem##name##_reduce_on_stream(rocshmem_team_t team, T *dest, const T *source, size_t nelems,   \
                                                  void *stream) {                                                  \
        detail::rocshmem_rs_reduce_on_stream(detail::Number<T>::KIND, detail::Op::OP, detail::team_of(team), dest, \
                                             source, detail::bytes_of(dest, nelems), detail::meant(stream));       \
    }
ROCSHMEM_REDUCTION_ON_STREAM(_sum, Sum)
ROCSHMEM_REDUCTION_ON_STREAM(_prod, Product)
ROCSHMEM_REDUCTION_ON_STREAM(_min, Min)
ROCSHMEM_REDUCTION_ON_STREAM(_max, Max)
#undef ROCSHMEM_REDUCTION_ON_STREAM

}  // namespace rocshmem
