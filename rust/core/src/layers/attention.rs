//! Scaled dot-product attention in fp32, with the tile of the linear layers.
//!
//! One head's keys and values are copied into panels, and a tile's worth of queries at a time goes
//! through scores, softmax and the weighted sum while it is in the nearest cache.

use std::f32::consts::LOG2_E;
use std::ops::Range;

use pulp::Simd;
use pulp::bytemuck::{cast_slice, cast_slice_mut};

use super::buffer::Scratch;
use super::cpu::{Grid, Tile, transpose};
use super::simd::exp2;
use super::{Threads, Variant, Word, parts};

/// A strided view of batch × heads × tokens rows, each of which is contiguous.
#[derive(Clone, Copy, Debug)]
pub struct Heads<'a, T> {
    /// The memory from the first row's start on.
    pub values: &'a [T],
    /// The sizes of the batch, the heads, the tokens and a row.
    pub shape: [usize; 4],
    /// The distances between sequences, heads and tokens, in values.
    pub strides: [usize; 3],
}

impl<'a, T> Heads<'a, T> {
    /// The memory from one row's start on. An axis of size 1 is repeated.
    #[inline(always)]
    fn row_onwards(&self, place: [usize; 3]) -> &'a [T] {
        let offset = |axis: usize| {
            if self.shape[axis] == 1 {
                0
            } else {
                place[axis] * self.strides[axis]
            }
        };
        &self.values[offset(0) + offset(1) + offset(2)..]
    }
}

impl<'a> Heads<'a, f32> {
    #[inline(always)]
    fn grid(&self, sequence: usize, head: usize, tokens: Range<usize>) -> Grid<'a> {
        Grid {
            words: cast_slice(self.row_onwards([sequence, head, tokens.start])),
            stride: self.strides[2],
            height: tokens.len(),
            width: self.shape[3],
        }
    }
}

/// Which keys each query sees. It has a row of keys for each query, and its first three axes may
/// have size 1.
#[derive(Clone, Copy, Debug)]
pub enum Mask<'a> {
    /// Terms to add to the scaled scores.
    Additive(Heads<'a, f32>),
    /// Zero where a key is hidden.
    Boolean(Heads<'a, u8>),
}

/// The arguments of torch's `scaled_dot_product_attention`, without dropout.
#[derive(Clone, Copy, Debug)]
pub struct Attention<'a> {
    /// The queries.
    pub queries: Heads<'a, f32>,
    /// The keys. With fewer heads than the queries, each serves a run of consecutive ones.
    pub keys: Heads<'a, f32>,
    /// One row for each key.
    pub values: Heads<'a, f32>,
    /// Which keys each query sees. A query that sees none gives zeros.
    pub mask: Option<Mask<'a>>,
    /// Whether keys of a higher index than the query's are hidden too.
    pub causal: bool,
    /// The factor on each dot product.
    pub scale: f32,
}

impl Attention<'_> {
    /// Batch × queries × heads × the width of a value, or `None` if the shapes do not fit together.
    pub fn output_shape(&self) -> Option<[usize; 4]> {
        let [batch, heads, queries, width] = self.queries.shape;
        let [_, key_heads, keys, _] = self.keys.shape;
        let value_width = self.values.shape[3];
        let mask_fits = self.mask.is_none_or(|mask| {
            let (Mask::Additive(Heads { shape, .. }) | Mask::Boolean(Heads { shape, .. })) = mask;
            shape[3] == keys
                && [batch, heads, queries]
                    .iter()
                    .zip(shape)
                    .all(|(size, own)| own == *size || own == 1)
        });
        let fits = self.keys.shape == [batch, key_heads, keys, width]
            && self.values.shape == [batch, key_heads, keys, value_width]
            && [heads, keys, width, value_width]
                .iter()
                .all(|size| *size > 0)
            && heads.is_multiple_of(key_heads);
        (fits && mask_fits).then_some([batch, queries, heads, value_width])
    }

    /// Fills `output`, which is contiguous and has the [output's shape](Self::output_shape).
    ///
    /// # Panics
    ///
    /// If the shapes do not fit together, or a view's memory ends before its last row.
    pub fn apply(&self, variant: &Variant, output: &mut [f32], threads: Threads) {
        let [batch, queries, heads, width] = self.output_shape().expect("the shapes fit");
        assert_eq!(output.len(), batch * queries * heads * width);
        if output.is_empty() {
            return;
        }
        // A small batch is cut along its queries too, so that every thread has work.
        let shares = if threads.count() > 1 {
            (2 * threads.count()).div_ceil(batch)
        } else {
            1
        };
        let share = queries.div_ceil(shares).max(48);
        let sequences = output.chunks_mut(queries * heads * width).enumerate();
        let tasks = sequences.flat_map(|(sequence, output)| {
            let shares = parts(0..queries, share).zip(output.chunks_mut(share * heads * width));
            shares.map(move |(queries, output)| Task {
                attention: self,
                variant,
                sequence,
                queries,
                output,
            })
        });
        threads.for_each(tasks, |task| variant.arch.dispatch(task));
    }

    /// The number of keys that queries before `end` can see.
    #[inline(always)]
    fn keys_before(&self, end: usize) -> usize {
        if self.causal {
            self.keys.shape[2].min(end)
        } else {
            self.keys.shape[2]
        }
    }

    /// Scales and masks a query's dot products, and hides the padding after them.
    #[inline(always)]
    fn adjust(&self, place: [usize; 3], scores: &mut [f32]) {
        // Running on into the padding, and into the mask's next row, keeps the loops in whole vectors.
        match self.mask {
            None => scores.iter_mut().for_each(|score| *score *= self.scale),
            Some(Mask::Additive(mask)) => {
                for (score, term) in scores.iter_mut().zip(mask.row_onwards(place)) {
                    *score = *score * self.scale + term;
                }
            }
            Some(Mask::Boolean(mask)) => {
                for (score, seen) in scores.iter_mut().zip(mask.row_onwards(place)) {
                    let term = Word::from(*seen == 0) * f32::NEG_INFINITY.to_bits();
                    *score = *score * self.scale + f32::from_bits(term);
                }
            }
        }
        scores[self.keys_before(place[2] + 1)..].fill(f32::NEG_INFINITY);
    }
}

/// Some queries of one sequence, in every head.
struct Task<'a> {
    attention: &'a Attention<'a>,
    variant: &'a Variant,
    sequence: usize,
    queries: Range<usize>,
    output: &'a mut [f32],
}

impl pulp::WithSimd for Task<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let Self {
            attention,
            variant,
            sequence,
            queries,
            output,
        } = self;
        let (tile, keys) = (&variant.fp32, attention.keys_before(queries.end));
        let [_, heads, _, width] = attention.queries.shape;
        let (group, value_width) = (heads / attention.keys.shape[1], attention.values.shape[3]);
        let [
            mut key_panels,
            mut value_panels,
            mut scores,
            mut sums,
            mut factors,
        ] = [(); 5].map(|()| Scratch::new());
        let mut key_panels = Panels::new(tile, width, keys, &mut key_panels);
        let mut value_panels = Panels::new(tile, keys, value_width, &mut value_panels);
        let (scores_stride, sums_stride) = (
            keys.next_multiple_of(tile.lanes),
            value_width.next_multiple_of(tile.lanes),
        );
        let (scores, sums) = (
            scores.first(tile.rows * scores_stride),
            sums.first(tile.rows * sums_stride),
        );
        let factors: &mut [f32] = factors.first(tile.rows);
        for head in 0..heads {
            if head % group == 0 {
                for (columns, panel) in key_panels.each_mut() {
                    transpose(
                        variant.arch,
                        attention.keys.grid(sequence, head / group, columns),
                        panel,
                        tile.columns(),
                    );
                }
                value_panels.copy(attention.values.grid(sequence, head / group, 0..keys));
            }
            for rows in parts(queries.clone(), tile.rows) {
                let seen = attention.keys_before(rows.end);
                key_panels.multiply(
                    attention.queries.grid(sequence, head, rows.clone()),
                    seen,
                    scores,
                    scores_stride,
                );
                for (row, query) in rows.clone().enumerate() {
                    let scores =
                        &mut scores[row * scores_stride..][..seen.next_multiple_of(S::F32_LANES)];
                    attention.adjust([sequence, head, query], cast_slice_mut(scores));
                }
                // In a loop of its own, the stores above have landed before they are read.
                for (row, factor) in factors[..rows.len()].iter_mut().enumerate() {
                    let scores =
                        &mut scores[row * scores_stride..][..seen.next_multiple_of(S::F32_LANES)];
                    *factor = exponentiate(simd, cast_slice_mut(scores));
                }
                let weights = Grid {
                    words: scores,
                    stride: scores_stride,
                    height: rows.len(),
                    width: seen,
                };
                value_panels.multiply(weights, value_width, sums, sums_stride);
                for ((query, sums), factor) in
                    rows.zip(sums.chunks_exact(sums_stride)).zip(&*factors)
                {
                    let start = ((query - queries.start) * heads + head) * value_width;
                    for (output, sum) in output[start..][..value_width].iter_mut().zip(sums) {
                        *output = f32::from_bits(*sum) * factor;
                    }
                }
            }
        }
    }
}

/// Turns whole vectors of scores into softmax's numerators, and returns the factor that makes them
/// add up to 1.
#[inline(always)]
fn exponentiate<S: Simd>(simd: S, scores: &mut [S::f32s]) -> f32 {
    // Starting from a finite value keeps a row that is all hidden from giving ∞ − ∞.
    let mut peak = simd.splat_f32s(f32::MIN);
    for score in &*scores {
        peak = simd.max_f32s(peak, *score);
    }
    let peak = simd.splat_f32s(simd.reduce_max_f32s(peak));
    let mut total = simd.splat_f32s(0.0);
    for score in scores {
        *score = exp2(
            simd,
            simd.mul_f32s(simd.sub_f32s(*score, peak), simd.splat_f32s(LOG2_E)),
        );
        total = simd.add_f32s(total, *score);
    }
    let total = simd.reduce_sum_f32s(total);
    if total == 0.0 { 0.0 } else { total.recip() }
}

/// The right-hand side of a product, as one panel for each tile's worth of its columns.
struct Panels<'a> {
    tile: &'a Tile,
    words: &'a mut [Word],
    depth: usize,
    columns: usize,
}

impl<'a> Panels<'a> {
    #[inline(always)]
    fn new(tile: &'a Tile, depth: usize, columns: usize, scratch: &'a mut Scratch) -> Self {
        let words = scratch.first(depth * columns.next_multiple_of(tile.columns()));
        // Stale words could be subnormal floats, which some CPUs multiply very slowly.
        words.fill(0);
        Self {
            tile,
            words,
            depth,
            columns,
        }
    }

    #[inline(always)]
    fn each_mut(&mut self) -> impl Iterator<Item = (Range<usize>, &mut [Word])> {
        let width = self.tile.columns();
        parts(0..self.columns, width).zip(self.words.chunks_exact_mut(self.depth * width))
    }

    #[inline(always)]
    fn copy(&mut self, source: Grid<'_>) {
        let width = self.tile.columns();
        for (columns, panel) in self.each_mut() {
            for (row, line) in panel.chunks_exact_mut(width).enumerate() {
                line[..columns.len()]
                    .copy_from_slice(&source.words[row * source.stride..][columns.clone()]);
            }
        }
    }

    /// Multiplies `rows` by as much of the depth as they have, and by the first `columns`.
    #[inline(always)]
    fn multiply(&self, rows: Grid<'_>, columns: usize, sums: &mut [Word], sums_stride: usize) {
        let stride = self.tile.columns();
        for columns in parts(0..columns, stride) {
            let panel = Grid {
                words: &self.words[columns.start * self.depth..],
                stride,
                height: rows.width,
                width: columns.len(),
            };
            self.tile
                .multiply(rows, panel, &mut sums[columns.start..], sums_stride);
        }
    }
}
