//! What a transform would do to a block of words, worked out without moving any of them.
//!
//! A transformed word is w′ = s·w + c·U, where the rows of U are the transform's directions. The
//! steps need only U·w′ and the length of w′, and both follow from U·w and the directions' own
//! products. So a whole block is followed through the steps at once, one word in each lane.

use pulp::{Arch, Simd};
use rayon::prelude::*;

use super::Matrix;
use super::cosine::{SUM_BLOCK, add_scaled};
use super::projection::{Rule, Transform};
use super::simd::{LINE, Line, add_multiple, dot, product, transpose, unit_scale, wide_dot};

/// A squared length that falls to this share of what it was is only rounding.
const VANISHED: f32 = 1e-6;

/// Up to [`LINE`] consecutive words, laid out for products.
pub struct Block<'a> {
    pub start: usize,
    pub words: Matrix<'a>,
    pub panel: Vec<Line>,
    squared_norms: Line,
}

impl<'a> Block<'a> {
    pub fn empty(matrix: Matrix<'a>) -> Self {
        let panel = vec![Line::ZERO; matrix.dimension()];
        Self {
            start: 0,
            words: matrix.slice(0, 0),
            panel,
            squared_norms: Line::ZERO,
        }
    }

    #[inline(always)]
    pub fn load<S: Simd>(&mut self, simd: S, matrix: Matrix<'a>, start: usize) {
        (self.start, self.words) = (start, matrix.slice(start, LINE));
        transpose(self.words, &mut self.panel);
        self.squared_norms = Line::ZERO;
        for (slot, word) in self.squared_norms.0.iter_mut().zip(self.words.rows()) {
            *slot = dot(simd, word, word);
        }
    }
}

pub struct LowRank<'a> {
    pub transform: &'a Transform<'a>,
    directions: Vec<f32>,
    /// The directions' products with each other.
    gram: Vec<Vec<f32>>,
}

impl<'a> LowRank<'a> {
    pub fn new(transform: &'a Transform<'a>) -> Self {
        let rows = transform.directions();
        let products = |one: &&[f32]| {
            rows.iter()
                .map(|other| wide_dot(one, other) as f32)
                .collect()
        };
        Self {
            transform,
            directions: rows.concat(),
            gram: rows.iter().map(products).collect(),
        }
    }

    pub fn directions(&self) -> Matrix<'_> {
        Matrix::new(&self.directions, self.transform.replacements.dimension())
    }

    /// The words of the block that are replaced outright: each one's place and new vector.
    pub fn replaced(&self, block: &Block<'_>) -> impl Iterator<Item = (usize, &'a [f32])> {
        let (transform, start) = (self.transform, block.start);
        let before = |row: usize| {
            transform
                .replaced_rows
                .partition_point(|at| (*at as usize) < row)
        };
        (before(start)..before(start + block.words.len())).map(move |at| {
            (
                transform.replaced_rows[at] as usize - start,
                transform.replacements.row(at),
            )
        })
    }

    /// Fills `factors` with s, then c, then U·w′, all divided by the length of w′. They are zero
    /// for a word that is replaced or becomes zero. Returns 0 for those words, and 1 for the others.
    #[inline(always)]
    pub fn follow<S: Simd>(&self, simd: S, block: &Block<'_>, factors: &mut Vec<Line>) -> Line {
        let rank = self.gram.len();
        factors.clear();
        factors.resize(1 + 2 * rank, Line::ZERO);
        factors[0] = Line([1.0; LINE]);
        product(
            simd,
            self.directions(),
            &block.panel,
            &mut factors[1 + rank..],
        );
        let (squared, largest) = (block.squared_norms, block.squared_norms);
        let mut words = Moving {
            gram: &self.gram,
            factors,
            squared,
            largest,
        };
        let mut first = 0;
        for step in &self.transform.steps {
            let basis = first..first + step.basis.len();
            for direction in basis.clone() {
                words.add(
                    direction,
                    words.factors[1 + rank + direction].map(|along| -along),
                );
            }
            first = basis.end;
            if step.offset.is_some() {
                if step.rule == Rule::Damp {
                    let damping = words
                        .squared
                        .map(|rest| (rest.max(0.0).sqrt() + 1.0).powi(-2));
                    for direction in basis {
                        let centre = self.gram[first][direction];
                        let apart = words.factors[1 + direction].map(|removed| -removed - centre);
                        words.add(direction, apart.times(&damping));
                    }
                }
                words.add(first, Line([1.0; LINE]));
                first += 1;
            }
            if step.rule == Rule::Neutralize {
                words.normalize();
            }
        }
        words.normalize();
        let mut followed = words.squared;
        for (word, _) in self.replaced(block) {
            followed.0[word] = 0.0;
            factors.iter_mut().for_each(|line| line.0[word] = 0.0);
        }
        followed
    }
}

struct Moving<'a> {
    gram: &'a [Vec<f32>],
    factors: &'a mut [Line],
    squared: Line,
    largest: Line,
}

impl Moving<'_> {
    /// Adds `amounts` of one direction to the words.
    #[inline(always)]
    fn add(&mut self, direction: usize, amounts: Line) {
        let gram = &self.gram[direction];
        let (coefficients, along) = self.factors[1..].split_at_mut(gram.len());
        for word in 0..LINE {
            let amount = amounts.0[word];
            coefficients[direction].0[word] += amount;
            self.squared.0[word] +=
                amount * (2.0 * along[direction].0[word] + amount * gram[direction]);
            self.largest.0[word] = self.largest.0[word].max(self.squared.0[word]);
        }
        for (line, shared) in along.iter_mut().zip(gram) {
            for (value, amount) in line.0.iter_mut().zip(&amounts.0) {
                *value += amount * shared;
            }
        }
    }

    #[inline(always)]
    fn normalize(&mut self) {
        let mut scales = self.squared;
        for (scale, largest) in scales.0.iter_mut().zip(&self.largest.0) {
            *scale = if *scale > largest * VANISHED {
                scale.sqrt().recip()
            } else {
                0.0
            };
        }
        for line in self.factors.iter_mut() {
            *line = line.times(&scales);
        }
        self.squared = scales.map(|scale| f32::from(scale > 0.0));
        self.largest = self.squared;
    }
}

/// The mean cosine over all pairs of different rows, as it would be after each transform.
pub fn mean_cosine_after(matrix: Matrix<'_>, transforms: &[Transform<'_>]) -> Vec<f64> {
    let dimension = matrix.dimension();
    let changes: Vec<_> = transforms.iter().map(LowRank::new).collect();
    let sums: Vec<Vec<f64>> = (0..matrix.len().div_ceil(SUM_BLOCK))
        .into_par_iter()
        .map(|part| unit_sums(matrix, part * SUM_BLOCK, &changes))
        .collect();
    let pairs = matrix.len() as f64 * (matrix.len() as f64 - 1.0);
    let mean_of = |transform: usize| {
        let first = transform * (dimension + 1);
        let total = |at: usize| sums.iter().map(|sum| sum[first + at]).sum::<f64>();
        let squared: f64 = (0..dimension).map(|at| total(at).powi(2)).sum();
        (squared - total(dimension)) / pairs
    };
    (0..transforms.len()).map(mean_of).collect()
}

/// For each transform: the sum of some rows' unit vectors, then how many of them are not zero.
#[pulp::with_simd(unit_sums = Arch::new())]
#[inline(always)]
fn unit_sums_with<'a, S: Simd>(
    simd: S,
    matrix: Matrix<'a>,
    first: usize,
    changes: &'a [LowRank<'a>],
) -> Vec<f64> {
    let dimension = matrix.dimension();
    let mut sums = vec![0.0; changes.len() * (dimension + 1)];
    let (mut block, mut factors) = (Block::empty(matrix), Vec::new());
    let mut part = vec![0.0; dimension];
    for start in (first..matrix.len().min(first + SUM_BLOCK)).step_by(LINE) {
        block.load(simd, matrix, start);
        let words = block.words.len();
        for (change, sum) in changes.iter().zip(sums.chunks_mut(dimension + 1)) {
            let followed = change.follow(simd, &block, &mut factors);
            for (slot, line) in part.iter_mut().zip(&block.panel) {
                *slot = dot(simd, &line.0, &factors[0].0);
            }
            for (line, direction) in factors[1..].iter().zip(change.directions().rows()) {
                add_multiple(simd, &mut part, line.0[..words].iter().sum(), direction);
            }
            add_scaled(sum, &part, 1.0);
            sum[dimension] += f64::from(followed.0[..words].iter().sum::<f32>());
            for (_, vector) in change.replaced(&block) {
                let scale = unit_scale(wide_dot(vector, vector));
                add_scaled(sum, vector, scale);
                sum[dimension] += f64::from(scale > 0.0);
            }
        }
    }
    sums
}
