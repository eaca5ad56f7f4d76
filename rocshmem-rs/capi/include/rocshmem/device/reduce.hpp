// Reductions. They combine in PE order, rounding at each step, so every PE gets the same bits on every run.
#pragma once

namespace rocshmem {
namespace detail {

/// Combines two words element by element. `Min` and `Max` pass over a NaN.
template <class T, Op OP> ROCSHMEM_DEVICE u64 combine(u64 first, u64 second) {
    if (OP == Op::And || OP == Op::Or || OP == Op::Xor) {
        return OP == Op::And ? first & second : OP == Op::Or ? first | second : first ^ second;
    }
    typedef typename Number<T>::Arithmetic Arithmetic;
    u64 word = 0;
    ROCSHMEM_UNROLL
    for (u32 bit = 0; bit < 64; bit += 8 * sizeof(T)) {
        const T a = from_word<T>(first >> bit), b = from_word<T>(second >> bit);
        const T result = OP == Op::Sum       ? T(Arithmetic(a) + Arithmetic(b))
                         : OP == Op::Product ? T(Arithmetic(a) * Arithmetic(b))
                                             : ((OP == Op::Min ? b < a : b > a) || a != a ? b : a);
        word |= to_word(result) << bit;
    }
    return word;
}

/// Every PE gets every source as packets, and works out its own result.
template <class Scope, class T, Op OP>
ROCSHMEM_DEVICE void reduce_small(Round<Scope> &round, u64 dst, u64 src, u32 bytes) {
    const Exchange<Scope> exchange = {round};
    exchange.send_to_all(src, bytes, 0);
    for_share<Scope>(packets_in(bytes), [&](u32 index) {
        u64 total = 0;
        ROCSHMEM_NO_UNROLL
        for (u32 pe = 0; pe < round.team.n_pes; ++pe) {
            const u64 term = exchange.receive(pe, index);
            total = pe == 0 ? term : combine<T, OP>(total, term);
        }
        store_part(dst + 8 * index, carried(bytes, index), total);
    });
    exchange.finish();
}

/// This lane's part of this PE's slice: it reads the slice on every PE and writes the result to every PE.
/// All of an element's terms are loaded before its result is stored, which makes it safe in place.
template <class Scope, class T, Op OP>
ROCSHMEM_DEVICE void reduce_large(const Members &team, u64 dst, u64 src, u64 all) {
    // Slices are whole cache lines. Dividing in 32 bits keeps a GPU from calling a routine.
    const u64 slice = (u64(u32((all + 127) / 128) / team.n_pes) + 1) * 128, start = team.my_pe * slice;
    if (start >= all) return;
    const u64 bytes = team.my_pe + 1 == team.n_pes || all - start < slice ? all - start : slice;
    dst += start, src += start;

    // The body is whole bundles of aligned chunks; the rest goes element by element.
    constexpr u32 DEPTH = 2, GAP = Scope::ROW * 16;
    const u64 body = (dst | src) % 16 == 0 ? bytes - bytes % (DEPTH * GAP) : 0;
    for_bundles<Scope, DEPTH>(body, [&](u64 offset) {
        Chunk total[DEPTH];
        ROCSHMEM_UNROLL
        for (u32 slot = 0; slot < DEPTH; ++slot)
            total[slot] = arch::load_wide(Heap(), on(team, 0, src + offset) + slot * GAP);
        ROCSHMEM_NO_UNROLL
        for (u32 pe = 1; pe < team.n_pes; ++pe) {
            Chunk term[DEPTH];
            ROCSHMEM_UNROLL
            for (u32 slot = 0; slot < DEPTH; ++slot)
                term[slot] = arch::load_wide(Heap(), on(team, pe, src + offset) + slot * GAP);
            ROCSHMEM_UNROLL
            for (u32 slot = 0; slot < DEPTH; ++slot) {
                total[slot] = {combine<T, OP>(total[slot].low, term[slot].low),
                               combine<T, OP>(total[slot].high, term[slot].high)};
            }
        }
        ROCSHMEM_NO_UNROLL
        for (u32 distance = 0; distance < team.n_pes; ++distance) {
            const u64 to = on(team, after(team, distance), dst + offset);
            ROCSHMEM_UNROLL
            for (u32 slot = 0; slot < DEPTH; ++slot) arch::store_wide(Heap(), to + slot * GAP, total[slot]);
        }
    });
    for_share<Scope>((bytes - body) / sizeof(T), [&](u64 index) {
        const u64 offset = body + index * sizeof(T);
        u64 total = arch::load(Heap(), on(team, 0, src + offset), sizeof(T));
        ROCSHMEM_NO_UNROLL
        for (u32 pe = 1; pe < team.n_pes; ++pe) {
            total = combine<T, OP>(total, arch::load(Heap(), on(team, pe, src + offset), sizeof(T)));
        }
        ROCSHMEM_NO_UNROLL
        for (u32 pe = 0; pe < team.n_pes; ++pe) arch::store(Heap(), on(team, pe, dst + offset), sizeof(T), total);
    });
}

template <class Scope, Op OP, class T> ROCSHMEM_DEVICE int reduce(u64 handle, T *dest, const T *source, u64 count) {
    const Call call = Call::reduce;
    const Members team = members(call, handle);
    const u64 bytes = bytes_of(dest, count), src = symmetric(call, source, bytes), dst = symmetric(call, dest, bytes);
    aligned<T>(call, dst | src);
    check_disjoint(call, dst, bytes, src, bytes, true);
    if (spans_nodes(team)) {
        relay_collective<Scope>(call, Fold{team, dst, src, bytes, Mode::Reduce, {Number<T>::KIND, OP}});
        return ROCSHMEM_SUCCESS;
    }
    const bool small = is_small(team, bytes);
    // Types on which the operator does the same have one signature.
    const u32 kind = u32(Number<T>::KIND), plainest = OP == Op::Min || OP == Op::Max || kind > u32(Kind::I64) ? kind
                                                      : OP == Op::Sum || OP == Op::Product                    ? kind & ~1u
                                                                                                              : 0;
    const u32 detail = 4 | u32(Mode::Reduce) << 3 | u32(OP) << 5 | plainest << 8;
    Round<Scope> round(call, team, {bytes, detail, small ? 0 : src - team.scratch + 2 * (dst - team.scratch)});
    if (small) {
        reduce_small<Scope, T, OP>(round, dst, src, u32(bytes));
    } else {
        round.between_barriers([&] { reduce_large<Scope, T, OP>(team, dst, src, bytes); });
    }
    return ROCSHMEM_SUCCESS;
}

}  // namespace detail
}  // namespace rocshmem
