//! Cutting a stream into blocks of whole records, which threads can then take on independently.

use std::io::{self, Read};

use memchr::memmem;

use super::characters::{can_end_name, can_start_name};
use super::error::Fault;
use super::format::Format;
use super::matcher::Matcher;
use super::names::MAX_NAME_BYTES;
use super::wrapped::last_paragraph_end;

/// A block stays in a core's own cache between being read and being searched.
pub const BLOCK_BYTES: usize = 256 << 10;
/// A longer line of plain text is taken as several documents, so that memory stays flat.
pub const LONG_LINE_BYTES: usize = 4 << 20;
/// For a line of JSON, or a page with its last revision.
pub const MAX_RECORD_BYTES: usize = 256 << 20;

pub enum Failure {
    Read(io::Error),
    Malformed(Fault),
}

pub struct Splitter<R> {
    reader: R,
    format: Format,
    block_bytes: usize,
    /// Read, but not yet part of a block.
    carried: Vec<u8>,
    ended: bool,
    /// Lines that end before the next block.
    pub lines: usize,
}

impl<R: Read> Splitter<R> {
    pub fn new(reader: R, format: Format, block_bytes: usize) -> Self {
        let block_bytes = block_bytes.clamp(1, LONG_LINE_BYTES);
        Self {
            reader,
            format,
            block_bytes,
            carried: Vec::new(),
            ended: false,
            lines: 0,
        }
    }

    /// Reads the next block into the start of `buffer` and returns its length, which is 0 at the end.
    pub fn next_block(
        &mut self,
        buffer: &mut Vec<u8>,
        matcher: &Matcher,
    ) -> Result<usize, Failure> {
        if self.ended {
            return Ok(0);
        }
        let limit = if matches!(self.format, Format::Text | Format::Wrapped) {
            LONG_LINE_BYTES
        } else {
            MAX_RECORD_BYTES
        };
        let mut filled = self.carried.len();
        buffer.resize(buffer.len().max(filled), 0);
        buffer[..filled].copy_from_slice(&self.carried);
        let length = loop {
            // Doubling keeps the search for the end of a long record linear.
            let wanted = (filled + filled.max(self.block_bytes)).min(limit);
            buffer.resize(buffer.len().max(wanted), 0);
            while filled < wanted && !self.ended {
                let read = self
                    .reader
                    .read(&mut buffer[filled..wanted])
                    .map_err(Failure::Read)?;
                filled += read;
                self.ended = read == 0;
            }
            let data = &mut buffer[..filled];
            if self.ended && self.format != Format::MediaWiki {
                break filled;
            }
            if let Some(end) = self.last_record_end(data) {
                self.ended = false;
                break end;
            }
            match self.format {
                Format::MediaWiki if self.ended => {
                    self.lines += count_lines(data);
                    return check_dump_end(data).map(|()| 0).map_err(Failure::Malformed);
                }
                Format::MediaWiki => filled = self.drop_old_revisions(data),
                Format::Text if filled == limit => break cut_between_names(data, matcher),
                Format::Wrapped if filled == limit => break cut_paragraph(data, matcher),
                _ => {}
            }
            if filled == limit {
                return Err(Failure::Malformed(Fault::LargeRecord(limit)));
            }
        };
        self.carried.clear();
        self.carried.extend_from_slice(&buffer[length..filled]);
        self.lines += count_lines(&buffer[..length]);
        Ok(length)
    }

    fn last_record_end(&self, data: &[u8]) -> Option<usize> {
        match self.format {
            Format::Text => memchr::memrchr2(b'\n', b'\r', data).map(|at| at + 1),
            Format::Wrapped => last_paragraph_end(data),
            Format::JsonLines | Format::CirrusSearch => {
                memchr::memrchr(b'\n', data).map(|at| at + 1)
            }
            Format::MediaWiki => memchr::memrchr_iter(b'<', data)
                .find(|&at| data[at..].starts_with(b"</page>"))
                .map(|at| at + "</page>".len()),
        }
    }

    /// A page's full history can take gigabytes, of which only the last revision is wanted.
    fn drop_old_revisions(&mut self, page: &mut [u8]) -> usize {
        let first = memmem::find(page, b"<revision>").unwrap_or_default();
        let last = memmem::rfind(page, b"<revision>").unwrap_or_default();
        if memmem::find(&page[first..last], b"<page>").is_some() {
            return page.len();
        }
        self.lines += count_lines(&page[first..last]);
        page.copy_within(last.., first);
        page.len() - (last - first)
    }
}

pub fn count_lines(bytes: &[u8]) -> usize {
    memchr::memchr_iter(b'\n', bytes).count()
}

fn check_dump_end(tail: &[u8]) -> Result<(), Fault> {
    let ends = tail.trim_ascii_end().ends_with(b"</mediawiki>");
    (ends && memmem::find(tail, b"<page>").is_none())
        .then_some(())
        .ok_or(Fault::CutOffDump)
}

/// A place in an unfinished paragraph of wrapped lines: between two sentences, if there is one.
fn cut_paragraph(lines: &[u8], matcher: &Matcher) -> usize {
    let after = |end: &[u8]| memmem::rfind(lines, end).map(|at| at + end.len());
    (after(b".\n").or_else(|| after(b".\r\n"))).unwrap_or_else(|| cut_between_names(lines, matcher))
}

/// A place near the end of an unfinished line that is inside no word and no name.
fn cut_between_names(line: &[u8], matcher: &Matcher) -> usize {
    // An equivalent spelling can take three times a name's bytes.
    const UNSETTLED: usize = 4 * MAX_NAME_BYTES;
    let text = line.utf8_chunks().next().map_or("", |chunk| chunk.valid());
    if text.len() + 4 < line.len() {
        // Not UTF-8, as the reader of the block will say.
        return line.len();
    }
    let settled = text.floor_char_boundary(text.len() - UNSETTLED);
    // Matching from the line's start is exact, but a break that no name spans needs no history.
    let search = |from: usize| {
        let mut mentions = Vec::new();
        matcher.find(&text[from..], &mut mentions);
        let is_free = |at: usize| {
            let next = mentions.partition_point(|mention| from + mention.end <= at);
            mentions
                .get(next)
                .is_none_or(|mention| from + mention.start >= at)
        };
        let breaks = (from + UNSETTLED..settled)
            .rev()
            .filter(|&at| text.is_char_boundary(at) && can_start_name(text, at) && is_free(at));
        // Before a letter, a name that ends in punctuation would become whole by the cut.
        let is_best = |&at: &usize| text[..at].ends_with(' ') || can_end_name(text, at);
        breaks
            .clone()
            .find(is_best)
            .or_else(|| breaks.clone().next())
    };
    let nearby = text.floor_char_boundary(settled - 16 * UNSETTLED);
    search(nearby).or_else(|| search(0)).unwrap_or(settled)
}
