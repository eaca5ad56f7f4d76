// The host's form of each call that a kernel can make too: the C library's routine for elements of that size.
#pragma once

namespace rocshmem {
namespace detail {

extern "C" void rocshmem_rs_host_barrier();

namespace host {

static_assert(ROCSHMEM_CMP_EQ == SHMEM_CMP_EQ && ROCSHMEM_CMP_LE == SHMEM_CMP_LE &&
                  ROCSHMEM_SIGNAL_ADD == SHMEM_SIGNAL_ADD,
              "operators pass to the C library as they are");

/// Only a kernel can make a context of another team.
inline shmem_ctx_t context_of(u64 handle) {
    return handle == ROCSHMEM_CTX_DEFAULT ? SHMEM_CTX_DEFAULT : SHMEM_CTX_INVALID;
}

template <class Scope> void put(u64 context, void *dest, const void *source, u64 bytes, int pe) {
    pshmem_ctx_putmem(context_of(context), dest, source, bytes, pe);
}
template <class Scope> void get(u64 context, void *dest, const void *source, u64 bytes, int pe) {
    pshmem_ctx_getmem(context_of(context), dest, source, bytes, pe);
}
template <class Scope>
void put_signal(u64 context, void *dest, const void *source, u64 bytes, uint64_t *word, u64 value, int op, int pe) {
    pshmem_ctx_putmem_signal(context_of(context), dest, source, bytes, word, value, op, pe);
}
inline void notify(u64 context, uint64_t *word, u64 value, int op, int pe) {
    put_signal<Thread>(context, word, word, 0, word, value, op, pe);
}

// Calls `pshmem_ctx_uintN_ROUTINE` on the element at `pointer`, for the N of `T`.
#define ROCSHMEM_SIZED(N, routine, pointer, ...) \
    pshmem_ctx_uint##N##routine(context_of(context), (uint##N##_t *)pointer, __VA_ARGS__)
#define ROCSHMEM_ON_WORD(...) (sizeof(T) == 4 ? ROCSHMEM_SIZED(32, __VA_ARGS__) : ROCSHMEM_SIZED(64, __VA_ARGS__))
#define ROCSHMEM_ON_ANY(...)                            \
    (sizeof(T) == 1   ? ROCSHMEM_SIZED(8, __VA_ARGS__)  \
     : sizeof(T) == 2 ? ROCSHMEM_SIZED(16, __VA_ARGS__) \
                      : ROCSHMEM_ON_WORD(__VA_ARGS__))
#define ROCSHMEM_ON_UPDATE(name)                                     \
    (fetches ? ROCSHMEM_ON_WORD(_atomic_fetch##name, dest, word, pe) \
             : (ROCSHMEM_ON_WORD(_atomic##name, dest, word, pe), 0))

template <class T> T read(Call call, u64 context, const T *source, int pe) {
    return from_word<T>(call == Call::g ? ROCSHMEM_ON_ANY(_g, source, pe)
                                        : ROCSHMEM_ON_WORD(_atomic_fetch, source, pe));
}
template <class T> void write(Call call, u64 context, T *dest, T value, int pe) {
    const u64 word = to_word(value);
    call == Call::p ? ROCSHMEM_ON_ANY(_p, dest, word, pe) : ROCSHMEM_ON_WORD(_atomic_set, dest, word, pe);
}
template <class T> T modify(Call, Rmw op, bool fetches, u64 context, T *dest, T value, int pe) {
    const u64 word = to_word(value);
    return from_word<T>(op == Rmw::Add   ? ROCSHMEM_ON_UPDATE(_add)
                        : op == Rmw::And ? ROCSHMEM_ON_UPDATE(_and)
                        : op == Rmw::Or  ? ROCSHMEM_ON_UPDATE(_or)
                        : op == Rmw::Xor ? ROCSHMEM_ON_UPDATE(_xor)
                                         : ROCSHMEM_ON_WORD(_atomic_swap, dest, word, pe));
}
template <class T> T compare_swap(u64 context, T *dest, T expected, T value, int pe) {
    return from_word<T>(ROCSHMEM_ON_WORD(_atomic_compare_swap, dest, to_word(expected), to_word(value), pe));
}

inline void fence() { pshmem_fence(); }
inline void quiet() { pshmem_quiet(); }
inline void pe_quiet(u64 context, const int *pes, u64 count) { pshmem_ctx_pe_quiet(context_of(context), pes, count); }

template <class T> T wait_until(T *variable, int cmp, T wanted) {
    return typed_wait_until(variable, cmp, wanted), wanted;
}
template <> inline uint64_t wait_until(uint64_t *variable, int cmp, uint64_t wanted) {
    return pshmem_signal_wait_until(variable, cmp, wanted);
}
template <class T> int test(T *variable, int cmp, T wanted) { return typed_test(variable, cmp, wanted); }
template <class Scope> u64 signal_fetch(const uint64_t *word) { return pshmem_signal_fetch(word); }

#define ROCSHMEM_LOOK(name, ...)                                                                     \
    (set.vector ? typed_##name##_vector(set.variables, __VA_ARGS__, set.status, set.cmp, set.vector) \
                : typed_##name(set.variables, __VA_ARGS__, set.status, set.cmp, set.wanted))
template <Call CALL, class T> size_t survey(Set<T> set, size_t *indices) {
    switch (CALL) {
    case Call::wait_until_all: return ROCSHMEM_LOOK(wait_until_all, set.count), 1;
    case Call::wait_until_any: return ROCSHMEM_LOOK(wait_until_any, set.count);
    case Call::wait_until_some: return ROCSHMEM_LOOK(wait_until_some, set.count, indices);
    case Call::test_all: return ROCSHMEM_LOOK(test_all, set.count);
    case Call::test_any: return ROCSHMEM_LOOK(test_any, set.count);
    default: return ROCSHMEM_LOOK(test_some, set.count, indices);
    }
}

/// As in rocSHMEM, the host's barrier of the world is apart from the kernels', so it may run beside one.
template <class Scope> void barrier(Call call, u64 handle, bool completes) {
    if (completes) quiet();
    call == Call::barrier_all ? rocshmem_rs_host_barrier() : void(pshmem_team_sync(team_of(handle)));
}
template <class Scope> void broadcast(u64 handle, void *dest, const void *source, u64 bytes, int root) {
    pshmem_broadcastmem(team_of(handle), dest, source, bytes, root);
}
template <class Scope> void gather(Call call, u64 handle, void *dest, const void *source, u64 bytes) {
    (call == Call::alltoall ? pshmem_alltoallmem : pshmem_fcollectmem)(team_of(handle), dest, source, bytes);
}
template <class Scope, Op OP, class T> int reduce(u64 handle, T *dest, const T *source, u64 count) {
    const shmem_team_t team = team_of(handle);
    if (OP == Op::Sum) return typed_sum_reduce(team, dest, source, count);
    if (OP == Op::Product) return typed_prod_reduce(team, dest, source, count);
    if (OP == Op::Min) return typed_min_reduce(team, dest, source, count);
    if (OP == Op::Max) return typed_max_reduce(team, dest, source, count);
    // The standard has no bitwise reductions of `int` or `long`, and on bytes they give the same.
    u8 *const to = reinterpret_cast<u8 *>(dest);
    const u8 *const from = reinterpret_cast<const u8 *>(source);
    if (OP == Op::And) return typed_and_reduce(team, to, from, bytes_of(dest, count));
    if (OP == Op::Or) return typed_or_reduce(team, to, from, bytes_of(dest, count));
    return typed_xor_reduce(team, to, from, bytes_of(dest, count));
}

inline int my_pe(u64 handle) { return pshmem_team_my_pe(team_of(handle)); }
inline int n_pes(u64 handle) { return pshmem_team_n_pes(team_of(handle)); }
inline int translate_pe(u64 from, int pe, u64 to) { return pshmem_team_translate_pe(team_of(from), pe, team_of(to)); }
inline void *peer_pointer(const void *pointer, int pe) { return pshmem_ptr(pointer, pe); }

#undef ROCSHMEM_SIZED
#undef ROCSHMEM_ON_WORD
#undef ROCSHMEM_ON_ANY
#undef ROCSHMEM_ON_UPDATE
#undef ROCSHMEM_LOOK

}  // namespace host
}  // namespace detail
}  // namespace rocshmem
