// What the operations share. They keep to OpenSHMEM 1.4, which is what Open MPI has.
#pragma once

#include <sched.h>
#include <shmem.h>
#include <stdatomic.h>
#include <stdbool.h>

/// Each step gets the number of its round, which counts from 1.
typedef void loop(long first, long end);

struct operation {
    const char *name;
    /// The library's version, and if there is one, the same work by hand through `shmem_ptr`.
    loop *call, *bare;
    /// Whether this PE holds the right result after that many rounds.
    bool (*is_right)(long rounds);
    /// Replaces the source's bytes, if it is set.
    void (*prepare)(void);
};

/// Each table ends with an empty row.
extern const struct operation one_sided[], collectives[], programs[];

/// `LINE` longs lie between words that different PEs write.
enum { MOST_PES = 64, LINE = 16, WORDS = MOST_PES * LINE };

extern int me, n_pes;
extern bool crowded;
extern size_t bytes;
/// At the start of an order the source holds `pattern`, and the destination and the words hold zeros.
extern unsigned char *dest, *source;
extern long *words;
/// Every PE's copies of those.
extern unsigned char *dest_of[], *source_of[];
extern _Atomic long *words_of[];

/// The work array of a collective. No PE gets two collectives ahead of another, so two serve in turn.
long *next_sync(void);

static inline unsigned char pattern(int pe, size_t index) { return 1 + (index + 7 * pe) % 251; }

/// Whether `count` bytes at `found` are those of PE `pe`'s source from `start` on.
bool came_from(int pe, size_t start, const unsigned char *found, size_t count);

/// Defines a loop in which the PEs for which `who` holds repeat the step.
#define LOOP(name, who, ...)                                       \
    static void name(long first, long end) {                       \
        if (!(who)) return;                                        \
        for (long round = first; round < end; round++) {           \
            __VA_ARGS__;                                           \
        }                                                          \
    }

static inline void await(_Atomic long *flag, long value) {
    while (atomic_load_explicit(flag, memory_order_acquire) < value) {
        if (crowded) sched_yield();
#ifdef __x86_64__
        __builtin_ia32_pause();
#endif
    }
}

static inline void announce(_Atomic long *flag, long value) { atomic_store_explicit(flag, value, memory_order_release); }
