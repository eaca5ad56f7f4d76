/* PE 1 makes the mistake, or ends in the way, that the argument names, while the others wait for it. */
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "check.h"

#define CASE(name) if (!strcmp(argv[1], name))

static long variable, sync_words[SHMEM_SYNC_SIZE];
static int process;
static const long constant = 1;

static void *owned;

static void free_owned(void) { shmem_free(owned); }

/* Holds the lock of a stream for ever. */
static void read_what_nobody_writes(void) {
    int ends[2];
    CHECK(pipe(ends) == 0);
    CHECK(fgetc(fdopen(ends[0], "r")) == EOF);
}

int main(int argc, char **argv) {
    long local = 0;
    shmem_team_t team;
    shmem_ctx_t ctx;
    CHECK(argc == 2);
    CASE("before init") shmem_long_p(&variable, 1, 0);
    CASE("finalize at exit") atexit(shmem_finalize);
    CASE("early exit after start_pes") start_pes(0);
    process = getpid();
    start();
    char *heap = shmem_malloc(64), *freed = shmem_malloc(64), *last = shmem_malloc(64);
    shmem_free(freed);
    shmem_team_split_strided(SHMEM_TEAM_WORLD, 0, 1, n_pes, NULL, 0, &team);
    shmem_team_create_ctx(team, 0, &ctx);
    shmem_team_destroy(team);
    printf("PE %d has output to flush\n", me);

    CASE("nothing") return finish();
    CASE("no finalize") return 0;
    CASE("finalize at exit") return 0;
    CASE("after finalize") shmem_finalize();
    CASE("sizes") shmem_malloc(me == 1 ? 8192 : 64);
    CASE("whole heap") CHECK(shmem_malloc(1 << 20) && !shmem_malloc(1 << 20));
    CASE("whole heap") return finish();
    if (me != 1) {
        if (strstr(argv[1], "busy")) sleep(100);
        if (strstr(argv[1], "reading")) read_what_nobody_writes();
        shmem_barrier_all();
        return finish();
    }

    CASE("big PE") shmem_long_p(&variable, 1, n_pes);
    CASE("negative PE") shmem_getmem(&local, heap, 8, -1);
    CASE("bad root") shmem_broadcastmem(SHMEM_TEAM_WORLD, heap, last, 1, 7);
    CASE("stack") shmem_long_put(&local, &variable, 1, 0);
    CASE("stack while others are busy") shmem_longdouble_g((long double *)(void *)&local, 0);
    CASE("private heap") shmem_int_wait_until(malloc(4), SHMEM_CMP_EQ, 0);
    CASE("peer's pointer") shmem_char_p(shmem_ptr(heap, 0), 1, 0);
    CASE("null source") shmem_putmem(heap, NULL, 1, 0);
    CASE("constant") shmem_long_p((long *)&constant, 2, 0);
    CASE("misaligned") shmem_long_atomic_fetch_add((long *)(heap + 4), 1, 0);
    CASE("past the heap") shmem_putmem(last, heap, 65, 0);
    CASE("past the statics") shmem_long_get(&local, &variable, SIZE_MAX / 4, 0);
    CASE("past an allocation") shmem_putmem(heap + 60, &local, 8, 0);
    CASE("freed") shmem_char_g(freed, 0);
    CASE("double free") shmem_free(freed);
    CASE("lone malloc") shmem_malloc(8);
    CASE("stride") shmem_long_iput(&variable, &local, -1, 1, 2, 0);
    CASE("comparison") shmem_long_test(&variable, SHMEM_SIGNAL_ADD, 0);
    CASE("signal operator") shmem_putmem_signal(heap, &local, 1, (uint64_t *)last, 1, SHMEM_CMP_EQ, 0);
    CASE("destroyed team") shmem_ctx_long_p(ctx, &variable, 1, 0);
    CASE("invalid team") shmem_team_sync(SHMEM_TEAM_INVALID);
    CASE("free lock") shmem_clear_lock(&variable);
    CASE("no such set") shmem_barrier(1, 1, 2, sync_words);
    CASE("outside the set") shmem_barrier(0, 1, 2, sync_words);
    CASE("quiet on no context") shmem_ctx_pe_quiet(SHMEM_CTX_INVALID, &me, 1);
    CASE("child") {
        int status;
        if (fork() == 0) shmem_long_p(&variable, 1, 0);
        CHECK(wait(&status) > 0 && status == 1 << 8);
    }
    CASE("child with an exit handler") {
        int status;
        owned = heap;
        if (fork() == 0) atexit(free_owned), exit(0);
        CHECK(wait(&status) > 0 && status == 0);
    }
    CASE("child that outlives it") {
        pid_t first = shmem_int_g(&process, 0);
        if (fork() == 0)
            while (kill(first, 0) == 0) usleep(10000);
        _exit(0);
    }
    CASE("global exit 0 while others are reading") sleep(1), shmem_global_exit(0);
    CASE("global exit 3") shmem_global_exit(3);
    CASE("global exit 0 while others are busy") shmem_global_exit(0);
    CASE("exit 4 while others are busy") exit(4);
    if (strstr(argv[1], "early exit")) exit(0);
    shmem_barrier_all();
    return finish();
}
