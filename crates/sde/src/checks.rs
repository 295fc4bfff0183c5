//! Checks of points, times and computed values.

use faer::{Mat, MatRef};
use sinkbridge_dense as dense;
use sinkbridge_kernels::{Error as InputError, Position};

use crate::Error;

/// The computed `values`, unless they have overflowed.
pub(crate) fn finite(what: &'static str, values: Mat<f64>) -> Result<Mat<f64>, Error> {
    if values.is_all_finite() { Ok(values) } else { Err(Error::overflow(what)) }
}

/// Fails unless `points` is finite and has a point of this `dimension` in each row.
pub(crate) fn check_points(
    name: &'static str,
    points: MatRef<'_, f64>,
    dimension: usize,
) -> Result<(), Error> {
    Ok(dense::check_matrix(name, points, (points.nrows(), dimension))?)
}

/// Fails unless there are `times`, they and their span are finite, and each pair is `in_order`.
pub(crate) fn check_times(times: &[f64], in_order: impl Fn(f64, f64) -> bool) -> Result<(), Error> {
    if times.is_empty() {
        return Err(InputError::Empty { argument: "times" }.into());
    }
    InputError::check_values("times", Position::of_vector(times), "finite", f64::is_finite)?;
    if !(times[times.len() - 1] - times[0]).is_finite() {
        return Err(Error::overflow("the span of the times"));
    }
    match times.array_windows().find(|&&[earlier, later]| !in_order(earlier, later)) {
        Some(&[earlier, later]) => Err(Error::OutOfOrder { earlier, later }),
        None => Ok(()),
    }
}

/// Fails unless `times` never fall, and lie within the span.
pub(crate) fn check_within(times: &[f64], span: [f64; 2]) -> Result<(), Error> {
    check_times(times, |earlier, later| earlier <= later)?;
    check_inside(times, span)
}

/// Fails if one of `times`, in any order, is before or after the span.
pub(crate) fn check_inside(times: &[f64], [start, end]: [f64; 2]) -> Result<(), Error> {
    match times.iter().find(|&&time| time < start || time > end) {
        Some(&time) => Err(Error::OutOfRange { time, start, end }),
        None => Ok(()),
    }
}

/// Fails unless `times` can be those of the marginals of a bridge: two or more, finite and rising.
pub fn check_schedule(times: &[f64]) -> Result<(), Error> {
    let count = times.len();
    InputError::check_scalar("the number of times", count as f64, "at least 2", count >= 2)?;
    check_times(times, |earlier, later| earlier < later)
}

/// The ends of a `span`, which may fall, with each of the `stops` between them once and in order.
pub(crate) fn knots([from, to]: [f64; 2], stops: &[f64]) -> Vec<f64> {
    let within = |stop: &f64| from.min(to) < *stop && *stop < from.max(to);
    let mut inner: Vec<f64> = stops.iter().copied().filter(within).collect();
    inner.sort_by(|x, y| if from <= to { x.total_cmp(y) } else { y.total_cmp(x) });
    inner.dedup();
    [&[from], &inner[..], &[to]].concat()
}
