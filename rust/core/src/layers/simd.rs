//! Vector maths that several layers use. It must be inlined into a function that pulp dispatches.

use pulp::Simd;

/// Adding this to a float under 2²² rounds it to an integer, which the sum's low bits then hold.
pub const ROUNDER: f32 = 12_582_912.0;

/// A polynomial with `coefficients` from the constant upwards.
#[inline(always)]
pub fn polynomial<S: Simd, const N: usize>(simd: S, x: S::f32s, coefficients: [f32; N]) -> S::f32s {
    let mut sum = simd.splat_f32s(coefficients[N - 1]);
    for power in (0..N - 1).rev() {
        sum = simd.mul_add_e_f32s(sum, x, simd.splat_f32s(coefficients[power]));
    }
    sum
}

/// 2 to the power of `x`, within a relative 2e-7, for `x` of at most 128. It is exactly zero from
/// −126.5 down, and NaN stays NaN.
#[inline(always)]
pub fn exp2<S: Simd>(simd: S, x: S::f32s) -> S::f32s {
    // The fit with the least greatest relative error from −½ to ½.
    const FRACTION: [f32; 6] = [
        1.0,
        0.693_146_97,
        0.240_222_42,
        0.055_507_336,
        0.009_671_518,
        0.001_326_474_2,
    ];
    let lowest = simd.splat_f32s(-127.0);
    let x = simd.select_f32s(simd.less_than_f32s(x, lowest), lowest, x);
    let biased_rounder = simd.splat_f32s(ROUNDER + 127.0);
    let rounded = simd.add_f32s(x, biased_rounder);
    let fraction = simd.sub_f32s(x, simd.sub_f32s(rounded, biased_rounder));
    let whole = simd.wrapping_dyn_shl_u32s(simd.transmute_u32s_f32s(rounded), simd.splat_u32s(23));
    simd.mul_f32s(
        polynomial(simd, fraction, FRACTION),
        simd.transmute_f32s_u32s(whole),
    )
}
