// rocSHMEM's names for the calls that kernels can make, expanded from type tables.
//
// A call with a suffix is made by a whole wave (`_wave`) or workgroup (`_wg`), with the same arguments on
// every lane. One without is made by one thread, of a kernel or of the host.
#pragma once

#if ROCSHMEM_HAS_HOST
// The forms with a context hide `ctx` on purpose, and not all of them use it.
#pragma GCC system_header
#endif

// Each table calls X(_NAME, TYPE) for its rows. Parts of names start with an underscore, so that no macro of
// the program's can replace them.
#define ROCSHMEM_FLOATS(X) X(_float, float) X(_double, double)
#define ROCSHMEM_BITWISE(X)                                                       \
    X(_uint, unsigned) X(_ulong, unsigned long) X(_ulonglong, unsigned long long) \
    X(_int32, int32_t) X(_int64, int64_t) X(_uint32, uint32_t) X(_uint64, uint64_t)
#define ROCSHMEM_WORDS(X) \
    ROCSHMEM_BITWISE(X) X(_int, int) X(_long, long) X(_longlong, long long) X(_size, size_t) X(_ptrdiff, ptrdiff_t)
#define ROCSHMEM_NARROW(X) \
    X(_short, short) X(_ushort, unsigned short) X(_char, char) X(_schar, signed char) X(_uchar, unsigned char)

// D(RESULT, _NAME, (CALL), PARAMETERS...) defines one function, where D is one of these two. CALL is a function
// of `detail`, or on the host its twin in `detail::host`. As a template, one that nobody calls costs little to compile.
#define ROCSHMEM_BARE(...) __VA_ARGS__
#if ROCSHMEM_DEVICE_PASS
#define ROCSHMEM_IN_KERNEL(R, name, call, ...) \
    template <int = 0> ROCSHMEM_DEVICE R rocshmem##name(__VA_ARGS__) { return (R)detail::ROCSHMEM_BARE call; }
#elif ROCSHMEM_HAS_DEVICE
#define ROCSHMEM_IN_KERNEL(R, name, call, ...) template <int = 0> __device__ R rocshmem##name(__VA_ARGS__);
#else
#define ROCSHMEM_IN_KERNEL(...)
#endif
#define ROCSHMEM_ANYWHERE(R, name, call, ...)                                                       \
    template <int = 0> ROCSHMEM_BOTH R rocshmem##name(__VA_ARGS__) {                                \
        return ROCSHMEM_EITHER((R)detail::ROCSHMEM_BARE call, (R)detail::host::ROCSHMEM_BARE call); \
    }

// A function and its form with a context, whose parameter hides the default `ctx` below.
#define ROCSHMEM_PAIR(D, R, name, call, ...) \
    D(R, name, call, __VA_ARGS__) D(R, _ctx##name, call, rocshmem_ctx_t ctx, __VA_ARGS__)
#define ROCSHMEM_SCOPES(F, ...)                                                                      \
    F(ROCSHMEM_ANYWHERE, , Thread, __VA_ARGS__) F(ROCSHMEM_IN_KERNEL, _wave, Wave, __VA_ARGS__)      \
    F(ROCSHMEM_IN_KERNEL, _wg, Workgroup, __VA_ARGS__)
#define ROCSHMEM_COPY(T) T *dest, const T *source, size_t nelems

// `N` names the type before the verb, or `M` is "mem" after it. A put or get has finished with its local side
// when it returns, so each non-blocking form is the blocking one.
#define ROCSHMEM_TRANSFERS(D, S, Scope, N, M, T, NBI)                                                                 \
    ROCSHMEM_PAIR(D, void, N##_put##M##NBI##S, (put<Scope>(ctx, dest, source, bytes_of(dest, nelems), pe)),           \
                  ROCSHMEM_COPY(T), int pe)                                                                           \
    ROCSHMEM_PAIR(D, void, N##_get##M##NBI##S, (get<Scope>(ctx, dest, source, bytes_of(dest, nelems), pe)),           \
                  ROCSHMEM_COPY(T), int pe)                                                                           \
    ROCSHMEM_PAIR(D, void, N##_put##M##_signal##NBI##S,                                                               \
                  (put_signal<Scope>(ctx, dest, source, bytes_of(dest, nelems), sig_addr, signal, sig_op, pe)),       \
                  ROCSHMEM_COPY(T), uint64_t *sig_addr, uint64_t signal, int sig_op, int pe)

#define ROCSHMEM_GATHERS(D, S, Scope, N, M, T)                                                                        \
    ROCSHMEM_PAIR(D, void, N##_broadcast##M##S, (broadcast<Scope>(team, dest, source, bytes_of(dest, nelems), root)), \
                  rocshmem_team_t team, ROCSHMEM_COPY(T), int root)                                                   \
    ROCSHMEM_PAIR(D, void, N##_fcollect##M##S,                                                                        \
                  (gather<Scope>(Call::fcollect, team, dest, source, bytes_of(dest, nelems))),                        \
                  rocshmem_team_t team, ROCSHMEM_COPY(T))                                                             \
    ROCSHMEM_PAIR(D, void, N##_alltoall##M##S,                                                                        \
                  (gather<Scope>(Call::alltoall, team, dest, source, bytes_of(dest, nelems))),                        \
                  rocshmem_team_t team, ROCSHMEM_COPY(T))

#define ROCSHMEM_BULK(N, M, T)                                                                             \
    ROCSHMEM_SCOPES(ROCSHMEM_TRANSFERS, N, M, T, ) ROCSHMEM_SCOPES(ROCSHMEM_TRANSFERS, N, M, T, _nbi)      \
    ROCSHMEM_SCOPES(ROCSHMEM_GATHERS, N, M, T)

#define ROCSHMEM_REDUCTION(D, S, Scope, N, T, name, OP)                                              \
    ROCSHMEM_PAIR(D, int, N##name##_reduce##S, (reduce<Scope, Op::OP>(team, dest, source, nelems)),  \
                  rocshmem_team_t team, ROCSHMEM_COPY(T))

#define ROCSHMEM_ANY_NUMBER(N, T)                                                                                    \
    ROCSHMEM_BULK(N, , T)                                                                                            \
    ROCSHMEM_PAIR(ROCSHMEM_ANYWHERE, void, N##_p, (write(Call::p, ctx, dest, value, pe)), T *dest, T value, int pe)  \
    ROCSHMEM_PAIR(ROCSHMEM_ANYWHERE, T, N##_g, (read(Call::g, ctx, source, pe)), const T *source, int pe)            \
    ROCSHMEM_SCOPES(ROCSHMEM_REDUCTION, N, T, _sum, Sum) ROCSHMEM_SCOPES(ROCSHMEM_REDUCTION, N, T, _prod, Product)   \
    ROCSHMEM_SCOPES(ROCSHMEM_REDUCTION, N, T, _min, Min) ROCSHMEM_SCOPES(ROCSHMEM_REDUCTION, N, T, _max, Max)

#define ROCSHMEM_ANY_INTEGER(N, T)                                                                             \
    ROCSHMEM_ANY_NUMBER(N, T) ROCSHMEM_SCOPES(ROCSHMEM_REDUCTION, N, T, _and, And)                             \
    ROCSHMEM_SCOPES(ROCSHMEM_REDUCTION, N, T, _or, Or) ROCSHMEM_SCOPES(ROCSHMEM_REDUCTION, N, T, _xor, Xor)

#define ROCSHMEM_ATOMIC(R, N, name, call, ...) \
    ROCSHMEM_PAIR(ROCSHMEM_ANYWHERE, R, N##_atomic##name, call, __VA_ARGS__, int pe)
#define ROCSHMEM_UPDATE(N, T, name, CALL, OP, operand, ...)                                                     \
    ROCSHMEM_ATOMIC(void, N, name, (modify(Call::CALL, Rmw::OP, false, ctx, dest, operand, pe)), __VA_ARGS__)   \
    ROCSHMEM_ATOMIC(T, N, _fetch##name, (modify(Call::CALL, Rmw::OP, true, ctx, dest, operand, pe)), __VA_ARGS__)

#define ROCSHMEM_EXTENDED_ATOMICS(N, T)                                                        \
    ROCSHMEM_ATOMIC(T, N, _fetch, (read(Call::fetch, ctx, source, pe)), const T *source)       \
    ROCSHMEM_ATOMIC(void, N, _set, (write(Call::set, ctx, dest, value, pe)), T *dest, T value) \
    ROCSHMEM_ATOMIC(T, N, _swap, (modify(Call::swap, Rmw::Swap, true, ctx, dest, value, pe)), T *dest, T value)

#define ROCSHMEM_STANDARD_ATOMICS(N, T)                                                                            \
    ROCSHMEM_EXTENDED_ATOMICS(N, T)                                                                                \
    ROCSHMEM_ATOMIC(T, N, _compare_swap, (compare_swap(ctx, dest, cond, value, pe)), T *dest, T cond, T value)     \
    ROCSHMEM_UPDATE(N, T, _add, add, Add, value, T *dest, T value) ROCSHMEM_UPDATE(N, T, _inc, add, Add, (T)1, T *dest)

#define ROCSHMEM_BITWISE_ATOMICS(N, T)                                   \
    ROCSHMEM_UPDATE(N, T, _and, and_, And, value, T *dest, T value)      \
    ROCSHMEM_UPDATE(N, T, _or, or_, Or, value, T *dest, T value)         \
    ROCSHMEM_UPDATE(N, T, _xor, xor_, Xor, value, T *dest, T value)

// A look at a set of variables, which compares with one value or with a vector.
#define ROCSHMEM_SURVEY(D, R, N, T, name, CALL, indices, ...)                                                      \
    D(R, N##name, (survey<Call::CALL, T>({ivars, nelems, status, cmp, value, nullptr}, indices)), T *ivars,        \
      __VA_ARGS__, const int *status, int cmp, T value)                                                            \
    D(R, N##name##_vector, (survey<Call::CALL, T>({ivars, nelems, status, cmp, 0, values}, indices)), T *ivars,    \
      __VA_ARGS__, const int *status, int cmp, const T *values)

#define ROCSHMEM_WAITS(D, N, T)                                                                                    \
    D(void, N##_wait_until, (wait_until(ivar, cmp, value)), T *ivar, int cmp, T value)                             \
    D(int, N##_test, (test(ivar, cmp, value)), T *ivar, int cmp, T value)                                          \
    ROCSHMEM_SURVEY(D, void, N, T, _wait_until_all, wait_until_all, nullptr, size_t nelems)                        \
    ROCSHMEM_SURVEY(D, size_t, N, T, _wait_until_any, wait_until_any, nullptr, size_t nelems)                      \
    ROCSHMEM_SURVEY(D, size_t, N, T, _wait_until_some, wait_until_some, indices, size_t nelems, size_t *indices)   \
    ROCSHMEM_SURVEY(D, int, N, T, _test_all, test_all, nullptr, size_t nelems)                                     \
    ROCSHMEM_SURVEY(D, size_t, N, T, _test_any, test_any, nullptr, size_t nelems)                                  \
    ROCSHMEM_SURVEY(D, size_t, N, T, _test_some, test_some, indices, size_t nelems, size_t *indices)
#define ROCSHMEM_WAITS_ANYWHERE(N, T) ROCSHMEM_WAITS(ROCSHMEM_ANYWHERE, N, T)
#define ROCSHMEM_WAITS_IN_KERNEL(N, T) ROCSHMEM_WAITS(ROCSHMEM_IN_KERNEL, N, T)

#define ROCSHMEM_MEETINGS(D, S, Scope, ...)                                                                         \
    D(void, _barrier_all##S, (barrier<Scope>(Call::barrier_all, ROCSHMEM_TEAM_WORLD, true)), )                      \
    D(void, _sync_all##S, (barrier<Scope>(Call::barrier_all, ROCSHMEM_TEAM_WORLD, false)), )                        \
    ROCSHMEM_PAIR(D, void, _barrier##S, (barrier<Scope>(Call::barrier, team, true)), rocshmem_team_t team)          \
    ROCSHMEM_PAIR(D, void, _sync##S, (barrier<Scope>(Call::barrier, team, false)), rocshmem_team_t team)            \
    D(uint64_t, _signal_fetch##S, (signal_fetch<Scope>(sig_addr)), const uint64_t *sig_addr)

// A function of no other parameter, and its form with a context.
#define ROCSHMEM_OF_CONTEXT(R, name, call) \
    ROCSHMEM_ANYWHERE(R, name, call, ) ROCSHMEM_ANYWHERE(R, _ctx##name, call, rocshmem_ctx_t ctx)

namespace rocshmem {
namespace detail {
namespace names {

constexpr rocshmem_ctx_t ctx = ROCSHMEM_CTX_DEFAULT;

namespace calls {

ROCSHMEM_BULK(, mem, void)
ROCSHMEM_FLOATS(ROCSHMEM_ANY_NUMBER)
ROCSHMEM_WORDS(ROCSHMEM_ANY_INTEGER)
ROCSHMEM_NARROW(ROCSHMEM_ANY_INTEGER)

ROCSHMEM_FLOATS(ROCSHMEM_EXTENDED_ATOMICS)
ROCSHMEM_WORDS(ROCSHMEM_STANDARD_ATOMICS)
ROCSHMEM_BITWISE(ROCSHMEM_BITWISE_ATOMICS)

ROCSHMEM_WORDS(ROCSHMEM_WAITS_ANYWHERE)
ROCSHMEM_NARROW(ROCSHMEM_WAITS_IN_KERNEL)
ROCSHMEM_FLOATS(ROCSHMEM_WAITS_IN_KERNEL)
ROCSHMEM_ANYWHERE(uint64_t, _signal_wait_until, (wait_until(sig_addr, cmp, value)), uint64_t *sig_addr, int cmp,
                  uint64_t value)
ROCSHMEM_PAIR(ROCSHMEM_ANYWHERE, void, _signal_op, (notify(ctx, sig_addr, signal, sig_op, pe)), uint64_t *sig_addr,
              uint64_t signal, int sig_op, int pe)

ROCSHMEM_SCOPES(ROCSHMEM_MEETINGS, )
ROCSHMEM_OF_CONTEXT(void, _fence, (fence()))
ROCSHMEM_OF_CONTEXT(void, _quiet, (quiet()))
ROCSHMEM_OF_CONTEXT(void, _threadfence_system, (quiet()))
ROCSHMEM_PAIR(ROCSHMEM_ANYWHERE, void, _fence, (fence()), int)
ROCSHMEM_PAIR(ROCSHMEM_ANYWHERE, void, _pe_quiet, (pe_quiet(ctx, target_pes, npes)), const int *target_pes, size_t npes)

ROCSHMEM_OF_CONTEXT(int, _my_pe, (my_pe(ctx)))
ROCSHMEM_OF_CONTEXT(int, _n_pes, (n_pes(ctx)))
ROCSHMEM_ANYWHERE(int, _team_my_pe, (my_pe(team)), rocshmem_team_t team)
ROCSHMEM_ANYWHERE(int, _team_n_pes, (n_pes(team)), rocshmem_team_t team)
ROCSHMEM_ANYWHERE(int, _team_translate_pe, (translate_pe(from, pe, to)), rocshmem_team_t from, int pe,
                  rocshmem_team_t to)
ROCSHMEM_ANYWHERE(void *, _ptr, (peer_pointer(dest, pe)), const void *dest, int pe)
ROCSHMEM_BOTH void rocshmem_query_thread(int *provided) { *provided = ROCSHMEM_THREAD_MULTIPLE; }

// A context holds no resources, so all that these do is meet: the handle often lies in shared memory.
ROCSHMEM_IN_KERNEL(int, _wg_ctx_create, (create_context(ROCSHMEM_TEAM_WORLD, ctx)), int64_t, rocshmem_ctx_t *ctx)
ROCSHMEM_IN_KERNEL(int, _wg_team_create_ctx, (create_context(team, ctx)), rocshmem_team_t team, long,
                   rocshmem_ctx_t *ctx)
ROCSHMEM_IN_KERNEL(void, _wg_ctx_destroy, (destroy_context()), rocshmem_ctx_t *)
ROCSHMEM_IN_KERNEL(void, _wg_init, (Workgroup::sync()), )
ROCSHMEM_IN_KERNEL(void, _wg_finalize, (Workgroup::sync()), )
#if ROCSHMEM_HAS_DEVICE
ROCSHMEM_DEVICE void rocshmem_wg_init_thread(int, int *provided) { rocshmem_query_thread(provided); }
#endif

}  // namespace calls
}  // namespace names
}  // namespace detail

using namespace detail::names::calls;

}  // namespace rocshmem
