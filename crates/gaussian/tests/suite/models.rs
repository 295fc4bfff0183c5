//! Laws and kernels to test on, and how to compare them.

use faer::MatRef;
use sinkbridge_gaussian::{Gaussian, GaussianKernel};
use sinkbridge_golden::gaps::{kernel_gap, law_gap};
pub(crate) use sinkbridge_golden::models::{Random, centred, law};

#[track_caller]
pub(crate) fn assert_laws_close(got: &Gaussian, want: &Gaussian, tolerance: f64) {
    assert!(law_gap(got, want) <= tolerance, "{got:?} is not {want:?}");
}

#[track_caller]
pub(crate) fn assert_kernels_close(got: &GaussianKernel, want: &GaussianKernel, tolerance: f64) {
    assert!(kernel_gap(got, want) <= tolerance, "{got:?} is not {want:?}");
}

pub(crate) fn fit(points: MatRef<'_, f64>) -> Gaussian {
    Gaussian::fit(points, None).unwrap()
}
