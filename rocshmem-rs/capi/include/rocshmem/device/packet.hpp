// How small collectives travel, with no fence: each store carries four bytes of data and a tag.
//
// A packet is two such stores. A message has one for each 8 bytes, and an empty message has one.
#pragma once

namespace rocshmem {
namespace detail {

/// Loads 1 to 8 bytes of a heap at any alignment, in one trip to memory. The other bytes are unspecified.
ROCSHMEM_DEVICE u64 load_part(u64 address, u32 bytes) {
    const u32 skew = address % 8;
    const u64 low = arch::load(Heap(), address - skew, 8);
    const u64 high = skew + bytes > 8 ? arch::load(Heap(), address - skew + 8, 8) : 0;
    return low >> 8 * skew | high << 1 << (63 - 8 * skew);
}

/// Stores the first `bytes` of `value`, at any alignment.
ROCSHMEM_DEVICE void store_part(u64 address, u32 bytes, u64 value) {
    const u32 width = width_dividing(u32(address) | bytes);
    ROCSHMEM_NO_UNROLL
    for (u32 at = 0; at < bytes; at += width) arch::store(Heap(), address + at, width, value >> 8 * at);
}

ROCSHMEM_DEVICE bool is_small(const Members &team, u64 bytes) { return team.small != 0 && bytes <= team.small; }
ROCSHMEM_DEVICE u32 packets_in(u32 bytes) { return bytes ? (bytes + 7) / 8 : 1; }

/// The bytes that packet `index` carries of a message of `bytes`.
ROCSHMEM_DEVICE u32 carried(u32 bytes, u32 index) { return bytes - 8 * index < 8 ? bytes - 8 * index : 8; }

/// A collective in which every PE sends a message to every PE.
template <class Scope> struct Exchange {
    Round<Scope> &round;

    ROCSHMEM_DEVICE u32 tag() const { return u32(round.state); }

    /// This PE's copy of the inbox that this exchange uses.
    ROCSHMEM_DEVICE u64 inbox() const {
        return round.team.scratch + (SCRATCH_INBOXES + u32(round.state) / EXCHANGE % 2 * SCRATCH_INBOX_BYTES);
    }

    ROCSHMEM_DEVICE u64 packet(u32 sender, u32 index) const {
        return inbox() + (sender * 2 * round.team.small + index * 16);
    }

    /// Calls `work` with this lane's share of the pairs of a PE and a packet, for messages of `bytes`.
    template <class Work> ROCSHMEM_DEVICE void for_pairs(u32 bytes, Work work) const {
        const u32 packets = packets_in(bytes);
        for_share<Scope>(round.team.n_pes * packets, [&](u32 pair) { work(pair / packets, pair % packets); });
    }

    /// Sends each PE the `bytes` that lie `step` further on from `source` for each PE before it.
    ROCSHMEM_DEVICE void send_to_all(u64 source, u32 bytes, u32 step) const {
        for_pairs(bytes, [&](u32 pe, u32 index) {
            const u64 data = bytes ? load_part(source + (pe * step + index * 8), carried(bytes, index)) : 0;
            const u64 high = u64(tag()) << 32;
            arch::store_pair(on(round.team, pe, packet(round.team.my_pe, index)),
                             {high | u32(data), high | data >> 32});
        });
        // In place, no lane may write a result while another still reads the source.
        Scope::sync();
    }

    /// Waits for packet `index` of `sender`'s message.
    ROCSHMEM_DEVICE u64 receive(u32 sender, u32 index) const {
        for (Patience patience;;) {
            // Relaxed is enough: a tag vouches for the data of its own store, and for nothing else.
            const Chunk pair = arch::load_pair(packet(sender, index));
            const u32 wrong = (u32(pair.low >> 32) ^ tag()) | (u32(pair.high >> 32) ^ tag());
            if (wrong == 0) return u32(pair.low) | pair.high << 32;
            patience.pause(round.call, tag(), tag() ^ wrong);
        }
    }

    /// Ends the collective, once this PE has heard from every member. That is what makes two inboxes
    /// enough: no peer can start the exchange after next until this PE has started the next.
    ROCSHMEM_DEVICE void finish() const {
        Scope::sync();
        if (rarely(u32(round.state) >= 0 - 2 * EXCHANGE)) {
            // Tags are about to repeat, so each inbox forgets its old ones after its last use.
            for_share<Scope>(round.team.n_pes * round.team.small / 4,
                             [&](u32 word) { arch::store(Heap(), inbox() + word * 8, 8, 0); });
            arch::fence();
        }
        round.state += EXCHANGE;
        round.leave();
    }
};

}  // namespace detail
}  // namespace rocshmem
