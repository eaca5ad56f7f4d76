// Mistakes, each of which must end the job with a message. PE 1 makes them while PE 0 waits in a kernel.
#include "harness.hpp"

#include <algorithm>

static const std::string MISTAKES[] = {
    "bad-pe",         "negative-pe", "mapped-pointer", "past-the-heap", "misaligned",     "signal-as-comparison",
    "bad-signal",     "null-buffer", "overlap",        "invalid-team",  "destroyed-team", "bad-root",
    "negative-count", "two-at-once", "early-return",   "other-length",  "local-memory",   "timeout",
    "lost-peer",
};

__global__ void make(Memory memory, int mistake, rocshmem_team_t destroyed) {
    uint64_t *word = memory.words;
    float *reals = reinterpret_cast<float *>(memory.dst);
    switch (mistake) {
    case 0: return rocshmem_uint64_p(word, 1, 2);
    case 1: return rocshmem_putmem_wg(memory.dst, memory.src, 8, -1);
    case 2: return rocshmem_uint64_p(static_cast<uint64_t *>(rocshmem_ptr(word, 0)), 1, 0);
    case 3: return rocshmem_getmem_wave(memory.dst, memory.src, size_t(1) << 46, 0);
    case 4: return rocshmem_uint64_atomic_inc(reinterpret_cast<uint64_t *>(memory.dst + 4), 0);
    case 5: return rocshmem_uint64_wait_until(word, ROCSHMEM_SIGNAL_ADD, 0);
    case 6: return rocshmem_putmem_signal(memory.dst, memory.src, 8, word, 1, ROCSHMEM_CMP_EQ, 0);
    case 7: return rocshmem_putmem(memory.dst, nullptr, 8, 0);
    case 8: return rocshmem_putmem_wg(memory.dst + 1, memory.dst, 8, 1);
    case 9: return rocshmem_sync_wg(ROCSHMEM_TEAM_INVALID);
    case 10: return rocshmem_sync_wg(destroyed);
    case 11: return rocshmem_float_broadcast_wg(ROCSHMEM_TEAM_WORLD, reals, reals, 1, 2);
    case 12: return void(rocshmem_float_sum_reduce_wg(ROCSHMEM_TEAM_WORLD, reals, reals, mistake - 13));
    case 13: return rocshmem_barrier_all();
    case 14: return thread() == 3 ? void() : rocshmem_putmem_wg(memory.dst, memory.src, 4096, 0);
    case 15: return void(rocshmem_float_sum_reduce_wg(ROCSHMEM_TEAM_WORLD, reals, reals, 3 + rocshmem_my_pe()));
    case 16: return rocshmem_getmem_wg(&mistake, memory.src, sizeof mistake, 0);
    default: return rocshmem_uint64_wait_until(word, ROCSHMEM_CMP_EQ, 7);
    }
}

__global__ void wait_for_ever(Memory memory, bool by_testing) {
    if (!by_testing) return rocshmem_uint64_wait_until(memory.words + 1, ROCSHMEM_CMP_EQ, 1);
    while (!rocshmem_uint64_test(memory.words + 1, ROCSHMEM_CMP_EQ, 1)) {}
}

void misuse(Memory memory, const std::string &name) {
    const int mistake = std::find(std::begin(MISTAKES), std::end(MISTAKES), name) - MISTAKES;
    rocshmem_team_t team = ROCSHMEM_TEAM_INVALID;
    rocshmem_team_split_strided(ROCSHMEM_TEAM_WORLD, 0, 1, 2, nullptr, 0, &team);
    rocshmem_team_destroy(team);
    if (rocshmem_my_pe() == 0 && name != "other-length")
        return RUN(wait_for_ever, 1, memory, name == "timeout" || name == "bad-pe");
    if (name == "lost-peer") _Exit(0);
    rocshmem_collective_launch(make, 1, 40, nullptr, memory, mistake, team);
    rocshmem_stream_synchronize(nullptr);
}
