//! Vector maths. A matrix arrives as an Arrow list array of float32, and is read where it lies.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{Float32Type, UInt32Type};
use arrow_array::{Array, Float64Array, UInt32Array};
use numpy::PyReadwriteArray2;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3_arrow::PyArray;
use repcore_core::vectors::projection::{Rule, Step, Transform};
use repcore_core::vectors::{self, Matrix, analogy, cosine};

use crate::runtime::run_parallel;

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(row_norms, module)?)?;
    module.add_function(wrap_pyfunction!(unit_rows, module)?)?;
    module.add_function(wrap_pyfunction!(mean_cosines, module)?)?;
    module.add_function(wrap_pyfunction!(apply_transform, module)?)?;
    module.add_function(wrap_pyfunction!(mean_cosine_after, module)?)?;
    module.add_function(wrap_pyfunction!(solve_analogies, module)?)?;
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

/// Steps as (rule, basis, offset), then the replaced rows and their replacements.
#[derive(FromPyObject)]
struct TransformArrays(Vec<(String, PyArray, Option<PyArray>)>, PyArray, PyArray);

impl TransformArrays {
    fn borrow(&self) -> PyResult<Transform<'_>> {
        let steps = self.0.iter().map(|(rule, basis, offset)| {
            let rule = match rule.as_str() {
                "remove" => Rule::Remove,
                "damp" => Rule::Damp,
                "neutralize" => Rule::Neutralize,
                _ => return Err(PyValueError::new_err(format!("no rule is named {rule}"))),
            };
            let offset = offset.as_ref().map(matrix).transpose()?.map(Matrix::values);
            Ok(Step {
                rule,
                basis: matrix(basis)?,
                offset,
            })
        });
        Ok(Transform {
            steps: steps.collect::<PyResult<_>>()?,
            replaced_rows: indices(&self.1)?,
            replacements: matrix(&self.2)?,
        })
    }
}

fn borrow_all(transforms: &[TransformArrays]) -> PyResult<Vec<Transform<'_>>> {
    transforms.iter().map(TransformArrays::borrow).collect()
}

#[pyfunction]
fn apply_transform(
    py: Python<'_>,
    transform: TransformArrays,
    rows: Option<PyArray>,
    mut output: PyReadwriteArray2<'_, f32>,
    threads: usize,
) -> PyResult<()> {
    let (transform, rows) = (transform.borrow()?, rows.as_ref().map(matrix).transpose()?);
    let output = output.as_slice_mut()?;
    run_parallel(py, threads, || transform.apply(rows, output))
}

#[pyfunction]
fn mean_cosine_after(
    py: Python<'_>,
    rows: PyArray,
    transforms: Vec<TransformArrays>,
    threads: usize,
) -> PyResult<Vec<f64>> {
    let (rows, transforms) = (matrix(&rows)?, borrow_all(&transforms)?);
    run_parallel(py, threads, || {
        vectors::mean_cosine_after(rows, &transforms)
    })
}

#[pyfunction]
fn solve_analogies(
    py: Python<'_>,
    rows: PyArray,
    candidates: usize,
    questions: PyArray,
    transforms: Vec<TransformArrays>,
    threads: usize,
) -> PyResult<PyArray> {
    let (rows, transforms) = (matrix(&rows)?, borrow_all(&transforms)?);
    let questions = indices(&questions)?.as_chunks().0;
    let solve = || analogy::solve(rows, candidates, questions, &transforms);
    Ok(exported(UInt32Array::from(run_parallel(
        py, threads, solve,
    )?)))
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
