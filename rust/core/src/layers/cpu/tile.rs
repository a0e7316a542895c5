//! The innermost loop: a few rows times a panel of a few vectors of columns, summed in registers.
//!
//! Integer tiles can use Winograd's inner product, which trades a multiplication for two additions:
//!
//! ```text
//! a₀b₀ + a₁b₁ = (a₀ + b₁)(a₁ + b₀) − a₀a₁ − b₀b₁
//! ```
//!
//! The last two terms belong to a row alone and a column alone, so the caller finds them once with
//! [`Tile::excess`]. It pays on CPUs whose adders would otherwise stand idle. All sums wrap, so the
//! result is exact.

use std::array::from_fn;

use crate::layers::Word;

/// Rows of words, `stride` apart.
#[derive(Clone, Copy, Debug)]
pub struct Grid<'a> {
    /// The words from the first row's start on.
    pub words: &'a [Word],
    /// The distance from one row's start to the next's.
    pub stride: usize,
    /// The number of rows.
    pub height: usize,
    /// The words in each row.
    pub width: usize,
}

impl Grid<'_> {
    /// Whether each row can be read up to `width`.
    #[inline(always)]
    pub(super) fn holds(&self, width: usize) -> bool {
        fits(self.words.len(), self.stride, self.height, width)
    }
}

/// Whether `len` words hold `height` rows of `width`, `stride` apart.
#[inline(always)]
pub(super) fn fits(len: usize, stride: usize, height: usize, width: usize) -> bool {
    height == 0 || (height - 1).saturating_mul(stride).saturating_add(width) <= len
}

/// The checked arguments of [`Tile::multiply`].
pub(super) struct Operands<'a> {
    rows: Grid<'a>,
    panel: Grid<'a>,
    sums: &'a mut [Word],
    sums_stride: usize,
}

/// The tile of one instruction set for one format.
#[derive(Clone, Copy, Debug)]
pub struct Tile {
    /// The most rows that it takes.
    pub rows: usize,
    /// The words in a vector.
    pub lanes: usize,
    /// The words of depth that it takes at a time. With 2 or 3, the first two go through Winograd's
    /// inner product, and a third keeps the multipliers busy while the adders work on those.
    pub step: usize,
    /// The loops for one vector of columns, for two, and so on.
    pub(super) loops: &'static [unsafe fn(Operands<'_>)],
}

impl Tile {
    /// The most columns that it takes.
    #[inline(always)]
    pub fn columns(&self) -> usize {
        self.lanes * self.loops.len()
    }

    /// Writes the product of `rows` and `panel` to `sums`, a row every `sums_stride` words.
    ///
    /// It works on whole vectors and whole tiles, so `panel` and `sums` must have room for those.
    /// What it leaves in the spare places means nothing.
    #[inline(always)]
    pub fn multiply(&self, rows: Grid<'_>, panel: Grid<'_>, sums: &mut [Word], sums_stride: usize) {
        let vectors = (panel.width + self.lanes - 1) >> self.lanes.trailing_zeros();
        let width = vectors * self.lanes;
        assert!((1..=self.rows).contains(&rows.height) && rows.width == panel.height);
        assert!(rows.holds(rows.width) && panel.holds(width));
        assert!(fits(sums.len(), sums_stride, self.rows, width));
        // SAFETY: a tile is reached only through a variant, which exists only if the CPU has its
        // instructions. The assertions cover all that the loop reads and writes.
        unsafe {
            self.loops[vectors - 1](Operands {
                rows,
                panel,
                sums,
                sums_stride,
            })
        }
    }

    /// What Winograd's inner product adds to every sum in which these int16 values take part.
    #[inline(always)]
    pub fn excess(&self, words: &[Word]) -> Word {
        if self.step == 1 {
            return 0;
        }
        // Multiplying all neighbours, and then keeping the wanted lanes, needs no shuffles. Each
        // lane keeps its place in the step because their number is a multiple of every step.
        const LANES: usize = 48;
        let (firsts, seconds) = (words, words.get(1..).unwrap_or_default());
        let mut sums: [Word; LANES] = [0; LANES];
        for (firsts, seconds) in firsts.chunks(LANES).zip(seconds.chunks(LANES)) {
            if let (Some(a), Some(b)) = (
                firsts.first_chunk::<LANES>(),
                seconds.first_chunk::<LANES>(),
            ) {
                for lane in 0..LANES {
                    sums[lane] = sums[lane].wrapping_add(dot_pair(a[lane], b[lane]));
                }
            } else {
                for ((sum, a), b) in sums.iter_mut().zip(firsts).zip(seconds) {
                    *sum = sum.wrapping_add(dot_pair(*a, *b));
                }
            }
        }
        sums.into_iter()
            .step_by(self.step)
            .fold(0, Word::wrapping_add)
    }
}

/// The dot product of two pairs of int16 values, wrapped to 32 bits.
#[inline(always)]
fn dot_pair(a: Word, b: Word) -> Word {
    let product = |a: Word, b: Word| (i32::from(a as i16) * i32::from(b as i16)).cast_unsigned();
    product(a, b).wrapping_add(product(a >> 16, b >> 16))
}

/// The operations of a tile's loop.
///
/// Every method is unsafe because it needs the instructions of its implementation, and its pointer
/// to be valid for the words that it reads or writes.
pub(super) trait Arithmetic {
    /// A register of words.
    type Vector: Copy;
    /// The running sums of as many columns.
    type Sums: Copy;
    /// The words in a vector, a power of two.
    const LANES: usize = size_of::<Self::Vector>() / size_of::<Word>();

    /// Sums of nothing.
    unsafe fn zero() -> Self::Sums;
    /// A vector of copies of one word.
    unsafe fn splat(word: *const Word) -> Self::Vector;
    /// Adds to each sum the dot product of the values in its word of `a` and of `b`.
    unsafe fn multiply_add(sums: Self::Sums, a: Self::Vector, b: Self::Vector) -> Self::Sums;
    /// Adds value to value. Only a tile whose step is above 1 uses it.
    unsafe fn add(_a: Self::Vector, _b: Self::Vector) -> Self::Vector {
        unreachable!("this arithmetic has no Winograd tile")
    }
    /// One word for each column.
    unsafe fn total(sums: Self::Sums) -> Self::Vector;
}

/// The loop of every tile. Depth past the last whole step is ignored.
///
/// # Safety
///
/// The CPU must have the instructions of `A`. The operands must hold at least one row, `VECTORS`
/// vectors in each row of the panel, and room for `ROWS` rows of as many sums.
#[inline(always)]
pub(super) unsafe fn run<
    A: Arithmetic,
    const ROWS: usize,
    const VECTORS: usize,
    const STEP: usize,
>(
    Operands {
        rows,
        panel,
        sums: output,
        sums_stride,
    }: Operands<'_>,
) {
    // Missing rows repeat the last, which costs less than a loop for each height would.
    let starts: [*const Word; ROWS] = from_fn(|row| {
        rows.words
            .as_ptr()
            .wrapping_add(row.min(rows.height - 1) * rows.stride)
    });
    let steps = rows.width / STEP;
    // Winograd's tile for AVX2 is so small that the loop's own instructions count, so it takes two
    // steps to a turn.
    let doubled = if STEP == 2 { steps / 2 } else { 0 };
    // SAFETY: the caller vouches for the instructions and the sizes. No step reaches past
    // `rows.width`, which is also the panel's height.
    unsafe {
        let mut sums = [[A::zero(); VECTORS]; ROWS];
        for turn in 0..doubled {
            add_step::<A, ROWS, VECTORS, STEP>(&mut sums, starts, panel, 2 * turn * STEP);
            add_step::<A, ROWS, VECTORS, STEP>(&mut sums, starts, panel, (2 * turn + 1) * STEP);
        }
        for step in 2 * doubled..steps {
            add_step::<A, ROWS, VECTORS, STEP>(&mut sums, starts, panel, step * STEP);
        }
        for (row, sums) in sums.into_iter().enumerate() {
            let output = output
                .as_mut_ptr()
                .add(row * sums_stride)
                .cast::<A::Vector>();
            for (v, sum) in sums.into_iter().enumerate() {
                output.add(v).write_unaligned(A::total(sum));
            }
        }
    }
}

/// Adds the products of `STEP` words of the depth, from `at` on.
///
/// # Safety
///
/// As for [`run`], and the rows at `starts` and the panel must reach that deep.
#[inline(always)]
unsafe fn add_step<A: Arithmetic, const ROWS: usize, const VECTORS: usize, const STEP: usize>(
    sums: &mut [[A::Sums; VECTORS]; ROWS],
    starts: [*const Word; ROWS],
    panel: Grid<'_>,
    at: usize,
) {
    // SAFETY: the caller vouches for the instructions and for all that is read.
    unsafe {
        let line = |depth: usize| {
            panel
                .words
                .as_ptr()
                .add(depth * panel.stride)
                .cast::<[A::Vector; VECTORS]>()
        };
        if STEP > 1 {
            let (b0, b1) = (line(at).read_unaligned(), line(at + 1).read_unaligned());
            for (sums, start) in sums.iter_mut().zip(starts) {
                let (a0, a1) = (A::splat(start.add(at)), A::splat(start.add(at + 1)));
                for (v, sum) in sums.iter_mut().enumerate() {
                    *sum = A::multiply_add(*sum, A::add(a0, b1[v]), A::add(a1, b0[v]));
                }
            }
        }
        if STEP != 2 {
            let at = at + STEP - 1;
            let b = line(at).read_unaligned();
            for (sums, start) in sums.iter_mut().zip(starts) {
                let a = A::splat(start.add(at));
                for (v, sum) in sums.iter_mut().enumerate() {
                    *sum = A::multiply_add(*sum, a, b[v]);
                }
            }
        }
    }
}

/// Makes a [`Tile`] whose loops are compiled with the given target features.
macro_rules! tile {
    ($arithmetic:ty, rows: $rows:literal, vectors: [$($vectors:literal),+], step: $step:literal $(, features: $features:literal)?) => {{
        use $crate::layers::cpu::tile::{Arithmetic, Operands, Tile, run};
        $(#[target_feature(enable = $features)])?
        unsafe fn tile_loop<const VECTORS: usize>(operands: Operands<'_>) {
            // SAFETY: `Tile::multiply`, the only caller, checks the operands against these sizes.
            unsafe { run::<$arithmetic, $rows, VECTORS, $step>(operands) }
        }
        Tile {
            rows: $rows,
            lanes: <$arithmetic as Arithmetic>::LANES,
            step: $step,
            loops: &[$(tile_loop::<$vectors>),+],
        }
    }};
}
pub(super) use tile;
