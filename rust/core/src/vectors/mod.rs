//! Word vectors: their files, and cosines, projections and analogies over one borrowed matrix.

pub mod analogy;
pub mod cosine;
pub mod files;
mod low_rank;
mod matrix;
pub mod projection;
mod simd;

pub use low_rank::mean_cosine_after;
pub use matrix::Matrix;
