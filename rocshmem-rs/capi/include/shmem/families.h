/* The typed routines, in families that share a type table. Each calls D(RESULT, TYPENAME, OPERATION, PARAMETERS...)
 * for its routines. */
#ifndef ROCSHMEM_RS_SHMEM_FAMILIES_H
#define ROCSHMEM_RS_SHMEM_FAMILIES_H

#define SHMEM_COPY_(T) T *dest, const T *source, size_t nelems
#define SHMEM_STRIDES_(T) T *dest, const T *source, ptrdiff_t dst, ptrdiff_t sst
#define SHMEM_SIGNAL_ uint64_t *sig_addr, uint64_t signal, int sig_op
#define SHMEM_SET_ int PE_start, int logPE_stride, int PE_size

#define SHMEM_RMA_(D, N, T) \
    D(void, N, _put, SHMEM_COPY_(T), int pe) \
    D(void, N, _get, SHMEM_COPY_(T), int pe) \
    D(void, N, _put_nbi, SHMEM_COPY_(T), int pe) \
    D(void, N, _get_nbi, SHMEM_COPY_(T), int pe) \
    D(void, N, _put_signal, SHMEM_COPY_(T), SHMEM_SIGNAL_, int pe) \
    D(void, N, _put_signal_nbi, SHMEM_COPY_(T), SHMEM_SIGNAL_, int pe) \
    D(void, N, _iput, SHMEM_STRIDES_(T), size_t nelems, int pe) \
    D(void, N, _iget, SHMEM_STRIDES_(T), size_t nelems, int pe) \
    D(void, N, _ibput, SHMEM_STRIDES_(T), size_t bsize, size_t nblocks, int pe) \
    D(void, N, _ibget, SHMEM_STRIDES_(T), size_t bsize, size_t nblocks, int pe) \
    D(void, N, _p, T *dest, T value, int pe) \
    D(T, N, _g, const T *source, int pe)

/* The same for elements of a given size, whose name N follows the verb. */
#define SHMEM_SIZED_COPIES_(D, N) \
    D(void, _put##N, , SHMEM_COPY_(void), int pe) \
    D(void, _get##N, , SHMEM_COPY_(void), int pe) \
    D(void, _put##N, _nbi, SHMEM_COPY_(void), int pe) \
    D(void, _get##N, _nbi, SHMEM_COPY_(void), int pe) \
    D(void, _put##N, _signal, SHMEM_COPY_(void), SHMEM_SIGNAL_, int pe) \
    D(void, _put##N, _signal_nbi, SHMEM_COPY_(void), SHMEM_SIGNAL_, int pe)

#define SHMEM_SIZED_RMA_(D, N) \
    SHMEM_SIZED_COPIES_(D, N) \
    D(void, _iput##N, , SHMEM_STRIDES_(void), size_t nelems, int pe) \
    D(void, _iget##N, , SHMEM_STRIDES_(void), size_t nelems, int pe) \
    D(void, _ibput##N, , SHMEM_STRIDES_(void), size_t bsize, size_t nblocks, int pe) \
    D(void, _ibget##N, , SHMEM_STRIDES_(void), size_t bsize, size_t nblocks, int pe)

#define SHMEM_AMO_(D, N, T) \
    D(void, N, _atomic_inc, T *dest, int pe) \
    D(T, N, _atomic_fetch_inc, T *dest, int pe) \
    D(void, N, _atomic_fetch_inc_nbi, T *fetch, T *dest, int pe) \
    D(void, N, _atomic_add, T *dest, T value, int pe) \
    D(T, N, _atomic_fetch_add, T *dest, T value, int pe) \
    D(void, N, _atomic_fetch_add_nbi, T *fetch, T *dest, T value, int pe) \
    D(T, N, _atomic_compare_swap, T *dest, T cond, T value, int pe) \
    D(void, N, _atomic_compare_swap_nbi, T *fetch, T *dest, T cond, T value, int pe)

#define SHMEM_EXTENDED_(D, N, T) \
    D(void, N, _atomic_set, T *dest, T value, int pe) \
    D(T, N, _atomic_fetch, const T *source, int pe) \
    D(void, N, _atomic_fetch_nbi, T *fetch, const T *source, int pe) \
    D(T, N, _atomic_swap, T *dest, T value, int pe) \
    D(void, N, _atomic_swap_nbi, T *fetch, T *dest, T value, int pe)

#define SHMEM_BITWISE_(D, N, T) \
    D(void, N, _atomic_and, T *dest, T value, int pe) \
    D(T, N, _atomic_fetch_and, T *dest, T value, int pe) \
    D(void, N, _atomic_fetch_and_nbi, T *fetch, T *dest, T value, int pe) \
    D(void, N, _atomic_or, T *dest, T value, int pe) \
    D(T, N, _atomic_fetch_or, T *dest, T value, int pe) \
    D(void, N, _atomic_fetch_or_nbi, T *fetch, T *dest, T value, int pe) \
    D(void, N, _atomic_xor, T *dest, T value, int pe) \
    D(T, N, _atomic_fetch_xor, T *dest, T value, int pe) \
    D(void, N, _atomic_fetch_xor_nbi, T *fetch, T *dest, T value, int pe)

#define SHMEM_SYNC_(D, N, T) \
    D(void, N, _wait_until, T *ivar, int cmp, T cmp_value) \
    D(int, N, _test, T *ivar, int cmp, T cmp_value)

#define SHMEM_SURVEY_(D, RESULT, N, OP, T, ...) \
    D(RESULT, N, OP, T *ivars, __VA_ARGS__, const int *status, int cmp, T cmp_value) \
    D(RESULT, N, OP##_vector, T *ivars, __VA_ARGS__, const int *status, int cmp, const T *cmp_values)
#define SHMEM_SYNC_SETS_(D, N, T) \
    SHMEM_SURVEY_(D, void, N, _wait_until_all, T, size_t nelems) \
    SHMEM_SURVEY_(D, size_t, N, _wait_until_any, T, size_t nelems) \
    SHMEM_SURVEY_(D, size_t, N, _wait_until_some, T, size_t nelems, size_t *indices) \
    SHMEM_SURVEY_(D, int, N, _test_all, T, size_t nelems) \
    SHMEM_SURVEY_(D, size_t, N, _test_any, T, size_t nelems) \
    SHMEM_SURVEY_(D, size_t, N, _test_some, T, size_t nelems, size_t *indices)

#define SHMEM_COLLECTIVES_(D, N, T) \
    D(int, N, _broadcast, shmem_team_t team, SHMEM_COPY_(T), int PE_root) \
    D(int, N, _collect, shmem_team_t team, SHMEM_COPY_(T)) \
    D(int, N, _fcollect, shmem_team_t team, SHMEM_COPY_(T)) \
    D(int, N, _alltoall, shmem_team_t team, SHMEM_COPY_(T)) \
    D(int, N, _alltoalls, shmem_team_t team, SHMEM_STRIDES_(T), size_t nelems)

#define SHMEM_LOGICAL_(D, N, T) \
    D(int, N, _and_reduce, shmem_team_t team, SHMEM_COPY_(T)) \
    D(int, N, _or_reduce, shmem_team_t team, SHMEM_COPY_(T)) \
    D(int, N, _xor_reduce, shmem_team_t team, SHMEM_COPY_(T))

#define SHMEM_ORDERED_(D, N, T) \
    D(int, N, _max_reduce, shmem_team_t team, SHMEM_COPY_(T)) \
    D(int, N, _min_reduce, shmem_team_t team, SHMEM_COPY_(T))

#define SHMEM_ARITHMETIC_(D, N, T) \
    D(int, N, _sum_reduce, shmem_team_t team, SHMEM_COPY_(T)) \
    D(int, N, _prod_reduce, shmem_team_t team, SHMEM_COPY_(T)) \
    D(int, N, _sum_inscan, shmem_team_t team, SHMEM_COPY_(T)) \
    D(int, N, _sum_exscan, shmem_team_t team, SHMEM_COPY_(T))

/* The rest are deprecated. */
#define SHMEM_OLD_AMO_(D, N, T) \
    D(void, N, _inc, T *dest, int pe) \
    D(T, N, _finc, T *dest, int pe) \
    D(void, N, _add, T *dest, T value, int pe) \
    D(T, N, _fadd, T *dest, T value, int pe) \
    D(T, N, _cswap, T *dest, T cond, T value, int pe)

#define SHMEM_OLD_EXTENDED_(D, N, T) \
    D(T, N, _fetch, const T *source, int pe) \
    D(void, N, _set, T *dest, T value, int pe) \
    D(T, N, _swap, T *dest, T value, int pe)

#define SHMEM_OLD_SYNC_(D, N, T) D(void, N, _wait, T *ivar, T cmp_value)

#define SHMEM_OLD_COLLECTIVES_(D, N) \
    D(void, _broadcast##N, , SHMEM_COPY_(void), int PE_root, SHMEM_SET_, long *pSync) \
    D(void, _collect##N, , SHMEM_COPY_(void), SHMEM_SET_, long *pSync) \
    D(void, _fcollect##N, , SHMEM_COPY_(void), SHMEM_SET_, long *pSync) \
    D(void, _alltoall##N, , SHMEM_COPY_(void), SHMEM_SET_, long *pSync) \
    D(void, _alltoalls##N, , SHMEM_STRIDES_(void), size_t nelems, SHMEM_SET_, long *pSync)

#define SHMEM_TO_ALL_(D, N, OP, T) \
    D(void, N, OP##_to_all, T *dest, const T *source, int nreduce, SHMEM_SET_, T *pWrk, long *pSync)
#define SHMEM_OLD_LOGICAL_(D, N, T) \
    SHMEM_TO_ALL_(D, N, _and, T) SHMEM_TO_ALL_(D, N, _or, T) SHMEM_TO_ALL_(D, N, _xor, T)
#define SHMEM_OLD_ORDERED_(D, N, T) \
    SHMEM_TO_ALL_(D, N, _max, T) SHMEM_TO_ALL_(D, N, _min, T)
#define SHMEM_OLD_ARITHMETIC_(D, N, T) \
    SHMEM_TO_ALL_(D, N, _sum, T) SHMEM_TO_ALL_(D, N, _prod, T)

#endif
