//! Vector files. Python opens and decompresses them, and passes their bytes block by block.

use numpy::{PyArray1, PyArray2, PyArrayMethods, PyReadonlyArray1};
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedStr;
use pyo3::types::PyList;
use pyo3_arrow::PyArray;
use repcore_core::vectors::files::{self, Parser};

use crate::runtime::{input_error, run_parallel};
use crate::vectors::matrix;

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add("MAX_MAGNITUDE", files::MAX_MAGNITUDE)?;
    module.add_function(wrap_pyfunction!(parse_vectors, module)?)?;
    module.add_function(wrap_pyfunction!(check_keys, module)?)?;
    module.add_function(wrap_pyfunction!(encode_vectors, module)?)
}

#[pyfunction]
fn parse_vectors<'py>(
    blocks: &Bound<'py, PyAny>,
    name: &str,
    size: Option<u64>,
    limit: Option<usize>,
    threads: usize,
) -> PyResult<(Bound<'py, PyList>, Bound<'py, PyArray2<f32>>)> {
    let py = blocks.py();
    let named = |error| input_error(format!("{name}: {error}"));
    let mut parser = Parser::new(size, limit);
    for block in blocks.try_iter()? {
        let block: PyReadonlyArray1<u8> = block?.extract()?;
        let bytes = block.as_slice()?;
        if !run_parallel(py, threads, || parser.feed(bytes))?.map_err(named)? {
            break;
        }
    }
    let vectors = run_parallel(py, threads, || parser.finish())?.map_err(named)?;
    let keys = PyList::new(py, vectors.keys())?;
    let rows = PyArray1::from_vec(py, vectors.values).reshape([keys.len(), vectors.dimension])?;
    Ok((keys, rows))
}

#[pyfunction]
fn check_keys(keys: Vec<PyBackedStr>, name: &str, binary: bool, header: bool) -> PyResult<()> {
    files::check_keys(&keys, binary, header)
        .map_err(|error| input_error(format!("{name}: {error}")))
}

#[pyfunction]
fn encode_vectors(
    py: Python<'_>,
    keys: Vec<PyBackedStr>,
    rows: PyArray,
    binary: bool,
    threads: usize,
) -> PyResult<Bound<'_, PyArray1<u8>>> {
    let rows = matrix(&rows)?;
    let encode = if binary {
        files::encode_binary
    } else {
        files::encode_text
    };
    Ok(PyArray1::from_vec(
        py,
        run_parallel(py, threads, || encode(&keys, rows))?,
    ))
}
