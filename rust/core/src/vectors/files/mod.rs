//! The word2vec formats: binary, and text with a header (also fastText's `.vec`) or without (GloVe).

mod error;
mod layout;
mod parser;
mod text;
mod writer;

pub use error::{Error, Fault};
pub use parser::{Parser, Vectors};
pub use writer::{Unwritable, check_keys, encode_binary, encode_text};

/// The largest public vocabularies have about ten million words.
pub const MAX_ROWS: usize = 500_000_000;
pub const MAX_DIMENSION: usize = 65_536;
pub const MAX_KEY_BYTES: usize = 10_000;
pub const MAX_LINE_BYTES: usize = 4 << 20;
/// Squared lengths must fit in a float32.
pub const MAX_MAGNITUDE: f32 = 1e15;

fn usable(value: f32) -> bool {
    value.abs() <= MAX_MAGNITUDE
}
