/* Threads that communicate, take locks and run collectives at once. */
#include <pthread.h>

#include "check.h"

enum { THREADS = 3, ROUNDS = 50 };

static long counter, locks[THREADS], guarded[THREADS], sums[THREADS], work[THREADS], sync[THREADS][SHMEM_SYNC_SIZE];
static shmem_team_t teams[THREADS];

static void *run(void *argument) {
    size_t own = (size_t)argument;
    for (int round = 0; round < ROUNDS; round++) {
        shmem_ctx_t ctx;
        shmem_team_t copy;
        CHECK(shmem_team_split_strided(teams[own], 0, 1, n_pes, NULL, 0, &copy) == 0);
        CHECK(shmem_team_create_ctx(copy, SHMEM_CTX_PRIVATE, &ctx) == 0);
        shmem_ctx_long_atomic_inc(ctx, &counter, 0);
        shmem_ctx_destroy(ctx);
        shmem_team_destroy(copy);

        if (shmem_test_lock(locks + own)) shmem_set_lock(locks + own);
        shmem_long_p(guarded + own, shmem_long_g(guarded + own, 0) + 1, 0);
        shmem_clear_lock(locks + own);

        sums[own] = (long)own + round;
        shmem_long_sum_to_all(sums + own, sums + own, 1, 0, 0, n_pes, work + own, sync[own]);
        CHECK(sums[own] == n_pes * ((long)own + round));
    }
    return NULL;
}

int main(void) {
    pthread_t threads[THREADS];
    int provided, initialized;
    shmem_query_initialized(&initialized);
    CHECK(!initialized);
    CHECK(shmem_init_thread(SHMEM_THREAD_MULTIPLE, &provided) == 0 && provided == SHMEM_THREAD_MULTIPLE);
    start();
    for (size_t i = 0; i < THREADS; i++) shmem_team_split_strided(SHMEM_TEAM_WORLD, 0, 1, n_pes, NULL, 0, teams + i);
    for (size_t i = 0; i < THREADS; i++) pthread_create(threads + i, NULL, run, (void *)i);
    for (size_t i = 0; i < THREADS; i++) pthread_join(threads[i], NULL);

    /* This matches the second init, and is only a barrier. */
    shmem_finalize();
    shmem_query_initialized(&initialized);
    CHECK(initialized && shmem_long_g(&counter, 0) == n_pes * THREADS * ROUNDS);
    CHECK(shmem_long_g(guarded + 1, 0) == n_pes * ROUNDS);
    return finish();
}
