//! Tiles for 64-bit Arm.

use std::arch::aarch64::*;

use pulp::Arch;
use pulp::aarch64::Neon;

use super::Variant;
use super::tile::{Arithmetic, tile};
use crate::layers::Word;

/// The NEON variant, if this CPU can run it.
pub fn variant() -> Option<Variant> {
    Some(Variant {
        name: "neon",
        arch: Arch::Neon(Neon::try_new()?),
        fp32: tile!(Floats, rows: 6, vectors: [1, 2, 3, 4], step: 1, features: "neon"),
        int16: tile!(Pairs, rows: 4, vectors: [1, 2, 3], step: 1, features: "neon"),
    })
}

struct Floats;

// SAFETY, of each block: the caller vouches for NEON and for the pointer.
impl Arithmetic for Floats {
    type Vector = float32x4_t;
    type Sums = float32x4_t;

    #[inline(always)]
    unsafe fn zero() -> Self::Sums {
        unsafe { vdupq_n_f32(0.0) }
    }

    #[inline(always)]
    unsafe fn splat(word: *const Word) -> Self::Vector {
        unsafe { vld1q_dup_f32(word.cast()) }
    }

    #[inline(always)]
    unsafe fn multiply_add(sums: Self::Sums, a: Self::Vector, b: Self::Vector) -> Self::Sums {
        unsafe { vfmaq_f32(sums, a, b) }
    }

    #[inline(always)]
    unsafe fn total(sums: Self::Sums) -> Self::Vector {
        sums
    }
}

/// NEON has no dot product of int16 pairs, so a pair's two products are summed apart until the end.
struct Pairs;

// SAFETY, of each block: the caller vouches for NEON and for the pointer.
impl Arithmetic for Pairs {
    type Vector = int16x8_t;
    type Sums = [int32x4_t; 2];

    #[inline(always)]
    unsafe fn zero() -> Self::Sums {
        unsafe { [vdupq_n_s32(0); 2] }
    }

    #[inline(always)]
    unsafe fn splat(word: *const Word) -> Self::Vector {
        unsafe { vreinterpretq_s16_u32(vld1q_dup_u32(word)) }
    }

    #[inline(always)]
    unsafe fn multiply_add(
        [low, high]: Self::Sums,
        a: Self::Vector,
        b: Self::Vector,
    ) -> Self::Sums {
        unsafe {
            [
                vmlal_s16(low, vget_low_s16(a), vget_low_s16(b)),
                vmlal_high_s16(high, a, b),
            ]
        }
    }

    #[inline(always)]
    unsafe fn total([low, high]: Self::Sums) -> Self::Vector {
        unsafe { vreinterpretq_s16_s32(vpaddq_s32(low, high)) }
    }
}
