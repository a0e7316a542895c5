//! Exact 3CosAdd: `a` is to `b` as `c` is to the word `w` that maximises
//! cos(w, b) − cos(w, a) + cos(w, c), the three query words left out.
//!
//! Questions share their words, so one product of the distinct query words with a block of the
//! vocabulary serves them all. It also serves many transforms of the vectors, because each changes
//! that product only by a term of low rank. Most questions then skip the block: in no lane do the
//! highest cos(w, b) − cos(w, a) and the highest cos(w, c) add up to the best score so far.

use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};

use pulp::{Arch, Simd};
use rayon::prelude::*;

use super::Matrix;
use super::low_rank::{Block, LowRank};
use super::projection::Transform;
use super::simd::{LINE, Line, dot, product, unit_scale};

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
    let mut order: Vec<usize> = (0..questions.len()).collect();
    order.sort_by_key(|question| questions[*question]);
    let sorted: Vec<[u32; 3]> = order.iter().map(|at| questions[*at].map(place)).collect();
    let search = Search {
        vocabulary: matrix.slice(0, candidates),
        queries,
        query_rows: &query_rows,
        relations: (sorted.chunk_by(|one, other| one[..2] == other[..2]))
            .map(|same| Relation {
                a: same[0][0],
                b: same[0][1],
                questions: same.len(),
            })
            .collect(),
        subjects: sorted.iter().map(|words| words[2]).collect(),
        variants: (transforms.par_iter())
            .map(|transform| Variant::new(transform, queries, &query_rows, questions.len()))
            .collect(),
        next_block: AtomicUsize::new(0),
    };
    // Blocks are taken in order: answers are mostly common words, and finding them early lets
    // the later blocks be skipped.
    rayon::broadcast(|_| search_blocks(&search));
    let mut answers = vec![NO_ANSWER; transforms.len() * questions.len()];
    for (number, variant) in search.variants.iter().enumerate() {
        for (question, best) in order.iter().zip(&variant.bests) {
            answers[number * questions.len() + question] = best.row();
        }
    }
    answers
}

struct Search<'a> {
    vocabulary: Matrix<'a>,
    queries: Matrix<'a>,
    query_rows: &'a [u32],
    relations: Vec<Relation>,
    /// Each question's `c`, as a place in `queries`, relation after relation.
    subjects: Vec<u32>,
    variants: Vec<Variant<'a>>,
    next_block: AtomicUsize,
}

/// The `a` and `b`, as places among the queries, of some consecutive questions.
struct Relation {
    a: u32,
    b: u32,
    questions: usize,
}

/// The queries' side of one transform.
///
/// With q′ = s·q + c(q)·U and likewise w′, the new product is
/// q′·w′ = s(q)·s(w)·(q·w) + s(q)·(Uq)·c(w) + c(q)·(Uw′).
struct Variant<'a> {
    change: LowRank<'a>,
    /// For each query: s, then s·Uq, then c, all divided by the new length.
    factors: Vec<f32>,
    /// The transformed queries, of length one.
    units: Vec<f32>,
    /// A replaced query is no low-rank change of the old one, and needs a product of its own.
    replaced_queries: Vec<usize>,
    replacements: Vec<f32>,
    bests: Vec<Best>,
}

impl<'a> Variant<'a> {
    fn new(transform: &'a Transform<'a>, queries: Matrix<'_>, rows: &[u32], asked: usize) -> Self {
        let change = LowRank::new(transform);
        let mut variant = Self {
            factors: vec![0.0; queries.len() * (1 + 2 * change.directions().len())],
            change,
            units: queries.values().to_vec(),
            replaced_queries: Vec::new(),
            replacements: Vec::new(),
            bests: (0..asked).map(|_| Best::none()).collect(),
        };
        move_queries(&mut variant, queries, rows);
        if transform.replaced_rows.is_empty() {
            variant.units = Vec::new();
        }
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
    let (transform, directions) = (variant.change.transform, variant.change.directions());
    let units = variant.units.chunks_exact_mut(queries.dimension());
    let factors = variant.factors.chunks_exact_mut(1 + 2 * directions.len());
    for (query, (unit, factors)) in units.zip(factors).enumerate() {
        let replacement = transform.replacement(rows[query] as usize);
        factors[0] = if let Some(replacement) = replacement {
            unit.copy_from_slice(replacement);
            variant.replaced_queries.push(query);
            variant.replacements.extend_from_slice(replacement);
            1.0
        } else {
            transform.move_row(simd, unit, &mut factors[1 + directions.len()..])
        };
        let source = replacement.unwrap_or(queries.row(query));
        for (at, direction) in directions.rows().enumerate() {
            factors[1 + at] = factors[0] * dot(simd, source, direction);
        }
        let scale = unit_scale(dot(simd, unit, unit).into()) as f32;
        for value in unit.iter_mut().chain(factors) {
            *value *= scale;
        }
    }
}

/// Added to every score to make it positive, so that its bits sort as it does.
const LIFT: f32 = 3.5;

/// A score and its row in one word, ordered so that the larger is the better answer.
struct Best(AtomicU64);

impl Best {
    fn none() -> Self {
        Self(AtomicU64::new(0))
    }

    #[inline(always)]
    fn score(&self) -> f32 {
        f32::from_bits((self.0.load(Relaxed) >> 32) as u32)
    }

    #[inline(always)]
    fn might_lose_to<S: Simd>(&self, simd: S, scores: S::f32s) -> bool {
        let reaches = simd.greater_than_or_equal_f32s(scores, simd.splat_f32s(self.score()));
        simd.first_true_m32s(reaches) < S::F32_LANES
    }

    /// Offers the best of the block's words that are not `asked`.
    #[inline(always)]
    fn offer<S: Simd>(&self, simd: S, mut scores: Line, block: &Block<'_>, asked: [u32; 3]) {
        scores.0[block.words.len()..].fill(-1.0);
        for row in asked {
            if let Some(score) = scores.0.get_mut((row as usize).wrapping_sub(block.start)) {
                *score = -1.0;
            }
        }
        let highest = simd.reduce_max_f32s(highest_of(simd, &scores));
        if highest >= self.score() {
            let word = scores
                .0
                .iter()
                .take_while(|score| **score < highest)
                .count();
            let row = (block.start + word) as u32;
            self.0.fetch_max(
                u64::from(highest.to_bits()) << 32 | u64::from(!row),
                Relaxed,
            );
        }
    }

    fn row(&self) -> u32 {
        !(self.0.load(Relaxed) as u32)
    }
}

#[pulp::with_simd(search_blocks = Arch::new())]
#[inline(always)]
fn search_blocks_with<'a, S: Simd>(simd: S, search: &'a Search<'a>) {
    let (vocabulary, queries) = (search.vocabulary, search.queries);
    let (mut block, mut factors) = (Block::empty(vocabulary), Vec::new());
    let (mut products, mut own_products) = (vec![Line::ZERO; queries.len()], Vec::new());
    let mut cosines = Cosines::<S> {
        lines: products.clone(),
        highest: vec![simd.splat_f32s(0.0); queries.len()],
    };
    loop {
        let start = search.next_block.fetch_add(LINE, Relaxed);
        if start >= vocabulary.len() {
            return;
        }
        block.load(simd, vocabulary, start);
        product(simd, queries, &block.panel, &mut products);
        for variant in &search.variants {
            variant.change.follow(simd, &block, &mut factors);
            for (query, old) in products.iter().enumerate() {
                cosines.update(simd, query, old, variant, &factors);
            }
            let replacements = Matrix::new(&variant.replacements, queries.dimension());
            own_products.resize(replacements.len(), Line::ZERO);
            product(simd, replacements, &block.panel, &mut own_products);
            for (query, own) in variant.replaced_queries.iter().zip(&own_products) {
                cosines.update(simd, *query, own, variant, &factors);
            }
            cosines.patch_replaced_words(simd, variant, &block);
            cosines.answer(simd, search, &block, &variant.bests);
        }
    }
}

/// The queries' cosines with the block in hand, under the transform in hand.
struct Cosines<S: Simd> {
    lines: Vec<Line>,
    /// Each line's highest value in each lane.
    highest: Vec<S::f32s>,
}

impl<S: Simd> Cosines<S> {
    #[inline(always)]
    fn update(&mut self, simd: S, query: usize, old: &Line, variant: &Variant<'_>, words: &[Line]) {
        /// The registers that are summed side by side; every instruction set has twice as many.
        const WIDTH: usize = 8;
        let factors = &variant.factors[query * words.len()..][..words.len()];
        let parts = self.lines[query]
            .registers_mut::<S>()
            .as_chunks_mut::<WIDTH>()
            .0;
        for (part, output) in parts.iter_mut().enumerate() {
            let mut sums = old.registers::<S>().as_chunks::<WIDTH>().0[part];
            let scales = &words[0].registers::<S>().as_chunks::<WIDTH>().0[part];
            let factor = simd.splat_f32s(factors[0]);
            for (sum, scale) in sums.iter_mut().zip(scales) {
                *sum = simd.mul_f32s(simd.mul_f32s(*sum, *scale), factor);
            }
            for (factor, line) in factors[1..].iter().zip(&words[1..]) {
                let factor = simd.splat_f32s(*factor);
                let values = &line.registers::<S>().as_chunks::<WIDTH>().0[part];
                for (sum, value) in sums.iter_mut().zip(values) {
                    *sum = simd.mul_add_e_f32s(factor, *value, *sum);
                }
            }
            *output = sums;
        }
        self.highest[query] = highest_of(simd, &self.lines[query]);
    }

    #[inline(always)]
    fn patch_replaced_words(&mut self, simd: S, variant: &Variant<'_>, block: &Block<'_>) {
        let mut patched = false;
        for (word, vector) in variant.change.replaced(block) {
            let scale = unit_scale(dot(simd, vector, vector).into()) as f32;
            for (line, unit) in self
                .lines
                .iter_mut()
                .zip(variant.units.chunks(vector.len()))
            {
                line.0[word] = dot(simd, unit, vector) * scale;
            }
            patched = true;
        }
        if patched {
            for (highest, line) in self.highest.iter_mut().zip(&self.lines) {
                *highest = highest_of(simd, line);
            }
        }
    }

    #[inline(always)]
    fn answer(&self, simd: S, search: &Search<'_>, block: &Block<'_>, bests: &[Best]) {
        let mut first = 0;
        for relation in &search.relations {
            let mut offsets = self.lines[relation.b as usize];
            let subtracted = self.lines[relation.a as usize].registers::<S>();
            for (offset, a) in offsets.registers_mut::<S>().iter_mut().zip(subtracted) {
                *offset = simd.add_f32s(simd.sub_f32s(*offset, *a), simd.splat_f32s(LIFT));
            }
            let highest_offsets = highest_of(simd, &offsets);
            let questions = first..first + relation.questions;
            first = questions.end;
            for (&c, best) in search.subjects[questions.clone()]
                .iter()
                .zip(&bests[questions])
            {
                let bounds = simd.add_f32s(highest_offsets, self.highest[c as usize]);
                if !best.might_lose_to(simd, bounds) {
                    continue;
                }
                let mut scores = self.lines[c as usize];
                let added = offsets.registers::<S>();
                for (score, offset) in scores.registers_mut::<S>().iter_mut().zip(added) {
                    *score = simd.add_f32s(*offset, *score);
                }
                if best.might_lose_to(simd, highest_of(simd, &scores)) {
                    let asked =
                        [relation.a, relation.b, c].map(|at| search.query_rows[at as usize]);
                    best.offer(simd, scores, block, asked);
                }
            }
        }
    }
}

#[inline(always)]
fn highest_of<S: Simd>(simd: S, line: &Line) -> S::f32s {
    let registers = line.registers::<S>();
    let mut highest = [registers[0], registers[1]];
    for pair in &registers.as_chunks::<2>().0[1..] {
        highest = [
            simd.max_f32s(highest[0], pair[0]),
            simd.max_f32s(highest[1], pair[1]),
        ];
    }
    simd.max_f32s(highest[0], highest[1])
}
