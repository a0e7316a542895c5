//! Layer norm and RMS norm.

use pulp::Simd;

use super::{Threads, Variant};

/// Scales each row to a root mean square of 1, then applies a weight and a bias to each column.
#[derive(Clone, Copy, Debug)]
pub struct Norm<'a> {
    /// One factor for each column.
    pub weight: &'a [f32],
    /// One term for each column.
    pub bias: Option<&'a [f32]>,
    /// What is added to the mean square.
    pub epsilon: f32,
    /// Whether a row's mean is first subtracted, as in layer norm and not in RMS norm.
    pub centered: bool,
}

impl Norm<'_> {
    /// Fills `output` with the normalised rows of `inputs`.
    ///
    /// # Panics
    ///
    /// If the weight is empty, or the other lengths do not fit it.
    pub fn apply(&self, variant: &Variant, inputs: &[f32], output: &mut [f32], threads: Threads) {
        const TASK_ROWS: usize = 64;
        let width = self.weight.len();
        assert!(width > 0 && inputs.len().is_multiple_of(width) && inputs.len() == output.len());
        assert!(self.bias.is_none_or(|bias| bias.len() == width));
        let tasks = inputs
            .chunks(TASK_ROWS * width)
            .zip(output.chunks_mut(TASK_ROWS * width));
        threads.for_each(tasks, |(inputs, output)| {
            variant.arch.dispatch(Task {
                norm: self,
                inputs,
                output,
            })
        });
    }
}

struct Task<'a> {
    norm: &'a Norm<'a>,
    inputs: &'a [f32],
    output: &'a mut [f32],
}

impl pulp::WithSimd for Task<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let Norm {
            weight,
            bias,
            epsilon,
            centered,
        } = *self.norm;
        let (width, count) = (weight.len(), weight.len() as f32);
        for (row, output) in self
            .inputs
            .chunks_exact(width)
            .zip(self.output.chunks_exact_mut(width))
        {
            let mean = if centered {
                moment::<S, false>(simd, row, 0.0) / count
            } else {
                0.0
            };
            let scale = (moment::<S, true>(simd, row, mean) / count + epsilon)
                .sqrt()
                .recip();
            let columns = output.iter_mut().zip(row).zip(weight);
            if let Some(bias) = bias {
                for (((output, value), weight), bias) in columns.zip(bias) {
                    *output = (value - mean) * scale * weight + bias;
                }
            } else {
                for ((output, value), weight) in columns {
                    *output = (value - mean) * scale * weight;
                }
            }
        }
    }
}

/// The sum of the values' distances from `center`, or of their squares.
#[inline(always)]
fn moment<S: Simd, const SQUARED: bool>(simd: S, values: &[f32], center: f32) -> f32 {
    let (groups, _) = S::as_simd_f32s(values).0.as_chunks::<4>();
    let mut sums = [simd.splat_f32s(0.0); 4];
    for group in groups {
        for (sum, values) in sums.iter_mut().zip(group) {
            let distance = simd.sub_f32s(*values, simd.splat_f32s(center));
            let factor = if SQUARED {
                distance
            } else {
                simd.splat_f32s(1.0)
            };
            *sum = simd.mul_add_e_f32s(distance, factor, *sum);
        }
    }
    let sum = simd.add_f32s(
        simd.add_f32s(sums[0], sums[1]),
        simd.add_f32s(sums[2], sums[3]),
    );
    let rest = values[groups.len() * 4 * S::F32_LANES..]
        .iter()
        .map(|value| value - center);
    let rest: f32 = rest
        .map(|distance| {
            if SQUARED {
                distance * distance
            } else {
                distance
            }
        })
        .sum();
    simd.reduce_sum_f32s(sum) + rest
}
