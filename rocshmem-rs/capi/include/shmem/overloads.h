/* The type-generic routines in C++: overloads whose symbols are those of the typed routines. */
#ifndef ROCSHMEM_RS_SHMEM_OVERLOADS_H
#define ROCSHMEM_RS_SHMEM_OVERLOADS_H

#define SHMEM_OVERLOAD_(RESULT, N, OP, ...) RESULT shmem##OP(__VA_ARGS__) __asm__("shmem" #N #OP);
#define SHMEM_CTX_OVERLOAD_(RESULT, N, OP, ...) \
    SHMEM_OVERLOAD_(RESULT, N, OP, __VA_ARGS__) SHMEM_OVERLOAD_(RESULT, _ctx##N, OP, shmem_ctx_t ctx, __VA_ARGS__)

/* A program may include <shmem.h> inside extern "C". */
extern "C++" {
SHMEM_RMA_TYPES_(SHMEM_RMA_, SHMEM_CTX_OVERLOAD_)
SHMEM_AMO_TYPES_(SHMEM_AMO_, SHMEM_CTX_OVERLOAD_)
SHMEM_EXTENDED_TYPES_(SHMEM_EXTENDED_, SHMEM_CTX_OVERLOAD_)
SHMEM_BITWISE_TYPES_(SHMEM_BITWISE_, SHMEM_CTX_OVERLOAD_)
SHMEM_SYNC_TYPES_(SHMEM_SYNC_, SHMEM_OVERLOAD_)
SHMEM_SYNC_TYPES_(SHMEM_SYNC_SETS_, SHMEM_OVERLOAD_)
SHMEM_RMA_TYPES_(SHMEM_COLLECTIVES_, SHMEM_OVERLOAD_)
SHMEM_LOGICAL_TYPES_(SHMEM_LOGICAL_, SHMEM_OVERLOAD_)
SHMEM_RMA_TYPES_(SHMEM_ORDERED_, SHMEM_OVERLOAD_)
SHMEM_ARITHMETIC_TYPES_(SHMEM_ARITHMETIC_, SHMEM_OVERLOAD_)
SHMEM_OVERLOAD_(int, _team, _sync, shmem_team_t team)
SHMEM_OVERLOAD_(void, _ctx, _signal_add, shmem_ctx_t ctx, uint64_t *sig_addr, uint64_t signal, int pe)
SHMEM_OVERLOAD_(void, _ctx, _signal_set, shmem_ctx_t ctx, uint64_t *sig_addr, uint64_t signal, int pe)

/* Deprecated. */
SHMEM_AMO_TYPES_(SHMEM_OLD_AMO_, SHMEM_OVERLOAD_)
SHMEM_EXTENDED_TYPES_(SHMEM_OLD_EXTENDED_, SHMEM_OVERLOAD_)
}

#endif
