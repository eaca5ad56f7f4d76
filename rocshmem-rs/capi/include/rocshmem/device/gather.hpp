// Collectives that move blocks of one size: broadcast, fcollect and alltoall.
//
// A small one sends packets. A large one reads its peers directly, between two barriers. Neither writes
// a PE's destination before that PE has made the call.
#pragma once

namespace rocshmem {
namespace detail {

/// Refuses ranges that overlap, unless they may and do start together.
ROCSHMEM_DEVICE void check_disjoint(Call call, u64 dst, u64 dst_bytes, u64 src, u64 src_bytes, bool in_place) {
    require((in_place && dst == src) || (dst - src >= src_bytes && src - dst >= dst_bytes), call, Cause::Overlap);
}

/// Each PE takes a block from the root, or from every PE.
template <class Scope> ROCSHMEM_DEVICE void run(Call call, const Gather &job) {
    const Members &team = job.team;
    if (spans_nodes(team)) return relay_collective<Scope>(call, job);
    const auto sends = [&](u32 pe) { return job.root == EVERY_PE || pe == job.root; };
    const auto place = [&](u32 sender) { return job.root == EVERY_PE ? job.dst + sender * job.bytes : job.dst; };

    const bool small = is_small(team, job.bytes);
    const u32 detail = 1 | u32(job.src_step != 0) << 3 | job.root << 4;
    Round<Scope> round(call, team, {job.bytes, detail, small ? 0 : job.src - team.scratch});
    if (small) {
        const Exchange<Scope> exchange = {round};
        const u32 bytes = u32(job.bytes);
        // A PE with nothing to send sends an empty message, so that all hear from all.
        exchange.send_to_all(job.src, sends(team.my_pe) ? bytes : 0, u32(job.src_step));
        exchange.for_pairs(bytes, [&](u32 sender, u32 index) {
            if (index != 0 && !sends(sender)) return;
            const u64 data = exchange.receive(sender, index);
            if (sends(sender)) store_part(place(sender) + 8 * index, carried(bytes, index), data);
        });
        return exchange.finish();
    }
    round.between_barriers([&] {
        // Each PE starts at itself, so that they do not all read the same peer at once.
        ROCSHMEM_NO_UNROLL
        for (u32 distance = 0; distance < team.n_pes; ++distance) {
            const u32 sender = after(team, distance);
            const u64 from = on(team, sender, job.src + team.my_pe * job.src_step);
            if (sends(sender) && place(sender) != from) copy<Scope, Heap, Heap>(place(sender), from, job.bytes);
        }
    });
}

template <class Scope> ROCSHMEM_DEVICE void broadcast(u64 handle, void *dest, const void *source, u64 bytes, int root) {
    const Call call = Call::broadcast;
    const Members team = members(call, handle);
    const u64 src = symmetric(call, source, bytes), dst = symmetric(call, dest, bytes);
    check_pe(call, team, root);
    check_disjoint(call, dst, bytes, src, bytes, true);
    run<Scope>(call, Gather{team, dst, src, bytes, 0, u32(root)});
}

/// An fcollect, or an alltoall.
template <class Scope> ROCSHMEM_DEVICE void gather(Call call, u64 handle, void *dest, const void *source, u64 bytes) {
    const Members team = members(call, handle);
    const bool each_its_own = call == Call::alltoall;
    // One block is checked first, so that the size of all cannot overflow.
    const u64 src = symmetric(call, source, bytes), all = bytes * team.n_pes, dst = symmetric(call, dest, all);
    if (each_its_own) symmetric(call, source, all);
    check_disjoint(call, dst, all, src, each_its_own ? all : bytes, false);
    run<Scope>(call, Gather{team, dst, src, bytes, each_its_own ? bytes : 0, EVERY_PE});
}

}  // namespace detail
}  // namespace rocshmem
