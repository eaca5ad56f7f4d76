// How a kernel fails the job, or learns that it has failed.
#pragma once

namespace rocshmem {
namespace detail {

// A lean build leaves out the two things that cost a small kernel registers: the path to other nodes, and the
// message of a kernel that has no context.
#ifdef ROCSHMEM_LEAN
constexpr bool LEAN = true;
#else
constexpr bool LEAN = false;
#endif

ROCSHMEM_DEVICE bool rarely(bool condition) { return __builtin_expect(condition, 0); }

/// Ends a kernel that has no state, and so no board to put a fault on. One test serves all of a kernel's calls.
ROCSHMEM_DEVICE void require_context() {
    if (!rarely(rocshmem_state.team_slots == 0)) return;
    if (LEAN) return arch::trap();
    arch::trap(
        "this kernel has no rocSHMEM context: call rocshmem_init with this GPU current before the launch, "
        "and rocshmem_module_init for a module or a library that is loaded later");
}

/// Fails the job, unless it has already failed, and ends the kernel. Every kernel has a call of this, so its
/// registers count: `what` is the call and, in the high half, the cause.
///
/// Nothing looks at a kernel's outcome but the program's own synchronisation, so it must end in a trap.
ROCSHMEM_COLD void report(u32 what, u64 first, u64 second) {
    const Status &status = rocshmem_state.status;
    if (Cause(what >> 16) != Cause::JobFailed && !arch::rmw(status.claim, 4, Rmw::Swap, 1)) {
        // A record starts zeroed, and is written once.
        const u64 record = status.board + (BOARD_BYTES + status.record * RECORD_BYTES);
        arch::store(Heap(), record + 24, 8, second);
        arch::store(Heap(), record + 16, 8, first);
        arch::store(Heap(), record + 8, 4, what >> 16);
        arch::store(Heap(), record, 4, what & 0xffff);
        // Release: pairs with the host's acquire of `failed`, which then reads the record.
        arch::fence();
        const u64 failed = status.board + BOARD_FAILED;
        if (!arch::load(Heap(), failed, 4)) arch::store(Heap(), failed, 4, status.record + 1);
        arch::fence();
    }
    // A trap would end the thread that is writing the record too, and the program might then exit without a
    // word. Within this time the library reports the fault and ends the process.
    for (const u32 start = u32(arch::clock()); u32(arch::clock()) - start < arch::LINGER;) {}
    arch::trap();
}

ROCSHMEM_DEVICE void fail(Call call, Cause cause, u64 first = 0, u64 second = 0) {
    report(u32(call) | u32(cause) << 16, first, second);
}

ROCSHMEM_DEVICE void require(bool holds, Call call, Cause cause, u64 first = 0, u64 second = 0) {
    if (rarely(!holds)) fail(call, cause, first, second);
}

/// Whether the job has failed or a PE has gone.
ROCSHMEM_DEVICE bool in_trouble() {
    static_assert(BOARD_FAILED == 0 && BOARD_GONE == 4, "one load reads both words");
    // Acquire: whatever a PE wrote before it went is visible to the next poll.
    return arch::load_acquire(rocshmem_state.status.board, 8) != 0;
}

/// Ends a wait because of the trouble on the board.
ROCSHMEM_DEVICE void give_up(Call call) {
    const u64 board = arch::load(Heap(), rocshmem_state.status.board, 8);
    fail(call, u32(board) != 0 ? Cause::JobFailed : Cause::Gone, (board >> 32) - 1);
}

/// Decides whether a wait that is still unmet may go on, and returns its next `since`.
///
/// `since` is 0 at first, and then the time of the first review. Its bit 0 says that there was
/// trouble at the last one: a PE may have met the wait just before that, so the wait polls once more.
ROCSHMEM_DEVICE u64 review(Call call, u64 since, u64 wanted, u64 found) {
    if (since & 1) give_up(call);
    const u64 now = arch::clock() & ~1ull;
    if (since == 0 || since > now) since = now;
    require(now - since <= rocshmem_state.status.timeout, call, Cause::TimedOut, wanted, found);
    return since | (now - since >= GRACE && in_trouble());
}

/// How long one wait has gone on.
struct Patience {
    u32 polls = 0;
    u64 since = 0;

    /// Follows a poll that `found` something other than what it `wanted`.
    ROCSHMEM_DEVICE void pause(Call call, u64 wanted, u64 found) {
        arch::pause(call, polls, wanted, found);
        if (rarely(++polls % arch::POLLS_PER_REVIEW == 0)) since = review(call, since, wanted, found);
    }
};

/// Waits until the word at `address` is `ready`, and acquires what its writer released.
template <class Ready> ROCSHMEM_DEVICE u64 await_word(Call call, u64 address, u32 width, u64 wanted, Ready ready) {
    for (Patience patience;;) {
        const u64 found = arch::load_acquire(address, width);
        if (ready(found)) return found;
        patience.pause(call, wanted, found);
    }
}

/// Follows a test that missed. It tells whether to test once more, and then to `give_up`, so that a
/// loop of tests ends with the job. It reads the board in one microsecond of every 256.
ROCSHMEM_DEVICE bool glance() { return rarely((arch::clock() >> 10) % 256 == 0) && in_trouble(); }

}  // namespace detail
}  // namespace rocshmem
