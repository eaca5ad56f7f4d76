// Teams, and the checks that turn a call's arguments into addresses.
#pragma once

namespace rocshmem {
namespace detail {

/// The team that a team's or a context's handle stands for.
///
/// The host keeps each team's members in the scratch space of the team's slot.
ROCSHMEM_DEVICE Members members(Call call, u64 handle) {
    const Members &world = rocshmem_state.world;
    require_context();
    if (handle == ROCSHMEM_TEAM_WORLD) return world;
    const u32 slot = u32(handle) % 256 - 1;
    require(slot < rocshmem_state.team_slots, call, Cause::BadHandle);
    const Members team = *reinterpret_cast<const Members *>(world.scratch + slot * SCRATCH_BYTES + SCRATCH_MEMBERS);
    require(team.n_pes != 0, call, Cause::BadHandle);
    return team;
}

ROCSHMEM_DEVICE bool spans_nodes(const Members &team) { return rarely(team.near_pes != team.n_pes); }

/// Whether this PE maps the heap of team PE `pe`. It does not if there is no such PE.
ROCSHMEM_DEVICE bool maps(const Members &team, u32 pe) { return pe - team.near_first < team.near_pes; }

/// Where team PE `pe`, which is on this node, keeps what this PE keeps at `address`.
ROCSHMEM_DEVICE u64 on(const Members &team, u32 pe, u64 address) {
    return address + arch::peer_offset(team.first + team.step * i64(pe));
}

/// The PE `distance` places after this one, for a distance of at most the team's size.
ROCSHMEM_DEVICE u32 after(const Members &team, u32 distance) {
    const u32 pe = team.my_pe + distance;
    return pe >= team.n_pes ? pe - team.n_pes : pe;
}

ROCSHMEM_DEVICE void check_pe(Call call, const Members &team, int pe) {
    require(u32(pe) < team.n_pes, call, Cause::BadPe, u64(i64(pe)), team.n_pes);
}

/// What stands for `address` on a PE that is not mapped, in a job for the host.
ROCSHMEM_DEVICE u64 far(Call call, const Members &team, int pe, u64 address) {
    check_pe(call, team, pe);
    const u32 in_world = team.start + team.stride * pe;
    return FAR_MARK | u64(in_world) << FAR_OFFSET_BITS | (address - rocshmem_state.world.scratch);
}

ROCSHMEM_DEVICE bool in_heap(u64 address) {
    require_context();
    return address - rocshmem_state.heap < rocshmem_state.heap_bytes;
}

/// The address of `bytes` of symmetric memory. An empty range may be anywhere.
ROCSHMEM_DEVICE u64 symmetric(Call call, const void *pointer, u64 bytes) {
    const u64 address = reinterpret_cast<u64>(pointer), end = rocshmem_state.heap + rocshmem_state.heap_bytes;
    require(bytes == 0 || (in_heap(address) && bytes <= end - address), call, Cause::NotSymmetric, address, bytes);
    return address;
}

template <class T> ROCSHMEM_DEVICE u64 aligned(Call call, u64 address) {
    require(address % sizeof(T) == 0, call, Cause::Misaligned, address % sizeof(T), sizeof(T));
    return address;
}

/// The address of one symmetric element. A heap is made of whole elements.
template <class T> ROCSHMEM_DEVICE u64 element(Call call, const T *pointer) {
    const u64 address = reinterpret_cast<u64>(pointer);
    require(in_heap(address), call, Cause::NotSymmetric, address, sizeof(T));
    return aligned<T>(call, address);
}

ROCSHMEM_DEVICE int my_pe(u64 handle) { return handle ? int(members(Call::launch, handle).my_pe) : -1; }
ROCSHMEM_DEVICE int n_pes(u64 handle) { return handle ? int(members(Call::launch, handle).n_pes) : -1; }

ROCSHMEM_DEVICE int translate_pe(u64 from_handle, int pe, u64 to_handle) {
    if (!from_handle || !to_handle) return -1;
    const Members from = members(Call::launch, from_handle), to = members(Call::launch, to_handle);
    if (u32(pe) >= from.n_pes) return -1;
    const int distance = int(from.start - to.start) + from.stride * pe, index = distance / to.stride;
    return index * to.stride == distance && u32(index) < to.n_pes ? index : -1;
}

/// World PE `pe`'s copy of `pointer`, or null if this PE cannot map it.
ROCSHMEM_DEVICE void *peer_pointer(const void *pointer, int pe) {
    const Members world = members(Call::ptr, ROCSHMEM_TEAM_WORLD);
    check_pe(Call::ptr, world, pe);
    const u64 address = reinterpret_cast<u64>(pointer);
    return in_heap(address) && maps(world, pe) ? reinterpret_cast<void *>(on(world, pe, address)) : nullptr;
}

}  // namespace detail
}  // namespace rocshmem
