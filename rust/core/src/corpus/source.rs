//! Sources of documents, and reading them piece by piece.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};
use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::blocks::{Failure, Splitter, count_lines};
use super::dump::Site;
use super::error::{Error, Fault, Located};
use super::format::{Format, as_utf8};
use super::json::{Layout, Record};
use super::tally::{Job, Tally};
use super::wikitext::{Renderer, push_unescaped};
use super::wrapped::{as_paragraphs, unwrap};

pub struct Source {
    /// For messages.
    pub name: String,
    pub content: Content,
}

pub enum Content {
    /// Whole records of an uncompressed file. Several ranges of one file are read in parallel.
    File(PathBuf, Range<u64>, Format),
    Stream(Box<dyn Read + Send>, Format),
    /// Rows of a table, and the number of rows before them.
    Batches(Batches, usize),
}

type Batches = Box<dyn Iterator<Item = io::Result<Box<dyn Batch>>> + Send>;

/// Rows of a table, whose bytes need not have been checked to be UTF-8.
pub trait Batch {
    fn rows(&self) -> usize;
    fn text(&self, row: usize) -> &[u8];
    /// Empty if the row has none.
    fn id(&self, row: usize) -> &[u8];
}

/// What a piece needs to know of its source, while another thread reads on.
struct Origin {
    name: String,
    /// The file, and the offset in it at which reading began.
    start: Option<(PathBuf, u64)>,
}

enum Reader {
    Bytes {
        splitter: Splitter<Box<dyn Read + Send>>,
        format: Format,
        site: Option<Arc<Site>>,
    },
    Batches(Batches, usize),
}

pub(super) struct OpenSource {
    origin: Arc<Origin>,
    reader: Reader,
}

/// A unit of work: whole records.
pub(super) struct Piece {
    origin: Arc<Origin>,
    /// The rows before a batch, or the lines up to the end of a block.
    position: usize,
    records: Records,
}

enum Records {
    /// The first `length` bytes of the thread's buffer.
    Block {
        length: usize,
        format: Format,
        site: Arc<Site>,
    },
    Batch(Box<dyn Batch>),
}

/// A thread's buffers, kept from piece to piece.
#[derive(Default)]
pub(super) struct Buffers {
    block: Vec<u8>,
    record: Record,
    renderer: Renderer,
    unwrapped: String,
}

impl OpenSource {
    pub fn new(source: Source, block_bytes: usize) -> Result<Self, Error> {
        let mut origin = Origin {
            name: source.name,
            start: None,
        };
        let split = |stream: Box<dyn Read + Send>, format| Reader::Bytes {
            splitter: Splitter::new(Box::new(as_utf8(stream)), format, block_bytes),
            format,
            site: None,
        };
        let reader = match source.content {
            Content::File(path, range, format) => {
                let mut file = File::open(&path).map_err(|error| origin.unreadable(error))?;
                file.seek(SeekFrom::Start(range.start))
                    .map_err(|error| origin.unreadable(error))?;
                origin.start = Some((path, range.start));
                split(
                    Box::new(file.take(range.end.saturating_sub(range.start))),
                    format,
                )
            }
            Content::Stream(stream, format) => split(stream, format),
            Content::Batches(batches, preceding) => Reader::Batches(batches, preceding),
        };
        Ok(Self {
            origin: Arc::new(origin),
            reader,
        })
    }

    pub fn next_piece(
        &mut self,
        job: &Job,
        buffers: &mut Buffers,
        file_bytes: &AtomicU64,
    ) -> Result<Option<Piece>, Error> {
        let origin = self.origin.clone();
        let (position, records) = match &mut self.reader {
            Reader::Batches(batches, rows) => {
                let Some(batch) = batches
                    .next()
                    .transpose()
                    .map_err(|e| origin.unreadable(e))?
                else {
                    return Ok(None);
                };
                (
                    std::mem::replace(rows, *rows + batch.rows()),
                    Records::Batch(batch),
                )
            }
            Reader::Bytes {
                splitter,
                format,
                site,
            } => {
                let length = match splitter.next_block(&mut buffers.block, &job.names.matcher) {
                    Ok(0) => return Ok(None),
                    Ok(length) => length,
                    Err(Failure::Read(error)) => return Err(origin.unreadable(error)),
                    Err(Failure::Malformed(fault)) => {
                        return Err(origin.at_line(splitter.lines, fault));
                    }
                };
                if origin.start.is_some() {
                    file_bytes.fetch_add(length as u64, Relaxed);
                }
                let site = site.get_or_insert_with(|| match format {
                    Format::MediaWiki => Arc::new(Site::read(&buffers.block[..length])),
                    _ => Arc::default(),
                });
                (
                    splitter.lines,
                    Records::Block {
                        length,
                        format: *format,
                        site: site.clone(),
                    },
                )
            }
        };
        Ok(Some(Piece {
            origin,
            position,
            records,
        }))
    }
}

impl Piece {
    pub fn count(self, job: &Job, buffers: &mut Buffers, tally: &mut Tally) -> Result<(), Error> {
        match self.records {
            Records::Block {
                length,
                format,
                site,
            } => count_block(length, format, &site, job, buffers, tally).map_err(|(at, fault)| {
                let later_lines = count_lines(&buffers.block[at..length]);
                self.origin.at_line(self.position - later_lines, fault)
            }),
            Records::Batch(batch) => (0..batch.rows()).try_for_each(|row| {
                let text = simdutf8::basic::from_utf8(batch.text(row)).map_err(|_| {
                    self.origin
                        .at(format!("row {}", self.position + row + 1), Fault::NotUtf8)
                })?;
                let id = String::from_utf8_lossy(batch.id(row));
                let text = as_paragraphs(text, &mut buffers.unwrapped);
                tally.add_document(job, text, Some(&id), &job.settings.language);
                Ok(())
            }),
        }
    }
}

fn count_block(
    length: usize,
    format: Format,
    site: &Site,
    job: &Job,
    buffers: &mut Buffers,
    tally: &mut Tally,
) -> Result<(), Located> {
    let Buffers {
        block,
        record,
        renderer,
        unwrapped,
    } = buffers;
    let block = simdutf8::compat::from_utf8(&block[..length])
        .map_err(|error| (error.valid_up_to(), Fault::NotUtf8))?;
    let language = site.language.as_ref().unwrap_or(&job.settings.language);
    match format {
        Format::Text => tally.add_lines(job, block),
        Format::Wrapped => tally.add_lines(job, unwrap(block, unwrapped)),
        Format::JsonLines | Format::CirrusSearch => {
            let is_cirrus = format == Format::CirrusSearch;
            let layout = Layout {
                text_field: &job.settings.text_field,
                is_cirrus,
            };
            layout.for_each_record(block, record, |record| {
                let text = as_paragraphs(&record.text, unwrapped);
                tally.add_document(job, text, Some(&record.id), language);
            })?;
        }
        Format::MediaWiki => site.for_each_article(block, |article| {
            record.text.clear();
            push_unescaped(article.escaped, &mut record.text);
            let prose = renderer.render(&record.text, &site.hidden_namespaces);
            tally.add_document(job, prose, article.id, language);
        })?,
    }
    Ok(())
}

impl Origin {
    fn unreadable(&self, error: io::Error) -> Error {
        Error::Read {
            name: self.name.clone(),
            error,
        }
    }

    fn at(&self, place: String, fault: Fault) -> Error {
        Error::Malformed {
            name: self.name.clone(),
            place,
            fault,
        }
    }

    fn at_line(&self, lines_read: usize, fault: Fault) -> Error {
        match self.lines_before_start() {
            Ok(skipped) => self.at(format!("line {}", skipped + lines_read + 1), fault),
            Err(error) => self.unreadable(error),
        }
    }

    fn lines_before_start(&self) -> io::Result<usize> {
        let Some((path, start)) = &self.start else {
            return Ok(0);
        };
        let mut reader = BufReader::with_capacity(1 << 18, File::open(path)?.take(*start));
        let mut lines = 0;
        while let bytes @ [_, ..] = reader.fill_buf()? {
            lines += count_lines(bytes);
            let length = bytes.len();
            reader.consume(length);
        }
        Ok(lines)
    }
}
