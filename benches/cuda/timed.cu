// Times calls in kernels on order, and checks their results. The same source builds for this library and for NVSHMEM.
// Each PE is a process with a GPU of its own, and acts on the next PE: itself, if it is alone.
//
// Usage: timed PES SOCKET
#include <rocshmem/rocshmem.hpp>

#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <new>
#include <vector>

#include "../c/orders.h"

using namespace rocshmem;

constexpr size_t MOST_BYTES = 64 << 20, MOST_SKEW = 16, GRID_PART = 512 << 10;

struct Work {
    char *dest, *source;
    /// A word that the calls change, and one for what they fetch.
    long *words;
    /// The next PE's copies of those.
    char *their_dest, *their_source;
    long *their_words;
    size_t bytes;
    long iterations;
    int next;
};

#define KERNEL(name, ...)                                                  \
    __global__ void name(Work w) {                                         \
        long value = 0;                                                    \
        for (long round = 1; round <= w.iterations; ++round) __VA_ARGS__;  \
        if (threadIdx.x == 0) w.words[1] = value;                          \
    }

/// Moves 16 bytes a lane if both ends are aligned, and else one.
__device__ void plain_copy(char *to, const char *from, size_t bytes) {
    struct alignas(16) Wide { long halves[2]; };
    if ((size_t(to) | size_t(from) | bytes) % 16 == 0) {
        for (size_t at = threadIdx.x; at < bytes / 16; at += blockDim.x) ((Wide *)to)[at] = ((const Wide *)from)[at];
    } else {
        for (size_t at = threadIdx.x; at < bytes; at += blockDim.x) to[at] = from[at];
    }
    __syncthreads();
}

#ifdef ROCSHMEM_SIM
long add_to(long *word, long value) { return __atomic_fetch_add(word, value, __ATOMIC_RELAXED); }
void select_gpu(int) {}
#else
__device__ long add_to(long *word, long value) { return atomicAdd_system((unsigned long long *)word, value); }
void select_gpu(int pe) { require(!cudaSetDevice(pe) && !cudaFree(nullptr), "timed", "each PE needs a GPU"); }
#endif

// Each fetch depends on the one before, so that its time is a latency.
KERNEL(g, value = rocshmem_long_g(w.words + value, w.next))
KERNEL(bare_g, value = *(volatile long *)(w.their_words + value))
KERNEL(fetch_add, value = rocshmem_long_atomic_fetch_add(w.words + (value < 0), 1, w.next))
KERNEL(bare_fetch_add, value = add_to(w.their_words + (value < 0), 1))
KERNEL(p_wait, rocshmem_long_p(w.words, round, w.next), rocshmem_long_wait_until(w.words, ROCSHMEM_CMP_GE, round))
KERNEL(bare_p_wait, for (*(volatile long *)w.their_words = round; *(volatile long *)w.words < round;) {})
KERNEL(put_wave, rocshmem_putmem_wave(w.dest, w.source, w.bytes, w.next))
KERNEL(get_wave, rocshmem_getmem_wave(w.dest, w.source, w.bytes, w.next))
KERNEL(put_wg, rocshmem_putmem_wg(w.dest, w.source, w.bytes, w.next))
KERNEL(get_wg, rocshmem_getmem_wg(w.dest, w.source, w.bytes, w.next))
KERNEL(put_grid, rocshmem_putmem_wg(w.dest + blockIdx.x * GRID_PART, w.source + blockIdx.x * GRID_PART, GRID_PART, w.next))
KERNEL(bare_put, plain_copy(w.their_dest, w.source, w.bytes))
KERNEL(bare_get, plain_copy(w.dest, w.their_source, w.bytes))
KERNEL(bare_put_grid, plain_copy(w.their_dest + blockIdx.x * GRID_PART, w.source + blockIdx.x * GRID_PART, GRID_PART))
KERNEL(put_signal, rocshmem_putmem_signal_wg(w.dest, w.source, w.bytes, (uint64_t *)w.words, 1, ROCSHMEM_SIGNAL_ADD, w.next))
KERNEL(barrier, rocshmem_barrier_all_wg())
KERNEL(sum, rocshmem_float_sum_reduce_wg(ROCSHMEM_TEAM_WORLD, (float *)w.dest, (float *)w.source, w.bytes / 4))

/// What an operation leaves behind.
enum : unsigned { NOTHING = 0, COUNT = 1, COPY = 2, SUM = 4 };

const struct Operation {
    const char *name;
    void (*call)(Work), (*bare)(Work);
    unsigned threads, leaves;
} OPERATIONS[] = {
    {"g", g, bare_g, 1, NOTHING},
    {"fetch_add", fetch_add, bare_fetch_add, 1, COUNT},
    {"p_wait", p_wait, bare_p_wait, 1, COUNT},
    {"put_wave", put_wave, bare_put, 32, COPY},
    {"get_wave", get_wave, bare_get, 32, COPY},
    {"put_wg", put_wg, bare_put, 256, COPY},
    {"get_wg", get_wg, bare_get, 256, COPY},
    {"put_grid", put_grid, bare_put_grid, 256, COPY},
    {"put_signal", put_signal, nullptr, 256, COPY | COUNT},
    {"barrier", barrier, nullptr, 256, NOTHING},
    {"sum", sum, nullptr, 256, SUM},
    {"host_barrier", nullptr, nullptr, 0, NOTHING},
};

static int me, n_pes;
static Work heap;

static double carry_out(const order *order) {
    const auto named = [&](const Operation &row) { return strcmp(row.name, order->operation) == 0; };
    const Operation *operation = std::find_if(std::begin(OPERATIONS), std::end(OPERATIONS), named);
    require(operation != std::end(OPERATIONS), order->operation, "there is no such operation");
    if (order->bare && !operation->bare) return NAN;
    require(order->bytes <= MOST_BYTES && order->skew <= MOST_SKEW, order->operation, "the message is too long");
    Work w = heap;
    w.source += order->skew, w.their_source += order->skew, w.bytes = order->bytes, w.iterations = order->iterations;

    std::vector<float> sent(w.bytes / 4), found(w.bytes / 4);
    for (size_t at = 0; at < sent.size(); ++at) sent[at] = 1 + at % 1021;
    long words[2] = {};
    rocshmem_putmem(w.source, sent.data(), w.bytes, me);
    rocshmem_putmem(w.dest, found.data(), w.bytes, me);
    rocshmem_putmem(w.words, words, sizeof words, me);
    rocshmem_barrier_all();

    const double start = seconds();
    if (operation->call) {
        const unsigned workgroups = operation->call == put_grid ? w.bytes / GRID_PART : 1;
        rocshmem_collective_launch(order->bare ? operation->bare : operation->call, workgroups, operation->threads, nullptr, w);
        rocshmem_stream_synchronize(nullptr);
    } else {
        for (long round = 0; round < w.iterations; ++round) rocshmem_barrier_all();
    }
    const double taken = seconds() - start;

    rocshmem_barrier_all();
    rocshmem_getmem(found.data(), w.dest, w.bytes, me);
    rocshmem_getmem(words, w.words, sizeof words, me);
    for (float &number : sent) number *= operation->leaves & SUM ? n_pes : 1;
    const bool right = words[0] == (operation->leaves & COUNT ? w.iterations : 0) && (!(operation->leaves & (COPY | SUM)) || found == sent);
    require(right, order->operation, "the result is wrong");
    return taken;
}

/// Forks the other PEs, before CUDA starts, and joins them.
static void join() {
    struct Invitation {
        std::atomic<bool> ready{false};
        rocshmem_uniqueid_t id;
    };
    auto *shared = new (mmap(nullptr, sizeof(Invitation), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0)) Invitation;
    while (me + 1 < n_pes && fork() == 0) ++me;
    select_gpu(me);
    if (me == 0) require(rocshmem_get_uniqueid(&shared->id) == 0, "timed", "cannot make a unique id"), shared->ready = true;
    for (const double start = seconds(); !shared->ready; usleep(100)) require(seconds() < start + 60, "timed", "PE 0 did not start");

    rocshmem_init_attr_t attributes;
    rocshmem_set_attr_uniqueid_args(me, n_pes, &shared->id, &attributes);
    const double start = seconds();
    require(rocshmem_init_attr(ROCSHMEM_INIT_WITH_UNIQUEID, &attributes) == 0, "timed", "init failed");
    if (me == 0) printf("init took %.1f ms\n", (seconds() - start) * 1e3), fflush(stdout);
}

int main(int argc, char **argv) {
    require(argc == 3 && (n_pes = atoi(argv[1])) >= 1, "usage", "timed PES SOCKET");
    join();
    heap.next = (me + 1) % n_pes;
    heap.dest = (char *)rocshmem_calloc(MOST_BYTES, 1);
    heap.source = (char *)rocshmem_calloc(MOST_BYTES + MOST_SKEW, 1);
    heap.words = (long *)rocshmem_calloc(2, sizeof(long));
    require(heap.dest && heap.source && heap.words, "timed", "the symmetric heap is too small");
    heap.their_dest = (char *)rocshmem_ptr(heap.dest, heap.next);
    heap.their_source = (char *)rocshmem_ptr(heap.source, heap.next);
    heap.their_words = (long *)rocshmem_ptr(heap.words, heap.next);
    require(heap.their_dest, "timed", "the GPUs cannot map each other");

    serve(argv[2], carry_out);
    rocshmem_finalize();
    int status = 0;
    wait(&status);
    return status != 0;
}
