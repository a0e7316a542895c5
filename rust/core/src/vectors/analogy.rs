//! Exact 3CosAdd: `a` is to `b` as `c` is to the word `w` that maximises
//! cos(w, b) − cos(w, a) + cos(w, c), the three query words left out.
//!
//! Questions share their words, so one product of the distinct query words with a block of the
//! vocabulary serves them all. It also serves many transforms of the vectors, because each changes
//! that product only by a term of low rank. Most questions then skip the block, since their words'
//! extreme cosines in it cannot add up to the best score so far.

use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};

use pulp::{Arch, Simd};
use rayon::prelude::*;

use super::Matrix;
use super::projection::Transform;
use super::simd::{LINE, Line, dot, product, transpose, unit_scale};

/// The answer to a question that leaves no word to choose.
pub const NO_ANSWER: u32 = u32::MAX;

/// For each transform in turn, the answer to each question among the first `candidates` rows.
/// Of equal scores the earliest row wins.
pub fn solve(
    matrix: Matrix<'_>,
    candidates: usize,
    questions: &[[u32; 3]],
    transforms: &[Transform<'_>],
) -> Vec<u32> {
    let mut query_rows = questions.as_flattened().to_vec();
    query_rows.sort_unstable();
    query_rows.dedup();
    let place = |row| query_rows.partition_point(|other| *other < row) as u32;
    let rows = query_rows.iter().flat_map(|row| matrix.row(*row as usize));
    let query_values: Vec<f32> = rows.copied().collect();
    let queries = Matrix::new(&query_values, matrix.dimension());
    let search = Search {
        vocabulary: matrix.slice(0, candidates),
        queries,
        query_rows: &query_rows,
        questions: questions.iter().map(|words| words.map(place)).collect(),
        variants: (transforms.par_iter())
            .map(|transform| Variant::new(transform, queries, &query_rows, questions.len()))
            .collect(),
        next_block: AtomicUsize::new(0),
    };
    // Blocks are taken in order: answers are mostly common words, and finding them early lets
    // the later blocks be skipped.
    rayon::broadcast(|_| search_blocks(&search));
    let bests = search.variants.iter().flat_map(|variant| &variant.bests);
    bests.map(Best::row).collect()
}

struct Search<'a> {
    vocabulary: Matrix<'a>,
    queries: Matrix<'a>,
    query_rows: &'a [u32],
    /// As places in `queries`.
    questions: Vec<[u32; 3]>,
    variants: Vec<Variant<'a>>,
    next_block: AtomicUsize,
}

/// The queries' side of one transform.
///
/// With q′ = s·q + c(q)·U and likewise w′, the new product is
/// q′·w′ = s(q)·s(w)·(q·w) + s(q)·(Uq)·c(w) + c(q)·(Uw′).
struct Variant<'a> {
    transform: &'a Transform<'a>,
    directions: Vec<&'a [f32]>,
    /// For each query: s, then s·Uq, then c, all divided by the new length.
    factors: Vec<f32>,
    /// The transformed queries, of length one.
    units: Vec<f32>,
    replaced_queries: Vec<usize>,
    bests: Vec<Best>,
}

impl<'a> Variant<'a> {
    fn new(transform: &'a Transform<'a>, queries: Matrix<'_>, rows: &[u32], asked: usize) -> Self {
        let directions = transform.directions();
        let mut variant = Self {
            transform,
            factors: vec![0.0; queries.len() * (1 + 2 * directions.len())],
            directions,
            units: queries.values().to_vec(),
            replaced_queries: Vec::new(),
            bests: (0..asked).map(|_| Best::none()).collect(),
        };
        move_queries(&mut variant, queries, rows);
        variant
    }
}

#[pulp::with_simd(move_queries = Arch::new())]
#[inline(always)]
fn move_queries_with<'a, 'b, S: Simd>(
    simd: S,
    variant: &'b mut Variant<'a>,
    queries: Matrix<'b>,
    rows: &'b [u32],
) {
    let rank = variant.directions.len();
    let units = variant.units.chunks_exact_mut(queries.dimension());
    let factors = variant.factors.chunks_exact_mut(1 + 2 * rank);
    for (query, (unit, factors)) in units.zip(factors).enumerate() {
        if let Some(replacement) = variant.transform.replacement(rows[query] as usize) {
            unit.copy_from_slice(replacement);
            variant.replaced_queries.push(query);
        } else {
            factors[0] = variant
                .transform
                .move_row(simd, unit, &mut factors[1 + rank..]);
            for (at, direction) in variant.directions.iter().enumerate() {
                factors[1 + at] = factors[0] * dot(simd, queries.row(query), direction);
            }
        }
        let scale = unit_scale(dot(simd, unit, unit).into()) as f32;
        for value in unit.iter_mut().chain(factors) {
            *value *= scale;
        }
    }
}

/// A score and its row in one word, ordered so that the larger is the better answer.
struct Best(AtomicU64);

impl Best {
    /// Makes every score positive, so that its bits sort as it does.
    const LIFT: f32 = 4.0;

    fn none() -> Self {
        Self(AtomicU64::new(0))
    }

    #[inline(always)]
    fn might_lose_to(&self, score: f32) -> bool {
        score + Self::LIFT >= f32::from_bits((self.0.load(Relaxed) >> 32) as u32)
    }

    fn offer(&self, score: f32, row: u32) {
        let packed = u64::from((score + Self::LIFT).to_bits()) << 32 | u64::from(!row);
        self.0.fetch_max(packed, Relaxed);
    }

    fn row(&self) -> u32 {
        !(self.0.load(Relaxed) as u32)
    }
}

/// One thread's view of the block in hand, under the transform in hand.
struct Block {
    start: usize,
    words: usize,
    /// The words' side of the new product: s, then c, then Uw′, all divided by the new length.
    factors: Vec<Line>,
    /// The transformed words, and what makes each a unit vector.
    moved: Vec<f32>,
    scales: Line,
    replaced_words: Vec<usize>,
    cosines: Vec<Line>,
    /// Each query's lowest and highest cosine.
    extremes: Vec<[f32; 2]>,
    open_questions: Vec<u32>,
}

#[pulp::with_simd(search_blocks = Arch::new())]
#[inline(always)]
fn search_blocks_with<'a, S: Simd>(simd: S, search: &'a Search<'a>) {
    let (vocabulary, queries) = (search.vocabulary, search.queries);
    let mut panel = vec![Line::ZERO; vocabulary.dimension()];
    let mut products = vec![Line::ZERO; queries.len()];
    let mut block = Block {
        start: 0,
        words: 0,
        factors: Vec::new(),
        moved: Vec::new(),
        scales: Line::ZERO,
        replaced_words: Vec::new(),
        cosines: products.clone(),
        extremes: vec![[0.0; 2]; queries.len()],
        open_questions: vec![0; search.questions.len()],
    };
    loop {
        block.start = search.next_block.fetch_add(LINE, Relaxed);
        if block.start >= vocabulary.len() {
            return;
        }
        let words = vocabulary.slice(block.start, LINE);
        block.words = words.len();
        transpose(words, &mut panel);
        product(simd, queries, &panel, &mut products);
        for variant in &search.variants {
            block.move_words(simd, variant, words);
            block.update_cosines(simd, variant, &products);
            block.patch_replaced(simd, variant, words.dimension());
            block.answer(simd, search, &variant.bests);
        }
    }
}

impl Block {
    #[inline(always)]
    fn move_words<S: Simd>(&mut self, simd: S, variant: &Variant<'_>, words: Matrix<'_>) {
        let rank = variant.directions.len();
        let mut coefficients = vec![0.0; rank];
        self.factors.clear();
        self.factors.resize(1 + 2 * rank, Line::ZERO);
        self.moved.clear();
        self.moved.extend_from_slice(words.values());
        self.replaced_words.clear();
        for (word, row) in self.moved.chunks_exact_mut(words.dimension()).enumerate() {
            if let Some(replacement) = variant.transform.replacement(self.start + word) {
                row.copy_from_slice(replacement);
                self.replaced_words.push(word);
            } else {
                self.factors[0].0[word] = variant.transform.move_row(simd, row, &mut coefficients);
                for (at, coefficient) in coefficients.iter().enumerate() {
                    self.factors[1 + at].0[word] = *coefficient;
                }
            }
        }
        for (word, row) in self.moved.chunks_exact(words.dimension()).enumerate() {
            self.scales.0[word] = dot(simd, row, row);
            for (at, direction) in variant.directions.iter().enumerate() {
                self.factors[1 + rank + at].0[word] = dot(simd, row, direction);
            }
        }
        for scale in &mut self.scales.0 {
            *scale = unit_scale((*scale).into()) as f32;
        }
        for line in &mut self.factors {
            for (value, scale) in line.0.iter_mut().zip(&self.scales.0) {
                *value *= scale;
            }
        }
    }

    #[inline(always)]
    fn update_cosines<S: Simd>(&mut self, simd: S, variant: &Variant<'_>, products: &[Line]) {
        /// The registers that are summed side by side; every instruction set has twice as many.
        const WIDTH: usize = 8;
        let query_factors = variant.factors.chunks_exact(self.factors.len());
        let outputs = self.cosines.iter_mut().zip(&mut self.extremes);
        for ((old, factors), (cosines, extremes)) in products.iter().zip(query_factors).zip(outputs)
        {
            let parts = cosines.registers_mut::<S>().as_chunks_mut::<WIDTH>().0;
            for (part, output) in parts.iter_mut().enumerate() {
                let mut sums = old.registers::<S>().as_chunks::<WIDTH>().0[part];
                let scales = &self.factors[0].registers::<S>().as_chunks::<WIDTH>().0[part];
                let factor = simd.splat_f32s(factors[0]);
                for (sum, scale) in sums.iter_mut().zip(scales) {
                    *sum = simd.mul_f32s(simd.mul_f32s(*sum, *scale), factor);
                }
                for (factor, line) in factors[1..].iter().zip(&self.factors[1..]) {
                    let factor = simd.splat_f32s(*factor);
                    let values = &line.registers::<S>().as_chunks::<WIDTH>().0[part];
                    for (sum, value) in sums.iter_mut().zip(values) {
                        *sum = simd.mul_add_e_f32s(factor, *value, *sum);
                    }
                }
                *output = sums;
            }
            *extremes = extremes_of(simd, cosines);
        }
    }

    /// A replaced vector is no low-rank change of the old one, so its cosines are computed afresh.
    #[inline(always)]
    fn patch_replaced<S: Simd>(&mut self, simd: S, variant: &Variant<'_>, dimension: usize) {
        let units = Matrix::new(&variant.units, dimension);
        let moved = Matrix::new(&self.moved, dimension);
        for &query in &variant.replaced_queries {
            for (word, row) in moved.rows().enumerate() {
                self.cosines[query].0[word] =
                    dot(simd, units.row(query), row) * self.scales.0[word];
            }
            self.extremes[query] = extremes_of(simd, &self.cosines[query]);
        }
        for &word in &self.replaced_words {
            for (query, unit) in units.rows().enumerate() {
                let cosine = dot(simd, unit, moved.row(word)) * self.scales.0[word];
                let [lowest, highest] = self.extremes[query];
                self.cosines[query].0[word] = cosine;
                self.extremes[query] = [lowest.min(cosine), highest.max(cosine)];
            }
        }
    }

    #[inline(always)]
    fn answer<S: Simd>(&mut self, simd: S, search: &Search<'_>, bests: &[Best]) {
        // Listing the open questions first keeps an unpredictable branch out of this loop.
        let mut open = 0;
        for (question, (words, best)) in search.questions.iter().zip(bests).enumerate() {
            let [a, b, c] = words.map(|query| self.extremes[query as usize]);
            self.open_questions[open] = question as u32;
            open += usize::from(best.might_lose_to(b[1] - a[0] + c[1]));
        }
        for &question in &self.open_questions[..open] {
            let (words, best) = (
                search.questions[question as usize],
                &bests[question as usize],
            );
            let [a, b, c] = words.map(|query| &self.cosines[query as usize]);
            let mut highest = simd.splat_f32s(f32::MIN);
            let differences = a.registers::<S>().iter().zip(b.registers::<S>());
            for ((a, b), c) in differences.zip(c.registers::<S>()) {
                highest = simd.max_f32s(highest, simd.add_f32s(simd.sub_f32s(*b, *a), *c));
            }
            if !best.might_lose_to(simd.reduce_max_f32s(highest)) {
                continue;
            }
            let asked = words.map(|query| search.query_rows[query as usize]);
            for word in 0..self.words {
                let (score, row) = (
                    b.0[word] - a.0[word] + c.0[word],
                    (self.start + word) as u32,
                );
                if best.might_lose_to(score) && !asked.contains(&row) {
                    best.offer(score, row);
                }
            }
        }
    }
}

#[inline(always)]
fn extremes_of<S: Simd>(simd: S, line: &Line) -> [f32; 2] {
    let registers = line.registers::<S>();
    let (mut lowest, mut highest) = (registers[0], registers[0]);
    for values in &registers[1..] {
        lowest = simd.min_f32s(lowest, *values);
        highest = simd.max_f32s(highest, *values);
    }
    [simd.reduce_min_f32s(lowest), simd.reduce_max_f32s(highest)]
}
