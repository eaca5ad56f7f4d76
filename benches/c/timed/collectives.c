// Collectives of all PEs.
#include <string.h>

#include "bench.h"

/// Each PE writes a flag on every other, and may leave `note` beside it.
static inline void exchange_flags(long count, const void *note) {
    for (int pe = 0; pe < n_pes; pe++) {
        if (pe == me) continue;
        if (note) memcpy((long *)words_of[pe] + me * LINE + 1 + count % 2, note, sizeof(long));
        announce(words_of[pe] + me * LINE, count);
    }
    for (int pe = 0; pe < n_pes; pe++) {
        if (pe != me) await(words_of[me] + pe * LINE, count);
    }
}

/// What PE `pe` left in that exchange.
static inline const void *note_of(int pe, long count) { return pe == me ? source : (void *)(words + pe * LINE + 1 + count % 2); }

// Checking every barrier would be most of its time. The other operations' checks rest on barriers.
LOOP(barrier, true, shmem_barrier_all())
LOOP(bare_barrier, true, exchange_flags(round, NULL))
static bool has_no_result(long rounds) { return true; }

static bool allocated;
LOOP(malloc_free, true, void *block = shmem_malloc(4096); allocated = block; shmem_free(block))
LOOP(two_barriers, true, exchange_flags(2 * round - 1, NULL); exchange_flags(2 * round, NULL); allocated = true)
static bool was_allocated(long rounds) { return allocated; }

LOOP(broadcast, true, shmem_broadcast64(dest, source, bytes / 8, 0, 0, 0, n_pes, next_sync()); shmem_barrier_all())
LOOP(bare_broadcast, true, exchange_flags(2 * round - 1, source);
     if (me != 0) memcpy(dest, bytes == 8 ? note_of(0, 2 * round - 1) : source_of[0], bytes);
     exchange_flags(2 * round, NULL))
static bool was_broadcast(long rounds) { return me == 0 || came_from(0, 0, dest, bytes); }

static bool has_blocks(size_t start) {
    bool right = true;
    for (int pe = 0; pe < n_pes; pe++) right &= came_from(pe, start, dest + pe * bytes, bytes);
    return right;
}

LOOP(fcollect, true, shmem_fcollect32(dest, source, bytes / 4, 0, 0, n_pes, next_sync()))
LOOP(collect, true, shmem_collect32(dest, source, bytes / 4, 0, 0, n_pes, next_sync()); shmem_barrier_all())
static bool was_collected(long rounds) { return has_blocks(0); }

LOOP(alltoall, true, shmem_alltoall32(dest, source, bytes / 4, 0, 0, n_pes, next_sync()))
static bool was_exchanged(long rounds) { return has_blocks(me * bytes); }

/// Small numbers, whose sums and products are exact in every type.
static inline int number(int pe, size_t index) { return 1 + (index + pe) % 3; }

/// A reduction's work array. It follows the result, and two serve in turn.
#define WORK(type) ((type *)dest + count + round % 2 * (count / 2 + 1 + SHMEM_REDUCE_MIN_WRKDATA_SIZE))

#define REDUCTION(type, op, combined)                                                                         \
    static void fill_##type##_##op(void) {                                                                    \
        for (size_t index = 0; index < bytes / sizeof(type); index++) ((type *)source)[index] = number(me, index); \
    }                                                                                                         \
    LOOP(type##_##op, true, const size_t count = bytes / sizeof(type);                                        \
         shmem_##type##_##op##_to_all((type *)dest, (type *)source, count, 0, 0, n_pes, WORK(type), next_sync())) \
    static bool is_##type##_##op(long rounds) {                                                               \
        for (size_t index = 0; index < bytes / sizeof(type); index++) {                                       \
            int a = number(0, index);                                                                         \
            for (int pe = 1; pe < n_pes; pe++) {                                                              \
                const int b = number(pe, index);                                                              \
                a = combined;                                                                                 \
            }                                                                                                 \
            if (((type *)dest)[index] != a) return false;                                                     \
        }                                                                                                     \
        return true;                                                                                          \
    }

REDUCTION(double, sum, a + b)
REDUCTION(float, prod, a * b)
REDUCTION(double, max, a > b ? a : b)
REDUCTION(short, min, a < b ? a : b)
REDUCTION(int, xor, a ^ b)

/// One number rides with the flags. Of more, each PE sums a slice for all, between two barriers.
static inline void sum_by_hand(long round) {
    if (bytes == 8) {
        double sum = 0;
        exchange_flags(round, source);
        for (int pe = 0; pe < n_pes; pe++) sum += *(const double *)note_of(pe, round);
        *(double *)dest = sum;
        return;
    }
    const size_t count = bytes / 8, end = count * (me + 1) / n_pes;
    exchange_flags(2 * round - 1, NULL);
    for (size_t start = count * me / n_pes; start < end; start += 512) {
        const size_t length = end - start < 512 ? end - start : 512;
        double *sums = (double *)dest + start;
        const double *first = (double *)source_of[0] + start;
        for (int pe = 1; pe < n_pes; pe++, first = sums) {
            const double *next = (double *)source_of[pe] + start;
            for (size_t index = 0; index < length; index++) sums[index] = first[index] + next[index];
        }
        for (int pe = 0; pe < n_pes; pe++) {
            if (pe != me) memcpy((double *)dest_of[pe] + start, sums, length * 8);
        }
    }
    exchange_flags(2 * round, NULL);
}
LOOP(bare_sum, true, sum_by_hand(round))

#define ROW(name, bare) {#name, name, bare, is_##name, fill_##name}

const struct operation collectives[] = {
    {"barrier", barrier, bare_barrier, has_no_result, NULL},
    {"malloc_free", malloc_free, two_barriers, was_allocated, NULL},
    {"broadcast", broadcast, bare_broadcast, was_broadcast, NULL},
    {"fcollect", fcollect, NULL, was_collected, NULL},
    {"collect", collect, NULL, was_collected, NULL},
    {"alltoall", alltoall, NULL, was_exchanged, NULL},
    ROW(double_sum, bare_sum),
    ROW(float_prod, NULL),
    ROW(double_max, NULL),
    ROW(short_min, NULL),
    ROW(int_xor, NULL),
    {0},
};
