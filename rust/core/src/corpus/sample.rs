//! Keeping the sentences with the smallest seeded hashes.
//!
//! That is a uniform sample without duplicates, and it depends on no order of reading.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard, PoisonError};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Sentence {
    pub text: Box<str>,
    /// The mention, in characters.
    pub span: Range<u32>,
    pub document: Box<str>,
    pub hash: u64,
    /// Of the documents that repeat a sentence, the one with the least of these is kept.
    pub tie_break: u64,
}

/// A sample that all threads share. Most sentences are turned away without taking its lock.
pub struct Sample {
    size: usize,
    greatest_hash: AtomicU64,
    kept: Mutex<BTreeMap<u64, Sentence>>,
}

impl Sample {
    pub fn new(size: usize) -> Self {
        Self {
            size,
            greatest_hash: AtomicU64::new(u64::MAX),
            kept: Mutex::default(),
        }
    }

    #[inline]
    pub fn has_room_for(&self, hash: u64) -> bool {
        hash <= self.greatest_hash.load(Relaxed)
    }

    /// Whether this sentence is there already, from a document that wins the tie.
    pub fn has_better(&self, hash: u64, tie_break: u64) -> bool {
        self.lock()
            .get(&hash)
            .is_some_and(|kept| kept.tie_break <= tie_break)
    }

    pub fn insert(&self, sentence: Sentence) {
        let mut kept = self.lock();
        if kept
            .get(&sentence.hash)
            .is_none_or(|kept| sentence.tie_break < kept.tie_break)
        {
            kept.insert(sentence.hash, sentence);
        }
        if kept.len() > self.size {
            kept.pop_last();
        }
        if let Some((&hash, _)) = kept.last_key_value().filter(|_| kept.len() == self.size) {
            self.greatest_hash.store(hash, Relaxed);
        }
    }

    /// Empties the sample, and returns it in hash order.
    pub fn take(&self) -> Vec<Sentence> {
        self.greatest_hash.store(u64::MAX, Relaxed);
        std::mem::take(&mut *self.lock()).into_values().collect()
    }

    fn lock(&self) -> MutexGuard<'_, BTreeMap<u64, Sentence>> {
        self.kept.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
