//! Holds every variant that this CPU can run to plain scalar references.

mod attention;
mod integers;
mod linear;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::{Norm, Threads, Variant};

fn config(cases: u32) -> ProptestConfig {
    ProptestConfig {
        cases,
        rng_seed: RngSeed::Fixed(0),
        failure_persistence: None,
        ..ProptestConfig::default()
    }
}

/// Numbers from −1 to 1. Strategies for whole matrices would take longer than the products.
fn noise(seed: u64, len: usize) -> Vec<f32> {
    let mut state = seed;
    let next = |_| {
        state = state
            .wrapping_mul(6_364_136_223_846_793_005)
            .wrapping_add(1_442_695_040_888_963_407);
        (state >> 40) as f32 / (1 << 23) as f32 - 1.0
    };
    (0..len).map(next).collect()
}

fn dot(left: &[f32], right: &[f32]) -> f64 {
    left.iter()
        .zip(right)
        .map(|(a, b)| f64::from(*a) * f64::from(*b))
        .sum()
}

fn any_threads() -> impl Strategy<Value = Threads> {
    prop_oneof![Just(Threads::Caller), Just(Threads::Pool)]
}

proptest! {
    #![proptest_config(config(64))]

    #[test]
    fn norms_match_f64(
        (rows, width) in (0..70usize, 1..200usize),
        (seed, centered, has_bias) in any::<(u64, bool, bool)>(),
        threads in any_threads(),
    ) {
        let inputs: Vec<f32> = noise(seed, rows * width).iter().map(|x| x + 3.0).collect();
        let (weight, bias) = (noise(!seed, width), noise(seed / 2, width));
        let bias = has_bias.then_some(&bias[..]);
        let norm = Norm { weight: &weight, bias, epsilon: 0.01, centered };
        for variant in Variant::available() {
            let mut output = vec![f32::NAN; inputs.len()];
            norm.apply(variant, &inputs, &mut output, threads);
            for (row, output) in inputs.chunks(width).zip(output.chunks(width)) {
                let mean = dot(row, &vec![1.0; width]) / width as f64 * f64::from(centered);
                let size = (dot(row, row) / width as f64 - mean * mean + 0.01).sqrt();
                for at in 0..width {
                    let scaled = (f64::from(row[at]) - mean) / size * f64::from(weight[at]);
                    let expected = scaled + f64::from(bias.map_or(0.0, |bias| bias[at]));
                    let error = (f64::from(output[at]) - expected).abs();
                    prop_assert!(error < 1e-5, "{}", variant.name());
                }
            }
        }
    }
}
