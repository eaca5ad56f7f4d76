// Joins a job and leaves it. Each PE prints the seconds that init took, and the bytes that it then held.
#include <shmem.h>
#include <unistd.h>

#include "orders.h"

int main(void) {
    const double start = seconds();
    shmem_init();
    const double taken = seconds() - start;
    shmem_barrier_all();
    long pages;
    FILE *memory = fopen("/proc/self/statm", "r");
    require(memory && fscanf(memory, "%*d %ld", &pages) == 1, "idle", "cannot read /proc/self/statm");
    printf("%.9f %ld\n", taken, pages * sysconf(_SC_PAGESIZE));
    shmem_finalize();
}
