use std::io;

/// Why a corpus could not be counted.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("the name {0:?}… is longer than the limit of {1} bytes")]
    LongName(String, usize),
    #[error("{name}: {error}")]
    Read { name: String, error: io::Error },
    #[error("{name}, {place}: {fault}")]
    Malformed {
        name: String,
        place: String,
        fault: Fault,
    },
}

/// What is wrong at one place in a source.
#[derive(Debug, thiserror::Error)]
pub enum Fault {
    #[error("the text is not UTF-8; convert it, for example with iconv")]
    NotUtf8,
    #[error("a record is larger than the limit of {} MiB", .0 >> 20)]
    LargeRecord(usize),
    #[error("not JSON Lines, which has one object on each line: {0}")]
    Json(String),
    #[error("no field {0:?}; choose one of {1} with --text-field")]
    MissingField(String, String),
    #[error("the dump is cut off: it does not end with </mediawiki>")]
    CutOffDump,
    #[error("the dump is damaged: {0}")]
    DamagedDump(&'static str),
}

/// A fault, and the offset in its block at which it lies.
pub type Located = (usize, Fault);
