//! Both linear layers against sums in `f64`.

use std::f64::consts::{FRAC_2_PI, TAU};

use proptest::prelude::*;
use proptest::sample::select;
use pulp::bytemuck::cast_slice;

use super::{any_threads, config, dot, noise};
use crate::layers::{
    Activation, Epilogue, FloatType, Int16Weights, Order, StoredWeights, Threads, Variant,
    linear_fp32,
};

const ACTIVATIONS: &[Activation] = &[
    Activation::Identity,
    Activation::Relu,
    Activation::Gelu,
    Activation::GeluTanh,
    Activation::Silu,
];

/// Rows, outputs and depth: small ones, and each in turn past a block or a thread's share.
pub fn shapes() -> impl Strategy<Value = (usize, usize, usize)> {
    prop_oneof![
        (0..16usize, 1..70usize, 1..70usize),
        (40..130usize, 1..20usize, 1..40usize),
        (1..9usize, 180..420usize, 1..40usize),
        (1..9usize, 1..70usize, 1500..6500usize),
    ]
}

fn activated(activation: Activation, x: f64) -> f64 {
    match activation {
        Activation::Identity => x,
        Activation::Relu => x.max(0.0),
        Activation::Gelu if x.abs() > 8.0 => x.max(0.0),
        Activation::Gelu => {
            // Φ(x) = ½ + φ(x) · (x + x³/3 + x⁵/15 + …)
            let terms = (1..200).scan(x, |term, n| {
                Some(std::mem::replace(
                    term,
                    *term * x * x / f64::from(2 * n + 1),
                ))
            });
            x * (0.5 + terms.sum::<f64>() * (-x * x / 2.0).exp() / TAU.sqrt())
        }
        Activation::GeluTanh => {
            x / 2.0 * (1.0 + (FRAC_2_PI.sqrt() * (x + 0.044_715 * x.powi(3))).tanh())
        }
        Activation::Silu => x / (1.0 + (-x).exp()),
    }
}

fn half_value(bits: u16) -> f32 {
    let (exponent, fraction) = (i32::from(bits >> 10 & 31), f32::from(bits & 1023) / 1024.0);
    let size = match exponent {
        0 => fraction * 2f32.powi(-14),
        31 if fraction == 0.0 => f32::INFINITY,
        31 => f32::NAN,
        _ => (1.0 + fraction) * 2f32.powi(exponent - 15),
    };
    if bits >> 15 == 1 { -size } else { size }
}

/// Appends a number of this type that is made from `x`, and returns its value.
fn store(float_type: FloatType, x: f32, bytes: &mut Vec<u8>) -> f32 {
    let upper = (x.to_bits() >> 16) as u16;
    let (bits, value) = match float_type {
        FloatType::F32 => (&x.to_ne_bytes()[..], x),
        FloatType::F16 => (&upper.to_ne_bytes()[..], half_value(upper)),
        FloatType::Bf16 => (
            &upper.to_ne_bytes()[..],
            f32::from_bits(u32::from(upper) << 16),
        ),
    };
    bytes.extend(bits);
    value
}

fn plain(weights: &[f32], depth: usize) -> StoredWeights<'_> {
    StoredWeights::new(
        cast_slice(weights),
        FloatType::F32,
        Order::ByOutput,
        weights.len() / depth,
        depth,
    )
}

/// The results in fp32 and in int16.
fn both(
    variant: &'static Variant,
    inputs: &[f32],
    weights: StoredWeights<'_>,
    epilogue: Epilogue<'_>,
    threads: Threads,
) -> [Vec<f32>; 2] {
    let mut fp32 = vec![-77.0; inputs.len() / weights.inputs * weights.outputs];
    let mut int16 = fp32.clone();
    linear_fp32(variant, inputs, weights, epilogue, &mut fp32, threads);
    Int16Weights::new(variant, weights, threads).apply(inputs, epilogue, &mut int16, threads);
    [fp32, int16]
}

/// The errors allowed to fp32 and to int16, as shares of the product of the two norms.
const TOLERANCES: [f64; 2] = [1e-6, 1.5e-4];

/// Each of `weights` passed through a layer of one input, whose value is 1.
fn through(variant: &Variant, weights: StoredWeights<'_>, activation: Activation) -> Vec<f32> {
    let mut output = vec![0.0; weights.outputs];
    let epilogue = Epilogue {
        activation,
        ..Epilogue::default()
    };
    linear_fp32(
        variant,
        &[1.0],
        weights,
        epilogue,
        &mut output,
        Threads::Caller,
    );
    output
}

#[test]
fn every_half_is_read_exactly() {
    let halves: Vec<u16> = (0..=u16::MAX).collect();
    let stored = StoredWeights::new(
        cast_slice(&halves),
        FloatType::F16,
        Order::ByInput,
        halves.len(),
        1,
    );
    for variant in Variant::available() {
        for (half, found) in halves
            .iter()
            .zip(through(variant, stored, Activation::Identity))
        {
            let expected = half_value(*half);
            assert!(
                found == expected || found.is_nan() && expected.is_nan(),
                "{half:#x}"
            );
        }
    }
}

#[test]
fn activations_are_within_a_millionth() {
    let near = (-3000..3000).map(|step| step as f32 / 250.0);
    let far = (-149..128)
        .flat_map(|exponent| [1.0, -1.0, 1.4, -1.4].map(|x| (x * 2f64.powi(exponent)) as f32));
    let values: Vec<f32> = near.chain(far).collect();
    for &activation in ACTIVATIONS {
        let expected: Vec<f64> = values
            .iter()
            .map(|x| activated(activation, f64::from(*x)))
            .collect();
        for variant in Variant::available() {
            for (found, expected) in through(variant, plain(&values, 1), activation)
                .iter()
                .zip(&expected)
            {
                let error = (f64::from(*found) - expected).abs();
                assert!(
                    error <= 1e-6 * expected.abs().max(1.0),
                    "{activation:?}: {found} for {expected}"
                );
            }
        }
    }
}

#[test]
fn zero_tiny_and_huge_values_are_right() {
    const DEPTH: usize = 37;
    let scaled = |seed, scale: f32| noise(seed, DEPTH).into_iter().map(move |x| x * scale);
    let cases = [
        (0.0, 1.0),
        (1.0, 0.0),
        (1e-42, 1e30),
        (1e30, 1e-42),
        (3e38, 1e-3),
        (1e-3, 3e38),
        (1e-18, 1e-18),
        (1e18, 1e18),
        (1e-11, 1e-11),
        (1e-37, 1.0),
    ];
    for (input_scale, weight_scale) in cases {
        let (inputs, weights): (Vec<_>, Vec<_>) = (
            scaled(1, input_scale).collect(),
            scaled(2, weight_scale).collect(),
        );
        let norms = dot(&inputs, &inputs).sqrt() * dot(&weights, &weights).sqrt();
        for variant in Variant::available() {
            let found = both(
                variant,
                &inputs,
                plain(&weights, DEPTH),
                Epilogue::default(),
                Threads::Caller,
            );
            for (found, tolerance) in found.iter().zip(TOLERANCES) {
                let error = (f64::from(found[0]) - dot(&inputs, &weights)).abs();
                assert!(
                    error <= tolerance * norms,
                    "{input_scale} by {weight_scale}"
                );
            }
        }
    }
}

proptest! {
    #![proptest_config(config(64))]

    #[test]
    fn layers_match_f64(
        (rows, outputs, depth) in shapes(),
        float_type in select(&[FloatType::F32, FloatType::F16, FloatType::Bf16]),
        order in select(&[Order::ByOutput, Order::ByInput]),
        activation in select(ACTIVATIONS),
        (seed, has_bias, has_residual, unaligned) in any::<(u64, bool, bool, bool)>(),
        threads in any_threads(),
    ) {
        let (mut bytes, mut weights) = (vec![0; unaligned.into()], vec![0.0; outputs * depth]);
        for (at, x) in noise(seed, outputs * depth).into_iter().enumerate() {
            let place = if order == Order::ByOutput { at } else { at % outputs * depth + at / outputs };
            weights[place] = store(float_type, x, &mut bytes);
        }
        let stored = StoredWeights::new(&bytes[unaligned.into()..], float_type, order, outputs, depth);
        let (inputs, bias, residual) = (noise(!seed, rows * depth), noise(1, outputs), noise(2, rows * outputs));
        let (bias, residual) = (has_bias.then_some(&bias[..]), has_residual.then_some(&residual[..]));
        let term = |terms: Option<&[f32]>, at: usize| terms.map_or(0.0, |terms| terms[at].into());
        let expected: Vec<_> = (0..rows * outputs).map(|at| {
            let row = &inputs[at / outputs * depth..][..depth];
            let column = &weights[at % outputs * depth..][..depth];
            let value = activated(activation, dot(row, column) + term(bias, at % outputs));
            (value + term(residual, at), (dot(row, row) * dot(column, column)).sqrt())
        }).collect();
        for variant in Variant::available() {
            let found = both(variant, &inputs, stored, Epilogue { bias, activation, residual }, threads);
            for (found, tolerance) in found.iter().zip(TOLERANCES) {
                for (found, (expected, norms)) in found.iter().zip(&expected) {
                    let error = (f64::from(*found) - expected).abs();
                    prop_assert!(error <= tolerance * norms + 2e-6, "{}", variant.name());
                }
            }
        }
    }

    #[test]
    fn a_row_is_as_it_would_be_alone_and_is_not_finite_if_an_input_is_not(
        (rows, outputs, depth) in shapes(),
        poison in select(&[f32::NAN, f32::INFINITY, f32::NEG_INFINITY]),
        activation in select(ACTIVATIONS),
        seed: u64,
        threads in any_threads(),
    ) {
        let (mut inputs, weights) = (noise(seed, (rows + 1) * depth), noise(!seed, outputs * depth));
        let poisoned = seed as usize % inputs.len();
        inputs[poisoned] = poison;
        let (stored, epilogue) = (plain(&weights, depth), Epilogue { activation, ..Epilogue::default() });
        for variant in Variant::available() {
            let together = both(variant, &inputs, stored, epilogue, threads);
            let neighbour = (poisoned / depth + 1) % (rows + 1);
            let alone = both(variant, &inputs[neighbour * depth..][..depth], stored, epilogue, Threads::Caller);
            for (together, alone) in together.iter().zip(alone) {
                for (row, found) in together.chunks(outputs).enumerate() {
                    let is_clean = row != poisoned / depth;
                    prop_assert!(found.iter().all(|x| x.is_finite() == is_clean), "{}", variant.name());
                    prop_assert!(!is_clean || row != neighbour || found == alone, "{}", variant.name());
                }
            }
        }
    }
}
