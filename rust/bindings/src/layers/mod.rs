//! A model's layers. Arrays arrive as NumPy's and are read where they lie; `_core.pyi` describes
//! the arguments.
#![allow(
    clippy::too_many_arguments,
    reason = "they are Python's optional arguments"
)]

mod arrays;

use numpy::PyUntypedArrayMethods;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use repcore_core::layers::{self, Activation, Attention, Epilogue, Norm, Threads, Variant};

use crate::runtime::run_parallel;
use arrays::{Array, Inputs, require, row_width};

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<Int16Rows>()?;
    module.add_class::<Int16Weights>()?;
    module.add_function(wrap_pyfunction!(kernel_variants, module)?)?;
    module.add_function(wrap_pyfunction!(linear_int16, module)?)?;
    module.add_function(wrap_pyfunction!(linear_fp32, module)?)?;
    module.add_function(wrap_pyfunction!(attention, module)?)?;
    module.add_function(wrap_pyfunction!(normalize, module)?)
}

#[pyfunction]
fn kernel_variants() -> Vec<&'static str> {
    Variant::available().iter().map(Variant::name).collect()
}

#[pyclass(frozen, module = "repcore._core")]
struct Int16Weights(layers::Int16Weights);

#[pymethods]
impl Int16Weights {
    #[new]
    #[pyo3(signature = (weight, *, variant=None, threads=1))]
    fn new(weight: &Array<'_>, variant: Option<&str>, threads: usize) -> PyResult<Self> {
        let (stored, variant) = (
            Inputs::WITHOUT_OUTPUT.weights(weight)?,
            variant_named(variant)?,
        );
        require_int16_depth("weight", row_width(weight))?;
        run(weight.py(), threads, |threads| {
            Self(layers::Int16Weights::new(variant, stored, threads))
        })
    }
}

#[pyclass(module = "repcore._core")]
struct Int16Rows(layers::Int16Rows);

#[pymethods]
impl Int16Rows {
    #[new]
    fn new() -> Self {
        Self(layers::Int16Rows::default())
    }

    #[pyo3(signature = (inputs, *, variant=None, threads=1))]
    fn fill(&mut self, inputs: &Array<'_>, variant: Option<&str>, threads: usize) -> PyResult<()> {
        let (depth, variant) = (row_width(inputs), variant_named(variant)?);
        let values = Inputs::WITHOUT_OUTPUT.rows(inputs, "inputs", depth)?;
        require_int16_depth("inputs", depth)?;
        run(inputs.py(), threads, |threads| {
            self.0.fill(variant, values, depth, threads)
        })
    }
}

#[pyfunction]
#[pyo3(signature = (inputs, weights, output, bias=None, activation="none", residual=None, *, threads=1))]
fn linear_int16(
    inputs: &Bound<'_, PyAny>,
    weights: &Bound<'_, Int16Weights>,
    output: &Array<'_>,
    bias: Option<&Array<'_>>,
    activation: &str,
    residual: Option<&Array<'_>>,
    threads: usize,
) -> PyResult<()> {
    let (py, weights) = (inputs.py(), &weights.get().0);
    let (lender, results) = Inputs::beside(output, weights.outputs())?;
    let bias = lender.bias(bias, row_width(output))?;
    let epilogue = epilogue(&lender, output, bias.as_deref(), activation, residual)?;
    if let Ok(rounded) = inputs.cast::<Int16Rows>() {
        let rounded = &rounded.try_borrow()?.0;
        require(
            rounded.suit(weights),
            "inputs",
            "be filled with the weights' width and variant",
        )?;
        require_row_count(output, rounded.count())?;
        return run(py, threads, |threads| {
            weights.apply_to_rounded(rounded, epilogue, results, threads)
        });
    }
    let values = lender.rows(inputs.cast()?, "inputs", weights.inputs())?;
    require_row_count(output, values.len() / weights.inputs())?;
    run(py, threads, |threads| {
        weights.apply(values, epilogue, results, threads)
    })
}

#[pyfunction]
#[pyo3(signature = (inputs, weight, output, bias=None, activation="none", residual=None, *, variant=None, threads=1))]
fn linear_fp32(
    inputs: &Array<'_>,
    weight: &Array<'_>,
    output: &Array<'_>,
    bias: Option<&Array<'_>>,
    activation: &str,
    residual: Option<&Array<'_>>,
    variant: Option<&str>,
    threads: usize,
) -> PyResult<()> {
    let (lender, results) = Inputs::beside(output, row_width(output))?;
    let (stored, variant) = (lender.weights(weight)?, variant_named(variant)?);
    require(
        row_width(output) == weight.shape()[0],
        "output",
        "have a column for each row of weight",
    )?;
    let bias = lender.bias(bias, row_width(output))?;
    let epilogue = epilogue(&lender, output, bias.as_deref(), activation, residual)?;
    let values = lender.rows(inputs, "inputs", row_width(weight))?;
    require_row_count(output, values.len() / row_width(weight))?;
    run(inputs.py(), threads, |threads| {
        layers::linear_fp32(variant, values, stored, epilogue, results, threads)
    })
}

#[pyfunction]
#[pyo3(signature = (query, key, value, output, mask=None, causal=false, scale=None, *, variant=None, threads=1))]
fn attention(
    query: &Array<'_>,
    key: &Array<'_>,
    value: &Array<'_>,
    output: &Array<'_>,
    mask: Option<&Array<'_>>,
    causal: bool,
    scale: Option<f32>,
    variant: Option<&str>,
    threads: usize,
) -> PyResult<()> {
    let (lender, results) = Inputs::beside(output, row_width(output))?;
    let variant = variant_named(variant)?;
    let attention = Attention {
        queries: lender.heads(query, "query")?,
        keys: lender.heads(key, "key")?,
        values: lender.heads(value, "value")?,
        mask: mask.map(|mask| lender.mask(mask)).transpose()?,
        causal,
        scale: scale.unwrap_or_else(|| (row_width(query) as f32).sqrt().recip()),
    };
    let fits = attention
        .output_shape()
        .is_some_and(|shape| shape == output.shape());
    require(
        fits,
        "query, key, value, mask and output",
        "have shapes that fit together",
    )?;
    run(query.py(), threads, |threads| {
        attention.apply(variant, results, threads)
    })
}

#[pyfunction]
#[pyo3(signature = (inputs, weight, output, bias, epsilon, centered, *, variant=None, threads=1))]
fn normalize(
    inputs: &Array<'_>,
    weight: &Array<'_>,
    output: &Array<'_>,
    bias: Option<&Array<'_>>,
    epsilon: f32,
    centered: bool,
    variant: Option<&str>,
    threads: usize,
) -> PyResult<()> {
    let (width, variant) = (row_width(inputs), variant_named(variant)?);
    let (lender, results) = Inputs::beside(output, width)?;
    let values = lender.rows(inputs, "inputs", width)?;
    require_row_count(output, values.len() / width)?;
    let (weight, bias) = (
        lender.row(weight, "weight", width)?,
        lender.bias(bias, width)?,
    );
    let norm = Norm {
        weight: &weight,
        bias: bias.as_deref(),
        epsilon,
        centered,
    };
    run(inputs.py(), threads, |threads| {
        norm.apply(variant, values, results, threads)
    })
}

/// Runs `work` without the GIL, and on one thread without the pool's lock and its change of thread.
fn run<T: Send>(
    py: Python<'_>,
    threads: usize,
    work: impl FnOnce(Threads) -> T + Send,
) -> PyResult<T> {
    require(threads > 0, "threads", "be at least 1")?;
    if threads == 1 {
        Ok(py.detach(|| work(Threads::Caller)))
    } else {
        run_parallel(py, threads, || work(Threads::Pool))
    }
}

fn variant_named(name: Option<&str>) -> PyResult<&'static Variant> {
    let mut available = Variant::available().iter();
    available
        .find(|variant| name.is_none_or(|name| name == variant.name()))
        .ok_or_else(|| {
            let names = kernel_variants().join(", ");
            PyValueError::new_err(format!("variant must be one of this CPU's: {names}"))
        })
}

fn epilogue<'a>(
    lender: &Inputs,
    output: &Array<'_>,
    bias: Option<&'a [f32]>,
    activation: &str,
    residual: Option<&'a Array<'_>>,
) -> PyResult<Epilogue<'a>> {
    let activation = match activation {
        "none" => Activation::Identity,
        "relu" => Activation::Relu,
        "gelu" => Activation::Gelu,
        "gelu_tanh" => Activation::GeluTanh,
        "silu" => Activation::Silu,
        _ => {
            return Err(PyValueError::new_err(format!(
                "no activation is named {activation}"
            )));
        }
    };
    let width = row_width(output);
    require(
        residual.is_none_or(|residual| residual.len() == output.len()),
        "residual",
        "have the size of output",
    )?;
    Ok(Epilogue {
        bias,
        activation,
        residual: residual
            .map(|residual| lender.rows(residual, "residual", width))
            .transpose()?,
    })
}

fn require_row_count(output: &Array<'_>, rows: usize) -> PyResult<()> {
    require(
        output.len() / row_width(output) == rows,
        "output",
        "have as many rows as inputs",
    )
}

fn require_int16_depth(name: &str, depth: usize) -> PyResult<()> {
    require(
        depth <= layers::Int16Weights::MAX_INPUTS,
        name,
        "have shorter rows to be rounded to int16",
    )
}
