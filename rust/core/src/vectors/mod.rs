//! Word vectors: their files, and cosines, projections and analogies over one borrowed matrix.

pub mod cosine;
mod matrix;
mod simd;

pub use matrix::Matrix;
