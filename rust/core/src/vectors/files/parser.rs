use memchr::{memchr, memchr_iter};
use rayon::prelude::*;

use super::error::{Error, Fault};
use super::layout::{Layout, detect};
use super::text::{checked_key, parse_line, trailing_numbers};
use super::{MAX_KEY_BYTES, MAX_LINE_BYTES};

/// A file's vectors, in its order and with any repeated keys.
#[derive(Debug, Default, PartialEq)]
pub struct Vectors {
    /// All keys, end to end.
    text: String,
    ends: Vec<usize>,
    pub values: Vec<f32>,
    pub dimension: usize,
}

impl Vectors {
    pub fn keys(&self) -> impl ExactSizeIterator<Item = &str> {
        let start = |row: usize| row.checked_sub(1).map_or(0, |before| self.ends[before]);
        (0..self.ends.len()).map(move |row| &self.text[start(row)..self.ends[row]])
    }

    /// Appends a vector for each record, in parallel, or gives the place of the first fault.
    fn extend<'a, R: Sync>(
        &mut self,
        records: &'a [R],
        parse: impl Fn(&'a R, &mut [f32]) -> Result<&'a str, Fault> + Sync,
        locate: impl Fn(usize, Fault) -> Error,
    ) -> Result<(), Error> {
        let (start, added) = (self.values.len(), records.len() * self.dimension);
        self.reserve(added)?;
        self.values
            .par_extend(rayon::iter::repeat_n(0.0, added).with_min_len(1 << 16));
        let rows = self.values[start..].par_chunks_mut(self.dimension);
        let keys: Vec<_> = (records.par_iter().zip(rows).with_min_len(16))
            .map(|(record, row)| parse(record, row))
            .collect();
        for (at, key) in keys.into_iter().enumerate() {
            self.text.push_str(key.map_err(|fault| locate(at, fault))?);
            self.ends.push(self.text.len());
        }
        Ok(())
    }

    fn reserve(&mut self, added: usize) -> Result<(), Error> {
        let (capacity, rows) = (
            self.values.capacity(),
            self.ends.len() + added / self.dimension,
        );
        self.values
            .try_reserve(added)
            .map_err(|_| Error::Memory(rows))?;
        if self.values.capacity() != capacity {
            prefer_huge_pages(&self.values);
        }
        Ok(())
    }
}

/// Faulting in small pages would take longer than the rest of reading a binary file.
#[cfg(target_os = "linux")]
fn prefer_huge_pages(values: &Vec<f32>) {
    let (start, bytes) = (values.as_ptr() as usize, 4 * values.capacity());
    if bytes >= 4 << 20 {
        // SAFETY: the advice changes no contents, and covers only pages that the buffer lies in.
        unsafe {
            let lead = start % libc::sysconf(libc::_SC_PAGESIZE) as usize;
            libc::madvise((start - lead) as *mut _, bytes + lead, libc::MADV_HUGEPAGE);
        }
    }
}

#[cfg(not(target_os = "linux"))]
fn prefer_huge_pages(_: &[f32]) {}

/// Reads a vector file from blocks of bytes, which may be cut anywhere.
#[derive(Debug)]
pub struct Parser {
    size: Option<u64>,
    limit: usize,
    head_bytes: usize,
    layout: Option<Layout>,
    pending: Vec<u8>,
    lines: usize,
    vectors: Vectors,
}

impl Parser {
    /// `size` is that of all the bytes, where known. Reading stops after `limit` vectors.
    pub fn new(size: Option<u64>, limit: Option<usize>) -> Self {
        Self {
            size,
            limit: limit.unwrap_or(usize::MAX),
            head_bytes: 2 * MAX_LINE_BYTES,
            layout: None,
            pending: Vec::new(),
            lines: 0,
            vectors: Vectors::default(),
        }
    }

    /// Judges the format by fewer bytes, so that small inputs too are parsed block by block.
    pub fn with_head_bytes(self, head_bytes: usize) -> Self {
        Self { head_bytes, ..self }
    }

    /// Returns whether more bytes are wanted.
    pub fn feed(&mut self, block: &[u8]) -> Result<bool, Error> {
        self.pending.extend_from_slice(block);
        if self.layout.is_some() || self.pending.len() >= self.head_bytes {
            self.parse_pending(false)?;
        }
        Ok(self.room() > 0)
    }

    pub fn finish(mut self) -> Result<Vectors, Error> {
        let layout = self.parse_pending(true)?;
        let found = self.vectors.ends.len();
        match layout.rows {
            Some(promised) if found < promised.min(self.limit) => {
                Err(Error::CutOff { found, promised })
            }
            _ if found == 0 => Err(Error::Empty),
            _ => {
                self.vectors.values.shrink_to_fit();
                Ok(self.vectors)
            }
        }
    }

    fn room(&self) -> usize {
        self.limit - self.vectors.ends.len()
    }

    fn parse_pending(&mut self, last: bool) -> Result<Layout, Error> {
        let layout = self.layout.map_or_else(|| self.start(), Ok)?;
        let mut pending = std::mem::take(&mut self.pending);
        let promised = layout.rows.unwrap_or(usize::MAX);
        let wanted = self.room().min(promised - self.vectors.ends.len());
        let used = if layout.binary {
            self.parse_binary(&pending, wanted)?
        } else {
            if last {
                pending.push(b'\n');
            }
            self.parse_text(&pending, wanted)?
        };
        pending.drain(..used);
        if self.vectors.ends.len() == promised || self.room() == 0 {
            if self.room() > 0 && !pending.trim_ascii().is_empty() {
                return Err(Error::Surplus(promised));
            }
            pending.clear();
        }
        self.pending = pending;
        Ok(layout)
    }

    fn start(&mut self) -> Result<Layout, Error> {
        let layout = detect(&self.pending[..self.pending.len().min(self.head_bytes)])?;
        self.lines = memchr_iter(b'\n', &self.pending[..layout.start]).count();
        self.pending.drain(..layout.start);
        self.vectors.dimension = layout.dimension;
        if let (Some(promised), Some(size)) = (layout.rows, self.size) {
            let rows = promised.min(self.limit);
            let least_bytes = (rows * layout.dimension) as u64 * if layout.binary { 4 } else { 2 };
            if least_bytes <= size {
                self.vectors.reserve(rows * layout.dimension)?;
            } else if size > self.head_bytes as u64 {
                // A small file is read on instead, to name the row where it fails.
                return Err(Error::TooSmall(promised));
            }
        }
        Ok(*self.layout.insert(layout))
    }

    /// Parses at most `wanted` whole lines, and returns the bytes that they took.
    fn parse_text(&mut self, bytes: &[u8], wanted: usize) -> Result<usize, Error> {
        let expected = self.vectors.dimension;
        let (mut records, mut used, mut refusal) = (Vec::new(), 0, None);
        while records.len() < wanted && refusal.is_none() {
            let Some(length) = memchr(b'\n', &bytes[used..]) else {
                let too_long = bytes.len() - used > MAX_LINE_BYTES;
                refusal = too_long.then_some(Error::Line(self.lines + 1, Fault::LongLine));
                break;
            };
            let line = &bytes[used..][..length];
            used += length + 1;
            self.lines += 1;
            if line.trim_ascii().is_empty() {
                continue;
            }
            // No memory is set aside for a line that is plainly too short.
            if length < 2 * expected {
                let found = trailing_numbers(line);
                refusal = Some(Error::Line(self.lines, Fault::Length { expected, found }));
            } else {
                records.push((self.lines, line));
            }
        }
        self.vectors.extend(
            &records,
            |(_, line), row| parse_line(line, row),
            |at, fault| Error::Line(records[at].0, fault),
        )?;
        refusal.map_or(Ok(used), Err)
    }

    fn parse_binary(&mut self, bytes: &[u8], wanted: usize) -> Result<usize, Error> {
        let (before, width) = (self.vectors.ends.len(), 4 * self.vectors.dimension);
        let (mut records, mut used, mut refusal) = (Vec::new(), 0, None);
        while records.len() < wanted {
            // Some writers put a newline after each vector.
            used += bytes[used..]
                .iter()
                .take_while(|byte| **byte == b'\n')
                .count();
            let rest = &bytes[used..];
            let length = memchr(b' ', rest).unwrap_or(rest.len());
            if length > MAX_KEY_BYTES {
                refusal = Some(Error::Row(before + records.len() + 1, Fault::LongKey));
                break;
            }
            let Some(vector) = rest.get(length + 1..length + 1 + width) else {
                break;
            };
            records.push((&rest[..length], vector));
            used += length + 1 + width;
        }
        self.vectors.extend(
            &records,
            |(key, vector), row| {
                for (slot, value) in row.iter_mut().zip(vector.as_chunks().0) {
                    *slot = f32::from_le_bytes(*value);
                }
                checked_key(key, row)
            },
            |at, fault| Error::Row(before + at + 1, fault),
        )?;
        refusal.map_or(Ok(used), Err)
    }
}

#[cfg(test)]
mod tests {
    use super::super::{encode_binary, encode_text};
    use super::*;
    use crate::vectors::Matrix;

    fn parse(bytes: &[u8], block: usize) -> Result<Vectors, Error> {
        let mut parser = Parser::new(None, None).with_head_bytes(48);
        for block in bytes.chunks(block) {
            parser.feed(block)?;
        }
        parser.finish()
    }

    #[test]
    fn blocks_may_be_cut_anywhere() {
        let keys: Vec<String> = (0..20).map(|row| format!("wört{row}")).collect();
        let values: Vec<f32> = (0..60).map(|at| at as f32 / 7.0 - 3.0).collect();
        let matrix = Matrix::new(&values, 3);
        for body in [encode_text(&keys, matrix), encode_binary(&keys, matrix)] {
            let file = [&b"20 3\n"[..], &body].concat();
            for block in 1..70 {
                let read = parse(&file, block).unwrap();
                assert!(read.keys().eq(&keys));
                assert_eq!(read.values, values);
            }
        }
    }

    #[test]
    fn each_fault_has_its_error() {
        let length = |found| Fault::Length { expected: 2, found };
        let cases: [(&[u8], Error); 10] = [
            (b" \n", Error::Empty),
            (b"some prose\n", Error::NotVectors),
            (b"1 0\n", Error::Dimension("0".into())),
            (
                b"1000000000000 2\n",
                Error::TooManyRows("1000000000000".into()),
            ),
            (
                b"2 2\na 1 2\n",
                Error::CutOff {
                    found: 1,
                    promised: 2,
                },
            ),
            (b"1 2\na 1 2\nb 1 2\n", Error::Surplus(1)),
            (b"a 1 2\n\nb 1\n", Error::Line(3, length(1))),
            (b"a 1 2\nb 1 2 3\n", Error::Line(2, length(3))),
            (
                b"1 2\na 1 x\n",
                Error::Line(2, Fault::NotANumber("x".into())),
            ),
            (
                b"1 1\na \0\0\xc0\x7f",
                Error::Row(1, Fault::Value("NaN".into())),
            ),
        ];
        for (file, error) in cases {
            assert_eq!(parse(file, 5), Err(error));
        }
    }
}
