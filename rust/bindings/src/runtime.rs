//! What every binding needs: the thread budget and the error that Python sees.

use std::fmt::Display;
use std::sync::{Arc, Mutex, PoisonError};

use pyo3::exceptions::{PyOSError, PyRuntimeWarning};
use pyo3::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};

pyo3::import_exception!(repcore.errors, InputError);

/// The core's errors all describe the user's input, and their messages are ready to show.
pub fn input_error(error: impl Display) -> PyErr {
    InputError::new_err(error.to_string())
}

/// The CPUs that this process may use, given its affinity and its container's quota.
#[pyfunction]
pub fn available_threads() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}

/// Runs `work` without the GIL, in a rayon pool of `threads` threads.
pub fn run_parallel<T: Send>(
    py: Python<'_>,
    threads: usize,
    work: impl FnOnce() -> T + Send,
) -> PyResult<T> {
    let pool = pool_of(threads)?;
    Ok(py.detach(|| pool.install(work)))
}

/// The last pool is kept, because small calls would otherwise spend their time starting threads.
fn pool_of(threads: usize) -> PyResult<Arc<ThreadPool>> {
    static LAST: Mutex<Option<(u32, Arc<ThreadPool>)>> = Mutex::new(None);
    let process = std::process::id();
    let mut last = LAST.lock().unwrap_or_else(PoisonError::into_inner);
    match last.take() {
        // A forked child has the parent's pool but none of its threads, so it cannot even end it.
        Some((owner, pool)) if owner != process => std::mem::forget(pool),
        Some((_, pool)) if pool.current_num_threads() == threads => {
            return Ok(last.insert((process, pool)).1.clone());
        }
        _ => {}
    }
    let pool = ThreadPoolBuilder::new()
        .num_threads(threads)
        .build()
        .map_err(|error| PyOSError::new_err(error.to_string()))?;
    Ok(last.insert((process, Arc::new(pool))).1.clone())
}

pub fn warn_if_unoptimised(py: Python<'_>) -> PyResult<()> {
    if cfg!(debug_assertions) {
        let message = c"repcore was built without optimisation and is slow: build with --release";
        PyErr::warn(py, &py.get_type::<PyRuntimeWarning>(), message, 1)?;
    }
    Ok(())
}
