// Barriers, and the bookkeeping that every collective shares.
#pragma once

namespace rocshmem {
namespace detail {

/// One PE's passage through one collective.
///
/// The team's state word is the same on every member between collectives. During one, bit 0 is set and
/// bits 1 to 7 name the call. The rest of the low half counts exchanges of packets, and the high half
/// counts barriers. It lives in the heap, so the host and kernels can take turns on a team.
template <class Scope> struct Round {
    Call call;
    Members team;
    u64 state;

    /// Starts a collective. It is a barrier among the lanes.
    ROCSHMEM_DEVICE Round(Call call, const Members &team) : call(call), team(team) {
        const u64 word = team.scratch + SCRATCH_STATE;
        Scope::meet(call);
        // The counts do not change before `leave`, so each lane reads them for itself, with no shared memory.
        state = Scope::lane() == 0 ? arch::rmw(word, 8, Rmw::Or, u64(call) << 1 | 1)
                                   : arch::load(Heap(), word, 8) & ~0xffull;
        require(state % 2 == 0, call, Cause::Concurrent);
        Scope::sync();
    }

    /// Ends the collective. It is a barrier among the lanes.
    ROCSHMEM_DEVICE void leave() {
        if (Scope::lane() == 0) arch::store(Heap(), team.scratch + SCRATCH_STATE, 8, state);
        Scope::sync();
    }

    /// A dissemination barrier of radix 8: one round up to 8 PEs, two up to 64. The lanes must have met
    /// since their last write, and have met again when it returns.
    ROCSHMEM_DEVICE void barrier() {
        static_assert(SCRATCH_FAN == 7, "each round covers three bits of a PE's number");
        state += 1ull << 32;
        ROCSHMEM_NO_UNROLL
        for (u32 round = 0; (team.n_pes - 1) >> 3 * round != 0; ++round) {
            const u32 left = (team.n_pes - 1) >> 3 * round, peers = left < SCRATCH_FAN ? left : SCRATCH_FAN;
            const auto flag = [&](u32 peer) {
                return team.scratch + (SCRATCH_FLAGS + (round * SCRATCH_FAN + peer) * SCRATCH_LINE);
            };
            // Release: pairs with the acquire below, and passes on what earlier rounds acquired.
            if (Scope::lane() < peers) arch::fence();
            for_share<Scope>(peers, [&](u32 peer) {
                arch::store(Heap(), on(team, after(team, (peer + 1) << 3 * round), flag(peer)), 8, state);
            });
            // A peer may already be in the next barrier, so a later value counts too.
            const auto arrived = [&](u64 found) { return i64(found - state) >= 0; };
            for_share<Scope>(peers, [&](u32 peer) { await_word(call, flag(peer), 8, state, arrived); });
            Scope::sync();
        }
    }

    /// Runs `work` between two barriers, and leaves: every source is ready before it, and free again after.
    template <class Work> ROCSHMEM_DEVICE void between_barriers(Work work) {
        barrier();
        work();
        Scope::sync();
        barrier();
        leave();
    }
};

/// Waits until every PE of the team has called it. If it `completes`, earlier operations are done by then.
template <class Scope> ROCSHMEM_DEVICE void barrier(Call call, u64 handle, bool completes) {
    const Members team = members(call, handle);
    if (completes) drain<Scope>(call);
    if (spans_nodes(team)) return relay_collective<Scope>(call, Barrier{team});
    Round<Scope> round(call, team);
    round.barrier();
    round.leave();
}

}  // namespace detail
}  // namespace rocshmem
