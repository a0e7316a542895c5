//! The rows of a file, without its header.

use rayon::prelude::*;

use super::MAX_KEY_BYTES;
use super::error::excerpt;
use super::text::{is_gap, swallows_a_value};
use crate::vectors::Matrix;

/// A key that would not be read back as it was written.
#[derive(Debug, thiserror::Error)]
#[error("the key {key:?} {cause}; write {advice} instead")]
pub struct Unwritable {
    key: String,
    cause: &'static str,
    advice: &'static str,
}

pub fn check_keys(keys: &[impl AsRef<str>], binary: bool, header: bool) -> Result<(), Unwritable> {
    // With no header to give the dimension, even the `11` of `Apollo 11` may pass for a value.
    let first_value: &[u8] = if header { b"0.0" } else { b"0" };
    for key in keys.iter().map(|key| key.as_ref().as_bytes()) {
        let spaced = key.iter().any(is_gap);
        let (cause, advice) = if key.len() > MAX_KEY_BYTES {
            ("is too long for this format", ".parquet")
        } else if key.contains(&b'\n') || (!binary && key.contains(&b'\r')) {
            (
                "holds a line break, which this format cannot store",
                ".parquet",
            )
        } else if binary && key.contains(&b' ') {
            (
                "holds a space, which word2vec binary cannot store",
                ".txt or .parquet",
            )
        } else if !binary && key.is_empty() {
            ("is empty, which a text file cannot show", ".parquet")
        } else if !binary
            && spaced
            && (key.trim_ascii() != key || swallows_a_value(key, first_value))
        {
            (
                "could not be told from its numbers in a text file",
                ".parquet",
            )
        } else {
            continue;
        };
        return Err(Unwritable {
            key: excerpt(key),
            cause,
            advice,
        });
    }
    Ok(())
}

/// Each number gets the fewest digits that read back as the same float32.
pub fn encode_text(keys: &[impl AsRef<str> + Sync], matrix: Matrix<'_>) -> Vec<u8> {
    const BLOCK: usize = 64;
    let blocks = keys.par_chunks(BLOCK).zip(matrix.blocks(BLOCK));
    let parts: Vec<Vec<u8>> = blocks
        .map(|(keys, block)| {
            let mut bytes = Vec::with_capacity(13 * block.values().len());
            let mut digits = zmij::Buffer::new();
            for (key, row) in keys.iter().zip(block.rows()) {
                bytes.extend_from_slice(key.as_ref().as_bytes());
                for value in row {
                    bytes.push(b' ');
                    bytes.extend_from_slice(digits.format(*value).as_bytes());
                }
                bytes.push(b'\n');
            }
            bytes
        })
        .collect();
    parts.concat()
}

pub fn encode_binary(keys: &[impl AsRef<str>], matrix: Matrix<'_>) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(4 * matrix.values().len() + 16 * keys.len());
    for (key, row) in keys.iter().zip(matrix.rows()) {
        bytes.extend_from_slice(key.as_ref().as_bytes());
        bytes.push(b' ');
        bytes.extend(row.iter().flat_map(|value| value.to_le_bytes()));
        bytes.push(b'\n');
    }
    bytes
}
