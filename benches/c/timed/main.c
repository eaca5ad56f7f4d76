// Times OpenSHMEM operations on order, and checks their results. The same source builds for any library.
//
// Usage: oshrun -np PES timed SOCKET
#define _GNU_SOURCE
#include "bench.h"
#include "../orders.h"

/// A message may be this long, or one for each PE together.
enum { MOST_BYTES = 64 << 20, MOST_SKEW = 64 };

int me, n_pes;
bool crowded;
size_t bytes;
unsigned char *dest, *source, *dest_of[MOST_PES], *source_of[MOST_PES];
long *words;
_Atomic long *words_of[MOST_PES];

static unsigned char *aligned_source;
static long *syncs;

long *next_sync(void) {
    static int turn;
    return syncs + (turn ^= 1) * (SHMEM_SYNC_SIZE + LINE);
}

bool came_from(int pe, size_t start, const unsigned char *found, size_t count) {
    // The pattern repeats, so the rest is compared with its start.
    for (size_t index = 0; index < count && index < 251; index++) {
        if (found[index] != pattern(pe, start + index)) return false;
    }
    return count <= 251 || memcmp(found, found + 251, count - 251) == 0;
}

static const struct operation *find(const char *name) {
    const struct operation *tables[] = {one_sided, collectives, programs};
    for (size_t table = 0; table < sizeof tables / sizeof *tables; table++) {
        for (const struct operation *row = tables[table]; row->name; row++) {
            if (strcmp(row->name, name) == 0) return row;
        }
    }
    return NULL;
}

static void reset(size_t skew) {
    const size_t used = bytes * n_pes < MOST_BYTES ? bytes * n_pes : MOST_BYTES;
    source = aligned_source + skew;
    for (size_t index = 0; index < 251; index++) source[index] = pattern(me, index);
    for (size_t done = 251; done < used; done *= 2) memcpy(source + done, source, done < used - done ? done : used - done);
    memset(dest, 0, used);
    memset(words, 0, WORDS * sizeof *words);
    for (int pe = 0; pe < n_pes; pe++) source_of[pe] = shmem_ptr(source, pe);
}

static double carry_out(const struct order *order) {
    const struct operation *operation = find(order->operation);
    require(operation != NULL, order->operation, "there is no such operation");
    if (order->bare && !operation->bare) return NAN;
    require(order->bytes <= MOST_BYTES && order->skew <= MOST_SKEW, order->operation, "the message is too long");
    loop *run = order->bare ? operation->bare : operation->call;
    bytes = order->bytes;
    reset(order->skew);
    if (operation->prepare) operation->prepare();

    const long first = 2 + order->iterations / 8, end = first + order->iterations;
    shmem_barrier_all();
    run(1, first);
    shmem_barrier_all();
    const double start = seconds();
    run(first, end);
    shmem_quiet();
    const double taken = seconds() - start;
    shmem_barrier_all();
    require(operation->is_right(end - 1), order->operation, "the result is wrong");
    return taken;
}

/// The PEs take the allowed cores in turn, whichever launcher started them.
static void bind_to_a_core(void) {
    cpu_set_t allowed, own;
    require(sched_getaffinity(0, sizeof allowed, &allowed) == 0, "timed", "cannot read the affinity");
    crowded = n_pes > CPU_COUNT(&allowed);
    CPU_ZERO(&own);
    for (int core = 0, skip = me % CPU_COUNT(&allowed); skip >= 0; core++) {
        if (CPU_ISSET(core, &allowed) && skip-- == 0) CPU_SET(core, &own);
    }
    require(sched_setaffinity(0, sizeof own, &own) == 0, "timed", "cannot set the affinity");
}

int main(int argc, char **argv) {
    require(argc == 2, "usage", "timed SOCKET");
    shmem_init();
    me = shmem_my_pe(), n_pes = shmem_n_pes();
    require(n_pes >= 2 && n_pes <= MOST_PES, "timed", "it runs on 2 to 64 PEs");
    bind_to_a_core();

    dest = shmem_align(4096, MOST_BYTES);
    aligned_source = shmem_align(4096, MOST_BYTES + MOST_SKEW);
    words = shmem_align(4096, WORDS * sizeof *words);
    syncs = shmem_align(4096, 2 * (SHMEM_SYNC_SIZE + LINE) * sizeof *syncs);
    require(dest && aligned_source && words && syncs, "timed", "the symmetric heap is too small");
    for (size_t index = 0; index < 2 * (SHMEM_SYNC_SIZE + LINE); index++) syncs[index] = SHMEM_SYNC_VALUE;
    for (int pe = 0; pe < n_pes; pe++) dest_of[pe] = shmem_ptr(dest, pe), words_of[pe] = shmem_ptr(words, pe);

    serve(argv[1], carry_out);
    shmem_finalize();
}
