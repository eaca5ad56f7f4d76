/* What Rust cannot say about long double: how to pass one by value, and how to compute with it. */
#include <stddef.h>

#define HIDDEN __attribute__((visibility("hidden")))

typedef char long_double_has_16_bytes[sizeof(long double) == 16 ? 1 : -1];

/* These are in long_double.rs. A null ctx pointer stands for the form without a context. */
void rocshmem_rs_long_double_p(void *const *ctx, long double *dest, const long double *value, int pe);
void rocshmem_rs_long_double_g(void *const *ctx, long double *value, const long double *source, int pe);

HIDDEN void rocshmem_rs_p(long double *dest, long double value, int pe) {
    rocshmem_rs_long_double_p(NULL, dest, &value, pe);
}

HIDDEN void rocshmem_rs_ctx_p(void *ctx, long double *dest, long double value, int pe) {
    rocshmem_rs_long_double_p(&ctx, dest, &value, pe);
}

HIDDEN long double rocshmem_rs_g(const long double *source, int pe) {
    long double value;
    rocshmem_rs_long_double_g(NULL, &value, source, pe);
    return value;
}

HIDDEN long double rocshmem_rs_ctx_g(void *ctx, const long double *source, int pe) {
    long double value;
    rocshmem_rs_long_double_g(&ctx, &value, source, pe);
    return value;
}

/* As for the other real types, min and max pass over a NaN. */
#define COMBINE(name, result) \
    HIDDEN void name(long double *total, const long double *term) { \
        long double a = *total, b = *term; \
        *total = result; \
    }
COMBINE(rocshmem_rs_sum, a + b)
COMBINE(rocshmem_rs_product, a * b)
COMBINE(rocshmem_rs_min, b < a || a != a ? b : a)
COMBINE(rocshmem_rs_max, b > a || a != a ? b : a)
