/* Static variables: symmetric, intact, cheap when untouched, and private in a forked child. */
#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

#include "check.h"

long initialized[3] = {1, 2, 3}, zeroed;
static const long constant[2] = {40, 50};
static char huge[1 << 30], large[1 << 17] = {1};
static long ticks[2048], stop;
static volatile int in_child;

/* The memory of this process that is of `kind`, in KiB. */
static long resident(const char *kind) {
    char line[256];
    long kib = -1;
    FILE *status = fopen("/proc/self/status", "r");
    while (fgets(line, sizeof line, status)) {
        if (!strncmp(line, kind, strlen(kind))) kib = atol(line + strlen(kind));
    }
    fclose(status);
    return kib;
}

/* Writes variables all through init. */
static void *tick(void *count) {
    while (!__atomic_load_n(&stop, __ATOMIC_RELAXED)) {
        __atomic_fetch_add(ticks + ++*(long *)count * 512 % 2048, 1, __ATOMIC_RELAXED);
    }
    return NULL;
}

static void start_beside_a_writer(void) {
    pthread_t writer;
    long count = 0;
    stop = 0;
    memset(ticks, 0, sizeof ticks);
    pthread_create(&writer, NULL, tick, &count);
    while (!__atomic_load_n(ticks, __ATOMIC_RELAXED)) usleep(100);
    start();
    __atomic_store_n(&stop, 1, __ATOMIC_RELAXED);
    pthread_join(writer, NULL);
    CHECK(ticks[0] + ticks[512] + ticks[1024] + ticks[1536] == count);
}

static void mark_child(void) {
    in_child = 1;
}

/* Forks a child that looks only once the parent has moved on, and then overwrites all it can reach. */
static void fork_and_check(long *heap, long *theirs) {
    int gate[2], status;
    long before = initialized[1];
    CHECK(pipe(gate) == 0);
    pid_t child = fork();
    if (child == 0) {
        char byte;
        int good = read(gate[0], &byte, 1) == 1 && initialized[1] == before && huge[1 << 29] == 5 && in_child;
        good &= !heap || *heap == 11;
        initialized[2] = huge[7] = -1;
        if (heap) *heap = -1;
        if (theirs) *theirs = -1;
        exit(!good);
    }
    initialized[1]++;
    CHECK(write(gate[1], "", 1) == 1 && waitpid(child, &status, 0) == child && status == 0);
    CHECK(initialized[2] == 3 && huge[7] == 0 && !in_child && system("exit 3") == 3 << 8);
}

int main(void) {
    pthread_atfork(NULL, NULL, mark_child);
    huge[1 << 28] = 4;
    for (long round = 1; round <= 2; round++) {
        start_beside_a_writer();
        CHECK(shmem_long_g(initialized + 2, next) == 3 && shmem_char_g(huge + (1 << 28), next) == 4);
        CHECK(shmem_char_g(large, next) == 1 && shmem_long_g(constant + 1, next) == 50);
        CHECK(shmem_long_atomic_fetch_add(&zeroed, 1, next) == round - 1);
        shmem_char_p(huge + (1 << 29), 5, next);
        shmem_long_sum_reduce(SHMEM_TEAM_WORLD, initialized, constant, 1);
        CHECK(initialized[0] == 40 * n_pes);

        /* PE 0 makes no call while the others write to it. */
        if (me == n_pes - 1) shmem_long_atomic_set(ticks + 1, round, 0);
        while (me == 0 && __atomic_load_n(ticks + 1, __ATOMIC_RELAXED) != round) usleep(1000);

        long *heap = shmem_malloc(32 << 20);
        memset(heap, 1, 32 << 20);
        *heap = 11;
        shmem_barrier_all();
        fork_and_check(heap, shmem_ptr(heap, next));
        shmem_barrier_all();
        CHECK(*heap == 11 && zeroed == round && resident("RssShmem:") + resident("RssAnon:") < 64 << 10);
        shmem_finalize();
        CHECK(zeroed == round && resident("RssShmem:") < 16 << 10);
        fork_and_check(NULL, NULL);
    }
    printf("PE %d passed\n", me);
    return 0;
}
