//! Scales a row of floats to int16, so that its dot product with any other such row fits int32.
//!
//! By Cauchy–Schwarz a dot product is at most the product of the two Euclidean norms, so it is
//! enough to bound each norm after rounding. Partial sums may wrap, and nothing is calibrated.

use pulp::Simd;

use super::simd::ROUNDER;

/// The largest norm whose square fits int32.
pub const MAX_NORM: f64 = 46_340.0;

/// The largest weight. With the largest input it fits int16, as Winograd's inner product needs.
/// Inputs get the larger share, because one outlier often makes up most of their norm.
pub const MAX_WEIGHT: i16 = 8_192;
/// The largest input.
pub const MAX_INPUT: i16 = i16::MAX - MAX_WEIGHT;

/// The most values in a row. Rounding that many can add 1 % to the norm.
pub const MAX_DEPTH: usize = 1 << 20;

/// Whether a scale is so far from the ends of `f32` that its square, or its product with another
/// such, keeps all its digits.
#[inline(always)]
pub fn is_moderate(scale: f64) -> bool {
    scale == 0.0 || (1e-15..1e15).contains(&scale)
}

/// Fills `integers` with the rounded multiples of `values`, none above `largest` in size, then with
/// zeros. Returns what one of their units is worth: NaN if any value is not finite.
#[inline(always)]
pub fn quantize<S: Simd>(simd: S, values: &[f32], largest: i16, integers: &mut [i16]) -> f64 {
    let (integers, padding) = integers.split_at_mut(values.len());
    padding.fill(0);
    let (peak, squares) = peak_and_squares(simd, values);
    if peak > 0.0 && is_moderate(peak) && squares.is_finite() {
        let factor = factor(peak, squares, values.len(), largest) as f32;
        for (integer, value) in integers.iter_mut().zip(values) {
            *integer = (value * factor + ROUNDER).to_bits() as i16;
        }
        return f64::from(factor).recip();
    }
    // Squares of huge and of tiny floats need the range of `f64`.
    let squares: f64 = values.iter().map(|value| f64::from(*value).powi(2)).sum();
    if squares == 0.0 || !squares.is_finite() {
        integers.fill(0);
        return squares * 0.0;
    }
    let factor = factor(peak, squares, values.len(), largest);
    for (integer, value) in integers.iter_mut().zip(values) {
        *integer = (f64::from(*value) * factor).round() as i16;
    }
    factor.recip()
}

/// The largest factor that keeps both bounds.
#[inline(always)]
fn factor(peak: f64, squares: f64, depth: usize, largest: i16) -> f64 {
    // Rounding moves each value by at most ½, and so the norm by at most ½√depth. The errors of
    // `f32` in the squares, the factor and the scaled values are under 1e-5 of the norm together,
    // which the further 1 covers.
    let norm = MAX_NORM - 0.5 * (depth as f64).sqrt() - 1.0;
    (norm / squares.sqrt()).min(f64::from(largest) / peak)
}

/// The largest size among `values`, and the sum of their squares.
#[inline(always)]
fn peak_and_squares<S: Simd>(simd: S, values: &[f32]) -> (f64, f64) {
    // No lane adds more than this many squares in `f32`, which bounds the error at any depth.
    const TERMS: usize = 64;
    const CHAINS: usize = 4;
    let (vectors, tail) = S::as_simd_f32s(values);
    let (groups, rest) = vectors.as_chunks::<CHAINS>();
    let zero = simd.splat_f32s(0.0);
    let mut last = [zero; CHAINS];
    last[..rest.len()].copy_from_slice(rest);
    last[CHAINS - 1] = simd.partial_load_f32s(tail);
    let (mut peaks, mut squares) = ([zero; CHAINS], 0.0);
    for run in groups.chunks(TERMS).chain([&[last][..]]) {
        let mut sums = [zero; CHAINS];
        for group in run {
            for chain in 0..CHAINS {
                peaks[chain] = simd.max_f32s(peaks[chain], simd.abs_f32s(group[chain]));
                sums[chain] = simd.mul_add_e_f32s(group[chain], group[chain], sums[chain]);
            }
        }
        let sum = simd.add_f32s(
            simd.add_f32s(sums[0], sums[1]),
            simd.add_f32s(sums[2], sums[3]),
        );
        squares += f64::from(simd.reduce_sum_f32s(sum));
    }
    let peak = simd.max_f32s(
        simd.max_f32s(peaks[0], peaks[1]),
        simd.max_f32s(peaks[2], peaks[3]),
    );
    (simd.reduce_max_f32s(peak).into(), squares)
}
