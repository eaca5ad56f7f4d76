// Whole programs, which compute between their calls. An order's bytes are those of a row, or of a token.
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "bench.h"

// Jacobi sweeps on a square plate. Each PE has a band of rows between two halos.

enum { SWEEPS = 20, SWEEPS_PER_LOOK = 5 };

static void heat(float *plate, size_t first_row, size_t rows, size_t width) {
    for (size_t at = 0; at < rows * width; at++) plate[at] = (unsigned)(first_row * width + at) * 2654435761u >> 24;
}

/// Sweeps rows 1 to `rows`. It is never inlined, so that the reference rounds alike.
__attribute__((noinline)) static void relax(float *restrict to, const float *from, size_t rows, size_t width) {
    for (size_t row = width; row <= rows * width; row += width) {
        for (size_t at = row + 1; at + 1 < row + width; at++) {
            to[at] = 0.25f * (from[at - 1] + from[at + 1] + from[at - width] + from[at + width]);
        }
    }
}

static void solve(long round) {
    const size_t width = bytes / sizeof(float), rows = width / n_pes;
    float *plates[] = {(float *)dest, (float *)dest + (rows + 2) * width}, *change = (float *)source;
    long *from_above = words, *from_below = words + LINE;
    for (int plate = 0; plate < 2; plate++) heat(plates[plate], me * rows, rows + 2, width);
    shmem_barrier_all();
    for (int sweep = 1; sweep <= SWEEPS; sweep++) {
        float *to = plates[sweep % 2], *from = plates[1 - sweep % 2];
        const long count = round * SWEEPS + sweep;
        relax(to, from, rows, width);
        if (me > 0) shmem_float_put(to + (rows + 1) * width, to + width, width, me - 1);
        if (me + 1 < n_pes) shmem_float_put(to, to + rows * width, width, me + 1);
        shmem_fence();
        if (me > 0) shmem_long_p(from_below, count, me - 1);
        if (me + 1 < n_pes) shmem_long_p(from_above, count, me + 1);
        if (me > 0) shmem_long_wait_until(from_above, SHMEM_CMP_GE, count);
        if (me + 1 < n_pes) shmem_long_wait_until(from_below, SHMEM_CMP_GE, count);
        if (sweep % SWEEPS_PER_LOOK == 0) {
            float *look = change + sweep / SWEEPS_PER_LOOK % 2 * (2 + SHMEM_REDUCE_MIN_WRKDATA_SIZE);
            look[0] = fabsf(to[width + width / 2] - from[width + width / 2]);
            shmem_float_max_to_all(look + 1, look, 1, 0, 0, n_pes, look + 2, next_sync());
        }
    }
}
LOOP(jacobi, true, solve(round))

static bool matches_one_pe(long rounds) {
    const size_t width = bytes / sizeof(float), rows = width / n_pes, points = (rows * n_pes + 2) * width;
    float *plates = malloc(2 * points * sizeof(float));
    for (int plate = 0; plate < 2; plate++) heat(plates + plate * points, 0, points / width, width);
    for (int sweep = 1; sweep <= SWEEPS; sweep++) {
        relax(plates + sweep % 2 * points, plates + (1 - sweep % 2) * points, rows * n_pes, width);
    }
    const bool right = memcmp(dest + bytes, plates + (me * rows + 1) * width, rows * bytes) == 0;
    free(plates);
    return right;
}

// One layer of a mixture of experts. Each token goes to two experts, which scale it and send it back.

enum { TOKENS = 64, CHOICES = 2, EXPERTS_PER_PE = 4, SENT = TOKENS * CHOICES };

static int expert_of(int pe, int slot, long round) { return ((pe * SENT + slot + round) * 2654435761u >> 8) % (EXPERTS_PER_PE * n_pes); }

static void fill_tokens(void) {
    for (size_t at = 0; at < TOKENS * bytes / sizeof(float); at++) ((float *)source)[at] = pattern(me, at);
}

static void route(long round) {
    const size_t hidden = bytes / sizeof(float);
    float *output = (float *)dest, *replies = output + TOKENS * hidden, *inbox = replies + SENT * hidden;
    int *origins = (int *)(inbox + n_pes * SENT * hidden);
    for (int slot = 0; slot < SENT; slot++) {
        const int pe = expert_of(me, slot, round) / EXPERTS_PER_PE;
        const long place = shmem_long_atomic_fetch_inc(words, pe);
        shmem_float_put_nbi(inbox + place * hidden, (float *)source + slot / CHOICES * hidden, hidden, pe);
        shmem_int_p(origins + place, me * SENT + slot, pe);
    }
    shmem_barrier_all();
    for (long place = 0, arrived = *words; place < arrived; place++) {
        const int pe = origins[place] / SENT, slot = origins[place] % SENT;
        float *token = inbox + place * hidden, scale = 1 + expert_of(pe, slot, round);
        for (size_t at = 0; at < hidden; at++) token[at] *= scale;
        shmem_float_put_nbi(replies + slot * hidden, token, hidden, pe);
    }
    *words = 0;
    shmem_barrier_all();
    for (size_t token = 0; token < TOKENS; token++) {
        const float *reply = replies + token * CHOICES * hidden;
        for (size_t at = 0; at < hidden; at++) output[token * hidden + at] = reply[at] + reply[hidden + at];
    }
}
LOOP(moe, true, route(round))

static bool was_routed(long rounds) {
    const size_t hidden = bytes / sizeof(float);
    for (size_t at = 0; at < TOKENS * hidden; at++) {
        const int slot = at / hidden * CHOICES, scale = 2 + expert_of(me, slot, rounds) + expert_of(me, slot + 1, rounds);
        if (((float *)dest)[at] != pattern(me, at) * scale) return false;
    }
    return true;
}

const struct operation programs[] = {
    {"jacobi", jacobi, NULL, matches_one_pe, NULL},
    {"moe", moe, NULL, was_routed, fill_tokens},
    {0},
};
