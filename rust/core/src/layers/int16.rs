//! A linear layer in int16: weights that are packed once, and rows that are rounded at each call.

use std::cell::Cell;
use std::ops::Range;

use pulp::Simd;
use pulp::bytemuck::{cast_slice, cast_slice_mut};

use super::buffer::{Buffer, LINE, Scratch};
use super::cpu::{Grid, Tile, transpose};
use super::product::{Block, Product, multiply};
use super::quantize::{MAX_DEPTH, MAX_INPUT, MAX_WEIGHT, is_moderate, quantize};
use super::{Epilogue, Order, StoredWeights, Threads, Variant, Word, parts};

/// What turns the sums in which a row or a column takes part back into floats.
#[derive(Clone, Copy, Debug, Default)]
struct Scaling {
    unit: f64,
    excess: Word,
}

/// The words that `depth` values take, in whole steps of the variant's tile.
fn words_for(variant: &Variant, depth: usize) -> usize {
    depth.div_ceil(2).next_multiple_of(variant.int16.step)
}

/// Rounds rows of `depth` floats to rows of `words_for(depth)` words.
struct Round<'a> {
    tile: &'a Tile,
    largest: i16,
    floats: &'a [f32],
    words: &'a mut [Word],
    scalings: &'a mut [Scaling],
}

impl pulp::WithSimd for Round<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let rows = self.scalings.len();
        let floats = self.floats.chunks_exact(self.floats.len() / rows);
        let words = self.words.chunks_exact_mut(self.words.len() / rows);
        for ((floats, words), scaling) in floats.zip(words).zip(self.scalings) {
            scaling.unit = quantize(simd, floats, self.largest, cast_slice_mut(words));
            scaling.excess = self.tile.excess(words);
        }
    }
}

/// Rows of inputs in int16, which any number of layers of the same depth and variant can read.
#[derive(Debug, Default)]
pub struct Int16Rows {
    variant: &'static str,
    depth: usize,
    words: Buffer,
    scalings: Vec<Scaling>,
}

impl Int16Rows {
    /// Replaces the rows with those of `values`, in the same memory if they fit.
    ///
    /// # Panics
    ///
    /// If `depth` is zero or above [`Int16Weights::MAX_INPUTS`], or `values` ends in mid-row.
    pub fn fill(&mut self, variant: &Variant, values: &[f32], depth: usize, threads: Threads) {
        const TASK_ROWS: usize = 32;
        assert!((1..=MAX_DEPTH).contains(&depth) && values.len().is_multiple_of(depth));
        let (rows, width) = (values.len() / depth, words_for(variant, depth));
        (self.variant, self.depth) = (variant.name(), depth);
        self.scalings.resize(rows, Scaling::default());
        let tasks = values
            .chunks(TASK_ROWS * depth)
            .zip(self.words.first(rows * width).chunks_mut(TASK_ROWS * width))
            .zip(self.scalings.chunks_mut(TASK_ROWS));
        threads.for_each(tasks, |((floats, words), scalings)| {
            variant.arch.dispatch(Round {
                tile: &variant.int16,
                largest: MAX_INPUT,
                floats,
                words,
                scalings,
            });
        });
    }

    /// The number of rows.
    pub fn count(&self) -> usize {
        self.scalings.len()
    }

    /// Whether they were filled with the depth and the variant of `weights`.
    pub fn suit(&self, weights: &Int16Weights) -> bool {
        (self.variant, self.depth) == (weights.variant.name(), weights.inputs)
    }
}

/// The weights of a linear layer in int16, in the panels of one variant.
#[derive(Debug)]
pub struct Int16Weights {
    variant: &'static Variant,
    inputs: usize,
    panels: Buffer,
    units: Vec<f64>,
    /// The units as `f32`, if all are moderate.
    moderate_units: Option<Vec<f32>>,
    excesses: Vec<Word>,
}

impl Int16Weights {
    /// The most inputs that a layer can have.
    pub const MAX_INPUTS: usize = MAX_DEPTH;

    /// Rounds and packs `stored`. An output with a weight that is not finite will always be NaN.
    ///
    /// # Panics
    ///
    /// If there are more than [`Self::MAX_INPUTS`] inputs.
    pub fn new(variant: &'static Variant, stored: StoredWeights<'_>, threads: Threads) -> Self {
        let (inputs, outputs) = (stored.inputs, stored.outputs);
        assert!(inputs <= MAX_DEPTH);
        let (depth, width) = (words_for(variant, inputs), variant.int16.columns());
        let (mut panels, mut scalings) = (Buffer::default(), vec![Scaling::default(); outputs]);
        let tasks = parts(0..outputs, width)
            .zip(
                panels
                    .first(outputs.next_multiple_of(width) * depth)
                    .chunks_mut(width * depth),
            )
            .zip(scalings.chunks_mut(width));
        threads.for_each(tasks, |((columns, panel), scalings)| {
            let (mut floats, mut words) = (Scratch::new(), Scratch::new());
            for (part, scalings) in parts(columns.clone(), LINE).zip(scalings.chunks_mut(LINE)) {
                let (floats, words) = (
                    floats.first(part.len() * inputs),
                    words.first(part.len() * depth),
                );
                stored.read(
                    variant.arch,
                    part.clone(),
                    0..inputs,
                    Order::ByOutput,
                    floats,
                    inputs,
                );
                let floats = cast_slice(floats);
                variant.arch.dispatch(Round {
                    tile: &variant.int16,
                    largest: MAX_WEIGHT,
                    floats,
                    words,
                    scalings,
                });
                let rounded = Grid {
                    words,
                    stride: depth,
                    height: part.len(),
                    width: depth,
                };
                transpose(
                    variant.arch,
                    rounded,
                    &mut panel[part.start - columns.start..],
                    width,
                );
            }
        });
        let units: Vec<f64> = scalings.iter().map(|scaling| scaling.unit).collect();
        Self {
            variant,
            inputs,
            panels,
            moderate_units: units
                .iter()
                .map(|unit| is_moderate(*unit).then_some(*unit as f32))
                .collect(),
            units,
            excesses: scalings.iter().map(|scaling| scaling.excess).collect(),
        }
    }

    /// The number of inputs.
    pub fn inputs(&self) -> usize {
        self.inputs
    }

    /// The number of outputs.
    pub fn outputs(&self) -> usize {
        self.units.len()
    }

    /// Fills `output` with the epilogue of `inputs · weightsᵀ`, row after row. A row with an input
    /// that is not finite gives NaN throughout.
    ///
    /// # Panics
    ///
    /// If the lengths of `inputs`, `output` and the epilogue's parts do not fit the weights.
    pub fn apply(
        &self,
        inputs: &[f32],
        epilogue: Epilogue<'_>,
        output: &mut [f32],
        threads: Threads,
    ) {
        thread_local! {
            static SPARE: Cell<Int16Rows> = Cell::default();
        }
        let mut rows = SPARE.take();
        rows.fill(self.variant, inputs, self.inputs, threads);
        self.apply_to_rounded(&rows, epilogue, output, threads);
        SPARE.set(rows);
    }

    /// As [`Self::apply`], for rows that several layers share.
    ///
    /// # Panics
    ///
    /// Also if the rows do not [suit](Int16Rows::suit) these weights.
    pub fn apply_to_rounded(
        &self,
        rows: &Int16Rows,
        epilogue: Epilogue<'_>,
        output: &mut [f32],
        threads: Threads,
    ) {
        assert!(rows.suit(self));
        let product = Int16Product {
            rows,
            weights: self,
            depth: words_for(self.variant, self.inputs),
        };
        multiply(&product, self.variant.arch, epilogue, output, threads);
    }
}

struct Int16Product<'a> {
    rows: &'a Int16Rows,
    weights: &'a Int16Weights,
    /// In words.
    depth: usize,
}

impl Product for Int16Product<'_> {
    #[inline(always)]
    fn tile(&self) -> &Tile {
        &self.weights.variant.int16
    }

    #[inline(always)]
    fn rows(&self) -> Grid<'_> {
        Grid {
            words: self.rows.words.words(),
            stride: self.depth,
            height: self.rows.count(),
            width: self.depth,
        }
    }

    fn columns(&self) -> usize {
        self.weights.outputs()
    }

    fn panels<'a>(&'a self, block: &Block, _scratch: &'a mut Scratch) -> (&'a [Word], usize) {
        let width = self.tile().columns();
        let start = block.columns.start * self.depth + block.depth.start * width;
        (&self.weights.panels.words()[start..], self.depth * width)
    }

    #[inline(always)]
    fn add(a: Word, b: Word) -> Word {
        a.wrapping_add(b)
    }

    #[inline(always)]
    fn finish(&self, row: usize, columns: Range<usize>, sums: &mut [Word]) {
        let row = self.rows.scalings[row];
        let dot = |sum: Word, excess: Word| {
            sum.wrapping_sub(row.excess)
                .wrapping_sub(excess)
                .cast_signed()
        };
        let sums = sums.iter_mut().zip(&self.weights.excesses[columns.clone()]);
        if let Some(units) = &self.weights.moderate_units
            && is_moderate(row.unit)
        {
            for ((sum, excess), unit) in sums.zip(&units[columns]) {
                *sum = (dot(*sum, *excess) as f32 * (row.unit as f32 * unit)).to_bits();
            }
        } else {
            for ((sum, excess), unit) in sums.zip(&self.weights.units[columns]) {
                *sum = ((f64::from(dot(*sum, *excess)) * (row.unit * unit)) as f32).to_bits();
            }
        }
    }
}
