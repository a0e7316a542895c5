//! Turns rows of words into columns, which is how weights and keys become panels.

use pulp::Arch;

use super::tile::{Grid, fits};
use crate::layers::Word;

/// Writes each column of `source` as a row of `target`, a row every `stride` words.
#[inline(always)]
pub fn transpose(arch: Arch, source: Grid<'_>, target: &mut [Word], stride: usize) {
    assert!(source.holds(source.width) && fits(target.len(), stride, source.width, source.height));
    let (done_rows, done_columns) = match arch {
        #[cfg(target_arch = "x86_64")]
        // SAFETY: both tokens prove that the CPU has AVX, and the sizes were checked above.
        Arch::V3(_) | Arch::V4(_) => unsafe { transpose_whole_blocks(source, target, stride) },
        _ => (0, 0),
    };
    for row in 0..source.height {
        let start = if row < done_rows { done_columns } else { 0 };
        for column in start..source.width {
            target[column * stride + row] = source.words[row * source.stride + column];
        }
    }
}

/// Transposes blocks of 8 rows by 16 columns, and returns the rows and columns that they cover.
///
/// # Safety
///
/// The CPU must have AVX, `source` must hold its rows, and `target` as many columns.
#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx")]
unsafe fn transpose_whole_blocks(
    source: Grid<'_>,
    target: &mut [Word],
    stride: usize,
) -> (usize, usize) {
    use std::arch::x86_64::*;

    use crate::layers::buffer::LINE;
    use crate::layers::parts;

    let (rows, columns) = (source.height / 8 * 8, source.width / LINE * LINE);
    let (from, to) = (
        source.words.as_ptr().cast::<f32>(),
        target.as_mut_ptr().cast::<f32>(),
    );
    let at = |row: usize, column: usize| from.wrapping_add(row * source.stride + column);
    // In this order each cache line of either side is used up at once.
    for strip in parts(0..rows, LINE) {
        for first_column in (0..columns).step_by(LINE) {
            for row in strip.clone().step_by(8) {
                // The CPU does not foresee so many short rows.
                for offset in 0..8 {
                    super::prefetch(at(row + offset + LINE, first_column).cast());
                }
                for column in [0, 4, 8, 12].map(|offset| first_column + offset) {
                    // SAFETY: these rows and columns lie in a whole block of `source`.
                    let load = |row: usize| unsafe {
                        _mm256_loadu2_m128(at(row + 4, column), at(row, column))
                    };
                    let (a, b, c, d) = (load(row), load(row + 1), load(row + 2), load(row + 3));
                    let (ab_low, ab_high) = (_mm256_unpacklo_ps(a, b), _mm256_unpackhi_ps(a, b));
                    let (cd_low, cd_high) = (_mm256_unpacklo_ps(c, d), _mm256_unpackhi_ps(c, d));
                    let turned = [
                        _mm256_shuffle_ps::<0x44>(ab_low, cd_low),
                        _mm256_shuffle_ps::<0xEE>(ab_low, cd_low),
                        _mm256_shuffle_ps::<0x44>(ab_high, cd_high),
                        _mm256_shuffle_ps::<0xEE>(ab_high, cd_high),
                    ];
                    for (offset, words) in turned.into_iter().enumerate() {
                        // SAFETY: this is the same block's place in `target`.
                        unsafe {
                            _mm256_storeu_ps(to.add((column + offset) * stride + row), words)
                        };
                    }
                }
            }
        }
    }
    (rows, columns)
}
