/* Every typed routine on every type, at 3 PEs. With -DGENERIC it calls them by their generic names. */
#include "check.h"

#ifdef GENERIC
#define CALL(N, OP, ...) shmem##OP(__VA_ARGS__)
#define CTX_CALL(N, OP, ...) shmem##OP(ctx, __VA_ARGS__)
#else
#define CALL(N, OP, ...) shmem##N##OP(__VA_ARGS__)
#define CTX_CALL(N, OP, ...) shmem_ctx##N##OP(ctx, __VA_ARGS__)
#endif
#define WORLD SHMEM_TEAM_WORLD

static shmem_ctx_t ctx;
static uint64_t *word;
static void *area;

/* Zeroes the symmetric area on every PE. */
static void *fresh(void) {
    shmem_barrier_all();
    memset(area, 0, 1024);
    *word = 0;
    shmem_barrier_all();
    return area;
}

/* Signed types go below zero, and wide ones need their high bits. */
#define BIG(T) ((T)(sizeof(T) == 1 ? -100 : sizeof(T) == 2 ? -30000 : sizeof(T) == 4 ? -2000000 : -5000000000))

#define RMA(F, N, T) { \
    T *a = (T *)fresh(), mine[4] = {(T)(me + 1), 20, 30, BIG(T)}, got[12] = {0}; \
    F(N, _put, a, mine, 2, next); \
    F(N, _put_nbi, a + 3, mine + 2, 2, next); \
    F(N, _p, a + 6, BIG(T), next); \
    F(N, _iput, a + 8, mine, 2, 3, 2, next); \
    F(N, _ibput, a + 12, mine, 3, 2, 2, 2, next); \
    F(N, _put_signal, a + 18, mine, 1, word, 5, SHMEM_SIGNAL_SET, next); \
    shmem_ctx_fence(ctx); \
    F(N, _put_signal_nbi, a + 20, mine + 1, 1, word, 2, SHMEM_SIGNAL_ADD, next); \
    shmem_ctx_quiet(ctx); \
    CHECK(shmem_signal_wait_until(word, SHMEM_CMP_GT, 5) == 7); \
    shmem_barrier_all(); \
    T p = (T)(prev + 1); \
    T wanted[22] = {p, 20, 0, 30, BIG(T), 0, BIG(T), 0, p, 0, BIG(T), 0, p, 20, 0, 30, BIG(T), 0, p, 0, 20}; \
    for (int i = 0; i < 22; i++) CHECK(a[i] == wanted[i]); \
    CHECK(F(N, _g, a + 6, next) == BIG(T)); \
    F(N, _get, got, a, 1, next); \
    F(N, _get_nbi, got + 2, a + 3, 1, next); \
    F(N, _iget, got + 4, a, 2, 4, 2, next); \
    F(N, _ibget, got + 7, a, 2, 3, 2, 2, next); \
    shmem_ctx_quiet(ctx); \
    T seen[12] = {mine[0], 0, 30, 0, mine[0], 0, BIG(T), mine[0], 20, 30, BIG(T)}; \
    for (int i = 0; i < 12; i++) CHECK(got[i] == seen[i]); \
}

#define AMO(F, N, T) { \
    T *a = (T *)fresh(), old[3]; \
    F(N, _atomic_add, a, BIG(T), next); \
    F(N, _atomic_inc, a, next); \
    shmem_ctx_fence(ctx); \
    CHECK(F(N, _atomic_fetch_inc, a, next) == BIG(T) + 1); \
    CHECK(F(N, _atomic_fetch_add, a, 10, next) == BIG(T) + 2); \
    CHECK(F(N, _atomic_compare_swap, a, 1, 2, next) == BIG(T) + 12); \
    CHECK(F(N, _atomic_compare_swap, a, BIG(T) + 12, 2, next) == BIG(T) + 12); \
    F(N, _atomic_fetch_inc_nbi, old, a, next); \
    F(N, _atomic_fetch_add_nbi, old + 1, a + 2, 4, next); \
    F(N, _atomic_compare_swap_nbi, old + 2, a + 4, 0, 9, next); \
    shmem_ctx_quiet(ctx); \
    shmem_barrier_all(); \
    CHECK(old[0] == 2 && !old[1] && !old[2] && a[0] == 3 && !a[1] && a[2] == 4 && a[4] == 9); \
}

#define EXTENDED(F, N, T) { \
    T *a = (T *)fresh(), old; \
    F(N, _atomic_set, a, BIG(T), next); \
    shmem_ctx_fence(ctx); \
    CHECK(F(N, _atomic_fetch, a, next) == BIG(T) && F(N, _atomic_swap, a, 3, next) == BIG(T)); \
    F(N, _atomic_swap_nbi, &old, a, 4, next); \
    shmem_ctx_quiet(ctx); \
    F(N, _atomic_fetch_nbi, a + 2, a, next); \
    shmem_ctx_quiet(ctx); \
    CHECK(old == 3 && !a[1] && a[2] == 4); \
}

#define BITWISE_OP(F, N, T, OP, result) { \
    T *a = (T *)fresh(), old; \
    a[0] = a[1] = a[2] = 12; \
    shmem_barrier_all(); \
    F(N, _atomic##OP, a, 10, next); \
    CHECK(F(N, _atomic_fetch##OP, a + 1, 10, next) == 12); \
    F(N, _atomic_fetch##OP##_nbi, &old, a + 2, 10, next); \
    shmem_ctx_quiet(ctx); \
    shmem_barrier_all(); \
    CHECK(old == 12 && a[0] == result && a[1] == result && a[2] == result); \
}
#define BITWISE(F, N, T) BITWISE_OP(F, N, T, _and, 8) BITWISE_OP(F, N, T, _or, 14) BITWISE_OP(F, N, T, _xor, 6)

#define OLD_AMO(F, N, T) { \
    T *a = (T *)fresh(); \
    F(N, _add, a, 5, next); \
    F(N, _inc, a, next); \
    shmem_fence(); \
    CHECK(F(N, _finc, a, next) == 6 && F(N, _fadd, a, 3, next) == 7 && F(N, _cswap, a, 10, 1, next) == 10); \
    CHECK(F(N, _swap, a, 2, next) == 1); \
    F(N, _set, a, BIG(T), next); \
    shmem_fence(); \
    CHECK(F(N, _fetch, a, next) == BIG(T)); \
}

#define SYNC(F, N, T) { \
    T *a = (T *)fresh(), each[3] = {0, BIG(T), 6}; \
    int not_middle[3] = {0, 256, 0}, none[3] = {1, 1, 1}; \
    size_t at[3]; \
    F(N, _put, a + 1, each + 1, 2, next); \
    F(N, _wait_until, a + 2, SHMEM_CMP_GE, 6); \
    F(N, _wait_until_all_vector, a, 3, NULL, SHMEM_CMP_EQ, each); \
    F(N, _wait_until_all, a, 3, not_middle, SHMEM_CMP_LE, 6); \
    CHECK(F(N, _test, a + 1, SHMEM_CMP_LT, 1) == (BIG(T) < 1) && !F(N, _test, a, SHMEM_CMP_NE, 0)); \
    CHECK(F(N, _wait_until_any, a, 3, NULL, SHMEM_CMP_EQ, 6) == 2); \
    CHECK(F(N, _wait_until_any_vector, a, 3, none, SHMEM_CMP_EQ, each) == SIZE_MAX); \
    CHECK(F(N, _wait_until_some, a, 3, at, not_middle, SHMEM_CMP_GT, 0) == 1 && at[0] == 2); \
    CHECK(F(N, _wait_until_some_vector, a, 3, at, NULL, SHMEM_CMP_EQ, each) == 3); \
    CHECK(!F(N, _test_all, a, 3, NULL, SHMEM_CMP_EQ, 0) && F(N, _test_all, a, 2, not_middle, SHMEM_CMP_EQ, 0)); \
    CHECK(F(N, _test_all_vector, a, 3, NULL, SHMEM_CMP_GE, each) && F(N, _test_all, a, 0, NULL, SHMEM_CMP_EQ, 1)); \
    CHECK(F(N, _test_any, a, 3, NULL, SHMEM_CMP_EQ, 5) == SIZE_MAX); \
    CHECK(F(N, _test_any_vector, a, 2, not_middle, SHMEM_CMP_EQ, each) == 0); \
    CHECK(F(N, _test_some, a, 3, at, NULL, SHMEM_CMP_EQ, 0) == 1 && at[0] == 0); \
    CHECK(F(N, _test_some_vector, a, 3, at, NULL, SHMEM_CMP_NE, each) == 0); \
}

#define COLLECTIVES(F, N, T) { \
    T *a = (T *)fresh(), *b = a + 8; \
    for (int i = 0; i < 6; i++) a[i] = (T)(10 * me + i); \
    CHECK(F(N, _broadcast, WORLD, b, a, 2, 1) == 0 && b[0] == 10 && b[1] == 11 && !b[2]); \
    CHECK(F(N, _collect, WORLD, b, a, me) == 0 && b[0] == 10 && b[1] == 20 && b[2] == 21 && !b[3]); \
    CHECK(F(N, _alltoall, WORLD, b, a, 1) == 0 && b[0] == (T)me && b[2] == (T)(20 + me) && !b[3]); \
    CHECK(F(N, _fcollect, WORLD, b, a, 2) == 0 && b[1] == 1 && b[2] == 10 && b[5] == 21 && !b[6]); \
    CHECK(F(N, _alltoalls, WORLD, b, a, 3, 2, 1) == 0 && b[1] == 1 && b[6] == (T)(20 + 2 * me) && !b[7]); \
    a[0] = me == 1 ? BIG(T) : (T)me; \
    CHECK(F(N, _max_reduce, WORLD, b, a, 2) == 0 && b[0] == (BIG(T) < 1 ? 2 : BIG(T)) && b[1] == 21 && b[2] == 10); \
    CHECK(F(N, _min_reduce, WORLD, a, a, 2) == 0 && a[0] == (BIG(T) < 1 ? BIG(T) : 0) && a[1] == 1); \
}

#define LOGICAL(F, N, T) { \
    T *a = (T *)fresh(); \
    a[0] = (T)(8 | 1 << me | (me ? 16 : 0)); \
    F(N, _and_reduce, WORLD, a + 1, a, 1); \
    F(N, _or_reduce, WORLD, a + 2, a, 1); \
    F(N, _xor_reduce, WORLD, a + 3, a, 1); \
    CHECK(a[1] == 8 && a[2] == 31 && a[3] == 15 && !a[4]); \
}

#define ARITHMETIC(F, N, T) { \
    T *a = (T *)fresh(); \
    a[0] = 1, a[1] = (T)(me + 2); \
    F(N, _sum_reduce, WORLD, a + 2, a, 2); \
    F(N, _prod_reduce, WORLD, a + 4, a, 2); \
    F(N, _sum_inscan, WORLD, a + 6, a, 2); \
    F(N, _sum_exscan, WORLD, a, a, 2); \
    int below = me * (me + 3) / 2; \
    CHECK(a[3] == (T)9 && a[5] == (T)24 && a[7] == (T)(below + me + 2) && a[1] == (T)below && a[8] == (T)0); \
}

/* The specification's tables, written apart from those of the header. */
#define BITWISE_TYPES(X, A) \
    X(A, _uint, unsigned) X(A, _ulong, unsigned long) X(A, _ulonglong, unsigned long long) \
    X(A, _int32, int32_t) X(A, _int64, int64_t) X(A, _uint32, uint32_t) X(A, _uint64, uint64_t)
#define AMO_TYPES(X, A) \
    BITWISE_TYPES(X, A) X(A, _int, int) X(A, _long, long) X(A, _longlong, long long) \
    X(A, _size, size_t) X(A, _ptrdiff, ptrdiff_t)
#define EXTENDED_TYPES(X, A) AMO_TYPES(X, A) X(A, _float, float) X(A, _double, double)
#define SYNC_TYPES(X, A) AMO_TYPES(X, A) X(A, _short, short) X(A, _ushort, unsigned short)
#define NARROW_TYPES(X, A) \
    X(A, _uchar, unsigned char) X(A, _ushort, unsigned short) \
    X(A, _int8, int8_t) X(A, _int16, int16_t) X(A, _uint8, uint8_t) X(A, _uint16, uint16_t)
#define RMA_TYPES(X, A) \
    EXTENDED_TYPES(X, A) NARROW_TYPES(X, A) X(A, _char, char) X(A, _schar, signed char) X(A, _short, short) \
    X(A, _longdouble, long double)
#define LOGICAL_TYPES(X, A) BITWISE_TYPES(X, A) NARROW_TYPES(X, A) X(A, _size, size_t)
#define ARITHMETIC_TYPES(X, A) RMA_TYPES(X, A) X(A, _complexf, shmem_complexf_) X(A, _complexd, shmem_complexd_)

#define DEFINE(TEST, N, T) static void TEST##N(void) { TEST(CALL, N, T) }
#define DEFINE_WITH_CTX(TEST, N, T) static void TEST##N(void) { TEST(CALL, N, T) TEST(CTX_CALL, N, T) }
#define RUN(TEST, N, T) TEST##N();
#define TESTS(PLAIN, WITH_CTX) \
    RMA_TYPES(WITH_CTX, RMA) AMO_TYPES(WITH_CTX, AMO) EXTENDED_TYPES(WITH_CTX, EXTENDED) \
    BITWISE_TYPES(WITH_CTX, BITWISE) AMO_TYPES(PLAIN, OLD_AMO) SYNC_TYPES(PLAIN, SYNC) \
    RMA_TYPES(PLAIN, COLLECTIVES) LOGICAL_TYPES(PLAIN, LOGICAL) ARITHMETIC_TYPES(PLAIN, ARITHMETIC)
TESTS(DEFINE, DEFINE_WITH_CTX)

#define SIZED(BITS) { \
    char *a = (char *)fresh(), mine[64], got[64] = {0}; \
    memset(mine, 1, sizeof mine); \
    shmem_iput##BITS(a, mine, 2, 1, 2, next); \
    shmem_barrier_all(); \
    shmem_get##BITS(got, a, 4, next); \
    for (int i = 0; i < 64; i++) CHECK(got[i] == (i / (BITS / 8) == 0 || i / (BITS / 8) == 2)); \
}

int main(void) {
    start();
    CHECK(n_pes == 3 && shmem_ctx_create(SHMEM_CTX_PRIVATE, &ctx) == 0);
    area = shmem_malloc(1024);
    word = (uint64_t *)shmem_malloc(sizeof *word);
    TESTS(RUN, RUN)
    SIZED(8) SIZED(16) SIZED(32) SIZED(64) SIZED(128)
    fresh();
    CALL(, _signal_set, word, 4, next);
    shmem_fence();
    CTX_CALL(, _signal_add, word, 3, next);
    shmem_ctx_quiet(ctx);
#ifdef GENERIC
    CHECK(shmem_sync(WORLD) == 0);
#endif
    shmem_barrier_all();
    CHECK(shmem_signal_fetch(word) == 7);
    return finish();
}
