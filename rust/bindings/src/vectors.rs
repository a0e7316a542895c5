//! Vector maths. A matrix arrives as an Arrow list array of float32, and is read where it lies.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{Float32Type, UInt32Type};
use arrow_array::{Array, Float64Array, UInt32Array};
use numpy::PyReadwriteArray2;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3_arrow::PyArray;
use repcore_core::vectors::{Matrix, cosine};

use crate::runtime::run_parallel;

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(row_norms, module)?)?;
    module.add_function(wrap_pyfunction!(unit_rows, module)?)?;
    module.add_function(wrap_pyfunction!(mean_cosines, module)?)?;
    module.add_function(wrap_pyfunction!(count_neighbors, module)?)
}

#[pyfunction]
fn row_norms(py: Python<'_>, rows: PyArray, threads: usize) -> PyResult<PyArray> {
    let rows = matrix(&rows)?;
    let norms = run_parallel(py, threads, || cosine::norms(rows))?;
    Ok(exported(Float64Array::from(norms)))
}

#[pyfunction]
fn unit_rows(
    py: Python<'_>,
    rows: PyArray,
    mut output: PyReadwriteArray2<'_, f32>,
    threads: usize,
) -> PyResult<()> {
    let (rows, output) = (matrix(&rows)?, output.as_slice_mut()?);
    run_parallel(py, threads, || cosine::unit_rows(rows, output))
}

#[pyfunction]
fn mean_cosines(
    py: Python<'_>,
    rows: PyArray,
    groups: Option<PyArray>,
    threads: usize,
) -> PyResult<PyArray> {
    let (rows, groups) = (matrix(&rows)?, groups.as_ref().map(indices).transpose()?);
    let means = run_parallel(py, threads, || cosine::mean_cosines(rows, groups))?;
    Ok(exported(Float64Array::from(means)))
}

#[pyfunction]
fn count_neighbors(
    py: Python<'_>,
    rows: PyArray,
    threshold: f64,
    threads: usize,
) -> PyResult<PyArray> {
    let rows = matrix(&rows)?;
    let counts = run_parallel(py, threads, || cosine::count_neighbors(rows, threshold))?;
    Ok(exported(UInt32Array::from(counts)))
}

pub fn matrix(array: &PyArray) -> PyResult<Matrix<'_>> {
    let rows = array.array().as_fixed_size_list_opt();
    rows.filter(|rows| rows.value_length() > 0)
        .and_then(|rows| {
            let values = rows.values().as_primitive_opt::<Float32Type>()?.values();
            Some(Matrix::new(values, rows.value_length() as usize))
        })
        .ok_or_else(|| PyValueError::new_err("expected fixed-size lists of float32"))
}

fn indices(array: &PyArray) -> PyResult<&[u32]> {
    let values = array.array().as_primitive_opt::<UInt32Type>();
    let values = values.ok_or_else(|| PyValueError::new_err("expected an array of uint32"))?;
    Ok(values.values())
}

fn exported(array: impl Array + 'static) -> PyArray {
    PyArray::from_array_ref(Arc::new(array))
}
