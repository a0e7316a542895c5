//! Tiles for x86-64: AVX2 and AVX-512, each with and without VNNI's fused dot product.

use std::arch::asm;
use std::arch::x86_64::*;

use pulp::Arch;
use pulp::x86::{V3, V4};

use super::Variant;
use super::tile::{Arithmetic, tile};
use crate::layers::Word;

/// The variants that this CPU can run, the fastest first.
pub fn variants() -> Vec<Variant> {
    let mut variants = Vec::new();
    if let Some(simd) = V4::try_new() {
        let arch = Arch::V4(simd);
        let fp32 = tile!(Floats512, rows: 6, vectors: [1, 2, 3, 4], step: 1, features: "avx512f");
        let variant = |name, int16| Variant {
            name,
            arch,
            fp32,
            int16,
        };
        if is_x86_feature_detected!("avx512vnni") {
            let plain = tile!(Vnni512, rows: 6, vectors: [1, 2, 3, 4], step: 1, features: "avx512bw,avx512vnni");
            let winograd = tile!(Vnni512, rows: 7, vectors: [1, 2, 3], step: 3, features: "avx512bw,avx512vnni");
            variants.extend(faster_first(
                variant("avx512-vnni", plain),
                variant("avx512-vnni-winograd", winograd),
            ));
        }
        let plain = tile!(Pairs512, rows: 6, vectors: [1, 2, 3, 4], step: 1, features: "avx512bw");
        variants.push(variant("avx512", plain));
    }
    if let Some(simd) = V3::try_new() {
        let arch = Arch::V3(simd);
        let fp32 = tile!(Floats256, rows: 6, vectors: [1, 2], step: 1, features: "avx2,fma");
        let variant = |name, int16| Variant {
            name,
            arch,
            fp32,
            int16,
        };
        if is_x86_feature_detected!("avxvnni") {
            let plain = tile!(Vnni256, rows: 6, vectors: [1, 2], step: 1, features: "avx2,avxvnni");
            variants.push(variant("avx-vnni", plain));
        }
        let plain = tile!(Pairs256, rows: 6, vectors: [1, 2], step: 1, features: "avx2");
        let winograd = tile!(Pairs256, rows: 4, vectors: [1, 2], step: 2, features: "avx2");
        variants.extend(faster_first(
            variant("avx2", plain),
            variant("avx2-winograd", winograd),
        ));
    }
    variants
}

/// AMD's cores have four vector pipes of which two multiply, so Winograd's additions run on the
/// others. On Intel's they would mostly take the multiplications' turns.
fn faster_first(plain: Variant, winograd: Variant) -> [Variant; 2] {
    // SAFETY: every x86-64 CPU has this instruction.
    #[allow(unused_unsafe, reason = "it is unsafe in Rust 1.91")]
    let vendor = unsafe { __cpuid(0) };
    let name = [vendor.ebx, vendor.edx, vendor.ecx].map(u32::to_le_bytes);
    if name.as_flattened() == b"AuthenticAMD" {
        [winograd, plain]
    } else {
        [plain, winograd]
    }
}

/// Asks for the cache line at `address`, which need not be valid, to be fetched.
#[inline(always)]
pub fn prefetch(address: *const u8) {
    // SAFETY: every x86-64 CPU has this instruction, and it faults at no address.
    unsafe { _mm_prefetch::<_MM_HINT_T1>(address.cast()) }
}

/// Implements [`Arithmetic`] for sums that fill one register.
macro_rules! arithmetic {
    ($name:ident, $vector:ty, $splat:ident, $add:ident, |$sums:ident, $a:ident, $b:ident| $multiply_add:expr) => {
        struct $name;

        // SAFETY, of each block: the caller vouches for the instructions and for the pointer, and
        // all zeros is a valid register.
        impl Arithmetic for $name {
            type Vector = $vector;
            type Sums = $vector;

            #[inline(always)]
            unsafe fn zero() -> $vector {
                unsafe { std::mem::zeroed() }
            }

            #[inline(always)]
            unsafe fn splat(word: *const Word) -> $vector {
                unsafe { $splat(*word.cast()) }
            }

            #[inline(always)]
            unsafe fn multiply_add($sums: $vector, $a: $vector, $b: $vector) -> $vector {
                unsafe { $multiply_add }
            }

            #[inline(always)]
            unsafe fn add(a: $vector, b: $vector) -> $vector {
                unsafe { $add(a, b) }
            }

            #[inline(always)]
            unsafe fn total(sums: $vector) -> $vector {
                sums
            }
        }
    };
}

arithmetic!(
    Floats256,
    __m256,
    _mm256_set1_ps,
    _mm256_add_ps,
    |sums, a, b| _mm256_fmadd_ps(a, b, sums)
);
arithmetic!(
    Floats512,
    __m512,
    _mm512_set1_ps,
    _mm512_add_ps,
    |sums, a, b| _mm512_fmadd_ps(a, b, sums)
);
arithmetic!(
    Pairs256,
    __m256i,
    _mm256_set1_epi32,
    _mm256_add_epi16,
    |sums, a, b| _mm256_add_epi32(sums, _mm256_madd_epi16(a, b))
);
arithmetic!(
    Pairs512,
    __m512i,
    _mm512_set1_epi32,
    _mm512_add_epi16,
    |sums, a, b| _mm512_add_epi32(sums, _mm512_madd_epi16(a, b))
);
arithmetic!(
    Vnni256,
    __m256i,
    _mm256_set1_epi32,
    _mm256_add_epi16,
    |sums, a, b| dot_add_256(sums, a, b)
);
arithmetic!(
    Vnni512,
    __m512i,
    _mm512_set1_epi32,
    _mm512_add_epi16,
    |sums, a, b| dot_add_512(sums, a, b)
);

/// `vpdpwssd`. LLVM splits the intrinsic into the two instructions that it is there to replace.
#[inline]
#[target_feature(enable = "avxvnni")]
fn dot_add_256(mut sums: __m256i, a: __m256i, b: __m256i) -> __m256i {
    // SAFETY: the instruction belongs to the enabled feature, and touches only these registers.
    unsafe {
        asm!(
            "{{vex}} vpdpwssd {}, {}, {}",
            inout(ymm_reg) sums, in(ymm_reg) a, in(ymm_reg) b,
            options(pure, nomem, nostack, preserves_flags),
        );
    }
    sums
}

/// As [`dot_add_256`].
#[inline]
#[target_feature(enable = "avx512bw,avx512vnni")]
fn dot_add_512(mut sums: __m512i, a: __m512i, b: __m512i) -> __m512i {
    // SAFETY: the instruction belongs to the enabled feature, and touches only these registers.
    unsafe {
        asm!(
            "vpdpwssd {}, {}, {}",
            inout(zmm_reg) sums, in(zmm_reg) a, in(zmm_reg) b,
            options(pure, nomem, nostack, preserves_flags),
        );
    }
    sums
}
