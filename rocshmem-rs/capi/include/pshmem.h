/* The profiling interface: every routine again, as pshmem_*, for a tool that defines its own shmem_*. */
#ifndef ROCSHMEM_RS_PSHMEM_H
#define ROCSHMEM_RS_PSHMEM_H

#include "shmem.h"

#ifdef __cplusplus
extern "C" {
#endif

#define SHMEM_NAME_(suffix) pshmem##suffix
#include "shmem/routines.h"
#undef SHMEM_NAME_

/* Deprecated. */
void pstart_pes(int npes);
int p_my_pe(void);
int p_num_pes(void);
void *pshmalloc(size_t size);
void *pshmemalign(size_t alignment, size_t size);
void *pshrealloc(void *ptr, size_t size);
void pshfree(void *ptr);
long pshmem_swap(long *dest, long value, int pe);
void pshmem_wait_until(long *ivar, int cmp, long cmp_value);

#ifdef __cplusplus
}
#endif

#endif
