//! Telling the formats of text apart by their first bytes.

use std::io::Read;

use encoding_rs_io::DecodeReaderBytesBuilder;

use super::wrapped::is_wrapped;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// A document on each line.
    Text,
    /// Plain text that was wrapped at a fixed width. A document is a paragraph.
    Wrapped,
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
        let unspaced: Vec<u8> = start
            .iter()
            .copied()
            .filter(|b| !b.is_ascii_whitespace())
            .collect();
        // The first key decides, so that a fault further on is reported and not counted as text.
        let key = (unspaced.strip_prefix(b"[").unwrap_or(&unspaced)).strip_prefix(b"{\"");
        let after_key = key.and_then(|key| key.split(|&byte| byte == b'"').nth(1));
        Some(if unspaced.starts_with(br#"{"index":{"_"#) {
            Self::CirrusSearch
        } else if after_key.is_some_and(|rest| rest.starts_with(b":")) {
            Self::JsonLines
        } else if is_wrapped(&String::from_utf8_lossy(text)) {
            Self::Wrapped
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
