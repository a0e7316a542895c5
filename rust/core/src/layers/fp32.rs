//! A linear layer in fp32, straight from the stored weights.

use std::ops::Range;

use pulp::bytemuck::cast_slice;

use super::buffer::{LINE, Scratch};
use super::cpu::{Grid, Tile};
use super::product::{Block, Product, multiply};
use super::{Epilogue, Order, StoredWeights, Threads, Variant, Word, parts};

/// Fills `output` with the epilogue of `inputs · weightsᵀ`, row after row.
///
/// The weights are converted a block at a time, so no copy of them is held.
///
/// # Panics
///
/// If the lengths of `inputs`, `output` and the epilogue's parts do not fit the weights.
pub fn linear_fp32(
    variant: &Variant,
    inputs: &[f32],
    weights: StoredWeights<'_>,
    epilogue: Epilogue<'_>,
    output: &mut [f32],
    threads: Threads,
) {
    assert!(inputs.len().is_multiple_of(weights.inputs));
    let product = Fp32Product {
        variant,
        inputs,
        weights,
    };
    multiply(&product, variant.arch, epilogue, output, threads);
}

struct Fp32Product<'a> {
    variant: &'a Variant,
    inputs: &'a [f32],
    weights: StoredWeights<'a>,
}

impl Product for Fp32Product<'_> {
    #[inline(always)]
    fn tile(&self) -> &Tile {
        &self.variant.fp32
    }

    #[inline(always)]
    fn rows(&self) -> Grid<'_> {
        let width = self.weights.inputs;
        Grid {
            words: cast_slice(self.inputs),
            stride: width,
            height: self.inputs.len() / width,
            width,
        }
    }

    fn columns(&self) -> usize {
        self.weights.outputs
    }

    fn panels<'a>(&'a self, block: &Block, scratch: &'a mut Scratch) -> (&'a [Word], usize) {
        let width = self.tile().columns();
        let panel_len = block.depth.len() * width;
        let panels = scratch.first(block.columns.len().div_ceil(width) * panel_len);
        // Stale words could be subnormal floats, which some CPUs multiply very slowly.
        panels[block.columns.len() / width * panel_len..].fill(0);
        // The stored rows are read a few at a time, and each from end to end.
        let strip = match self.weights.order {
            Order::ByOutput => block.depth.len(),
            Order::ByInput => LINE,
        };
        for depth in parts(block.depth.clone(), strip) {
            for (columns, panel) in
                parts(block.columns.clone(), width).zip(panels.chunks_exact_mut(panel_len))
            {
                let lines = &mut panel[(depth.start - block.depth.start) * width..];
                self.weights.read(
                    self.variant.arch,
                    columns,
                    depth.clone(),
                    Order::ByInput,
                    lines,
                    width,
                );
            }
        }
        (panels, panel_len)
    }

    #[inline(always)]
    fn add(a: Word, b: Word) -> Word {
        (f32::from_bits(a) + f32::from_bits(b)).to_bits()
    }

    #[inline(always)]
    fn finish(&self, _row: usize, _columns: Range<usize>, _sums: &mut [Word]) {}
}
