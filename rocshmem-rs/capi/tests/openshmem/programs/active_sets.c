/* The deprecated collectives, in a program of the old style at 4 PEs. */
#include <complex.h>
#include <mpp/shmemx.h>

#include "check.h"

static long sync[200][SHMEM_SYNC_SIZE], source[8], dest[16], work[8];

/* The set of PEs `first` and `first + 2`, which the other two stay out of. */
static void pair(int first, long *pSync) {
    for (int i = 0; i < 8; i++) source[i] = 10 * me + i, dest[i] = -1;
    shmem_broadcast64(dest, source, 2, 1, first, 1, 2, pSync);
    CHECK(me == first ? dest[1] == 10 * first + 21 : dest[1] == -1);
    shmem_collect64(dest, source, 1 + me / 2, first, 1, 2, pSync);
    CHECK(dest[0] == 10 * first && dest[2] == 10 * first + 21 && dest[3] == -1);
    shmem_fcollect32(dest, source, 2, first, 1, 2, pSync);
    CHECK(dest[1] == 10 * first + 20);
    shmem_alltoall64(dest, source, 1, first, 1, 2, pSync);
    CHECK(dest[1] == 10 * first + 20 + me / 2);
    shmem_alltoalls64(dest, source, 4, 2, 1, first, 1, 2, pSync);
    CHECK(dest[4] == 10 * first + 20 + me / 2 * 2);
    shmem_long_sum_to_all(dest, source, 2, first, 1, 2, work, pSync);
    CHECK(dest[1] == 20 * first + 22);
    shmem_long_p(dest + 9, me, me ^ 2);
    shmem_barrier(first, 1, 2, pSync);
    CHECK(dest[9] == (me ^ 2));
    shmem_sync(first, 1, 2, pSync);
    for (int i = 0; i < SHMEM_SYNC_SIZE; i++) CHECK(pSync[i] == SHMEM_SYNC_VALUE);
}

int main(void) {
    static long double wide, wide_work[1];
    static double complex turn, turn_work[1];
    static short bits, bits_work[1], flag;
    shmem_team_t team;
    start_pes(0);
    start_pes(0);
    me = _my_pe();
    CHECK(_num_pes() == 4);

    /* There are more pairs of a set and a work array than there can be teams, and the PEs keep different ones. */
    for (int round = 0; round < 2; round++) {
        for (int i = 0; i < 150; i++) {
            if (me % 2 == 0 || i % 10 == 0) pair(me % 2, sync[i]);
            if (i % 7 == 0 && me > 0) shmem_barrier(1, 0, 3, sync[150 + i / 7]);
        }
    }
    CHECK(shmem_team_split_strided(SHMEM_TEAM_WORLD, 0, 1, 4, NULL, 0, &team) == 0);

    wide = me ? 0x1p-62L : 1, turn = I, bits = 1 << me;
    shmem_longdouble_sum_to_all(&wide, &wide, 1, 0, 0, 4, wide_work, sync[197]);
    shmem_complexd_prod_to_all(&turn, &turn, 1, 0, 0, 4, turn_work, sync[198]);
    shmem_short_xor_to_all(&bits, &bits, 1, 0, 0, 4, bits_work, sync[199]);
    CHECK(wide - 1 == 0x3p-62L && turn == 1 && bits == 15);
    shmem_long_max_to_all(dest, source, 1, me, 0, 1, work, sync[0]);
    CHECK(dest[0] == 10 * me);

    shmem_short_p(&flag, 1, me ^ 1);
    shmem_short_wait(&flag, 0);
    CHECK(flag == 1 && shmalloc(8));
    printf("PE %d passed\n", me);
    return 0;
}
