//! Attention against a plain softmax in `f64`.

use proptest::prelude::*;

use super::{any_threads, config, dot, noise};
use crate::layers::{Attention, Heads, Mask, Threads, Variant};

/// A view of values that lie as a linear layer leaves them: token after token.
fn view<T>(values: &[T], shape: [usize; 4]) -> Heads<'_, T> {
    let [_, heads, tokens, width] = shape;
    Heads {
        values,
        shape,
        strides: [tokens * heads * width, width, heads * width],
    }
}

fn row<T>(heads: Heads<'_, T>, place: [usize; 3]) -> &[T] {
    let start: usize = (0..3)
        .map(|axis| place[axis] % heads.shape[axis] * heads.strides[axis])
        .sum();
    &heads.values[start..][..heads.shape[3]]
}

fn expected_row(attention: &Attention<'_>, place: [usize; 3]) -> Vec<f64> {
    let [sequence, head, query] = place;
    let key_head = head / (attention.queries.shape[1] / attention.keys.shape[1]);
    let (mut sums, mut total) = (vec![0.0; attention.values.shape[3]], f64::MIN_POSITIVE);
    for key in (0..attention.keys.shape[2]).filter(|key| !attention.causal || *key <= query) {
        let term = match attention.mask {
            None => 0.0,
            Some(Mask::Additive(mask)) => row(mask, place)[key].into(),
            Some(Mask::Boolean(mask)) => f64::from(row(mask, place)[key]).ln(),
        };
        let score = dot(
            row(attention.queries, place),
            row(attention.keys, [sequence, key_head, key]),
        );
        let weight = (score * f64::from(attention.scale) + term).exp();
        for (sum, value) in sums
            .iter_mut()
            .zip(row(attention.values, [sequence, key_head, key]))
        {
            *sum += weight * f64::from(*value);
        }
        total += weight;
    }
    sums.iter().map(|sum| sum / total).collect()
}

fn computed(attention: &Attention<'_>, variant: &Variant, threads: Threads) -> Vec<f32> {
    let mut output = vec![-77.0; attention.output_shape().unwrap().iter().product()];
    attention.apply(variant, &mut output, threads);
    output
}

#[test]
fn nan_in_a_key_reaches_every_query_of_its_sequence_and_no_other() {
    let shape = [2, 1, 20, 8];
    let (clean, mut keys) = (noise(0, 320), noise(1, 320));
    keys[3] = f32::NAN;
    let (queries, keys) = (view(&clean, shape), view(&keys, shape));
    let attention = Attention {
        queries,
        keys,
        values: queries,
        mask: None,
        causal: false,
        scale: 1.0,
    };
    for variant in Variant::available() {
        let output = computed(&attention, variant, Threads::Caller);
        assert!(
            output[..160].iter().all(|x| x.is_nan()) && output[160..].iter().all(|x| x.is_finite())
        );
    }
}

proptest! {
    #![proptest_config(config(64))]

    #[test]
    fn attention_matches_f64(
        (batch, key_heads, group) in (1..3usize, 1..3usize, 1..3usize),
        (queries, keys) in (0..70usize, prop_oneof![1..4usize, 4..100usize]),
        (width, value_width) in (1..40usize, 1..80usize),
        (mask_kind, repeated) in (0..3, any::<[bool; 3]>()),
        (seed, causal) in any::<(u64, bool)>(),
        threads in any_threads(),
    ) {
        let heads = key_heads * group;
        let size = |axis: usize| if repeated[axis] { 1 } else { [batch, heads, queries][axis] };
        let shapes = [
            [batch, heads, queries, width],
            [batch, key_heads, keys, width],
            [batch, key_heads, keys, value_width],
            [size(0), size(1), size(2), keys],
        ];
        let numbers = [0, 1, 2, 3].map(|at| noise(seed ^ at as u64, shapes[at].iter().product()));
        let seen: Vec<u8> = numbers[3].iter().map(|x| u8::from(*x > 0.0)).collect();
        let terms: Vec<f32> = numbers[3].iter().map(|x| x.max(0.0).ln()).collect();
        let attention = Attention {
            queries: view(&numbers[0], shapes[0]),
            keys: view(&numbers[1], shapes[1]),
            values: view(&numbers[2], shapes[2]),
            mask: match mask_kind {
                0 => None,
                1 => Some(Mask::Additive(view(&terms, shapes[3]))),
                _ => Some(Mask::Boolean(view(&seen, shapes[3]))),
            },
            causal,
            scale: 1.5,
        };
        let place = |at: usize| [at / heads / queries, at % heads, at / heads % queries];
        let expected: Vec<f64> = (0..batch * queries * heads).flat_map(|at| expected_row(&attention, place(at))).collect();
        for variant in Variant::available() {
            for (found, expected) in computed(&attention, variant, threads).iter().zip(&expected) {
                prop_assert!((f64::from(*found) - expected).abs() < 5e-6, "{}", variant.name());
            }
        }
    }
}
