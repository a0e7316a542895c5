//! The functions that a linear layer can apply to its outputs.

use std::f32::consts::{FRAC_1_SQRT_2, FRAC_2_SQRT_PI, LOG2_E};

use pulp::Simd;

use super::simd::{exp2, polynomial};

/// A function of each output, computed within about 1e-6. What is not finite stays so.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Activation {
    /// The output as it is.
    #[default]
    Identity,
    /// max(x, 0).
    Relu,
    /// x · Φ(x), where Φ is the normal distribution function.
    Gelu,
    /// GELU's approximation by tanh, which GPT-2 uses.
    GeluTanh,
    /// x · sigmoid(x).
    Silu,
}

impl Activation {
    #[inline(always)]
    pub(super) fn apply<S: Simd>(self, simd: S, x: S::f32s) -> S::f32s {
        let zero = simd.splat_f32s(0.0);
        match self {
            Self::Identity => x,
            // x · 0 is NaN where the maximum would hide a NaN or −∞.
            Self::Relu => simd.mul_add_e_f32s(x, zero, simd.max_f32s(x, zero)),
            Self::Gelu => {
                // log₂ Φ(−x), fitted for the least greatest error in GELU. Past the fit it keeps
                // falling, so it needs no clamp.
                const LOG_TAIL: [f32; 6] = [
                    -1.0,
                    -1.151_070_1,
                    -0.459_368_2,
                    -0.052_388_065,
                    0.007_300_68,
                    -0.000_502_870_8,
                ];
                let size = simd.abs_f32s(x);
                let tail = exp2(simd, polynomial(simd, size, LOG_TAIL));
                simd.negate_mul_add_e_f32s(size, tail, simd.max_f32s(x, zero))
            }
            Self::GeluTanh => {
                // (1 + tanh u) / 2 is the sigmoid of 2u.
                const SLOPE: f32 = -2.0 * FRAC_2_SQRT_PI * FRAC_1_SQRT_2 * LOG2_E;
                let slope = polynomial(simd, simd.mul_f32s(x, x), [SLOPE, SLOPE * 0.044_715]);
                gated(simd, x, slope)
            }
            Self::Silu => gated(simd, x, simd.splat_f32s(-LOG2_E)),
        }
    }
}

/// x / (1 + 2^(slope · x)).
#[inline(always)]
fn gated<S: Simd>(simd: S, x: S::f32s, slope: S::f32s) -> S::f32s {
    let exponent = simd.min_f32s(simd.mul_f32s(x, slope), simd.splat_f32s(128.0));
    simd.div_f32s(x, simd.add_f32s(simd.splat_f32s(1.0), exp2(simd, exponent)))
}
