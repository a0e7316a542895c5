//! Tells the formats apart by a file's first bytes, since their endings are used loosely.

use memchr::memchr;

use super::error::{Error, excerpt};
use super::text::{fields, parse_line, trailing_numbers};
use super::{MAX_DIMENSION, MAX_ROWS};

#[derive(Clone, Copy, Debug)]
pub struct Layout {
    pub binary: bool,
    pub dimension: usize,
    /// The header's count, where there is a header.
    pub rows: Option<usize>,
    /// Where the first vector starts.
    pub start: usize,
}

const FOREIGN: [(&[&[u8]], &str, &str); 6] = [
    (
        &[
            b"\x80\x02",
            b"\x80\x03",
            b"\x80\x04",
            b"\x80\x05",
            b"(dp0\n",
            b"(lp0\n",
            b"ccopy_reg\n",
        ],
        "a Python pickle, which can run code and is never opened",
        "If gensim saved it and you trust it, load it there and call save_word2vec_format",
    ),
    (
        &[b"\xba\x16\x4f\x2f"],
        "a fastText model, not a file of vectors",
        "Use its .vec file, or call gensim's load_facebook_vectors and then save_word2vec_format",
    ),
    (
        &[b"PK\x03\x04"],
        "a zip archive",
        "Unpack it, and name the vector file inside",
    ),
    (
        &[
            b"\x1f\x8b",
            b"BZh91AY",
            b"\x28\xb5\x2f\xfd",
            b"\xfd7zXZ",
            b"PAR1\x15",
        ],
        "compressed or Parquet, but its name does not say so",
        "Add .gz, .bz2, .zst, .xz or .parquet",
    ),
    (
        &[b"\x93NUMPY"],
        "a NumPy array, which has no words",
        "In Python, call repcore.load_vectors((words, array))",
    ),
    (
        &[b"\xff\xfe", b"\xfe\xff"],
        "UTF-16 text",
        "Save it as UTF-8",
    ),
];

/// The lines that vote on the dimension of a file without a header.
const SAMPLED_LINES: usize = 9;

pub fn detect(head: &[u8]) -> Result<Layout, Error> {
    for (signatures, what, advice) in FOREIGN {
        if signatures.iter().any(|start| head.starts_with(start)) {
            return Err(Error::Foreign { what, advice });
        }
    }
    let text = head.strip_prefix(b"\xef\xbb\xbf").unwrap_or(head);
    let first = lines(text).next().ok_or(Error::Empty)?;
    let is_count = |field: &[u8]| field.iter().all(u8::is_ascii_digit);
    match fields(first).take(3).collect::<Vec<_>>()[..] {
        [rows, dimension] if is_count(rows) && is_count(dimension) => {
            let rows = count(rows, MAX_ROWS).ok_or_else(|| Error::TooManyRows(excerpt(rows)))?;
            let dimension = (count(dimension, MAX_DIMENSION).filter(|count| *count > 0))
                .ok_or_else(|| Error::Dimension(excerpt(dimension)))?;
            let header = text.trim_ascii_start();
            let body = memchr(b'\n', header).map_or(&[][..], |end| &header[end + 1..]);
            let (binary, start) = (is_binary(body, dimension), head.len() - body.len());
            Ok(Layout {
                binary,
                dimension,
                rows: Some(rows),
                start,
            })
        }
        _ => {
            let (dimension, start) = (usual_dimension(text)?, head.len() - text.len());
            Ok(Layout {
                binary: false,
                dimension,
                rows: None,
                start,
            })
        }
    }
}

fn lines(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    (text.split(|byte| *byte == b'\n')).filter(|line| !line.trim_ascii().is_empty())
}

fn count(digits: &[u8], limit: usize) -> Option<usize> {
    let count = str::from_utf8(digits).ok()?.parse().ok()?;
    (count <= limit).then_some(count)
}

/// A first row that is not good text may still be bad text, which deserves text's messages.
fn is_binary(body: &[u8], dimension: usize) -> bool {
    let mut values = vec![0.0; dimension];
    if lines(body)
        .next()
        .is_none_or(|line| parse_line(line, &mut values).is_ok())
    {
        return false;
    }
    let after_key = &body[memchr(b' ', body).map_or(0, |space| space + 1)..];
    let vector = &after_key[..after_key.len().min(4 * dimension)];
    let is_control = |byte: &u8| byte.is_ascii_control() && !byte.is_ascii_whitespace();
    body.iter().take(1 << 16).any(is_control)
        || str::from_utf8(vector).is_err_and(|error| error.error_len().is_some())
}

/// One line would not do: its key might end in a number, or it might be the faulty one.
fn usual_dimension(text: &[u8]) -> Result<usize, Error> {
    let counts: Vec<usize> = lines(text)
        .take(SAMPLED_LINES)
        .map(trailing_numbers)
        .collect();
    let votes = |count: &&usize| counts.iter().filter(|other| other == count).count();
    match counts.iter().rev().max_by_key(votes) {
        None | Some(0) => Err(Error::NotVectors),
        Some(&count) if count > MAX_DIMENSION => Err(Error::Dimension(count.to_string())),
        Some(&count) => Ok(count),
    }
}
