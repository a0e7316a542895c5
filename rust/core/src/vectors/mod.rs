//! Word vectors: their files, and cosines, projections and analogies over one borrowed matrix.

pub mod analogy;
pub mod cosine;
pub mod files;
mod matrix;
pub mod projection;
mod simd;

pub use matrix::Matrix;
