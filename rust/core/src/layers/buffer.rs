//! Memory that starts on a cache line, since a vector that straddles two lines loads at half speed.

use std::cell::RefCell;

use pulp::bytemuck::{Pod, cast_slice_mut};

use super::Word;

/// The words in a cache line.
pub const LINE: usize = 16;

/// Words that start on a cache line.
#[derive(Debug, Default)]
pub struct Buffer {
    words: Vec<Word>,
    start: usize,
}

impl Buffer {
    /// The first `len` words, as any type of their size. Their values are left from earlier use.
    #[inline]
    pub fn first<T: Pod>(&mut self, len: usize) -> &mut [T] {
        if self.words.len() < self.start + len {
            self.words = vec![0; len + LINE - 1];
            self.start = (self.words.as_ptr().addr() / size_of::<Word>()).wrapping_neg() % LINE;
        }
        cast_slice_mut(&mut self.words[self.start..][..len])
    }

    /// All the words that [`Self::first`] has given out, and a few more.
    #[inline]
    pub fn words(&self) -> &[Word] {
        &self.words[self.start..]
    }
}

thread_local! {
    static SPARE: RefCell<Vec<Buffer>> = const { RefCell::new(Vec::new()) };
}

/// A buffer on loan from its thread, which keeps it afterwards so that the next call need neither
/// allocate nor fault in its pages.
#[derive(Debug)]
pub struct Scratch(Buffer);

impl Scratch {
    /// Borrows the buffer that this thread gave back last.
    pub fn new() -> Self {
        Self(SPARE.with_borrow_mut(Vec::pop).unwrap_or_default())
    }

    /// As [`Buffer::first`].
    #[inline]
    pub fn first<T: Pod>(&mut self, len: usize) -> &mut [T] {
        self.0.first(len)
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        SPARE.with_borrow_mut(|spare| spare.push(std::mem::take(&mut self.0)));
    }
}
