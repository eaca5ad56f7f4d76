//! The specification's type tables. Each calls a macro with the name and the type of every row.

use bytemuck::Pod;
use rocshmem::Scalar;

macro_rules! rows {
    ($each:ident: $($name:literal $type:ty),+) => {$($each!($name, $type);)+};
}

macro_rules! signed_types {
    ($each:ident) => {
        rows!($each: "int" i32, "long" i64, "longlong" i64);
    };
}

macro_rules! float_types {
    ($each:ident) => {
        rows!($each: "float" f32, "double" f64);
    };
}

macro_rules! complex_types {
    ($each:ident) => {
        rows!($each: "complexf" rocshmem::Complex<f32>, "complexd" rocshmem::Complex<f64>);
    };
}

macro_rules! bitwise_amo_types {
    ($each:ident) => {
        rows!($each: "uint" u32, "ulong" u64, "ulonglong" u64, "int32" i32, "int64" i64, "uint32" u32, "uint64" u64);
    };
}

macro_rules! standard_amo_types {
    ($each:ident) => {
        signed_types!($each);
        bitwise_amo_types!($each);
        rows!($each: "size" u64, "ptrdiff" i64);
    };
}

macro_rules! extended_amo_types {
    ($each:ident) => {
        standard_amo_types!($each);
        float_types!($each);
    };
}

macro_rules! sync_types {
    ($each:ident) => {
        standard_amo_types!($each);
        rows!($each: "short" i16, "ushort" u16);
    };
}

/// The standard RMA types that Rust has.
macro_rules! scalar_types {
    ($each:ident) => {
        sync_types!($each);
        float_types!($each);
        rows!($each: "char" std::ffi::c_char, "schar" i8, "uchar" u8, "int8" i8, "int16" i16, "uint8" u8, "uint16" u16);
    };
}

/// The standard RMA types, which are also those of the max and min reductions.
macro_rules! rma_types {
    ($each:ident) => {
        scalar_types!($each);
        rows!($each: "longdouble" $crate::long_double::LongDouble);
    };
}

macro_rules! bitwise_reduction_types {
    ($each:ident) => {
        bitwise_amo_types!($each);
        rows!($each: "uchar" u8, "ushort" u16, "int8" i8, "int16" i16, "uint8" u8, "uint16" u16, "size" u64);
    };
}

/// The integers of the active-set reductions, and of the deprecated waits.
macro_rules! old_integer_types {
    ($each:ident) => {
        signed_types!($each);
        rows!($each: "short" i16);
    };
}

/// A type whose routines can share the body of the unsigned integer of its size.
pub trait Bits: Pod {
    type Word: Scalar;

    #[inline(always)]
    fn word(self) -> Self::Word {
        bytemuck::cast(self)
    }

    #[inline(always)]
    fn of(word: Self::Word) -> Self {
        bytemuck::cast(word)
    }
}

macro_rules! bits {
    ($($word:ty: $($type:ty),+;)+) => {$($(
        impl Bits for $type {
            type Word = $word;
        }
    )+)+};
}

bits! {
    u8: u8, i8;
    u16: u16, i16;
    u32: u32, i32, f32;
    u64: u64, i64, f64;
}

/// The size of `count` elements. One that overflows is too large for every check.
#[inline(always)]
pub fn bytes<T>(count: usize) -> usize {
    count.saturating_mul(size_of::<T>())
}
