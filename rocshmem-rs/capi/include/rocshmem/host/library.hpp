// The routines of <pshmem.h> that the host calls need. All of that header would take a sixth of a small
// kernel's time to compile, and would put OpenSHMEM's names in the program's way.
#pragma once

#include "../../shmem/constants.h"
#include "../../shmem/families.h"
#include "../../shmem/types.h"

namespace rocshmem {
namespace detail {
extern "C" {

void *pshmem_malloc(size_t size);
void *pshmem_calloc(size_t count, size_t size);
void *pshmem_align(size_t alignment, size_t size);
void pshmem_free(void *ptr);
void *pshmem_ptr(const void *dest, int pe);
__attribute__((__noreturn__)) void pshmem_global_exit(int status);

int pshmem_team_my_pe(shmem_team_t team);
int pshmem_team_n_pes(shmem_team_t team);
int pshmem_team_translate_pe(shmem_team_t from, int pe, shmem_team_t to);
int pshmem_team_split_strided(shmem_team_t, int, int, int, const shmem_team_config_t *, long, shmem_team_t *);
int pshmem_team_split_2d(shmem_team_t, int, const shmem_team_config_t *, long, shmem_team_t *,
                         const shmem_team_config_t *, long, shmem_team_t *);
void pshmem_team_destroy(shmem_team_t team);

void pshmem_fence(void);
void pshmem_quiet(void);
void pshmem_ctx_pe_quiet(shmem_ctx_t ctx, const int *pes, size_t count);
uint64_t pshmem_signal_fetch(const uint64_t *word);
uint64_t pshmem_signal_wait_until(uint64_t *word, int cmp, uint64_t value);
int pshmem_team_sync(shmem_team_t team);
int pshmem_broadcastmem(shmem_team_t team, SHMEM_COPY_(void), int root);
int pshmem_fcollectmem(shmem_team_t team, SHMEM_COPY_(void));
int pshmem_alltoallmem(shmem_team_t team, SHMEM_COPY_(void));

#define ROCSHMEM_DECLARE(R, N, name, ...) R pshmem_ctx##N##name(shmem_ctx_t ctx, __VA_ARGS__);
SHMEM_SIZED_COPIES_(ROCSHMEM_DECLARE, mem)
SHMEM_NARROW_UINTN_(SHMEM_RMA_, ROCSHMEM_DECLARE)
SHMEM_UINTN_(SHMEM_RMA_, ROCSHMEM_DECLARE)
SHMEM_UINTN_(SHMEM_AMO_, ROCSHMEM_DECLARE)
SHMEM_UINTN_(SHMEM_EXTENDED_, ROCSHMEM_DECLARE)
SHMEM_UINTN_(SHMEM_BITWISE_, ROCSHMEM_DECLARE)
#undef ROCSHMEM_DECLARE

}  // extern "C"

// Routines that depend on more than an element's size, as overloads such as `typed_sum_reduce`.
#define ROCSHMEM_DECLARE(R, N, name, ...) R typed##name(__VA_ARGS__) __asm__("pshmem" #N #name);
SHMEM_AMO_TYPES_(SHMEM_SYNC_, ROCSHMEM_DECLARE)
SHMEM_AMO_TYPES_(SHMEM_SYNC_SETS_, ROCSHMEM_DECLARE)
SHMEM_RMA_TYPES_(SHMEM_ORDERED_, ROCSHMEM_DECLARE)
SHMEM_RMA_TYPES_(SHMEM_ARITHMETIC_, ROCSHMEM_DECLARE)
SHMEM_NARROW_UNSIGNED_(SHMEM_LOGICAL_, ROCSHMEM_DECLARE)
#undef ROCSHMEM_DECLARE

inline shmem_team_t team_of(u64 handle) { return reinterpret_cast<shmem_team_t>(handle >> 8); }

}  // namespace detail
}  // namespace rocshmem
