// Every collective, at lengths that travel as packets and lengths that do not. The Rust PEs of ../header.rs
// make the same calls.
#include "harness.hpp"

/// A term whose sum depends on the order of the PEs.
__device__ inline float term(int pe, size_t at) {
    return float((at * 7919 + pe * 104729) % 1000003) / (1 << pe % 4 * 5);
}

#define EACH(at, count) for (size_t at = thread(); at < (count); at += threads())

template <Scope scope>
__device__ void one_round(Memory memory, rocshmem_team_t team, size_t count, int offset, uint64_t number) {
    const int me = rocshmem_team_my_pe(team), n_pes = rocshmem_team_n_pes(team), root = number % n_pes;
    byte *dst = memory.dst + 4 * offset + offset % 3, *src = memory.src + offset;
    EACH(at, count * n_pes) src[at] = pattern(me + number, at);
    if (thread() == 0) dst[count] = 0;
    IN_SCOPE(scope, rocshmem_broadcastmem, team, dst, src, count, root);
    EACH(at, count + 1) EXPECT(dst[at] == (at < count ? pattern(root + number, at) : 0));
    IN_SCOPE(scope, rocshmem_fcollectmem, team, dst, src, count);
    EACH(at, count * n_pes) EXPECT(dst[at] == pattern(at / count + number, at % count));
    IN_SCOPE(scope, rocshmem_alltoallmem, team, dst, src, count);
    EACH(at, count * n_pes) EXPECT(dst[at] == pattern(at / count + number, me * count + at % count));

    IN_SCOPE(scope, rocshmem_schar_min_reduce, team, (signed char *)dst, (signed char *)src, count);
    EACH(at, count) {
        signed char least = 127;
        for (int pe = 0; pe < n_pes; ++pe)
            least = least < (signed char)pattern(pe + number, at) ? least : pattern(pe + number, at);
        EXPECT((signed char)dst[at] == least);
    }

    // In place.
    float *sums = reinterpret_cast<float *>(memory.dst) + offset;
    __syncthreads();
    EACH(at, count + 1) sums[at] = term(me, at);
    IN_SCOPE(scope, rocshmem_float_sum_reduce, team, sums, sums, count);
    EACH(at, count + 1) {
        // Each node's PEs are added in order, and then the nodes.
        float sum = 0, of_node = 0;
        for (int pe = 0; pe < n_pes; ++pe) {
            of_node += term(pe, at);
            if ((pe + 1) % rocshmem_team_n_pes(ROCSHMEM_TEAM_SHARED) == 0) sum += of_node, of_node = 0;
        }
        EXPECT(sums[at] == (at < count ? sum : term(me, at)));
    }

    // The barrier frees the next PE's buffer for a put, and the signal says that the put has landed.
    const int previous = (me + n_pes - 1) % n_pes,
              next = rocshmem_team_translate_pe(team, (me + 1) % n_pes, ROCSHMEM_TEAM_WORLD);
    IN_SCOPE(scope, rocshmem_barrier, team);
    IN_SCOPE(scope, rocshmem_putmem_signal, dst, src, count, memory.words, number, ROCSHMEM_SIGNAL_SET, next);
    if (thread() == 0) rocshmem_uint64_wait_until(memory.words, ROCSHMEM_CMP_EQ, number);
    __syncthreads();
    EACH(at, count) EXPECT(dst[at] == pattern(previous + number, at));
    __syncthreads();
}

template <Scope scope> __global__ void rounds(Memory memory, rocshmem_team_t team, uint64_t first) {
    const size_t counts[] = {0, 1, 7, 16, 17, 64, 65, 1000, 4100};
    for (int index = 0; index < 18; ++index)
        one_round<scope>(memory, team, counts[index / 2], index % 2 * index, first + index);
}

/// A long message after enough short ones that its tag is that of the long one before. Only the wiping of the
/// inboxes keeps the first one's packets from passing for the second's.
__global__ void tags_repeat(Memory memory) {
    for (int lap = 0; lap < 3; ++lap) {
        EACH(at, 64) memory.src[at] = pattern(rocshmem_my_pe() + lap, at);
        rocshmem_fcollectmem_wg(ROCSHMEM_TEAM_WORLD, memory.dst, memory.src, 64);
        EACH(at, 64u * rocshmem_n_pes()) EXPECT(memory.dst[at] == pattern(at / 64 + lap, at % 64));
        for (int between = 1; between < 256; ++between)
            rocshmem_fcollectmem_wg(ROCSHMEM_TEAM_WORLD, memory.dst, memory.src, 1);
    }
}

/// More operators and types.
__global__ void operators(Memory memory) {
    const int me = rocshmem_my_pe(), n_pes = rocshmem_n_pes();
    const rocshmem_team_t team = ROCSHMEM_TEAM_WORLD;
    short *shorts = reinterpret_cast<short *>(memory.src);
    double *reals = reinterpret_cast<double *>(memory.src + 1024);
    long *longs = reinterpret_cast<long *>(memory.src + 2048);
    EACH(at, 5) shorts[at] = -300, reals[at] = me == int(at) ? __builtin_nan("") : -me, longs[at] = 3l << (32 + me);
    rocshmem_short_prod_reduce_wg(team, shorts, shorts, 5);
    rocshmem_double_max_reduce_wg(team, reals, reals, 5);
    rocshmem_ctx_long_xor_reduce_wg(ROCSHMEM_CTX_DEFAULT, team, longs, longs, 5);
    short product = 1;
    for (int pe = 0; pe < n_pes; ++pe) product = short(product * -300);
    EACH(at, 5)
    EXPECT(shorts[at] == product && reals[at] == (at == 0 ? -1 : 0) && longs[at] == (1l << 32 | 1l << (32 + n_pes)));
}

void collectives(Memory memory) {
    const int me = rocshmem_my_pe(), n_pes = rocshmem_n_pes();
    rocshmem_team_t backwards;
    rocshmem_team_split_strided(ROCSHMEM_TEAM_WORLD, n_pes - 1, -1, n_pes, nullptr, 0, &backwards);
    // PEs of one collective may each call it in another scope.
    void (*const kernels[])(Memory, rocshmem_team_t, uint64_t) = {rounds<THREAD>, rounds<WAVE>, rounds<WORKGROUP>};
    for (int pass = 0; pass < 3; ++pass) {
        const dim3 blocks[] = {dim3(4), dim3(67), dim3(8, 4, 2)};
        RUN(kernels[(me + pass) % 3], blocks[pass], memory, pass == 1 ? backwards : ROCSHMEM_TEAM_WORLD,
            1 + 100 * pass);
    }
    RUN(tags_repeat, 64, memory);
    RUN(operators, 33, memory);
}
