//! The int16 product is exact once its operands are rounded, so these compare bits.

use proptest::prelude::*;
use pulp::bytemuck::{cast_slice, cast_slice_mut};

use super::{any_threads, config, noise};
use crate::layers::cpu::Grid;
use crate::layers::quantize::{MAX_DEPTH, MAX_INPUT, MAX_NORM, MAX_WEIGHT, quantize};
use crate::layers::{
    Epilogue, FloatType, Int16Weights, Order, StoredWeights, Threads, Variant, Word,
};

/// A row's integers and their unit. The last bit of a unit can depend on the width of a vector.
fn rounded(variant: &Variant, values: &[f32], largest: i16) -> (Vec<i16>, f64) {
    struct Rounding<'a>(&'a [f32], i16);
    impl pulp::WithSimd for Rounding<'_> {
        type Output = (Vec<i16>, f64);

        #[inline(always)]
        fn with_simd<S: pulp::Simd>(self, simd: S) -> Self::Output {
            let mut integers = vec![0; self.0.len()];
            let unit = quantize(simd, self.0, self.1, &mut integers);
            (integers, unit)
        }
    }
    variant.arch.dispatch(Rounding(values, largest))
}

fn exact_dot(left: &[i16], right: &[i16]) -> i64 {
    left.iter()
        .zip(right)
        .map(|(a, b)| i64::from(*a) * i64::from(*b))
        .sum()
}

/// Checks each output against a sum in `i64`, and returns the largest sum's size.
fn check_product(
    variant: &'static Variant,
    inputs: &[f32],
    weights: &[f32],
    depth: usize,
    threads: Threads,
) -> i64 {
    let outputs = weights.len() / depth;
    let stored = StoredWeights::new(
        cast_slice(weights),
        FloatType::F32,
        Order::ByOutput,
        outputs,
        depth,
    );
    let mut output = vec![f32::NAN; inputs.len() / depth * outputs];
    Int16Weights::new(variant, stored, threads).apply(
        inputs,
        Epilogue::default(),
        &mut output,
        threads,
    );
    let columns: Vec<_> = weights
        .chunks(depth)
        .map(|column| rounded(variant, column, MAX_WEIGHT))
        .collect();
    let mut largest = 0;
    for (row, output) in inputs.chunks(depth).zip(output.chunks(outputs)) {
        let (row, row_unit) = rounded(variant, row, MAX_INPUT);
        for ((column, unit), found) in columns.iter().zip(output) {
            let sum = exact_dot(&row, column);
            assert_eq!(
                *found,
                sum as f32 * (row_unit as f32 * *unit as f32),
                "{}",
                variant.name()
            );
            largest = sum.abs().max(largest);
        }
    }
    largest
}

#[test]
fn parallel_rows_reach_the_edge_of_int32_without_passing_it() {
    // Equal values all round the same way, which moves the norm the most.
    for depth in (33..100).chain([768, 3073, 32_767, 32_768, 40_001]) {
        let rows = [vec![0.3; depth], vec![-7.0; depth]].concat();
        for variant in Variant::available() {
            let largest = check_product(variant, &rows, &rows, depth, Threads::Caller);
            assert!(
                (2_100_000_000..=i32::MAX.into()).contains(&largest),
                "{depth}"
            );
        }
    }
}

#[test]
fn the_longest_row_keeps_the_bound_on_its_norm() {
    for variant in Variant::available() {
        let (integers, _) = rounded(variant, &vec![0.1; MAX_DEPTH], MAX_INPUT);
        assert!(exact_dot(&integers, &integers) <= i32::MAX.into());
    }
}

proptest! {
    #![proptest_config(config(64))]

    /// No norm is bounded here, so that the sums wrap.
    #[test]
    fn tiles_give_the_plain_sums(steps in 1..60usize, seed: u64, extreme: bool) {
        let integers = |seed, words: usize, largest: i16| {
            let mut packed = vec![0 as Word; words];
            for (slot, x) in cast_slice_mut(&mut packed).iter_mut().zip(noise(seed, 2 * words)) {
                *slot = (if extreme { x.signum() } else { x } * f32::from(largest)) as i16;
            }
            packed
        };
        for variant in Variant::available() {
            let tile = &variant.int16;
            let (depth, stride) = (steps * tile.step, tile.columns());
            let (height, width) = (1 + seed as usize % tile.rows, 1 + seed as usize / 64 % stride);
            let rows = integers(seed, height * depth, MAX_INPUT);
            let panel = integers(!seed, depth * stride, MAX_WEIGHT);
            let mut sums = vec![0; tile.rows * stride];
            tile.multiply(
                Grid { words: &rows, stride: depth, height, width: depth },
                Grid { words: &panel, stride, height: depth, width },
                &mut sums,
                stride,
            );
            for (row, sums) in rows.chunks(depth).zip(sums.chunks(stride)) {
                for (at, sum) in sums[..width].iter().enumerate() {
                    let column: Vec<Word> = panel[at..].iter().step_by(stride).copied().collect();
                    let found = sum.wrapping_sub(tile.excess(row)).wrapping_sub(tile.excess(&column));
                    let expected = exact_dot(cast_slice(row), cast_slice(&column));
                    prop_assert_eq!(found, expected as Word, "{}", variant.name());
                }
            }
        }
    }

    #[test]
    fn rounding_keeps_both_bounds_and_comes_close_to_one(
        depth in prop_oneof![1..100usize, 100..40_000usize],
        power in prop_oneof![0..2, 2..200],
        exponent in -140..127,
        seed: u64,
    ) {
        // A power of 0 gives equal values, and a high one a few outliers.
        let shaped = |x: &f32| (f64::from(*x).powi(power) * 2f64.powi(exponent)) as f32;
        let mut values: Vec<f32> = noise(seed, depth).iter().map(shaped).collect();
        values[seed as usize % depth] = shaped(&-1.0);
        for variant in Variant::available() {
            for largest in [MAX_INPUT, MAX_WEIGHT] {
                let (integers, unit) = rounded(variant, &values, largest);
                let norm = (exact_dot(&integers, &integers) as f64).sqrt();
                let peak = integers.iter().map(|x| x.abs()).max().unwrap();
                prop_assert!(norm <= MAX_NORM && peak <= largest);
                prop_assert!(norm > 0.99 * MAX_NORM || peak == largest);
                let mut pairs = values.iter().zip(&integers);
                prop_assert!(pairs.all(|(x, n)| (f64::from(*x) / unit - f64::from(*n)).abs() < 0.502));
            }
        }
    }

    #[test]
    fn products_give_the_plain_sums(
        (rows, outputs, depth) in super::linear::shapes(),
        seed: u64,
        threads in any_threads(),
    ) {
        let (inputs, weights) = (noise(seed, rows * depth), noise(!seed, outputs * depth));
        for variant in Variant::available() {
            prop_assert!(check_product(variant, &inputs, &weights, depth, threads) <= i32::MAX.into());
        }
    }
}
