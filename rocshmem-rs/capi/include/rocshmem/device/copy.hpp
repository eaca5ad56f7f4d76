// A copy shared among lanes, at full width for any length and alignment.
#pragma once

namespace rocshmem {
namespace detail {

/// The 16 bytes that start `skew` bytes, from 1 to 15, into `first` and run on into `next`.
ROCSHMEM_DEVICE Chunk splice(Chunk first, Chunk next, u32 skew) {
    // Selects and funnel shifts only: indexing by `skew` would move the words to the stack.
    const u64 a = skew & 8 ? first.high : first.low, b = skew & 8 ? next.low : first.high;
    const u64 c = skew & 8 ? next.high : next.low;
    const u32 halves[] = {u32(a), u32(a >> 32), u32(b), u32(b >> 32), u32(c), u32(c >> 32)};
    const auto word = [&](u32 at) {
        const u32 low = skew & 4 ? halves[at + 1] : halves[at], high = skew & 4 ? halves[at + 2] : halves[at + 1];
        return u64(u32((u64(high) << 32 | low) >> skew % 4 * 8));
    };
    return {word(0) | word(1) << 32, word(2) | word(3) << 32};
}

/// The widest access that divides `bits`, an or of addresses and lengths.
ROCSHMEM_DEVICE u32 width_dividing(u32 bits) { return (bits | 8) & (0 - (bits | 8)); }

/// This lane's part of a copy of whole chunks. Each takes `LOADS` aligned loads, and a lane issues four
/// loads before it uses the first.
template <class Scope, u32 LOADS, class To, class From>
ROCSHMEM_DEVICE void sweep(u64 to, u64 from, u64 bytes, u32 skew) {
    constexpr u32 DEPTH = 4 / LOADS, GAP = Scope::ROW * 16;
    for_bundles<Scope, DEPTH>(bytes, [=](u64 offset) {
        Chunk held[DEPTH][LOADS] = {};
        const u32 left = bytes - offset > DEPTH * GAP ? DEPTH * GAP : u32(bytes - offset);
        ROCSHMEM_UNROLL
        for (u32 load = 0; load < 4; ++load) {
            const u32 slot = load / LOADS, part = load % LOADS;
            if (slot * GAP < left) held[slot][part] = arch::load_wide(From(), from + offset + slot * GAP + part * 16);
        }
        ROCSHMEM_UNROLL
        for (u32 slot = 0; slot < DEPTH; ++slot) {
            if (slot * GAP >= left) continue;
            const Chunk chunk = LOADS == 1 ? held[slot][0] : splice(held[slot][0], held[slot][LOADS - 1], skew);
            arch::store_wide(To(), to + offset + slot * GAP, chunk);
        }
    });
}

/// This lane's part of a copy. It touches no byte outside the two ranges, and splits no aligned element.
///
/// The body's stores are aligned chunks of the destination. Where the source is then out of step, each
/// takes its bytes from two aligned loads. The head and the tail go in narrower pieces.
template <class Scope, class To, class From> ROCSHMEM_DEVICE void copy(u64 to, u64 from, u64 bytes) {
    const u32 skew = u32(from - to) % 16, margin = skew ? 16 - skew : 0;
    u32 head = u32(0 - to) % 16;
    if (head < skew) head += 16;
    const u64 body = bytes > head + margin ? (bytes - head - margin) & ~15ull : 0;

    const u32 width = width_dividing(u32(to | from | bytes));
    ROCSHMEM_NO_UNROLL
    for (u32 edge = Scope::lane() * width; edge < u32(bytes - body); edge += Scope::lanes() * width) {
        const u64 offset = edge < head ? edge : edge + body;
        arch::store(To(), to + offset, width, arch::load(From(), from + offset, width));
    }
    if (skew == 0) {
        sweep<Scope, 1, To, From>(to + head, from + head, body, 0);
    } else {
        sweep<Scope, 2, To, From>(to + head, from + head - skew, body, skew);
    }
}

}  // namespace detail
}  // namespace rocshmem
