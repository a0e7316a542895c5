//! Python's files, streams and tables as the core's sources.

use std::io::{self, Read};
use std::path::PathBuf;

use arrow_array::cast::AsArray;
use arrow_array::{Array, LargeBinaryArray};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use pyo3::types::PyIterator;
use pyo3_arrow::PyArray;
use repcore_core::corpus::{Batch, Content, Format, Source};

const FORMATS: [(&str, Format); 5] = [
    ("text", Format::Text),
    ("wrapped", Format::Wrapped),
    ("jsonl", Format::JsonLines),
    ("cirrussearch", Format::CirrusSearch),
    ("mediawiki", Format::MediaWiki),
];

#[pyfunction]
pub fn text_format(head: &[u8]) -> Option<&'static str> {
    let format = Format::of(head)?;
    FORMATS
        .iter()
        .find(|known| known.1 == format)
        .map(|known| known.0)
}

/// `repcore.corpus.formats.base.Shard`.
#[derive(FromPyObject)]
pub struct Shard {
    name: String,
    format: String,
    content: Py<PyAny>,
    start: u64,
    end: Option<u64>,
}

impl Shard {
    pub fn into_source(self) -> PyResult<Source> {
        let format = FORMATS
            .iter()
            .find(|known| known.0 == self.format)
            .map(|known| known.1);
        let content = Python::attach(|py| -> PyResult<_> {
            let content = self.content.bind(py);
            Ok(match (format, self.end) {
                (Some(format), Some(end)) => {
                    Content::File(content.extract::<PathBuf>()?, self.start..end, format)
                }
                (Some(format), None) => {
                    let chunks = Chunks {
                        rest: content.try_iter()?.unbind(),
                        current: None,
                    };
                    Content::Stream(Box::new(chunks), format)
                }
                (None, _) => {
                    let batches = content.try_iter()?.unbind();
                    let batches =
                        std::iter::from_fn(move || next(&batches, Rows::extract).transpose());
                    Content::Batches(Box::new(batches), self.start as usize)
                }
            })
        })?;
        Ok(Source {
            name: self.name,
            content,
        })
    }
}

fn next<T>(
    items: &Py<PyIterator>,
    convert: fn(Bound<PyAny>) -> PyResult<T>,
) -> io::Result<Option<T>> {
    Python::attach(|py| {
        items
            .bind(py)
            .clone()
            .next()
            .map(|item| convert(item?))
            .transpose()
    })
    .map_err(io::Error::other)
}

/// An iterator of `bytes`.
struct Chunks {
    rest: Py<PyIterator>,
    current: Option<io::Cursor<PyBackedBytes>>,
}

impl Read for Chunks {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            let length = self
                .current
                .as_mut()
                .map_or(Ok(0), |chunk| chunk.read(buffer))?;
            if length > 0 || buffer.is_empty() {
                return Ok(length);
            }
            self.current = next(&self.rest, |chunk| Ok(chunk.extract()?))?.map(io::Cursor::new);
            if self.current.is_none() {
                return Ok(0);
            }
        }
    }
}

struct Rows {
    texts: LargeBinaryArray,
    ids: Option<LargeBinaryArray>,
}

impl Rows {
    fn extract(pair: Bound<PyAny>) -> PyResult<Box<dyn Batch>> {
        let (texts, ids): (PyArray, Option<PyArray>) = pair.extract()?;
        let binary = |array: PyArray| {
            let wrong = || PyValueError::new_err("expected an array of large_binary");
            array.array().as_binary_opt().cloned().ok_or_else(wrong)
        };
        Ok(Box::new(Self {
            texts: binary(texts)?,
            ids: ids.map(binary).transpose()?,
        }))
    }
}

impl Batch for Rows {
    fn rows(&self) -> usize {
        self.texts.len()
    }

    fn text(&self, row: usize) -> &[u8] {
        value(&self.texts, row)
    }

    fn id(&self, row: usize) -> &[u8] {
        self.ids.as_ref().map_or(&[], |ids| value(ids, row))
    }
}

fn value(array: &LargeBinaryArray, row: usize) -> &[u8] {
    if array.is_null(row) {
        &[]
    } else {
        array.value(row)
    }
}
