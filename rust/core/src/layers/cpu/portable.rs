//! Tiles for any CPU, with no instructions beyond those that its whole family has.

use std::array::from_fn;

use pulp::Arch;
use pulp::bytemuck::cast;

use super::Variant;
use super::tile::{Arithmetic, tile};
use crate::layers::Word;

/// The variant that every CPU can run.
pub fn variant() -> Variant {
    Variant {
        name: "portable",
        arch: Arch::Scalar,
        fp32: tile!(Floats, rows: 4, vectors: [1, 2], step: 1),
        int16: tile!(Pairs, rows: 4, vectors: [1, 2], step: 1),
    }
}

struct Floats;

impl Arithmetic for Floats {
    type Vector = [f32; 4];
    type Sums = [f32; 4];

    #[inline(always)]
    unsafe fn zero() -> Self::Sums {
        [0.0; 4]
    }

    #[inline(always)]
    unsafe fn splat(word: *const Word) -> Self::Vector {
        // SAFETY: the caller vouches for the pointer.
        cast([unsafe { *word }; 4])
    }

    #[inline(always)]
    unsafe fn multiply_add(sums: Self::Sums, a: Self::Vector, b: Self::Vector) -> Self::Sums {
        from_fn(|lane| sums[lane] + a[lane] * b[lane])
    }

    #[inline(always)]
    unsafe fn total(sums: Self::Sums) -> Self::Vector {
        sums
    }
}

struct Pairs;

impl Arithmetic for Pairs {
    type Vector = wide::i16x8;
    type Sums = wide::i32x4;

    #[inline(always)]
    unsafe fn zero() -> Self::Sums {
        Self::Sums::splat(0)
    }

    #[inline(always)]
    unsafe fn splat(word: *const Word) -> Self::Vector {
        // SAFETY: the caller vouches for the pointer.
        cast([unsafe { *word }; 4])
    }

    #[inline(always)]
    unsafe fn multiply_add(sums: Self::Sums, a: Self::Vector, b: Self::Vector) -> Self::Sums {
        sums + a.dot(b)
    }

    #[inline(always)]
    unsafe fn total(sums: Self::Sums) -> Self::Vector {
        cast(sums)
    }
}
