//! The element types of each family of operations, after the specification's type tables.

use bytemuck::Pod;
use half::{bf16, f16};

use crate::arch::{Rmw, Width};

/// What a symmetric buffer can hold, and put and get can move: any plain data.
pub trait Element: Pod + Send + Sync {}
impl<T: Pod + Send + Sync> Element for T {}

mod sealed {
    use super::{Rmw, Width};

    pub trait Word: Sized {
        const WIDTH: Width = Width::dividing(size_of::<Self>());
        /// The bits, zero-extended.
        fn to_word(self) -> u64;
        fn from_word(word: u64) -> Self;
    }

    pub trait Whole {
        const SIGNED: bool;
    }

    pub trait Arithmetic {
        const ADD: Rmw;
        const MIN: Rmw;
        const MAX: Rmw;
    }
}

/// A number of at most 8 bytes, which `p` and `g` move in one access.
pub trait Scalar: Element + sealed::Word {}
/// An integer, which waits and tests can compare.
pub trait Integer: Scalar + sealed::Whole {}
/// A 4- or 8-byte integer or float: the extended atomics, and add, min and max.
pub trait AtomicNumber: Scalar + sealed::Arithmetic {}
/// A 4- or 8-byte integer: the standard and bitwise atomics.
pub trait AtomicInteger: AtomicNumber + Integer {}

macro_rules! scalars {
    ($($bits:ty: $($type:ty),+;)+) => {$($(
        impl sealed::Word for $type {
            #[inline(always)]
            fn to_word(self) -> u64 {
                bytemuck::cast::<Self, $bits>(self).into()
            }
            #[inline(always)]
            fn from_word(word: u64) -> Self {
                bytemuck::cast(word as $bits)
            }
        }
        impl Scalar for $type {}
    )+)+};
}

macro_rules! integers {
    ($($type:ty),+) => {$(
        impl sealed::Whole for $type {
            const SIGNED: bool = <$type>::MIN != 0;
        }
        impl Integer for $type {}
    )+};
}

macro_rules! atomics {
    ($($add:ident, $min:ident, $max:ident: $($type:ty),+;)+) => {$($(
        impl sealed::Arithmetic for $type {
            const ADD: Rmw = Rmw::$add;
            const MIN: Rmw = Rmw::$min;
            const MAX: Rmw = Rmw::$max;
        }
        impl AtomicNumber for $type {}
    )+)+};
}

scalars! {
    u8: u8, i8;
    u16: u16, i16, f16, bf16;
    u32: u32, i32, f32;
    u64: u64, i64, usize, isize, f64;
}
integers!(u8, i8, u16, i16, u32, i32, u64, i64, usize, isize);
atomics! {
    Add, Min, Max: u32, u64, usize;
    Add, SignedMin, SignedMax: i32, i64, isize;
    FloatAdd, FloatMin, FloatMax: f32, f64;
}
impl<T: AtomicNumber + Integer> AtomicInteger for T {}
