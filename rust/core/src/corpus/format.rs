//! Telling the formats of text apart by their first bytes.

use std::io::Read;

use encoding_rs_io::DecodeReaderBytesBuilder;
use serde::de::IgnoredAny;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// A document on each line.
    Text,
    JsonLines,
    /// JSON Lines in which each page follows a line of instructions for the search index.
    CirrusSearch,
    MediaWiki,
}

impl Format {
    /// The format that starts with `head`, or `None` if that is no text at all.
    pub fn of(head: &[u8]) -> Option<Self> {
        let mut text = Vec::new();
        as_utf8(head).read_to_end(&mut text).ok()?;
        if text.iter().take(1024).any(|&byte| byte == 0) {
            return None;
        }
        let text = text.trim_ascii_start();
        let start = &text[..text.len().min(1024)];
        if text.starts_with(b"<") && memchr::memmem::find(start, b"<mediawiki").is_some() {
            return Some(Self::MediaWiki);
        }
        let first_value = serde_json::Deserializer::from_slice(text)
            .into_iter::<IgnoredAny>()
            .next();
        let is_json =
            first_value.is_some_and(|value| value.err().is_none_or(|error| error.is_eof()));
        let unspaced: Vec<u8> = start
            .iter()
            .copied()
            .filter(|b| !b.is_ascii_whitespace())
            .collect();
        Some(if is_json && unspaced.starts_with(br#"{"index":{"_"#) {
            Self::CirrusSearch
        } else if is_json && (unspaced.starts_with(b"{\"") || unspaced.starts_with(b"[{\"")) {
            Self::JsonLines
        } else {
            Self::Text
        })
    }
}

/// Honours a byte-order mark, and passes anything else through.
pub fn as_utf8<R: Read>(reader: R) -> impl Read {
    DecodeReaderBytesBuilder::new()
        .utf8_passthru(true)
        .strip_bom(true)
        .build(reader)
}
