//! The system's lock on a file, for which Python's own library has no portable call.

use std::fs::File;
use std::io;
use std::path::PathBuf;

use pyo3::prelude::*;

/// An exclusive lock that ends with `close`, or with its process however that ends.
#[pyclass(module = "repcore._core")]
pub struct FileLock(Option<File>);

#[pymethods]
impl FileLock {
    #[new]
    fn new(path: PathBuf) -> io::Result<Self> {
        let mut options = File::options();
        let file = options
            .write(true)
            .create(true)
            .truncate(false)
            .open(path)?;
        file.try_lock()?;
        Ok(Self(Some(file)))
    }

    fn close(&mut self) {
        self.0 = None;
    }
}
