// What a thread does between polls: it keeps time, watches the board, and works for other nodes.
#pragma once

namespace rocshmem {
namespace detail {

/// One relaxed access to a mapped word. It returns the old value, unless it is a store.
ROCSHMEM_DEVICE u64 apply(u64 address, u32 width, Action action, u64 value) {
    switch (action.tag) {
    case ACTION_LOAD: return arch::load(Heap(), address, width);
    case ACTION_STORE: return arch::store(Heap(), address, width, value), 0;
    case ACTION_MODIFY: return arch::rmw(address, width, Rmw(action.operand), value);
    default: return arch::rmw(address, width, Rmw::CompareSwap, value, action.operand);
    }
}

/// Makes the access that another node has asked of this heap, unless another thread has. Waiting kernels
/// may fill the GPU, and then the library's own kernel cannot start.
ROCSHMEM_DEVICE void run_errand() {
    const Ring &ring = rocshmem_state.status.ring;
    if (LEAN || ring.slots == 0) return;
    const u64 errand = ring.slots + RING_SLOTS * SLOT_BYTES, asked = arch::load_acquire(errand + ERRAND_ASKED, 8);
    if (arch::load(Heap(), ring.tickets + 8, 8) == asked) return;
    const u32 tag = u32(arch::load(Heap(), errand + ERRAND_ACTION, 4));
    // Rust's other operators are left to the library's kernel.
    if (tag == ACTION_MODIFY && arch::load(Heap(), errand + ERRAND_ACTION + 8, 4) > u32(Rmw::Xor)) return;
    if (arch::rmw(ring.tickets + 8, 8, Rmw::CompareSwap, asked, asked - 1) != asked - 1) return;

    // What the sender put before this access has been copied in, and whoever sees the access sees that.
    arch::fence();
    const u64 result =
        apply(arch::load(Heap(), errand + ERRAND_ADDRESS, 8), u32(arch::load(Heap(), errand + ERRAND_WIDTH, 4)),
              {tag, arch::load(Heap(), errand + ERRAND_ACTION + 8, 8)}, arch::load(Heap(), errand + ERRAND_VALUE, 8));
    arch::store(Heap(), errand + ERRAND_RESULT, 8, result);
    arch::fence();
    arch::store(Heap(), errand + ERRAND_DONE, 8, arch::load(Heap(), ring.tickets + 8, 8));
}

/// Decides whether a wait that is still unmet may go on, and returns its next `since`.
///
/// `since` is 0 at first, and then the time of the first review. Its bit 0 says that there was
/// trouble at the last one: a PE may have met the wait just before that, so the wait polls once more.
ROCSHMEM_DEVICE u64 review(Call call, u64 since, u64 wanted, u64 found) {
    const Status &status = rocshmem_state.status;
    if (since & 1) give_up(call);
    const u64 now = arch::clock() & ~1ull;
    if (since == 0 || since > now) since = now;
    require(now - since <= status.timeout, call, Cause::TimedOut, wanted, found);
    // About four times a second one long wait tells the host, which looks for the reason.
    const u32 period = u32(now >> 28);
    if (arch::ON_GPU && now - since >= LONG_WAIT && arch::rmw(status.claim + 24, 4, Rmw::Swap, period) != period) {
        arch::store(Heap(), status.note + NOTE_CALL, 8, u64(call));
        arch::store(Heap(), status.note + NOTE_WANTED, 8, wanted);
        arch::store(Heap(), status.note + NOTE_FOUND, 8, found);
        arch::store(Heap(), status.note + NOTE_WAITED, 8, now - since);
    }
    since |= now - since >= GRACE && in_trouble();
    run_errand();
    return since;
}

/// With its errands a review takes fewer registers as a call, and without them inline.
ROCSHMEM_COLD u64 review_apart(Call call, u64 since, u64 wanted, u64 found) {
    return review(call, since, wanted, found);
}

/// How long one wait has gone on.
struct Patience {
    u32 polls = 0;
    u64 since = 0;

    /// Follows a poll that `found` something other than what it `wanted`.
    ROCSHMEM_DEVICE void pause(Call call, u64 wanted, u64 found) {
        arch::pause(call, polls, wanted, found);
        if (!rarely(++polls % arch::POLLS_PER_REVIEW == 0)) return;
        since = LEAN ? review(call, since, wanted, found) : review_apart(call, since, wanted, found);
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
ROCSHMEM_DEVICE bool glance() {
    if (!rarely((arch::clock() >> 10) % 256 == 0)) return false;
    run_errand();
    return in_trouble();
}

}  // namespace detail
}  // namespace rocshmem
