//! Debiasing transforms. Each moves every vector within a few fixed directions.

use pulp::{Arch, Simd};
use rayon::prelude::*;

use super::Matrix;
use super::simd::{LINE, add_multiple, dot};

/// What becomes of a vector's part along a step's basis.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Rule {
    /// It is removed (linear projection).
    Remove,
    /// Its distance from the offset is damped by (1 + the length of the rest)² (partial projection).
    Damp,
    /// It is removed, and the rest is scaled to length one (hard debiasing).
    Neutralize,
}

/// Treats the part along `basis`, whose rows are orthonormal, by `rule`, and adds `offset`.
#[derive(Clone, Copy, Debug)]
pub struct Step<'a> {
    pub rule: Rule,
    pub basis: Matrix<'a>,
    pub offset: Option<&'a [f32]>,
}

/// Steps that apply in turn to every row of a matrix but those that are replaced outright.
#[derive(Clone, Debug)]
pub struct Transform<'a> {
    pub steps: Vec<Step<'a>>,
    /// In rising order.
    pub replaced_rows: &'a [u32],
    pub replacements: Matrix<'a>,
}

impl<'a> Transform<'a> {
    /// Writes the transformed rows of `input` to `output` or, without one, changes it in place.
    pub fn apply(&self, input: Option<Matrix<'_>>, output: &mut [f32]) {
        let blocks = output.par_chunks_mut(LINE * self.replacements.dimension());
        blocks.enumerate().for_each(|(block, output)| {
            let input = input.map(|input| input.slice(block * LINE, LINE));
            apply_block(self, block * LINE, input, output);
        });
    }

    /// The directions that `move_row` gives coefficients for.
    pub(super) fn directions(&self) -> Vec<&'a [f32]> {
        let of_step = |step: &Step<'a>| step.basis.rows().chain(step.offset);
        self.steps.iter().flat_map(of_step).collect()
    }

    #[inline(always)]
    pub(super) fn replacement(&self, row: usize) -> Option<&'a [f32]> {
        let at = self.replaced_rows.binary_search(&(row as u32)).ok()?;
        Some(self.replacements.row(at))
    }

    /// Runs the steps on one vector. It becomes the returned scale times its old self, plus
    /// `coefficients` times the directions.
    #[inline(always)]
    pub(super) fn move_row<S: Simd>(
        &self,
        simd: S,
        row: &mut [f32],
        coefficients: &mut [f32],
    ) -> f32 {
        let (mut scale, mut used) = (1.0, 0);
        for step in &self.steps {
            let length = if step.rule == Rule::Neutralize {
                dot(simd, row, row)
            } else {
                0.0
            };
            let along = &mut coefficients[used..][..step.basis.len()];
            for (coefficient, direction) in along.iter_mut().zip(step.basis.rows()) {
                *coefficient = -dot(simd, row, direction);
                add_multiple(simd, row, *coefficient, direction);
            }
            used += along.len();
            if let Some(offset) = step.offset {
                if step.rule == Rule::Damp {
                    let damping = (dot(simd, row, row).sqrt() + 1.0).powi(-2);
                    for (coefficient, direction) in along.iter_mut().zip(step.basis.rows()) {
                        let kept = (-*coefficient - dot(simd, offset, direction)) * damping;
                        add_multiple(simd, row, kept, direction);
                        *coefficient += kept;
                    }
                }
                add_multiple(simd, row, 1.0, offset);
                coefficients[used] = 1.0;
                used += 1;
            }
            if step.rule == Rule::Neutralize {
                // Of a vector that lay within the basis only rounding is left, not a direction.
                let rest = dot(simd, row, row);
                let factor = if rest > length * 1e-12 {
                    rest.sqrt().recip()
                } else {
                    0.0
                };
                for value in row.iter_mut().chain(&mut coefficients[..used]) {
                    *value *= factor;
                }
                scale *= factor;
            }
        }
        scale
    }
}

#[pulp::with_simd(apply_block = Arch::new())]
#[inline(always)]
fn apply_block_with<'a, S: Simd>(
    simd: S,
    transform: &'a Transform<'a>,
    start: usize,
    input: Option<Matrix<'a>>,
    output: &'a mut [f32],
) {
    let mut coefficients = vec![0.0; transform.directions().len()];
    if let Some(input) = input {
        output.copy_from_slice(input.values());
    }
    let rows = output.chunks_exact_mut(transform.replacements.dimension());
    for (number, row) in (start..).zip(rows) {
        match transform.replacement(number) {
            Some(replacement) => row.copy_from_slice(replacement),
            None => _ = transform.move_row(simd, row, &mut coefficients),
        }
    }
}
