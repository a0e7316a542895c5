//! The module `repcore._core`. A binding converts Arrow, releases the GIL, calls the core and maps
//! its error.

mod corpus;
mod layers;
mod lock;
mod runtime;
mod vector_files;
mod vectors;

use pyo3::prelude::*;

#[pymodule]
fn _core(module: &Bound<'_, PyModule>) -> PyResult<()> {
    runtime::warn_if_unoptimised(module.py())?;
    module.add_function(wrap_pyfunction!(runtime::available_threads, module)?)?;
    module.add_class::<lock::FileLock>()?;
    vector_files::register(module)?;
    corpus::register(module)?;
    layers::register(module)?;
    vectors::register(module)?;
    Ok(())
}
