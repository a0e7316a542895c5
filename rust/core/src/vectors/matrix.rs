use std::slice::ChunksExact;

use rayon::prelude::*;

/// Borrowed vectors of one dimension, stored row after row.
#[derive(Clone, Copy, Debug)]
pub struct Matrix<'a> {
    values: &'a [f32],
    dimension: usize,
}

impl<'a> Matrix<'a> {
    /// # Panics
    ///
    /// If `dimension` is zero or `values` ends in mid-row.
    pub fn new(values: &'a [f32], dimension: usize) -> Self {
        assert!(dimension > 0 && values.len().is_multiple_of(dimension));
        Self { values, dimension }
    }

    pub fn values(self) -> &'a [f32] {
        self.values
    }

    pub fn dimension(self) -> usize {
        self.dimension
    }

    pub fn len(self) -> usize {
        self.values.len() / self.dimension
    }

    pub fn is_empty(self) -> bool {
        self.values.is_empty()
    }

    pub fn row(self, row: usize) -> &'a [f32] {
        &self.values[row * self.dimension..][..self.dimension]
    }

    pub fn rows(self) -> ChunksExact<'a, f32> {
        self.values.chunks_exact(self.dimension)
    }

    /// At most `rows` rows, from `start` on.
    pub fn slice(self, start: usize, rows: usize) -> Self {
        let end = self.len().min(start + rows);
        let values = &self.values[start * self.dimension..end * self.dimension];
        Self { values, ..self }
    }

    /// Consecutive blocks of `rows` rows; the last may be shorter.
    pub fn blocks(self, rows: usize) -> impl IndexedParallelIterator<Item = Self> {
        let blocks = self.values.par_chunks(rows * self.dimension);
        blocks.map(move |values| Self { values, ..self })
    }
}
