//! The inner loops. pulp picks the instruction set at run time, so these must be inlined into a
//! function that it dispatches.

use std::array::from_fn;

use pulp::Simd;

use super::Matrix;

/// The words that one pass of a search looks at: few enough that their scores stay in cache.
pub const LINE: usize = 128;

/// One value for each word of a block.
#[derive(Clone, Copy)]
#[repr(align(64))]
pub struct Line(pub [f32; LINE]);

impl Line {
    pub const ZERO: Self = Self([0.0; LINE]);

    #[inline(always)]
    pub fn map(mut self, change: impl Fn(f32) -> f32) -> Self {
        for value in &mut self.0 {
            *value = change(*value);
        }
        self
    }

    #[inline(always)]
    pub fn times(mut self, other: &Self) -> Self {
        for (value, factor) in self.0.iter_mut().zip(&other.0) {
            *value *= factor;
        }
        self
    }

    #[inline(always)]
    pub fn registers<S: Simd>(&self) -> &[S::f32s] {
        S::as_simd_f32s(&self.0).0
    }

    #[inline(always)]
    pub fn registers_mut<S: Simd>(&mut self) -> &mut [S::f32s] {
        S::as_mut_simd_f32s(&mut self.0).0
    }
}

#[inline(always)]
pub fn dot<S: Simd>(simd: S, left: &[f32], right: &[f32]) -> f32 {
    let ((left, left_tail), (right, right_tail)) = (S::as_simd_f32s(left), S::as_simd_f32s(right));
    let ((left, left_odd), (right, right_odd)) = (left.as_chunks::<2>(), right.as_chunks::<2>());
    let tails = [
        simd.partial_load_f32s(left_tail),
        simd.partial_load_f32s(right_tail),
    ];
    let mut sums = [simd.mul_f32s(tails[0], tails[1]), simd.splat_f32s(0.0)];
    for (a, b) in left.iter().zip(right) {
        sums[0] = simd.mul_add_e_f32s(a[0], b[0], sums[0]);
        sums[1] = simd.mul_add_e_f32s(a[1], b[1], sums[1]);
    }
    for (a, b) in left_odd.iter().zip(right_odd) {
        sums[1] = simd.mul_add_e_f32s(*a, *b, sums[1]);
    }
    simd.reduce_sum_f32s(simd.add_f32s(sums[0], sums[1]))
}

/// Adds `factor` times `direction` to `row`.
#[inline(always)]
pub fn add_multiple<S: Simd>(simd: S, row: &mut [f32], factor: f32, direction: &[f32]) {
    let (row, row_tail) = S::as_mut_simd_f32s(row);
    let (direction, direction_tail) = S::as_simd_f32s(direction);
    let factor = simd.splat_f32s(factor);
    for (value, step) in row.iter_mut().zip(direction) {
        *value = simd.mul_add_e_f32s(factor, *step, *value);
    }
    let step = simd.partial_load_f32s(direction_tail);
    let tail = simd.mul_add_e_f32s(factor, step, simd.partial_load_f32s(row_tail));
    simd.partial_store_f32s(row_tail, tail);
}

/// A dot product summed in float64. The separate sums let the compiler use vector instructions.
#[inline(always)]
pub fn wide_dot<T: Copy + Into<f64>>(left: &[f32], right: &[T]) -> f64 {
    let ((left, left_tail), (right, right_tail)) =
        (left.as_chunks::<16>(), right.as_chunks::<16>());
    let mut sums = [0.0; 16];
    for (a, b) in left.iter().zip(right) {
        for lane in 0..16 {
            sums[lane] += f64::from(a[lane]) * b[lane].into();
        }
    }
    let mut tail = 0.0;
    for (a, b) in left_tail.iter().zip(right_tail) {
        tail += f64::from(*a) * (*b).into();
    }
    sums.iter().sum::<f64>() + tail
}

/// What makes a vector of this squared length a unit vector. A zero vector stays zero.
#[inline(always)]
pub fn unit_scale(squared_norm: f64) -> f64 {
    if squared_norm > 0.0 {
        squared_norm.sqrt().recip()
    } else {
        0.0
    }
}

/// Lays a block of at most [`LINE`] words out with one line per dimension, padded with zeros.
#[inline(always)]
pub fn transpose(block: Matrix<'_>, panel: &mut [Line]) {
    if block.len() < LINE {
        panel.fill(Line::ZERO);
    }
    // Sixteen words at a time fill a whole cache line of each of the panel's lines.
    for start in (0..block.len()).step_by(16) {
        let words = block.slice(start, 16);
        for (at, line) in panel.iter_mut().enumerate() {
            for (slot, word) in line.0[start..].iter_mut().zip(words.rows()) {
                *slot = word[at];
            }
        }
    }
}

/// `scores[q][w]` becomes the dot product of query `q` and word `w` of the panel.
///
/// A general matrix product would repack the queries for every block of words. This one reads them
/// in place, which lets blocks be small enough to be searched while they are in cache.
#[inline(always)]
pub fn product<S: Simd>(simd: S, queries: Matrix<'_>, panel: &[Line], scores: &mut [Line]) {
    for (tile, scores) in scores[..queries.len()].chunks_mut(TILE_ROWS).enumerate() {
        let rows = from_fn(|row| queries.row(tile * TILE_ROWS + row.min(scores.len() - 1)));
        if S::REGISTER_COUNT >= 32 {
            product_tile::<S, 4>(simd, rows, panel, scores);
        } else {
            product_tile::<S, 2>(simd, rows, panel, scores);
        }
    }
}

const TILE_ROWS: usize = 6;

#[inline(always)]
fn product_tile<S: Simd, const WIDTH: usize>(
    simd: S,
    rows: [&[f32]; TILE_ROWS],
    panel: &[Line],
    scores: &mut [Line],
) {
    assert!(rows.iter().all(|row| row.len() == panel.len()));
    for part in 0..LINE / S::F32_LANES / WIDTH {
        let mut sums = [[simd.splat_f32s(0.0); WIDTH]; TILE_ROWS];
        for (at, line) in panel.iter().enumerate() {
            let words = line.registers::<S>().as_chunks::<WIDTH>().0[part];
            for row in 0..TILE_ROWS {
                let value = simd.splat_f32s(rows[row][at]);
                for column in 0..WIDTH {
                    sums[row][column] =
                        simd.mul_add_e_f32s(value, words[column], sums[row][column]);
                }
            }
        }
        for (line, sums) in scores.iter_mut().zip(sums) {
            line.registers_mut::<S>().as_chunks_mut::<WIDTH>().0[part] = sums;
        }
    }
}
