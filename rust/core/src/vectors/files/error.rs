use super::{MAX_DIMENSION, MAX_KEY_BYTES, MAX_LINE_BYTES, MAX_MAGNITUDE, MAX_ROWS};

/// Why a file cannot be read. The caller adds the file's name.
#[derive(Debug, PartialEq, thiserror::Error)]
pub enum Error {
    #[error("the file holds no vectors")]
    Empty,
    #[error("this is {what}. {advice}")]
    Foreign {
        what: &'static str,
        advice: &'static str,
    },
    #[error("line 1: this is not a vector file: expected a header or a word and its numbers")]
    NotVectors,
    #[error("line 1: the header promises {0} rows, and the limit is {MAX_ROWS}")]
    TooManyRows(String),
    #[error("line 1: vectors must have 1 to {MAX_DIMENSION} dimensions, not {0}")]
    Dimension(String),
    #[error("line 1: the header promises {0} rows, more than the file can hold: is it cut off?")]
    TooSmall(usize),
    #[error("row {}: the file is cut off: its header promises {promised} rows", .found + 1)]
    CutOff { found: usize, promised: usize },
    #[error("row {}: the file goes on, but its header promises only {} rows", .0 + 1, .0)]
    Surplus(usize),
    #[error("there is not enough memory for {0} vectors")]
    Memory(usize),
    #[error("line {0}: {1}")]
    Line(usize, Fault),
    #[error("row {0}: {1}")]
    Row(usize, Fault),
}

/// What is wrong with one vector.
#[derive(Debug, PartialEq, thiserror::Error)]
pub enum Fault {
    #[error("the key {0:?} is not valid UTF-8: it is cut in mid-character, or in another encoding")]
    KeyEncoding(String),
    #[error("the key is longer than {MAX_KEY_BYTES} bytes")]
    LongKey,
    #[error("the line is longer than {MAX_LINE_BYTES} bytes")]
    LongLine,
    #[error("expected {expected} numbers after the key, but found {found}")]
    Length { expected: usize, found: usize },
    #[error("{0:?} is not a number")]
    NotANumber(String),
    #[error("the vector holds {0}; values must be finite and within ±{MAX_MAGNITUDE:e}")]
    Value(String),
}

impl Fault {
    pub(super) fn value(value: f32) -> Self {
        Self::Value(format!("{value:e}"))
    }
}

/// The start of some bytes, fit for a message.
pub(super) fn excerpt(bytes: &[u8]) -> String {
    String::from_utf8_lossy(&bytes[..bytes.len().min(40)]).into_owned()
}
