//! Borrows NumPy arrays for one call, after checking their types and layouts.
//!
//! The numpy crate tells overlapping arrays by their base object, and every array made from a torch
//! tensor has a base of its own. So addresses are compared here instead.

use std::borrow::Cow;
use std::ops::Range;
use std::slice;

use numpy::npyffi::NPY_ARRAY_WRITEABLE;
use numpy::{Element, PyArrayDescrMethods, PyUntypedArray, PyUntypedArrayMethods};
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use repcore_core::layers::{FloatType, Heads, Mask, Order, StoredWeights};

/// An array of any type and shape.
pub type Array<'py> = Bound<'py, PyUntypedArray>;

/// The error for an argument of the right type that cannot be used.
pub fn require(holds: bool, name: &str, demand: &str) -> PyResult<()> {
    if holds {
        Ok(())
    } else {
        Err(PyValueError::new_err(format!("{name} must {demand}")))
    }
}

/// The length of the last axis.
pub fn row_width(array: &Array<'_>) -> usize {
    array.shape().last().copied().unwrap_or(0)
}

/// Lends out inputs that do not overlap the call's output.
pub struct Inputs {
    output: Range<usize>,
}

impl Inputs {
    /// For a call that writes to no array.
    pub const WITHOUT_OUTPUT: Self = Self { output: 0..0 };

    /// Borrows a call's output, which must be contiguous rows of `width` floats.
    #[expect(
        clippy::mut_from_ref,
        reason = "a Python object is always shared, and a call has one output"
    )]
    pub fn beside<'a>(output: &'a Array<'_>, width: usize) -> PyResult<(Self, &'a mut [f32])> {
        require_rows(output, "output", width)?;
        // SAFETY: the pointer is to a live array object.
        let flags = unsafe { (*output.as_array_ptr()).flags };
        require(flags & NPY_ARRAY_WRITEABLE != 0, "output", "be writable")?;
        let start = Self::WITHOUT_OUTPUT.checked_start::<f32>(output, "output", output.len())?;
        // SAFETY: the array is that many aligned, writable floats, and outlives the slice. No input
        // that overlaps it is lent. As with NumPy's own functions, it is for the caller to keep
        // other threads from writing to a call's arrays.
        let floats = unsafe { slice::from_raw_parts_mut(start, output.len()) };
        Ok((
            Self {
                output: start.addr()..start.addr() + size_of_val(floats),
            },
            floats,
        ))
    }

    /// Contiguous rows of `width` floats.
    pub fn rows<'a>(&self, array: &'a Array<'_>, name: &str, width: usize) -> PyResult<&'a [f32]> {
        require_rows(array, name, width)?;
        // SAFETY: a contiguous array of floats spans its length.
        unsafe { self.lend(array, name, array.len()) }
    }

    /// One float for each of `width` columns. It is copied if its checkpoint left it unaligned.
    pub fn row<'a>(
        &self,
        array: &'a Array<'_>,
        name: &str,
        width: usize,
    ) -> PyResult<Cow<'a, [f32]>> {
        require(array.ndim() == 1, name, "have one axis")?;
        if array.is_aligned() {
            return self.rows(array, name, width).map(Cow::Borrowed);
        }
        require_rows(array, name, width)?;
        // SAFETY: a contiguous array of floats spans four bytes for each.
        let floats = unsafe { self.lend::<[u8; 4]>(array, name, width)? };
        Ok(floats.iter().copied().map(f32::from_ne_bytes).collect())
    }

    /// A bias, if there is one.
    pub fn bias<'a>(
        &self,
        array: Option<&'a Array<'_>>,
        width: usize,
    ) -> PyResult<Option<Cow<'a, [f32]>>> {
        array
            .map(|array| self.row(array, "bias", width))
            .transpose()
    }

    /// An outputs × inputs matrix as a checkpoint stores it.
    pub fn weights<'a>(&self, array: &'a Array<'_>) -> PyResult<StoredWeights<'a>> {
        let dtype = array.dtype();
        let float_type = match (dtype.kind(), dtype.itemsize(), dtype.is_native_byteorder()) {
            (b'f', 4, Some(true)) => FloatType::F32,
            (b'f', 2, Some(true)) => FloatType::F16,
            (b'u', 2, Some(true)) => FloatType::Bf16,
            _ => {
                return Err(type_error(
                    array,
                    "weight",
                    "float32, float16 or bfloat16 as uint16",
                ));
            }
        };
        require(
            array.ndim() == 2 && !array.is_empty(),
            "weight",
            "be a matrix that is not empty",
        )?;
        require(
            array.is_contiguous(),
            "weight",
            "be contiguous, in C or Fortran order",
        )?;
        let order = if array.is_c_contiguous() {
            Order::ByOutput
        } else {
            Order::ByInput
        };
        // SAFETY: a contiguous array spans its length times the size of its type.
        let bytes = unsafe { self.lend(array, "weight", array.len() * float_type.size())? };
        Ok(StoredWeights::new(
            bytes,
            float_type,
            order,
            array.shape()[0],
            array.shape()[1],
        ))
    }

    /// Queries, keys or values.
    pub fn heads<'a>(&self, array: &'a Array<'_>, name: &str) -> PyResult<Heads<'a, f32>> {
        require_floats(array, name)?;
        self.strided(array, name)
    }

    /// A mask for attention.
    pub fn mask<'a>(&self, array: &'a Array<'_>) -> PyResult<Mask<'a>> {
        if has_type::<bool>(array) {
            self.strided(array, "mask").map(Mask::Boolean)
        } else if has_type::<f32>(array) {
            self.strided(array, "mask").map(Mask::Additive)
        } else {
            Err(type_error(array, "mask", "float32 or bool"))
        }
    }

    fn strided<'a, T: Element>(&self, array: &'a Array<'_>, name: &str) -> PyResult<Heads<'a, T>> {
        assert_eq!(array.dtype().itemsize(), size_of::<T>());
        require(array.ndim() == 4, name, "have four axes")?;
        let shape: [usize; 4] = std::array::from_fn(|axis| array.shape()[axis]);
        if array.is_empty() {
            return Ok(Heads {
                values: &[],
                shape,
                strides: [0; 3],
            });
        }
        let (mut strides, mut span) = ([0; 4], 1);
        // The stride of an axis of size 1 can be anything.
        for axis in (0..4).filter(|axis| shape[*axis] > 1) {
            let bytes = array.strides()[axis];
            let is_whole = bytes >= 0 && bytes.unsigned_abs().is_multiple_of(size_of::<T>());
            require(
                is_whole,
                name,
                "have strides that are aligned and not negative",
            )?;
            strides[axis] = bytes.unsigned_abs() / size_of::<T>();
            span += (shape[axis] - 1) * strides[axis];
        }
        require(
            shape[3] == 1 || strides[3] == 1,
            name,
            "be contiguous along its last axis",
        )?;
        // SAFETY: `span` reaches from the array's first element to its last, all in one buffer.
        let values = unsafe { self.lend(array, name, span)? };
        Ok(Heads {
            values,
            shape,
            strides: [strides[0], strides[1], strides[2]],
        })
    }

    /// # Safety
    ///
    /// The array's buffer must hold `len` valid values of `T` from its first element on.
    unsafe fn lend<'a, T>(
        &self,
        array: &'a Array<'_>,
        name: &str,
        len: usize,
    ) -> PyResult<&'a [T]> {
        let start = self.checked_start(array, name, len)?;
        // SAFETY: the values are there, aligned, apart from the output, and outlive the slice.
        Ok(unsafe { slice::from_raw_parts(start, len) })
    }

    /// The address of `len` values, if it is aligned and they lie apart from the output.
    fn checked_start<T>(&self, array: &Array<'_>, name: &str, len: usize) -> PyResult<*mut T> {
        if len == 0 {
            return Ok(std::ptr::dangling_mut());
        }
        // SAFETY: the pointer is to a live array object.
        let start = unsafe { (*array.as_array_ptr()).data }.cast::<T>();
        require(start.is_aligned(), name, "be aligned")?;
        let end = start.addr() + len * size_of::<T>();
        let is_apart = end <= self.output.start || self.output.end <= start.addr();
        require(is_apart, name, "share no memory with output")?;
        Ok(start)
    }
}

fn require_rows(array: &Array<'_>, name: &str, width: usize) -> PyResult<()> {
    require_floats(array, name)?;
    require(array.is_c_contiguous(), name, "be contiguous, in C order")?;
    require(
        row_width(array) > 0,
        name,
        "have a last axis that is not empty",
    )?;
    if row_width(array) != width {
        let message = format!("{name} must have rows of {width}, not {}", row_width(array));
        return Err(PyValueError::new_err(message));
    }
    Ok(())
}

fn require_floats(array: &Array<'_>, name: &str) -> PyResult<()> {
    if has_type::<f32>(array) {
        Ok(())
    } else {
        Err(type_error(array, name, "float32"))
    }
}

fn has_type<T: Element>(array: &Array<'_>) -> bool {
    array.dtype().is_equiv_to(&numpy::dtype::<T>(array.py()))
}

fn type_error(array: &Array<'_>, name: &str, wanted: &str) -> PyErr {
    PyTypeError::new_err(format!("{name} must be {wanted}, not {}", array.dtype()))
}
