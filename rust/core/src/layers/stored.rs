//! Weights as a checkpoint stores them, read where they lie.

use std::ops::Range;

use pulp::bytemuck::{cast_slice_mut, try_cast_slice};
use pulp::{Arch, Simd};

use super::buffer::{LINE, Scratch};
use super::cpu::{Grid, prefetch, transpose};
use super::{Word, parts};

/// The type of the stored numbers, in the machine's byte order.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FloatType {
    /// IEEE single precision.
    F32,
    /// IEEE half precision.
    F16,
    /// The upper half of a single.
    Bf16,
}

impl FloatType {
    /// The bytes in one number.
    pub fn size(self) -> usize {
        if self == Self::F32 { 4 } else { 2 }
    }
}

/// Which weights lie next to each other.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Order {
    /// Those of one output, as in torch's `Linear`.
    ByOutput,
    /// Those of one input, as in GPT-2's `Conv1D`.
    ByInput,
}

/// The borrowed weights of a linear layer. Their bytes need no alignment.
#[derive(Clone, Copy, Debug)]
pub struct StoredWeights<'a> {
    bytes: &'a [u8],
    float_type: FloatType,
    pub(super) order: Order,
    pub(super) outputs: usize,
    pub(super) inputs: usize,
}

impl<'a> StoredWeights<'a> {
    /// # Panics
    ///
    /// If either size is zero, or `bytes` is not exactly that many numbers.
    pub fn new(
        bytes: &'a [u8],
        float_type: FloatType,
        order: Order,
        outputs: usize,
        inputs: usize,
    ) -> Self {
        assert!(outputs > 0 && inputs > 0);
        assert_eq!(bytes.len(), outputs * inputs * float_type.size());
        Self {
            bytes,
            float_type,
            order,
            outputs,
            inputs,
        }
    }

    /// Where these weights lie.
    fn region(&self, outputs: Range<usize>, inputs: Range<usize>) -> Region<'a> {
        let (rows, columns, width) = match self.order {
            Order::ByOutput => (outputs, inputs, self.inputs),
            Order::ByInput => (inputs, outputs, self.outputs),
        };
        let size = self.float_type.size();
        Region {
            bytes: &self.bytes[(rows.start * width + columns.start) * size..],
            stride: width * size,
            height: rows.len(),
            width: columns.len() * size,
        }
    }

    /// Writes these weights to `target` as floats in `order`, a row every `stride` words.
    pub(super) fn read(
        &self,
        arch: Arch,
        outputs: Range<usize>,
        inputs: Range<usize>,
        order: Order,
        target: &mut [Word],
        stride: usize,
    ) {
        let (region, float_type) = (self.region(outputs, inputs), self.float_type);
        if order == self.order {
            return arch.dispatch(Widen {
                region,
                float_type,
                target,
                stride,
            });
        }
        let width = region.width / float_type.size();
        if let (FloatType::F32, Ok(words)) = (float_type, try_cast_slice(region.bytes)) {
            let source = Grid {
                words,
                stride: region.stride / 4,
                height: region.height,
                width,
            };
            return transpose(arch, source, target, stride);
        }
        // A cache line's worth of rows at a time stays in the nearest cache until it is turned.
        let mut scratch = Scratch::new();
        let strip = scratch.first(LINE * width);
        for rows in parts(0..region.height, LINE) {
            let region = Region {
                bytes: &region.bytes[rows.start * region.stride..],
                height: rows.len(),
                ..region
            };
            arch.dispatch(Widen {
                region,
                float_type,
                target: strip,
                stride: width,
            });
            let source = Grid {
                words: strip,
                stride: width,
                height: rows.len(),
                width,
            };
            transpose(arch, source, &mut target[rows.start..], stride);
        }
    }
}

/// Rows of bytes, `stride` apart.
#[derive(Clone, Copy, Debug)]
struct Region<'a> {
    bytes: &'a [u8],
    stride: usize,
    height: usize,
    width: usize,
}

/// Converts the rows of a region to floats.
struct Widen<'a> {
    region: Region<'a>,
    float_type: FloatType,
    target: &'a mut [Word],
    stride: usize,
}

impl pulp::WithSimd for Widen<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, _simd: S) {
        let Self {
            region,
            float_type,
            target,
            stride,
        } = self;
        for row in 0..region.height {
            // The CPU does not foresee so many short rows.
            for line in 0..region.width.div_ceil(size_of::<[Word; LINE]>()) {
                let ahead = (row + LINE) * region.stride + line * size_of::<[Word; LINE]>();
                prefetch(region.bytes.as_ptr().wrapping_add(ahead));
            }
            let bytes = &region.bytes[row * region.stride..][..region.width];
            let floats = &mut target[row * stride..][..region.width / float_type.size()];
            let halves = bytes
                .as_chunks()
                .0
                .iter()
                .map(|half| u16::from_ne_bytes(*half));
            match float_type {
                FloatType::F32 => cast_slice_mut(floats).copy_from_slice(bytes),
                FloatType::F16 => floats
                    .iter_mut()
                    .zip(halves)
                    .for_each(|(float, half)| *float = widen_f16(half)),
                FloatType::Bf16 => floats
                    .iter_mut()
                    .zip(halves)
                    .for_each(|(float, half)| *float = Word::from(half) << 16),
            }
        }
    }
}

/// The bits of the single that equals a half. It has no branch, so that its loop is vectorised.
#[inline(always)]
fn widen_f16(half: u16) -> Word {
    const REBIAS: Word = (127 - 15) << 23;
    const SMALLEST_NORMAL: f32 = 1.0 / 16_384.0;
    let (sign, size) = (Word::from(half & 0x8000) << 16, Word::from(half & 0x7fff));
    let normal = (size << 13) + REBIAS;
    let subnormal = (f32::from_bits(normal + (1 << 23)) - SMALLEST_NORMAL).to_bits();
    let finite = if size < 0x0400 { subnormal } else { normal };
    sign | if size < 0x7c00 {
        finite
    } else {
        normal + REBIAS
    }
}
