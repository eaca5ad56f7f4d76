/* The type-generic routines of C11. */
#ifndef ROCSHMEM_RS_SHMEM_GENERIC_H
#define ROCSHMEM_RS_SHMEM_GENERIC_H

#define SHMEM_FIRST_(first, ...) (first)
#define SHMEM_SECOND_(first, second, ...) (second)
#define SHMEM_CASE_(OP, N, T) , T: shmem##N##OP
#define SHMEM_CTX_CASE_(OP, N, T) , T: shmem_ctx##N##OP
#define SHMEM_IF_CTX_(first, with, without) _Generic(first, shmem_ctx_t: with, default: without)

/* Select by the first argument, or by the one after a team. Dereferencing drops const and volatile. */
#define SHMEM_GENERIC_(TYPES, OP, ...) _Generic(*SHMEM_FIRST_(__VA_ARGS__, 0) TYPES(SHMEM_CASE_, OP))(__VA_ARGS__)
#define SHMEM_ON_TEAM_(TYPES, OP, ...) _Generic(*SHMEM_SECOND_(__VA_ARGS__, 0) TYPES(SHMEM_CASE_, OP))(__VA_ARGS__)

/* Select by the first pointer, which may follow a context. The branch that is not taken must compile too. */
#define SHMEM_ON_CTX_(TYPES, OP, ...) \
    SHMEM_SELECT_(TYPES, OP, SHMEM_FIRST_(__VA_ARGS__, 0), SHMEM_SECOND_(__VA_ARGS__, 0))(__VA_ARGS__)
#define SHMEM_SELECT_(TYPES, OP, first, second) \
    SHMEM_IF_CTX_(first, _Generic(*SHMEM_IF_CTX_(first, second, first) TYPES(SHMEM_CTX_CASE_, OP)), \
                  _Generic(*SHMEM_IF_CTX_(first, second, first) TYPES(SHMEM_CASE_, OP)))

#define shmem_sync(...) \
    _Generic(SHMEM_FIRST_(__VA_ARGS__, 0), shmem_team_t: shmem_team_sync, default: shmem_sync)(__VA_ARGS__)
#define shmem_signal_add(...) \
    SHMEM_IF_CTX_(SHMEM_FIRST_(__VA_ARGS__, 0), shmem_ctx_signal_add, shmem_signal_add)(__VA_ARGS__)
#define shmem_signal_set(...) \
    SHMEM_IF_CTX_(SHMEM_FIRST_(__VA_ARGS__, 0), shmem_ctx_signal_set, shmem_signal_set)(__VA_ARGS__)

#define shmem_put(...) SHMEM_ON_CTX_(SHMEM_RMA_TYPES_, _put, __VA_ARGS__)
#define shmem_get(...) SHMEM_ON_CTX_(SHMEM_RMA_TYPES_, _get, __VA_ARGS__)
#define shmem_put_nbi(...) SHMEM_ON_CTX_(SHMEM_RMA_TYPES_, _put_nbi, __VA_ARGS__)
#define shmem_get_nbi(...) SHMEM_ON_CTX_(SHMEM_RMA_TYPES_, _get_nbi, __VA_ARGS__)
#define shmem_put_signal(...) SHMEM_ON_CTX_(SHMEM_RMA_TYPES_, _put_signal, __VA_ARGS__)
#define shmem_put_signal_nbi(...) SHMEM_ON_CTX_(SHMEM_RMA_TYPES_, _put_signal_nbi, __VA_ARGS__)
#define shmem_iput(...) SHMEM_ON_CTX_(SHMEM_RMA_TYPES_, _iput, __VA_ARGS__)
#define shmem_iget(...) SHMEM_ON_CTX_(SHMEM_RMA_TYPES_, _iget, __VA_ARGS__)
#define shmem_ibput(...) SHMEM_ON_CTX_(SHMEM_RMA_TYPES_, _ibput, __VA_ARGS__)
#define shmem_ibget(...) SHMEM_ON_CTX_(SHMEM_RMA_TYPES_, _ibget, __VA_ARGS__)
#define shmem_p(...) SHMEM_ON_CTX_(SHMEM_RMA_TYPES_, _p, __VA_ARGS__)
#define shmem_g(...) SHMEM_ON_CTX_(SHMEM_RMA_TYPES_, _g, __VA_ARGS__)

#define shmem_atomic_inc(...) SHMEM_ON_CTX_(SHMEM_AMO_TYPES_, _atomic_inc, __VA_ARGS__)
#define shmem_atomic_fetch_inc(...) SHMEM_ON_CTX_(SHMEM_AMO_TYPES_, _atomic_fetch_inc, __VA_ARGS__)
#define shmem_atomic_fetch_inc_nbi(...) SHMEM_ON_CTX_(SHMEM_AMO_TYPES_, _atomic_fetch_inc_nbi, __VA_ARGS__)
#define shmem_atomic_add(...) SHMEM_ON_CTX_(SHMEM_AMO_TYPES_, _atomic_add, __VA_ARGS__)
#define shmem_atomic_fetch_add(...) SHMEM_ON_CTX_(SHMEM_AMO_TYPES_, _atomic_fetch_add, __VA_ARGS__)
#define shmem_atomic_fetch_add_nbi(...) SHMEM_ON_CTX_(SHMEM_AMO_TYPES_, _atomic_fetch_add_nbi, __VA_ARGS__)
#define shmem_atomic_compare_swap(...) SHMEM_ON_CTX_(SHMEM_AMO_TYPES_, _atomic_compare_swap, __VA_ARGS__)
#define shmem_atomic_compare_swap_nbi(...) SHMEM_ON_CTX_(SHMEM_AMO_TYPES_, _atomic_compare_swap_nbi, __VA_ARGS__)
#define shmem_atomic_set(...) SHMEM_ON_CTX_(SHMEM_EXTENDED_TYPES_, _atomic_set, __VA_ARGS__)
#define shmem_atomic_fetch(...) SHMEM_ON_CTX_(SHMEM_EXTENDED_TYPES_, _atomic_fetch, __VA_ARGS__)
#define shmem_atomic_fetch_nbi(...) SHMEM_ON_CTX_(SHMEM_EXTENDED_TYPES_, _atomic_fetch_nbi, __VA_ARGS__)
#define shmem_atomic_swap(...) SHMEM_ON_CTX_(SHMEM_EXTENDED_TYPES_, _atomic_swap, __VA_ARGS__)
#define shmem_atomic_swap_nbi(...) SHMEM_ON_CTX_(SHMEM_EXTENDED_TYPES_, _atomic_swap_nbi, __VA_ARGS__)
#define shmem_atomic_and(...) SHMEM_ON_CTX_(SHMEM_BITWISE_TYPES_, _atomic_and, __VA_ARGS__)
#define shmem_atomic_fetch_and(...) SHMEM_ON_CTX_(SHMEM_BITWISE_TYPES_, _atomic_fetch_and, __VA_ARGS__)
#define shmem_atomic_fetch_and_nbi(...) SHMEM_ON_CTX_(SHMEM_BITWISE_TYPES_, _atomic_fetch_and_nbi, __VA_ARGS__)
#define shmem_atomic_or(...) SHMEM_ON_CTX_(SHMEM_BITWISE_TYPES_, _atomic_or, __VA_ARGS__)
#define shmem_atomic_fetch_or(...) SHMEM_ON_CTX_(SHMEM_BITWISE_TYPES_, _atomic_fetch_or, __VA_ARGS__)
#define shmem_atomic_fetch_or_nbi(...) SHMEM_ON_CTX_(SHMEM_BITWISE_TYPES_, _atomic_fetch_or_nbi, __VA_ARGS__)
#define shmem_atomic_xor(...) SHMEM_ON_CTX_(SHMEM_BITWISE_TYPES_, _atomic_xor, __VA_ARGS__)
#define shmem_atomic_fetch_xor(...) SHMEM_ON_CTX_(SHMEM_BITWISE_TYPES_, _atomic_fetch_xor, __VA_ARGS__)
#define shmem_atomic_fetch_xor_nbi(...) SHMEM_ON_CTX_(SHMEM_BITWISE_TYPES_, _atomic_fetch_xor_nbi, __VA_ARGS__)

#define shmem_wait_until(...) SHMEM_GENERIC_(SHMEM_SYNC_TYPES_, _wait_until, __VA_ARGS__)
#define shmem_test(...) SHMEM_GENERIC_(SHMEM_SYNC_TYPES_, _test, __VA_ARGS__)
#define shmem_wait_until_all(...) SHMEM_GENERIC_(SHMEM_SYNC_TYPES_, _wait_until_all, __VA_ARGS__)
#define shmem_wait_until_all_vector(...) SHMEM_GENERIC_(SHMEM_SYNC_TYPES_, _wait_until_all_vector, __VA_ARGS__)
#define shmem_wait_until_any(...) SHMEM_GENERIC_(SHMEM_SYNC_TYPES_, _wait_until_any, __VA_ARGS__)
#define shmem_wait_until_any_vector(...) SHMEM_GENERIC_(SHMEM_SYNC_TYPES_, _wait_until_any_vector, __VA_ARGS__)
#define shmem_wait_until_some(...) SHMEM_GENERIC_(SHMEM_SYNC_TYPES_, _wait_until_some, __VA_ARGS__)
#define shmem_wait_until_some_vector(...) SHMEM_GENERIC_(SHMEM_SYNC_TYPES_, _wait_until_some_vector, __VA_ARGS__)
#define shmem_test_all(...) SHMEM_GENERIC_(SHMEM_SYNC_TYPES_, _test_all, __VA_ARGS__)
#define shmem_test_all_vector(...) SHMEM_GENERIC_(SHMEM_SYNC_TYPES_, _test_all_vector, __VA_ARGS__)
#define shmem_test_any(...) SHMEM_GENERIC_(SHMEM_SYNC_TYPES_, _test_any, __VA_ARGS__)
#define shmem_test_any_vector(...) SHMEM_GENERIC_(SHMEM_SYNC_TYPES_, _test_any_vector, __VA_ARGS__)
#define shmem_test_some(...) SHMEM_GENERIC_(SHMEM_SYNC_TYPES_, _test_some, __VA_ARGS__)
#define shmem_test_some_vector(...) SHMEM_GENERIC_(SHMEM_SYNC_TYPES_, _test_some_vector, __VA_ARGS__)

#define shmem_broadcast(...) SHMEM_ON_TEAM_(SHMEM_RMA_TYPES_, _broadcast, __VA_ARGS__)
#define shmem_collect(...) SHMEM_ON_TEAM_(SHMEM_RMA_TYPES_, _collect, __VA_ARGS__)
#define shmem_fcollect(...) SHMEM_ON_TEAM_(SHMEM_RMA_TYPES_, _fcollect, __VA_ARGS__)
#define shmem_alltoall(...) SHMEM_ON_TEAM_(SHMEM_RMA_TYPES_, _alltoall, __VA_ARGS__)
#define shmem_alltoalls(...) SHMEM_ON_TEAM_(SHMEM_RMA_TYPES_, _alltoalls, __VA_ARGS__)
#define shmem_max_reduce(...) SHMEM_ON_TEAM_(SHMEM_RMA_TYPES_, _max_reduce, __VA_ARGS__)
#define shmem_min_reduce(...) SHMEM_ON_TEAM_(SHMEM_RMA_TYPES_, _min_reduce, __VA_ARGS__)
#define shmem_and_reduce(...) SHMEM_ON_TEAM_(SHMEM_LOGICAL_TYPES_, _and_reduce, __VA_ARGS__)
#define shmem_or_reduce(...) SHMEM_ON_TEAM_(SHMEM_LOGICAL_TYPES_, _or_reduce, __VA_ARGS__)
#define shmem_xor_reduce(...) SHMEM_ON_TEAM_(SHMEM_LOGICAL_TYPES_, _xor_reduce, __VA_ARGS__)
#define shmem_sum_reduce(...) SHMEM_ON_TEAM_(SHMEM_ARITHMETIC_TYPES_, _sum_reduce, __VA_ARGS__)
#define shmem_prod_reduce(...) SHMEM_ON_TEAM_(SHMEM_ARITHMETIC_TYPES_, _prod_reduce, __VA_ARGS__)
#define shmem_sum_inscan(...) SHMEM_ON_TEAM_(SHMEM_ARITHMETIC_TYPES_, _sum_inscan, __VA_ARGS__)
#define shmem_sum_exscan(...) SHMEM_ON_TEAM_(SHMEM_ARITHMETIC_TYPES_, _sum_exscan, __VA_ARGS__)

/* Deprecated. */
#define shmem_inc(...) SHMEM_GENERIC_(SHMEM_AMO_TYPES_, _atomic_inc, __VA_ARGS__)
#define shmem_finc(...) SHMEM_GENERIC_(SHMEM_AMO_TYPES_, _atomic_fetch_inc, __VA_ARGS__)
#define shmem_add(...) SHMEM_GENERIC_(SHMEM_AMO_TYPES_, _atomic_add, __VA_ARGS__)
#define shmem_fadd(...) SHMEM_GENERIC_(SHMEM_AMO_TYPES_, _atomic_fetch_add, __VA_ARGS__)
#define shmem_cswap(...) SHMEM_GENERIC_(SHMEM_AMO_TYPES_, _atomic_compare_swap, __VA_ARGS__)
#define shmem_fetch(...) SHMEM_GENERIC_(SHMEM_EXTENDED_TYPES_, _atomic_fetch, __VA_ARGS__)
#define shmem_set(...) SHMEM_GENERIC_(SHMEM_EXTENDED_TYPES_, _atomic_set, __VA_ARGS__)
#define shmem_swap(...) SHMEM_GENERIC_(SHMEM_EXTENDED_TYPES_, _atomic_swap, __VA_ARGS__)

#endif
