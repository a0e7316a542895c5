//! The layers in which a transformer spends its time: linear layers in int16 and in fp32, attention
//! and norms.
//!
//! A linear layer is computed in [`Word`]s of 32 bits, each one float or two int16 values, so the
//! two formats share their panels, blocks and epilogue. Only the innermost tile, in `cpu`, is
//! written for each instruction set.

mod activation;
mod attention;
mod buffer;
mod cpu;
mod fp32;
mod int16;
mod norm;
mod product;
mod quantize;
mod simd;
mod stored;
#[cfg(test)]
mod tests;

use std::ops::Range;

use rayon::prelude::*;

pub use activation::Activation;
pub use attention::{Attention, Heads, Mask};
pub use cpu::Variant;
pub use fp32::linear_fp32;
pub use int16::{Int16Rows, Int16Weights};
pub use norm::Norm;
pub use product::Epilogue;
pub use stored::{FloatType, Order, StoredWeights};

/// One float, or two int16 values that are neighbours along the depth.
type Word = u32;

/// The threads that a call works on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Threads {
    /// The calling thread alone. No pool is touched, so many callers can run side by side.
    Caller,
    /// Those of the current rayon pool.
    Pool,
}

impl Threads {
    fn count(self) -> usize {
        match self {
            Self::Caller => 1,
            Self::Pool => rayon::current_num_threads(),
        }
    }

    fn for_each<T: Send>(self, tasks: impl Iterator<Item = T>, work: impl Fn(T) + Send + Sync) {
        match self {
            Self::Caller => tasks.for_each(work),
            Self::Pool => tasks.collect::<Vec<_>>().into_par_iter().for_each(work),
        }
    }
}

/// Cuts `range` into consecutive parts of `size`, of which the last may be shorter.
#[inline(always)]
fn parts(range: Range<usize>, size: usize) -> impl Iterator<Item = Range<usize>> + Clone {
    let end = range.end;
    let starts = range.step_by(size);
    starts.map(move |start| start..end.min(start + size))
}
