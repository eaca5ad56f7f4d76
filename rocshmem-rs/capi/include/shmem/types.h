/* The specification's type tables. Each calls X(A, TYPENAME, TYPE) for its rows.
 *
 * A table of TYPES has only distinct types, as generic selection and overloading need. A table of NAMES adds the
 * typedefs. Parts of names start with an underscore, so that no macro of the program's can replace them. */
#ifndef ROCSHMEM_RS_SHMEM_TYPES_H
#define ROCSHMEM_RS_SHMEM_TYPES_H

/* Rows that several tables share. */
#define SHMEM_SIGNED_(X, A) X(A, _int, int) X(A, _long, long) X(A, _longlong, long long)
#define SHMEM_UNSIGNED_(X, A) X(A, _uint, unsigned int) X(A, _ulong, unsigned long) X(A, _ulonglong, unsigned long long)
#define SHMEM_NARROW_UNSIGNED_(X, A) X(A, _uchar, unsigned char) X(A, _ushort, unsigned short)
#define SHMEM_INTN_(X, A) X(A, _int32, int32_t) X(A, _int64, int64_t)
#define SHMEM_UINTN_(X, A) X(A, _uint32, uint32_t) X(A, _uint64, uint64_t)
#define SHMEM_NARROW_INTN_(X, A) X(A, _int8, int8_t) X(A, _int16, int16_t)
#define SHMEM_NARROW_UINTN_(X, A) X(A, _uint8, uint8_t) X(A, _uint16, uint16_t)
#define SHMEM_FLOATS_(X, A) X(A, _float, float) X(A, _double, double)
#define SHMEM_REALS_(X, A) SHMEM_FLOATS_(X, A) X(A, _longdouble, long double)
#ifdef __STDC_NO_COMPLEX__
#define SHMEM_COMPLEX_(X, A)
#else
#define SHMEM_COMPLEX_(X, A) X(A, _complexf, shmem_complexf_) X(A, _complexd, shmem_complexd_)
__extension__ typedef float _Complex shmem_complexf_;
__extension__ typedef double _Complex shmem_complexd_;
#endif

/* Standard AMO types. */
#define SHMEM_AMO_TYPES_(X, A) SHMEM_SIGNED_(X, A) SHMEM_UNSIGNED_(X, A)
#define SHMEM_AMO_TYPEDEFS_(X, A) SHMEM_INTN_(X, A) SHMEM_UINTN_(X, A) X(A, _size, size_t) X(A, _ptrdiff, ptrdiff_t)
#define SHMEM_AMO_NAMES_(X, A) SHMEM_AMO_TYPES_(X, A) SHMEM_AMO_TYPEDEFS_(X, A)

/* Extended AMO types. */
#define SHMEM_EXTENDED_TYPES_(X, A) SHMEM_AMO_TYPES_(X, A) SHMEM_FLOATS_(X, A)
#define SHMEM_EXTENDED_NAMES_(X, A) SHMEM_EXTENDED_TYPES_(X, A) SHMEM_AMO_TYPEDEFS_(X, A)

/* Bitwise AMO types. */
#define SHMEM_BITWISE_TYPES_(X, A) SHMEM_UNSIGNED_(X, A) SHMEM_INTN_(X, A)
#define SHMEM_BITWISE_NAMES_(X, A) SHMEM_BITWISE_TYPES_(X, A) SHMEM_UINTN_(X, A)

/* Point-to-point synchronization types. */
#define SHMEM_SYNC_TYPES_(X, A) SHMEM_AMO_TYPES_(X, A) X(A, _short, short) X(A, _ushort, unsigned short)
#define SHMEM_SYNC_NAMES_(X, A) SHMEM_SYNC_TYPES_(X, A) SHMEM_AMO_TYPEDEFS_(X, A)

/* Standard RMA types, which are also those of the max and min reductions. */
#define SHMEM_RMA_TYPES_(X, A) \
    SHMEM_SYNC_TYPES_(X, A) SHMEM_REALS_(X, A) X(A, _char, char) X(A, _schar, signed char) X(A, _uchar, unsigned char)
#define SHMEM_RMA_NAMES_(X, A) \
    SHMEM_RMA_TYPES_(X, A) SHMEM_AMO_TYPEDEFS_(X, A) SHMEM_NARROW_INTN_(X, A) SHMEM_NARROW_UINTN_(X, A)

/* The types of the bitwise reductions, and of sums and products. */
#define SHMEM_LOGICAL_TYPES_(X, A) SHMEM_BITWISE_TYPES_(X, A) SHMEM_NARROW_UNSIGNED_(X, A) SHMEM_NARROW_INTN_(X, A)
#define SHMEM_LOGICAL_NAMES_(X, A) \
    SHMEM_LOGICAL_TYPES_(X, A) SHMEM_UINTN_(X, A) SHMEM_NARROW_UINTN_(X, A) X(A, _size, size_t)
#define SHMEM_ARITHMETIC_TYPES_(X, A) SHMEM_RMA_TYPES_(X, A) SHMEM_COMPLEX_(X, A)
#define SHMEM_ARITHMETIC_NAMES_(X, A) SHMEM_RMA_NAMES_(X, A) SHMEM_COMPLEX_(X, A)

/* The integers of the active-set reductions, and of the deprecated waits. */
#define SHMEM_OLD_INTEGERS_(X, A) X(A, _short, short) SHMEM_SIGNED_(X, A)

#endif
