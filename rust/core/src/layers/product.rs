//! The loops around the tile, for both formats: blocking, edges, threads and the epilogue.
//!
//! A block of weights stays in the second-level cache while every row passes over it. How the depth
//! is cut depends on nothing but the depth, so a row's result does not depend on the other rows or
//! on the threads.

use std::marker::PhantomData;
use std::ops::Range;

use pulp::bytemuck::{cast_slice, cast_slice_mut};
use pulp::{Arch, Simd};

use super::buffer::Scratch;
use super::cpu::{Grid, Tile};
use super::{Activation, Threads, Word, parts};

/// 288 KiB, which fits the second-level cache of most CPUs beside the rows.
const BLOCK_WORDS: usize = 72 * 1024;
/// Deep blocks are faster than wide ones, because fewer partial sums go through memory.
const MAX_BLOCK_DEPTH: usize = 1536;
/// A multiple of every tile's columns.
const MAX_BLOCK_COLUMNS: usize = 192;
/// Blocks start on a cache line and on a step of every tile.
const DEPTH_MULTIPLE: usize = 48;

/// What follows a product: `activation(product + bias) + residual`.
#[derive(Clone, Copy, Debug, Default)]
pub struct Epilogue<'a> {
    /// One value for each output.
    pub bias: Option<&'a [f32]>,
    /// The function of each biased output.
    pub activation: Activation,
    /// One value for each output of each row.
    pub residual: Option<&'a [f32]>,
}

/// The weights of some outputs, over some words of the depth.
#[derive(Clone, Debug)]
pub struct Block {
    /// The outputs. They start at a multiple of the tile's columns.
    pub columns: Range<usize>,
    /// The words.
    pub depth: Range<usize>,
}

/// What sets one format's product apart.
pub trait Product: Sync {
    /// The tile that multiplies its words.
    fn tile(&self) -> &Tile;
    /// The inputs. Their width is a multiple of the tile's step.
    fn rows(&self) -> Grid<'_>;
    /// The number of outputs.
    fn columns(&self) -> usize;
    /// A block as panels, and the distance from one to the next. A panel holds, for each word of
    /// the depth, that word for each of the tile's columns.
    fn panels<'a>(&'a self, block: &Block, scratch: &'a mut Scratch) -> (&'a [Word], usize);
    /// Adds the sums over two parts of the depth.
    fn add(a: Word, b: Word) -> Word;
    /// Turns a row's sums over the whole depth into floats.
    fn finish(&self, row: usize, columns: Range<usize>, sums: &mut [Word]);
}

/// Fills `output` with a row of results for each row of inputs.
pub fn multiply(
    product: &impl Product,
    arch: Arch,
    epilogue: Epilogue<'_>,
    output: &mut [f32],
    threads: Threads,
) {
    let (rows, columns) = (product.rows().height, product.columns());
    assert_eq!(output.len(), rows * columns);
    assert!(epilogue.bias.is_none_or(|bias| bias.len() == columns));
    assert!(
        epilogue
            .residual
            .is_none_or(|residual| residual.len() == output.len())
    );
    if rows == 0 {
        return;
    }
    let output = SharedOutput {
        start: output.as_mut_ptr(),
        columns,
        lifetime: PhantomData,
    };
    let (tile, depth) = (product.tile(), product.rows().width);
    let block_depth = depth
        .div_ceil(depth.div_ceil(MAX_BLOCK_DEPTH))
        .next_multiple_of(DEPTH_MULTIPLE);
    let block_columns = (BLOCK_WORDS / block_depth / tile.columns()).max(1) * tile.columns();
    let block_columns = block_columns.min(MAX_BLOCK_COLUMNS);
    // Several shares for each thread even out their speeds. Columns are shared out first, because
    // each share of the rows has to fetch the same weights again.
    let shares = if threads.count() > 1 {
        4 * threads.count()
    } else {
        1
    };
    let blocks = columns.div_ceil(block_columns);
    let share_columns = (blocks / shares).max(1) * block_columns;
    let share_rows = rows
        .div_ceil(tile.rows)
        .div_ceil(shares.div_ceil(blocks))
        .max(8)
        * tile.rows;
    let tasks = parts(0..columns, share_columns).flat_map(|columns| {
        parts(0..rows, share_rows).map(move |rows| Task {
            product,
            epilogue,
            output,
            rows,
            columns: columns.clone(),
            block_columns,
            block_depth,
        })
    });
    threads.for_each(tasks, |task| arch.dispatch(task));
}

/// The output, of which each task writes its own rectangle.
#[derive(Clone, Copy)]
struct SharedOutput<'a> {
    start: *mut f32,
    columns: usize,
    lifetime: PhantomData<&'a [f32]>,
}

// SAFETY: it stands for an exclusive borrow of floats, and no two tasks touch the same one.
unsafe impl Send for SharedOutput<'_> {}

/// A rectangle of the output. Those of one product lie inside its output and do not overlap.
struct Task<'a, P> {
    product: &'a P,
    epilogue: Epilogue<'a>,
    output: SharedOutput<'a>,
    rows: Range<usize>,
    columns: Range<usize>,
    block_columns: usize,
    block_depth: usize,
}

impl<P: Product> pulp::WithSimd for Task<'_, P> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let (tile, inputs) = (self.product.tile(), self.product.rows());
        let blocks = parts(self.columns.clone(), self.block_columns).flat_map(|columns| {
            parts(0..inputs.width, self.block_depth).map(move |depth| Block {
                columns: columns.clone(),
                depth,
            })
        });
        let (mut panels, mut sums) = (Scratch::new(), Scratch::new());
        let sums = sums.first(tile.rows * MAX_BLOCK_COLUMNS);
        for block in blocks {
            let (panels, panel_len) = self.product.panels(&block, &mut panels);
            for rows in parts(self.rows.clone(), tile.rows) {
                let inputs = Grid {
                    words: &inputs.words[rows.start * inputs.stride + block.depth.start..],
                    stride: inputs.stride,
                    height: rows.len(),
                    width: block.depth.len(),
                };
                for (number, columns) in parts(0..block.columns.len(), tile.columns()).enumerate() {
                    let panel = Grid {
                        words: &panels[number * panel_len..],
                        stride: tile.columns(),
                        height: block.depth.len(),
                        width: columns.len(),
                    };
                    tile.multiply(inputs, panel, &mut sums[columns.start..], MAX_BLOCK_COLUMNS);
                }
                for (row, sums) in rows.zip(sums.chunks_exact_mut(MAX_BLOCK_COLUMNS)) {
                    self.deliver(simd, row, &block, &mut sums[..block.columns.len()]);
                }
            }
        }
    }
}

impl<P: Product> Task<'_, P> {
    /// Adds a row's sums to those of the earlier blocks, which wait in the output.
    #[inline(always)]
    fn deliver<S: Simd>(&self, simd: S, row: usize, block: &Block, sums: &mut [Word]) {
        let start = row * self.output.columns + block.columns.start;
        // SAFETY: the row and the block's columns lie in this task's rectangle.
        let output =
            unsafe { std::slice::from_raw_parts_mut(self.output.start.add(start), sums.len()) };
        if block.depth.start > 0 {
            for (sum, earlier) in sums.iter_mut().zip(cast_slice(output)) {
                *sum = P::add(*earlier, *sum);
            }
        }
        if block.depth.end < self.product.rows().width {
            return cast_slice_mut(output).copy_from_slice(sums);
        }
        self.product.finish(row, block.columns.clone(), sums);
        const ZEROS: &[f32] = &[0.0; MAX_BLOCK_COLUMNS];
        let bias = self
            .epilogue
            .bias
            .map_or(ZEROS, |bias| &bias[block.columns.start..]);
        let residual = self
            .epilogue
            .residual
            .map_or(ZEROS, |residual| &residual[start..]);
        let operands = [
            cast_slice(sums),
            &bias[..sums.len()],
            &residual[..sums.len()],
        ];
        // Each arm is a loop of its own, with its constants in registers.
        match self.epilogue.activation {
            Activation::Identity => activate(simd, Activation::Identity, operands, output),
            Activation::Relu => activate(simd, Activation::Relu, operands, output),
            Activation::Gelu => activate(simd, Activation::Gelu, operands, output),
            Activation::GeluTanh => activate(simd, Activation::GeluTanh, operands, output),
            Activation::Silu => activate(simd, Activation::Silu, operands, output),
        }
    }
}

#[inline(always)]
fn activate<S: Simd>(
    simd: S,
    activation: Activation,
    [products, bias, residual]: [&[f32]; 3],
    output: &mut [f32],
) {
    let (output, output_tail) = S::as_mut_simd_f32s(output);
    let (products, products_tail) = S::as_simd_f32s(products);
    let (bias, bias_tail) = S::as_simd_f32s(bias);
    let (residual, residual_tail) = S::as_simd_f32s(residual);
    for (((output, product), bias), residual) in
        output.iter_mut().zip(products).zip(bias).zip(residual)
    {
        *output = simd.add_f32s(
            activation.apply(simd, simd.add_f32s(*product, *bias)),
            *residual,
        );
    }
    if !output_tail.is_empty() {
        let biased = simd.add_f32s(
            simd.partial_load_f32s(products_tail),
            simd.partial_load_f32s(bias_tail),
        );
        let result = simd.add_f32s(
            activation.apply(simd, biased),
            simd.partial_load_f32s(residual_tail),
        );
        simd.partial_store_f32s(output_tail, result);
    }
}
