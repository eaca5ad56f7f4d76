//! The operators of reductions, and the types that each accepts.

use core::hash::{Hash, Hasher};
use core::marker::PhantomData;

use bytemuck::{Pod, cast};
use half::{bf16, f16};
use num_complex::Complex;

use crate::arch::Arch;
use crate::element::Element;
use crate::float16::Half;
use crate::tile::Chunk;

/// An operator on two numbers of one type.
pub trait Binary<T> {
    const OP: Op;
    fn apply(a: T, b: T) -> T;
}

/// An operator on tiles.
pub trait Combine: Copy + Hash {
    fn apply<V: Pod>(self, a: V, b: V) -> V;
    fn erase(self) -> Reduction;
}

/// A reduction operator for elements of `T`: [`Sum`], [`Product`], [`Min`], [`Max`], [`And`],
/// [`Or`] or [`Xor`], or a [`Reduction`] on bytes.
pub trait Operator<T>: Copy {
    #[doc(hidden)]
    fn combine(self) -> impl Combine;
}

/// A type that reductions accept.
pub trait Number: Element {
    /// The type, as a value.
    const KIND: Kind;
}

/// Operator `O` on type `T`, both known when compiling.
#[derive(Clone, Copy)]
struct Typed<T, O>(PhantomData<(T, O)>);

impl<T: Number, O: Binary<T> + Copy> Hash for Typed<T, O> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.erase().hash(state);
    }
}

impl<T: Number, O: Binary<T> + Copy> Combine for Typed<T, O> {
    #[inline(always)]
    fn apply<V: Pod>(self, a: V, b: V) -> V {
        let (mut a, b) = ([a], [b]);
        let (sums, terms) = (bytemuck::cast_slice_mut::<V, T>(&mut a), bytemuck::cast_slice::<V, T>(&b));
        for index in 0..size_of::<V>() / size_of::<T>() {
            sums[index] = O::apply(sums[index], terms[index]);
        }
        a[0]
    }

    #[inline(always)]
    fn erase(self) -> Reduction {
        Reduction { kind: T::KIND, op: O::OP }
    }
}

macro_rules! operators {
    ($($name:ident $doc:literal,)+) => {
        /// A reduction operator, as a value.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[repr(u8)]
        pub enum Op {
            $(#[doc = $doc] $name,)+
        }

        impl Op {
            /// Every operator.
            pub const ALL: &[Self] = &[$(Self::$name),+];
        }

        $(
            #[doc = $doc]
            #[derive(Clone, Copy, Debug)]
            pub struct $name;

            impl<T: Number> Operator<T> for $name
            where
                Self: Binary<T>,
            {
                #[inline(always)]
                fn combine(self) -> impl Combine {
                    Typed::<T, Self>(PhantomData)
                }
            }
        )+
    };
}

operators! {
    Sum "The sum, of any numbers.",
    Product "The product, of any numbers.",
    Min "The least, of integers or real numbers.",
    Max "The greatest, of integers or real numbers.",
    And "The bitwise and, of integers.",
    Or "The bitwise or, of integers.",
    Xor "The bitwise exclusive or, of integers.",
}

macro_rules! binary {
    ([$($type:ty),+] $ops:tt) => {$(binary!($type, $ops);)+};
    ($type:ty, {$($op:ident($a:ident, $b:ident) = $body:expr;)+}) => {$(
        impl Binary<$type> for $op {
            const OP: Op = Op::$op;
            #[inline(always)]
            fn apply($a: $type, $b: $type) -> $type {
                $body
            }
        }
    )+};
}

binary!([u8, i8, u16, i16, u32, i32, u64, i64, usize, isize] {
    Sum(a, b) = a.wrapping_add(b);
    Product(a, b) = a.wrapping_mul(b);
    Min(a, b) = a.min(b);
    Max(a, b) = a.max(b);
    And(a, b) = a & b;
    Or(a, b) = a | b;
    Xor(a, b) = a ^ b;
});
binary!([f32, f64, Complex<f32>, Complex<f64>] {
    Sum(a, b) = a + b;
    Product(a, b) = a * b;
});
// `f32::min` leaves the choice between 0 and -0 to the processor; these do not.
binary!([f32, f64] {
    Min(a, b) = if b < a || a.is_nan() { b } else { a };
    Max(a, b) = if b > a || a.is_nan() { b } else { a };
});
binary!([f16, bf16] {
    Sum(a, b) = Half::narrow(a.widen() + b.widen());
    Product(a, b) = Half::narrow(a.widen() * b.widen());
    Min(a, b) = if b.widen() < a.widen() || a.widen().is_nan() { b } else { a };
    Max(a, b) = if b.widen() > a.widen() || a.widen().is_nan() { b } else { a };
});

macro_rules! kinds {
    ($($kind:ident: $type:ty $(| $alias:ty)?,)+) => {
        /// An element type, as a value.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[repr(u8)]
        #[allow(missing_docs)]
        pub enum Kind {
            $($kind,)+
        }

        impl Kind {
            /// Every type.
            pub const ALL: &[Self] = &[$(Self::$kind),+];

            /// The size of one element in bytes.
            #[inline(always)]
            pub const fn size(self) -> usize {
                match self {
                    $(Self::$kind => size_of::<$type>(),)+
                }
            }
        }

        $(
            impl Number for $type {
                const KIND: Kind = Kind::$kind;
            }
            $(impl Number for $alias {
                const KIND: Kind = Kind::$kind;
            })?
        )+
    };
}

kinds! {
    U8: u8, I8: i8, U16: u16, I16: i16, U32: u32, I32: i32, U64: u64 | usize, I64: i64 | isize,
    F16: f16, Bf16: bf16, F32: f32, F64: f64, ComplexF32: Complex<f32>, ComplexF64: Complex<f64>,
}

/// An operator and an element type chosen at run time, for buffers of bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(C)]
pub struct Reduction {
    kind: Kind,
    op: Op,
}

impl Reduction {
    /// `op` on elements of `kind`, if the operator accepts the type.
    #[inline(always)]
    pub const fn new(kind: Kind, op: Op) -> Option<Self> {
        let accepted = match op {
            Op::Sum | Op::Product => true,
            Op::Min | Op::Max => kind as u8 <= Kind::F64 as u8,
            Op::And | Op::Or | Op::Xor => kind as u8 <= Kind::I64 as u8,
        };
        if accepted { Some(Self { kind, op }) } else { None }
    }

    /// The element type.
    #[inline(always)]
    pub const fn kind(self) -> Kind {
        self.kind
    }

    /// The operator.
    #[inline(always)]
    pub const fn op(self) -> Op {
        self.op
    }

    /// The first type on whose bytes the operator does the same as on this one's.
    #[inline(always)]
    pub(crate) const fn plainest_kind(self) -> u32 {
        match (self.op, self.kind) {
            (Op::And | Op::Or | Op::Xor, _) => Kind::U8 as u32,
            (Op::Sum, Kind::ComplexF32) => Kind::F32 as u32,
            (Op::Sum, Kind::ComplexF64) => Kind::F64 as u32,
            (Op::Sum | Op::Product, Kind::I8 | Kind::I16 | Kind::I32 | Kind::I64) => self.kind as u32 - 1,
            (_, kind) => kind as u32,
        }
    }

    /// Combines each element of `totals` with that of `next`, which is as long.
    #[doc(hidden)]
    pub fn accumulate(self, arch: impl Arch, totals: &mut [u8], next: &[u8]) {
        const TILE: usize = 256;
        let ((whole, rest), (next_whole, next_rest)) = (totals.as_chunks_mut::<TILE>(), next.as_chunks::<TILE>());
        let (mut last, mut next_last) = ([[0; TILE]], [[0; TILE]]);
        last[0][..rest.len()].copy_from_slice(rest);
        next_last[0][..rest.len()].copy_from_slice(next_rest);
        arch.vectorized(
            #[inline(always)]
            || {
                for (total, next) in whole.iter_mut().chain(&mut last).zip(next_whole.iter().chain(&next_last)) {
                    *total = cast(self.dispatch::<[u64; TILE / 8]>(cast(*total), cast(*next)));
                }
            },
        );
        rest.copy_from_slice(&last[0][..rest.len()]);
    }
}

impl Operator<u8> for Reduction {
    #[inline(always)]
    fn combine(self) -> impl Combine {
        self
    }
}

impl Combine for Reduction {
    #[inline(always)]
    fn apply<V: Pod>(self, a: V, b: V) -> V {
        // On a GPU one copy of the table serves a whole module. As integers, the tiles travel in registers.
        #[inline(never)]
        fn outlined(reduction: Reduction, a: u128, b: u128) -> u128 {
            cast(reduction.dispatch::<Chunk>(cast(a), cast(b)))
        }
        if size_of::<V>() == size_of::<Chunk>() { cast(outlined(self, cast(a), cast(b))) } else { self.dispatch(a, b) }
    }

    #[inline(always)]
    fn erase(self) -> Reduction {
        self
    }
}

impl Reduction {
    #[inline(always)]
    fn dispatch<V: Pod>(self, a: V, b: V) -> V {
        macro_rules! table {
            ($($op:ident: $($kinds:pat => $type:ty),+;)+) => {
                match (self.op, self.kind) {
                    $($((Op::$op, $kinds) => Typed::<$type, $op>(PhantomData).apply(a, b),)+)+
                }
            };
        }
        use Kind::*;
        table! {
            Sum: U8 | I8 => u8, U16 | I16 => u16, U32 | I32 => u32, U64 | I64 => u64,
                F16 => f16, Bf16 => bf16, F32 | ComplexF32 => f32, F64 | ComplexF64 => f64;
            Product: U8 | I8 => u8, U16 | I16 => u16, U32 | I32 => u32, U64 | I64 => u64,
                F16 => f16, Bf16 => bf16, F32 => f32, F64 => f64, ComplexF32 => Complex<f32>, ComplexF64 => Complex<f64>;
            Min: U8 => u8, I8 => i8, U16 => u16, I16 => i16, U32 => u32, I32 => i32, U64 => u64, I64 => i64,
                F16 => f16, Bf16 => bf16, F32 => f32, _ => f64;
            Max: U8 => u8, I8 => i8, U16 => u16, I16 => i16, U32 => u32, I32 => i32, U64 => u64, I64 => i64,
                F16 => f16, Bf16 => bf16, F32 => f32, _ => f64;
            And: _ => u64;
            Or: _ => u64;
            Xor: _ => u64;
        }
    }
}
