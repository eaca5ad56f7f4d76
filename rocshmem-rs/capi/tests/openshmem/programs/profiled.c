/* A program that is its own profiler. */
#include <pshmem.h>

#include "check.h"

static int puts_seen, barriers_seen, level_seen;

void shmem_long_put(long *dest, const long *source, size_t nelems, int pe) {
    puts_seen++;
    pshmem_long_put(dest, source, nelems, pe);
}

void shmem_barrier_all(void) {
    barriers_seen++;
    pshmem_barrier_all();
}

void shmem_pcontrol(int level, ...) {
    level_seen = level;
    pshmem_pcontrol(level);
}

int main(void) {
    start();
    long *cell = (long *)shmem_calloc(2, sizeof(long)), value = me;
    shmem_long_put(cell, &value, 1, next);
    shmem_int64_put(cell + 1, &value, 1, next);
    shmem_barrier_all();
    shmem_pcontrol(2, "flush");
    CHECK(cell[0] == prev && cell[1] == prev && puts_seen == 1 && barriers_seen == 1 && level_seen == 2);
    return finish();
}
