//! What a count is asked for, beside the names.

use std::collections::HashSet;

use super::blocks::BLOCK_BYTES;

#[derive(Clone, Debug)]
pub struct Settings {
    /// To sample for each entity.
    pub sentences: usize,
    /// To sample among those that name no entity.
    pub ordinary_sentences: usize,
    pub seed: u64,
    pub words: bool,
    pub text_field: String,
    /// For finding sentences, where a source does not name its own.
    pub language: String,
    /// Documents to leave out, by the identity that a [`Sentence`](super::Sentence) gives.
    pub skip_documents: HashSet<String>,
    /// It changes no result.
    pub block_bytes: usize,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            sentences: 0,
            ordinary_sentences: 0,
            seed: 0,
            words: false,
            text_field: "text".into(),
            language: "en".into(),
            skip_documents: HashSet::new(),
            block_bytes: BLOCK_BYTES,
        }
    }
}
