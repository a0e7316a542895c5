//! Counting names and words in corpora.

mod sources;
mod tables;

use std::collections::HashSet;

use pyo3::prelude::*;
use pyo3::types::PyDict;
use repcore_core::corpus::{self, Entity, Error, Names, Settings};

use crate::runtime::{input_error, run_parallel};

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<Counter>()?;
    module.add_function(wrap_pyfunction!(sources::text_format, module)?)
}

#[derive(FromPyObject)]
#[pyo3(from_item_all)]
struct Options {
    sentences: usize,
    ordinary_sentences: usize,
    seed: u64,
    words: bool,
    ignore_case: bool,
    text_field: String,
    language: String,
}

#[pyclass(frozen, module = "repcore._core")]
struct Counter(corpus::Counter);

#[pymethods]
impl Counter {
    #[new]
    fn new(
        py: Python<'_>,
        names: Vec<String>,
        aliases: Vec<Vec<String>>,
        exclude: Vec<Vec<String>>,
        options: Options,
        skip_documents: HashSet<String>,
    ) -> PyResult<Self> {
        let entities = names.into_iter().zip(aliases).zip(exclude);
        let entities = entities.map(|((name, aliases), exclude)| Entity {
            name,
            aliases,
            exclude,
        });
        let names = py.detach(|| Names::new(entities.collect(), options.ignore_case));
        let settings = Settings {
            sentences: options.sentences,
            ordinary_sentences: options.ordinary_sentences,
            seed: options.seed,
            words: options.words,
            text_field: options.text_field,
            language: options.language,
            skip_documents,
            ..Settings::default()
        };
        Ok(Self(corpus::Counter::new(
            names.map_err(input_error)?,
            settings,
        )))
    }

    fn entities_digest(&self) -> String {
        format!("{:032x}", self.0.names().digest())
    }

    fn file_bytes(&self) -> u64 {
        self.0.file_bytes()
    }

    fn cancel(&self) {
        self.0.cancel();
    }

    fn read(&self, py: Python<'_>, sources: Vec<sources::Shard>, threads: usize) -> PyResult<()> {
        let sources = sources
            .into_iter()
            .map(sources::Shard::into_source)
            .collect::<PyResult<_>>()?;
        py.detach(|| self.0.read(sources, threads))
            .map_err(|error| match error {
                Error::Read { error, .. } if error.get_ref().is_some_and(|e| e.is::<PyErr>()) => {
                    error.into()
                }
                _ => input_error(error),
            })
    }

    fn finish<'py>(&self, py: Python<'py>, threads: usize) -> PyResult<Bound<'py, PyDict>> {
        let totals = run_parallel(py, threads, || self.0.finish())?;
        tables::convert(py, self.0.names().entities(), totals)
    }
}
