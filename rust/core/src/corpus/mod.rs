//! Counting names and words in corpora, and sampling sentences, in one parallel pass.
//!
//! A [`Source`] is cut into blocks of whole records (`blocks`). A record becomes a document of prose
//! (`json`, `dump`, `wikitext`, `wrapped`), in which the `matcher` finds mentions. A thread adds
//! those to its own `tally` and offers their `sentences` to the shared `sample`. [`Counter`] runs it all.

mod blocks;
mod characters;
mod counter;
mod dump;
mod error;
mod format;
mod json;
mod matcher;
mod names;
mod prefilter;
mod sample;
mod scan;
mod sentences;
mod settings;
mod source;
mod tally;
#[cfg(test)]
mod tests;
mod wikitext;
mod words;
mod wrapped;

pub use counter::{Counter, Totals};
pub use error::Error;
pub use format::Format;
pub use names::{Entity, Names};
pub use sample::Sentence;
pub use settings::Settings;
pub use source::{Batch, Content, Source};
pub use wikitext::Renderer;
