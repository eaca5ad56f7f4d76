/* Teams, contexts, memory management and the queries, at 4 PEs. */
#include "check.h"

#define WORLD SHMEM_TEAM_WORLD

static int cell;

static void teams(void) {
    shmem_team_t reversed, odd, row, column, many[200];
    shmem_team_config_t config = {3};
    CHECK(shmem_team_split_strided(WORLD, 3, -1, 4, &config, SHMEM_TEAM_NUM_CONTEXTS, &reversed) == 0);
    config.num_contexts = 0;
    CHECK(shmem_team_get_config(reversed, SHMEM_TEAM_NUM_CONTEXTS, &config) == 0 && config.num_contexts == 3);
    CHECK(shmem_team_my_pe(reversed) == 3 - me && shmem_team_translate_pe(reversed, 0, WORLD) == 3);
    CHECK(shmem_team_split_2d(reversed, 2, NULL, 0, &row, NULL, 0, &column) == 0);
    CHECK(shmem_team_my_pe(row) == (3 - me) % 2 && shmem_team_my_pe(column) == (3 - me) / 2);
    shmem_team_destroy(row), shmem_team_destroy(column), shmem_team_destroy(reversed);

    CHECK(shmem_team_split_strided(WORLD, 3, 3, 3, NULL, 0, &odd) != 0 && odd == SHMEM_TEAM_INVALID);
    CHECK(shmem_team_split_strided(WORLD, -1, 1, 2, NULL, 0, &odd) != 0);
    CHECK(shmem_team_split_2d(WORLD, -2, NULL, 0, &row, NULL, 0, &column) != 0 && row == SHMEM_TEAM_INVALID);

    shmem_ctx_t ctx;
    CHECK(shmem_team_split_strided(WORLD, 1, 2, 2, NULL, 0, &odd) == 0 && (odd != SHMEM_TEAM_INVALID) == me % 2);
    CHECK((shmem_team_create_ctx(odd, 0, &ctx) == 0) == me % 2 && (shmem_ctx_get_team(ctx, &row) == 0) == me % 2);
    CHECK(row == odd && shmem_team_n_pes(odd) == (me % 2 ? 2 : -1) && shmem_team_translate_pe(WORLD, 2, odd) == -1);
    if (me == 1) shmem_ctx_int_atomic_add(ctx, &cell, 7, 1);
    shmem_ctx_destroy(ctx);
    if (me % 2) shmem_team_sync(odd);
    CHECK(cell == (me == 3 ? 7 : 0));
    shmem_team_destroy(odd);

    int made = 0;
    while (shmem_team_split_strided(WORLD, 0, 1, 4, NULL, 0, &many[made]) == 0) made++;
    CHECK(made == 126);
    while (made--) shmem_team_destroy(many[made]);
    CHECK(shmem_team_split_strided(SHMEM_TEAM_SHARED, 0, 1, 1, NULL, 0, &row) == 0);
}

static void memory(void) {
    CHECK(!shmem_malloc(0) && !shmem_calloc(0, 1) && !shmem_align(8, 0) && !shmem_realloc(NULL, 0));
    CHECK(!shmem_malloc((size_t)1 << 50) && !shmem_calloc(SIZE_MAX / 2 + 2, 2) && !shmem_align(24, 8));
    for (size_t align = 2; align <= 64 << 20; align *= 2) {
        char *block = shmem_align(align, 8);
        CHECK(block && (size_t)block % align == 0);
        memset(block, 1, 8);
        shmem_free(block);
    }
    long *block = shmem_calloc(2, sizeof(long));
    CHECK(!block[0] && !block[1]);
    shmem_barrier_all();
    shmem_long_p(block + 1, me, next);
    block = shmem_realloc(block, 1 << 20);
    CHECK(shmem_long_g(block + 1, next) == me);
    CHECK(!shmem_realloc(block, (size_t)1 << 50) && block[1] == prev);

    long local = 0, *theirs = shmem_ptr(block, next);
    CHECK(shmem_addr_accessible(block, next) && shmem_addr_accessible(&cell, next));
    CHECK(!shmem_addr_accessible(&local, 0));
    CHECK(!shmem_addr_accessible(block, 4) && shmem_pe_accessible(3) && !shmem_pe_accessible(-1));
    CHECK(!theirs == (shmem_team_translate_pe(WORLD, next, SHMEM_TEAM_SHARED) < 0) && (!theirs || theirs[1] == me));
    CHECK(shmem_ptr(&cell, me) == &cell && !shmem_ptr(&local, next) && !shmem_team_ptr(SHMEM_TEAM_INVALID, block, 0));
    CHECK(!shmem_realloc(block, 0));
    shfree(shrealloc(shmemalign(64, 8), 16));
    shmem_free(NULL);
}

static void nothing_to_move(void) {
    shmem_putmem(NULL, NULL, 0, next);
    shmem_long_get(NULL, NULL, 0, next);
    shmem_int_iput(NULL, NULL, 0, 0, 0, next);
    shmem_int_wait_until_all(NULL, 0, NULL, SHMEM_CMP_EQ, 0);
    shmem_pe_quiet(NULL, 0);
    shmem_pe_quiet(&next, 1);
    CHECK(!shmem_broadcastmem(WORLD, NULL, NULL, 0, 0) && !shmem_collectmem(WORLD, NULL, NULL, 0));
    CHECK(!shmem_alltoallsmem(WORLD, NULL, NULL, 1, 1, 0) && !shmem_longdouble_sum_reduce(WORLD, NULL, NULL, 0));
    CHECK(!shmem_double_sum_reduce(WORLD, NULL, NULL, 0) && !shmem_int_max_reduce(WORLD, NULL, NULL, 0));
}

int main(void) {
    char name[SHMEM_MAX_NAME_LEN];
    int major, minor;
    start();
    shmem_info_get_name(name);
    shmem_info_get_version(&major, &minor);
    CHECK(!strcmp(name, SHMEM_VENDOR_STRING) && major == SHMEM_MAJOR_VERSION && minor == SHMEM_MINOR_VERSION);
    teams();
    memory();
    nothing_to_move();
    return finish();
}
