/* What the test programs share. */
#include <shmem.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CHECK(holds) ((holds) ? (void)0 : failed(__func__, __LINE__, #holds))

static int me, n_pes, next, prev;

static inline void failed(const char *function, int line, const char *text) {
    fprintf(stderr, "PE %d: %s, line %d: %s\n", me, function, line, text);
    exit(9);
}

static inline void start(void) {
    shmem_init();
    me = shmem_my_pe();
    n_pes = shmem_n_pes();
    next = (me + 1) % n_pes;
    prev = (me + n_pes - 1) % n_pes;
}

static inline int finish(void) {
    shmem_finalize();
    printf("PE %d passed\n", me);
    return 0;
}
