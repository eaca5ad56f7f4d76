// Scopes: the threads that do one operation together. A workgroup may have any shape.
#pragma once

namespace rocshmem {
namespace detail {

ROCSHMEM_DEVICE u32 thread_in_workgroup() {
    return (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
}
ROCSHMEM_DEVICE u32 threads_in_workgroup() { return blockDim.x * blockDim.y * blockDim.z; }

// Each scope has the caller's `lane` among `lanes`, and three barriers that order memory among them:
// `sync`; `meet`, which begins a call and refuses a group that lacks a lane; and `share`, which returns
// lane 0's value. `ROW` neighbouring lanes access neighbouring chunks; 8 fill a cache line.

/// One thread calls on its own.
struct Thread {
    static constexpr u32 ROW = 1;
    static ROCSHMEM_DEVICE u32 lane() { return 0; }
    static ROCSHMEM_DEVICE u32 lanes() { return 1; }
    static ROCSHMEM_DEVICE void sync() {}
    static ROCSHMEM_DEVICE void meet(Call) {}
    static ROCSHMEM_DEVICE u64 share(u64 value) { return value; }
};

/// Every lane of a wave makes the same call. The last wave of a workgroup may be partial.
struct Wave {
    static constexpr u32 ROW = 8;
    static ROCSHMEM_DEVICE u32 lane() { return thread_in_workgroup() % arch::wave_size(); }
    static ROCSHMEM_DEVICE u32 lanes() {
        const u32 rest = threads_in_workgroup() - (thread_in_workgroup() - lane());
        return rest < arch::wave_size() ? rest : arch::wave_size();
    }
    static ROCSHMEM_DEVICE void sync() { arch::wave_sync(lanes()); }
    static ROCSHMEM_DEVICE void meet(Call call) {
        sync();
        require(arch::wave_is_whole(lanes()), call, Cause::Abandoned);
    }
    static ROCSHMEM_DEVICE u64 share(u64 value) {
        sync();
        return arch::wave_share(value, lanes());
    }
};

/// Every thread of a workgroup makes the same call.
struct Workgroup {
    static constexpr u32 ROW = 8;
    static ROCSHMEM_DEVICE u32 lane() { return thread_in_workgroup(); }
    static ROCSHMEM_DEVICE u32 lanes() { return threads_in_workgroup(); }
    static ROCSHMEM_DEVICE void sync() { arch::workgroup_sync(); }
    static ROCSHMEM_DEVICE void meet(Call call) {
        require(arch::workgroup_is_whole(lane(), lanes()), call, Cause::Abandoned);
    }
    static ROCSHMEM_DEVICE u64 share(u64 value) {
        __shared__ u64 shared;
        if (lane() == 0) shared = value;
        sync();
        value = shared;
        sync();
        return value;
    }
};

/// Calls `work` with each of this lane's indices below `count`. Neighbouring lanes get neighbouring indices.
template <class Scope, class Index, class Work> ROCSHMEM_DEVICE void for_share(Index count, Work work) {
    ROCSHMEM_NO_UNROLL
    for (Index index = Scope::lane(); index < count; index += Scope::lanes()) work(index);
}

/// Calls `work` with the first offset of each of this lane's bundles of `DEPTH` chunks, below `end`. The
/// others follow at intervals of `ROW` chunks, and may be past `end`.
template <class Scope, u32 DEPTH, class Work> ROCSHMEM_DEVICE void for_bundles(u64 end, Work work) {
    ROCSHMEM_NO_UNROLL
    for (u64 next = Scope::lane();; next += Scope::lanes()) {
        const u64 offset = ((next - next % Scope::ROW) * DEPTH + next % Scope::ROW) * 16;
        if (offset >= end) return;
        work(offset);
    }
}

}  // namespace detail
}  // namespace rocshmem
