// What a call's device form and its host form share.
#pragma once

// Every translation unit and module has its own copy of the state, so none needs relocatable device code.
// It is all zeros until the host sets it, and a kernel that finds it so fails.
#if !ROCSHMEM_HAS_DEVICE
#elif defined(ROCSHMEM_SIM)
static rocshmem::detail::State rocshmem_state;
#elif ROCSHMEM_HAS_HOST
static __constant__ rocshmem::detail::State rocshmem_state;
#else
__constant__ rocshmem::detail::State rocshmem_state;
#endif

namespace rocshmem {
namespace detail {

struct Thread;
struct Wave;
struct Workgroup;

/// A number's bits, zero-extended, and back.
template <class T> ROCSHMEM_BOTH u64 to_word(T value) {
    u64 word = 0;
    memcpy(&word, &value, sizeof(T));
    return word;
}
template <class T> ROCSHMEM_BOTH T from_word(u64 word) {
    T value;
    memcpy(&value, &word, sizeof(T));
    return value;
}

/// The size of `count` elements, or one that no heap has.
template <class T> ROCSHMEM_BOTH u64 bytes_of(const T *, u64 count) {
    return count > ~0ull / sizeof(T) ? ~0ull : count * sizeof(T);
}
ROCSHMEM_BOTH u64 bytes_of(const void *, u64 count) { return count; }

/// What the library calls a type, and the type to add and multiply it in: unsigned for integers, which wrap.
template <class T> struct Number {
    static_assert(T(1) % 2, "reductions take integers, float and double");
    static constexpr Kind KIND = sizeof(T) == 1   ? (T(-1) < T(1) ? Kind::I8 : Kind::U8)
                                 : sizeof(T) == 2 ? (T(-1) < T(1) ? Kind::I16 : Kind::U16)
                                 : sizeof(T) == 4 ? (T(-1) < T(1) ? Kind::I32 : Kind::U32)
                                                  : (T(-1) < T(1) ? Kind::I64 : Kind::U64);
    typedef u64 Arithmetic;
};
template <> struct Number<float> {
    static constexpr Kind KIND = Kind::F32;
    typedef float Arithmetic;
};
template <> struct Number<double> {
    static constexpr Kind KIND = Kind::F64;
    typedef double Arithmetic;
};

/// Variables, less those whose `status` is not 0, and what they are compared with: `vector`, or else `wanted`.
template <class T> struct Set {
    T *variables;
    u64 count;
    const int *status;
    int cmp;
    T wanted;
    const T *vector;
};

}  // namespace detail
}  // namespace rocshmem
