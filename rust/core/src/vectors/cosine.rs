//! Cosines between the rows of one matrix, none of which builds the table of all pairs.
//!
//! A zero vector has cosine 0 with everything.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use pulp::{Arch, Simd};
use rayon::prelude::*;

use super::Matrix;
use super::simd::{LINE, Line, product, transpose, unit_scale, wide_dot};

/// Sums are formed per block and then added in order, so no thread count changes a result.
pub(super) const SUM_BLOCK: usize = 2048;

pub fn norms(matrix: Matrix<'_>) -> Vec<f64> {
    let mut norms = vec![0.0; matrix.len()];
    (matrix.blocks(LINE).zip(norms.par_chunks_mut(LINE))).for_each(|(block, norms)| {
        Arch::new().dispatch(
            #[inline(always)]
            || {
                for (row, norm) in block.rows().zip(norms) {
                    *norm = wide_dot(row, row).sqrt();
                }
            },
        );
    });
    norms
}

/// Writes each row, scaled to length one, to `output`.
pub fn unit_rows(matrix: Matrix<'_>, output: &mut [f32]) {
    let outputs = output.par_chunks_mut(LINE * matrix.dimension());
    matrix
        .blocks(LINE)
        .zip(outputs)
        .for_each(|(block, output)| {
            Arch::new().dispatch(
                #[inline(always)]
                || {
                    for (row, unit) in block.rows().zip(output.chunks_exact_mut(block.dimension()))
                    {
                        let scale = unit_scale(wide_dot(row, row));
                        for (slot, value) in unit.iter_mut().zip(row) {
                            *slot = (f64::from(*value) * scale) as f32;
                        }
                    }
                },
            );
        });
}

/// Each row's mean cosine to the other rows of its group, or NaN if it is alone there.
///
/// A row's cosines add up to its dot product with the sum of the unit rows, so this is linear.
///
/// ```
/// use repcore_core::vectors::{Matrix, cosine::mean_cosines};
///
/// // Two rows point east, and one north.
/// let matrix = Matrix::new(&[1.0, 0.0, 4.0, 0.0, 0.0, 2.0], 2);
/// assert_eq!(mean_cosines(matrix, None), [0.5, 0.5, 0.0]);
///
/// let in_groups = mean_cosines(matrix, Some(&[0, 0, 1]));
/// assert_eq!(in_groups[..2], [1.0, 1.0]);
/// assert!(in_groups[2].is_nan());
/// ```
pub fn mean_cosines(matrix: Matrix<'_>, groups: Option<&[u32]>) -> Vec<f64> {
    let group_of = |row: usize| groups.map_or(0, |groups| groups[row]);
    let mut order: Vec<usize> = (0..matrix.len()).collect();
    order.sort_by_key(|row| group_of(*row));
    let in_order: Vec<Vec<f64>> = order
        .par_chunk_by(|a, b| group_of(*a) == group_of(*b))
        .map(|members| mean_cosines_among(matrix, members))
        .collect();
    let mut means = vec![0.0; matrix.len()];
    for (row, mean) in order.iter().zip(in_order.iter().flatten()) {
        means[*row] = *mean;
    }
    means
}

fn mean_cosines_among(matrix: Matrix<'_>, members: &[usize]) -> Vec<f64> {
    if members.len() < 2 {
        return vec![f64::NAN; members.len()];
    }
    let sums: Vec<Vec<f64>> = (members.par_chunks(SUM_BLOCK))
        .map(|members| {
            let mut sum = vec![0.0; matrix.dimension()];
            Arch::new().dispatch(
                #[inline(always)]
                || {
                    for row in members.iter().map(|row| matrix.row(*row)) {
                        add_scaled(&mut sum, row, unit_scale(wide_dot(row, row)));
                    }
                },
            );
            sum
        })
        .collect();
    let total: Vec<f64> = (0..matrix.dimension())
        .map(|at| sums.iter().map(|sum| sum[at]).sum())
        .collect();
    let others = (members.len() - 1) as f64;
    let mean_of = |row: &usize| {
        let row = matrix.row(*row);
        Arch::new().dispatch(
            #[inline(always)]
            || match unit_scale(wide_dot(row, row)) {
                0.0 => 0.0,
                scale => (wide_dot(row, &total) * scale - 1.0) / others,
            },
        )
    };
    members.par_iter().with_min_len(LINE).map(mean_of).collect()
}

#[inline(always)]
pub(super) fn add_scaled(sum: &mut [f64], row: &[f32], scale: f64) {
    for (slot, value) in sum.iter_mut().zip(row) {
        *slot += f64::from(*value) * scale;
    }
}

/// For each row, the number of other rows whose cosine with it is at least `threshold`.
///
/// ```
/// use repcore_core::vectors::{Matrix, cosine::count_neighbors};
///
/// // East, north-east and north: the cosine of 45 degrees is 0.707.
/// let matrix = Matrix::new(&[1.0, 0.0, 1.0, 1.0, 0.0, 1.0], 2);
/// assert_eq!(count_neighbors(matrix, 0.7), [1, 2, 1]);
/// ```
pub fn count_neighbors(matrix: Matrix<'_>, threshold: f64) -> Vec<u32> {
    let counts: Vec<AtomicU32> = (0..matrix.len()).map(|_| AtomicU32::new(0)).collect();
    let scales: Vec<f64> = norms(matrix).iter().map(|n| unit_scale(n * n)).collect();
    let blocks = (0..matrix.len().div_ceil(LINE)).into_par_iter();
    blocks.with_max_len(1).for_each(|block| {
        count_pairs(matrix, &scales, threshold, block * LINE, &counts);
    });
    counts.into_iter().map(AtomicU32::into_inner).collect()
}

/// float32 products are trusted except this close to the threshold, where float64 decides.
const DOUBT: f32 = 1e-5;
const QUERY_BLOCK: usize = 96;

/// Counts the close pairs whose later row is in the block at `start`.
#[pulp::with_simd(count_pairs = Arch::new())]
#[inline(always)]
fn count_pairs_with<'a, S: Simd>(
    simd: S,
    matrix: Matrix<'a>,
    scales: &'a [f64],
    threshold: f64,
    start: usize,
    counts: &'a [AtomicU32],
) {
    let block = matrix.slice(start, LINE);
    let mut panel = vec![Line::ZERO; matrix.dimension()];
    transpose(block, &mut panel);
    for line in &mut panel {
        for (value, scale) in line.0.iter_mut().zip(&scales[start..]) {
            *value = (f64::from(*value) * scale) as f32;
        }
    }
    let earlier = matrix.slice(0, start + block.len());
    let mut scores = vec![Line::ZERO; QUERY_BLOCK];
    let mut block_counts = [0; LINE];
    for first in (0..earlier.len()).step_by(QUERY_BLOCK) {
        let queries = earlier.slice(first, QUERY_BLOCK);
        product(simd, queries, &panel, &mut scores);
        for (row, line) in (first..first + queries.len()).zip(&scores) {
            let later = (row + 1).saturating_sub(start)..block.len();
            let excess = |score: f32| score * scales[row] as f32 - threshold as f32;
            let (mut found, mut doubtful) = (0, false);
            let pairs = line.0[later.clone()].iter();
            for (score, count) in pairs.zip(&mut block_counts[later.clone()]) {
                let close = u32::from(excess(*score) > DOUBT);
                *count += close;
                found += close;
                doubtful |= excess(*score).abs() <= DOUBT;
            }
            if doubtful {
                for word in later.filter(|word| excess(line.0[*word]).abs() <= DOUBT) {
                    let scale = scales[row] * scales[start + word];
                    let cosine = wide_dot(matrix.row(row), block.row(word)) * scale;
                    // The slack lets equal rows count at a threshold of exactly one.
                    let close = u32::from(cosine >= threshold - 1e-14);
                    block_counts[word] += close;
                    found += close;
                }
            }
            counts[row].fetch_add(found, Relaxed);
        }
    }
    for (count, found) in counts[start..].iter().zip(block_counts) {
        count.fetch_add(found, Relaxed);
    }
}
