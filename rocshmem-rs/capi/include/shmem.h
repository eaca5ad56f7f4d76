/* The OpenSHMEM 1.6 interface, for C99, C11 and C++. */
#ifndef ROCSHMEM_RS_SHMEM_H
#define ROCSHMEM_RS_SHMEM_H

#include <stddef.h>
#include <stdint.h>

#include "shmem/constants.h"
#include "shmem/families.h"
#include "shmem/types.h"

#ifdef __cplusplus
extern "C" {
#endif

#define SHMEM_NAME_(suffix) shmem##suffix
#include "shmem/routines.h"
#undef SHMEM_NAME_

/* Deprecated names without the prefix. */
void start_pes(int npes);
int _my_pe(void);
int _num_pes(void);
void *shmalloc(size_t size);
void *shmemalign(size_t alignment, size_t size);
void *shrealloc(void *ptr, size_t size);
void shfree(void *ptr);

#ifdef __cplusplus
}
#include "shmem/overloads.h"
#else
/* Deprecated. From C11 on, and in C++, these names take other types too. */
long shmem_swap(long *dest, long value, int pe);
void shmem_wait_until(long *ivar, int cmp, long cmp_value);
#if defined(__STDC_VERSION__) && __STDC_VERSION__ >= 201112L
#include "shmem/generic.h"
#endif
#endif

#endif
