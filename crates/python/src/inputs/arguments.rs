//! Reading the arguments of the native classes. A float or an array of float64 is read here, since a call on small
//! matrices takes only microseconds. Anything else goes to the package, which converts or refuses it.

use numpy::ndarray::{ArrayViewD, Axis, Ix2};
use numpy::{
    PyArrayDescrMethods, PyArrayDyn, PyArrayMethods, PyUntypedArray, PyUntypedArrayMethods,
};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyFloat;
use rand::SeedableRng;
use rand::rngs::ChaCha8Rng;
use sinkbridge::dense::without_single_rounding;
use sinkbridge::faer::{Col, Mat};
use sinkbridge::gaussian::Error;
use sinkbridge::kernels::memory;
use sinkbridge::{KernelModel, Shorthand, Side};

use crate::errors::Exception;
use crate::inputs::arrays::{check_copy, to_matrix};
use crate::package::package;
use crate::threads::{Threads, par};

pub(crate) type Any<'a, 'py> = &'a Bound<'py, PyAny>;

/// Calls `read` on `value` as an array with one of these numbers of `dimensions`.
fn with_array<T>(
    name: &str,
    value: Any<'_, '_>,
    dimensions: &[usize],
    read: impl FnOnce(ArrayViewD<'_, f64>) -> T,
) -> PyResult<T> {
    let array = match value.cast_exact::<PyArrayDyn<f64>>() {
        Ok(array) if array.is_aligned() && dimensions.contains(&array.ndim()) => array.clone(),
        _ => package()?.floats.call(value.py(), (name, value, dimensions))?.cast_into()?,
    };
    check_copy(array.len())?;
    Ok(read(array.try_readonly()?.as_array()))
}

/// A vector as a column, and a matrix as it is.
fn as_matrix(array: ArrayViewD<'_, f64>) -> Mat<f64> {
    let array = if array.ndim() == 1 { array.insert_axis(Axis(1)) } else { array };
    array.into_dimensionality::<Ix2>().map_or_else(|_| Mat::new(), to_matrix)
}

fn shorthand<T>(
    name: &str,
    value: Any<'_, '_>,
    dimensions: &[usize],
    full: fn(ArrayViewD<'_, f64>) -> T,
) -> PyResult<Shorthand<T>> {
    if let Ok(number) = value.cast::<PyFloat>() {
        return Ok(Shorthand::Scalar(number.value()));
    }
    with_array(name, value, dimensions, |array| match array.first() {
        Some(&number) if array.ndim() == 0 => Shorthand::Scalar(number),
        _ => Shorthand::Full(full(array)),
    })
}

/// A vector or a number.
pub(crate) fn vector(name: &str, value: Any<'_, '_>) -> PyResult<Shorthand<Col<f64>>> {
    shorthand(name, value, &[0, 1], |array| Col::from_iter(array.iter().copied()))
}

/// A matrix or a number.
pub(crate) fn matrix(name: &str, value: Any<'_, '_>) -> PyResult<Shorthand<Mat<f64>>> {
    shorthand(name, value, &[0, 2], as_matrix)
}

/// A symmetric matrix or a number. The libraries allow for the rounding of float64, so that of
/// float32 is removed here, where the type is still known.
pub(crate) fn symmetric(name: &'static str, value: Any<'_, '_>) -> PyResult<Shorthand<Mat<f64>>> {
    if value.is_instance_of::<PyFloat>() || value.cast_exact::<PyArrayDyn<f64>>().is_ok() {
        return matrix(name, value);
    }
    let given = package()?.real_array.call(value.py(), (name, value, [0, 2]))?;
    match matrix(name, &given)? {
        Shorthand::Full(rounded) if is_single(&given)? => {
            let mend =
                || without_single_rounding(name, rounded.as_ref(), par()).map_err(Error::from);
            Threads::dense(rounded.nrows()).try_run(value.py(), mend).map(Shorthand::Full)
        }
        exact => Ok(exact),
    }
}

/// Whether the NumPy `array` holds float32.
pub(crate) fn is_single(array: Any<'_, '_>) -> PyResult<bool> {
    let dtype = array.cast::<PyUntypedArray>()?.dtype();
    Ok((dtype.kind(), dtype.itemsize()) == (b'f', 4))
}

/// A matrix, a number, or a vector that stands for one column.
pub(crate) fn columns(name: &str, value: Any<'_, '_>) -> PyResult<Shorthand<Mat<f64>>> {
    shorthand(name, value, &[0, 1, 2], as_matrix)
}

/// Points in rows. A vector is one point, unless the `dimension` is 1 or unknown.
pub(crate) fn points(
    name: &str,
    value: Any<'_, '_>,
    dimension: Option<usize>,
) -> PyResult<Mat<f64>> {
    with_array(name, value, &[1, 2], |array| match dimension {
        Some(2..) if array.ndim() == 1 => as_matrix(array.insert_axis(Axis(0))),
        _ => as_matrix(array),
    })
}

pub(crate) fn numbers(name: &str, value: Any<'_, '_>) -> PyResult<Vec<f64>> {
    with_array(name, value, &[1], |array| array.iter().copied().collect())
}

/// Fills `numbers` from a vector of their length. A number will do for one.
pub(crate) fn read_numbers(name: &str, value: Any<'_, '_>, numbers: &mut [f64]) -> PyResult<()> {
    if let (Ok(number), [only]) = (value.cast::<PyFloat>(), &mut *numbers) {
        *only = number.value();
        return Ok(());
    }
    let (expected, found) = (
        numbers.len(),
        with_array(name, value, &[0, 1], |array| {
            numbers.iter_mut().zip(&array).for_each(|(number, entry)| *number = *entry);
            array.len()
        })?,
    );
    let wrong =
        || PyValueError::new_err(format!("{name} has {found} entries, but must have {expected}"));
    if found == expected { Ok(()) } else { Err(wrong()) }
}

/// A whole number that is not negative.
pub(crate) fn count<T: TryFrom<u64>>(name: &str, value: Any<'_, '_>) -> PyResult<T> {
    let count: u64 =
        value.extract().or_else(|_| package()?.count.call(value.py(), (name, value))?.extract())?;
    T::try_from(count).map_err(|_| PyValueError::new_err(format!("{name} is too large")))
}

/// The generator for the `seed` of any call that draws. Without a seed, it gives fresh draws.
pub(crate) fn generator(seed: Option<Any<'_, '_>>) -> PyResult<ChaCha8Rng> {
    let number = Python::attach(|py| package()?.seed_number.call(py, (seed,))?.extract())?;
    Ok(ChaCha8Rng::seed_from_u64(number))
}

/// The argument `side`: whether some given points are sources or targets.
#[derive(Clone, Copy)]
pub(crate) struct GivenSide(pub(crate) Side);

impl GivenSide {
    /// The side of the partners of those points.
    pub(crate) fn partners(self) -> Side {
        self.0.other()
    }
}

impl FromPyObject<'_, '_> for GivenSide {
    type Error = PyErr;

    fn extract(value: Borrowed<'_, '_, PyAny>) -> PyResult<Self> {
        match value.extract::<&str>() {
            Ok("source") => Ok(Self(Side::Source)),
            Ok("target") => Ok(Self(Side::Target)),
            _ => Err(PyValueError::new_err(format!(
                "side is {:?}, but must be 'source' or 'target'",
                &*value
            ))),
        }
    }
}

/// The Gaussian kernel θ = (`alpha`, `beta`, `tau`). They default to 0, 1 and 1.
pub(crate) fn kernel(
    alpha: Option<Any<'_, '_>>,
    beta: Option<Any<'_, '_>>,
    tau: Option<Any<'_, '_>>,
) -> PyResult<KernelModel> {
    let default = KernelModel::default();
    Ok(KernelModel {
        alpha: alpha.map_or(Ok(default.alpha), |alpha| vector("alpha", alpha))?,
        beta: beta.map_or(Ok(default.beta), |beta| matrix("beta", beta))?,
        tau: tau.map_or(Ok(default.tau), |tau| symmetric("tau", tau))?,
    })
}

/// The `given` matrices, among which a number takes the size of the others.
pub(crate) fn of_one_size<const N: usize>(given: [Shorthand<Mat<f64>>; N]) -> [Mat<f64>; N] {
    let size = given.iter().find_map(|matrix| matrix.rows()).unwrap_or(1);
    given.map(|matrix| matrix.expand(size))
}

/// The first `n` of the steps that `next` makes, each with matrices of this `size`. Ctrl-C is heard between them.
pub(crate) fn first_steps<T>(
    n: Any<'_, '_>,
    size: usize,
    mut next: impl FnMut() -> PyResult<Option<T>>,
) -> PyResult<Vec<T>> {
    let step = |_| n.py().check_signals().and_then(|()| next());
    let length = count("n", n)?;
    memory::check_objects("the list", length, size * size).map_err(Exception::into_python)?;
    (0..length).map(step).map_while(Result::transpose).collect()
}

/// A dict with these names and values, as Python's `dict(name=value)` makes it.
macro_rules! keywords {
    ($py:expr, $($name:ident = $value:expr),* $(,)?) => {{
        let keywords = pyo3::types::PyDict::new($py);
        $(keywords.set_item(pyo3::intern!(keywords.py(), stringify!($name)), $value)?;)*
        keywords
    }};
}
pub(crate) use keywords;
