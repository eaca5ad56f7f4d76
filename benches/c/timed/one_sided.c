// Puts, gets, atomics, waits and locks. PE 0 acts on PE 1, unless the operation needs more.
#include <string.h>

#include "bench.h"

static long variable;
/// What this PE last fetched.
static long fetched;

/// Keeps the compiler from merging a bare loop's copies.
#define OPAQUE() atomic_signal_fence(memory_order_seq_cst)

static inline void copy(void *to, const void *from) {
    if (bytes == 8) {
        memcpy(to, from, 8);
    } else {
        memcpy(to, from, bytes);
    }
    OPAQUE();
}

LOOP(put, me == 0, shmem_putmem(dest, source, bytes, 1); shmem_quiet())
LOOP(bare_put, me == 0, copy(dest_of[1], source); atomic_thread_fence(memory_order_seq_cst))
static bool was_put(long rounds) { return me != 1 || came_from(0, 0, dest, bytes); }

LOOP(get, me == 0, shmem_getmem(dest, source, bytes, 1))
LOOP(bare_get, me == 0, copy(dest, source_of[1]))
static bool was_got(long rounds) { return me != 0 || came_from(1, 0, dest, bytes); }

// The target reads what it is sent, as it does in a real program, and then answers.
static void take_delivery(long round) {
    long sum = 0;
    for (size_t at = 0; at < bytes; at += 64) sum += dest[at];
    fetched = sum + round;
}
LOOP(put_read, me < 2, if (me == 0) {
    shmem_putmem(dest, source, bytes, 1);
    shmem_fence();
    shmem_long_p(words, round, 1);
    shmem_long_wait_until(words, SHMEM_CMP_GE, round);
} else {
    shmem_long_wait_until(words, SHMEM_CMP_GE, round);
    take_delivery(round);
    shmem_long_p(words, round, 0);
})
LOOP(bare_put_read, me < 2, if (me == 0) {
    copy(dest_of[1], source);
    announce(words_of[1], round);
    await(words_of[0], round);
} else {
    await(words_of[1], round);
    take_delivery(round);
    announce(words_of[0], round);
})

LOOP(put_static, me == 0, shmem_putmem(&variable, &round, sizeof round, 1); shmem_quiet())
static bool variable_counts(long rounds) { return me != 1 || variable == rounds; }

LOOP(iput, me == 0, shmem_int_iput((int *)dest, (int *)source, 2, 1, bytes / sizeof(int), 1); shmem_quiet())
static bool was_spread(long rounds) {
    bool right = true;
    for (size_t at = 0; me == 1 && at < bytes; at += sizeof(int)) right &= came_from(0, at, dest + 2 * at, sizeof(int));
    return right;
}

LOOP(p, me == 0, shmem_long_p(words, round, 1))
LOOP(bare_p, me == 0, atomic_store_explicit(words_of[1], round, memory_order_relaxed))
static bool word_counts(long rounds) { return me != 1 || *words == rounds; }

LOOP(fetch_add, me == 0, fetched = shmem_long_atomic_fetch_add(words, 1, 1))
LOOP(bare_fetch_add, me == 0, fetched = atomic_fetch_add(words_of[1], 1))
LOOP(compare_swap, me == 0, fetched = shmem_long_atomic_compare_swap(words, round - 1, round, 1))
LOOP(bare_compare_swap, me == 0, fetched = round - 1; atomic_compare_exchange_strong(words_of[1], &fetched, round))
static bool was_fetched(long rounds) { return word_counts(rounds) && (me != 0 || fetched == rounds - 1); }

LOOP(contended_add, true, shmem_long_atomic_add(words, 1, 1))
LOOP(bare_contended_add, true, atomic_fetch_add(words_of[1], 1))
LOOP(lock, true, shmem_set_lock(words + LINE); shmem_long_p(words, shmem_long_g(words, 1) + 1, 1);
     shmem_clear_lock(words + LINE))
static bool all_counted(long rounds) { return word_counts(rounds * n_pes); }

LOOP(ping_pong, me < 2, if (me == 0) shmem_long_p(words, round, 1); shmem_long_wait_until(words, SHMEM_CMP_GE, round);
     if (me == 1) shmem_long_p(words, round, 0))
LOOP(bare_ping_pong, me < 2, if (me == 0) announce(words_of[1], round); await(words_of[me], round);
     if (me == 1) announce(words_of[0], round))

const struct operation one_sided[] = {
    {"put", put, bare_put, was_put, NULL},
    {"get", get, bare_get, was_got, NULL},
    {"put_read", put_read, bare_put_read, was_put, NULL},
    {"put_static", put_static, NULL, variable_counts, NULL},
    {"iput", iput, NULL, was_spread, NULL},
    {"p", p, bare_p, word_counts, NULL},
    {"fetch_add", fetch_add, bare_fetch_add, was_fetched, NULL},
    {"compare_swap", compare_swap, bare_compare_swap, was_fetched, NULL},
    {"contended_add", contended_add, bare_contended_add, all_counted, NULL},
    {"lock", lock, NULL, all_counted, NULL},
    {"ping_pong", ping_pong, bare_ping_pong, word_counts, NULL},
    {0},
};
