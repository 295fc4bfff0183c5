use faer::{Mat, MatRef, Par};
use sinkbridge_dense::{add_product, power_of_two_below, product};

/// The rounding error of a [`Wide`] product, relative to that of a plain one.
pub(super) const WIDE_ERROR: f64 = 1e-6;

/// A matrix with about six more digits than `f64` holds: the sum of its rounded value and a rest.
#[derive(Clone, Debug)]
pub(super) struct Wide {
    pub(super) rounded: Mat<f64>,
    rest: Mat<f64>,
}

impl Wide {
    pub(super) fn new(matrix: MatRef<'_, f64>) -> Self {
        Self { rounded: matrix.to_owned(), rest: Mat::zeros(matrix.nrows(), matrix.ncols()) }
    }

    pub(super) fn transposed(&self) -> Self {
        Self {
            rounded: self.rounded.transpose().to_owned(),
            rest: self.rest.transpose().to_owned(),
        }
    }

    pub(super) fn plus(&self, other: &Self) -> Self {
        let leading = exact_sum(&self.rounded, &other.rounded);
        exact_sum(&leading.rounded, &(leading.rest + &self.rest + &other.rest))
    }

    pub(super) fn minus(&self, other: &Self) -> Self {
        self.plus(&Self { rounded: -&other.rounded, rest: -&other.rest })
    }

    /// The product. That of the leading bits is exact, so only the small remainder is rounded: the
    /// error-free splitting of Ozaki, Ogita, Oishi and Rump (2012).
    pub(super) fn times(&self, other: &Self, par: Par) -> Self {
        let left = leading_bits(self.rounded.transpose());
        let right = leading_bits(other.rounded.as_ref());
        let left_tail = &self.rounded - left.transpose() + &self.rest;
        let right_tail = &other.rounded - &right + &other.rest;
        let mut remainder = product(left.transpose(), &right_tail, par);
        add_product(remainder.as_mut(), 1.0, &left_tail, &other.rounded, par);
        exact_sum(&product(left.transpose(), &right, par), &remainder)
    }
}

/// The sum with its rounding error, by Knuth's TwoSum.
fn exact_sum(first: &Mat<f64>, second: &Mat<f64>) -> Wide {
    let rounded = first + second;
    let share = &rounded - first;
    Wide { rest: (first - (&rounded - &share)) + (second - share), rounded }
}

/// Rounds each column to so few bits of its largest entry that dot products of columns are exact.
fn leading_bits(matrix: MatRef<'_, f64>) -> Mat<f64> {
    let bits = (f64::MANTISSA_DIGITS - matrix.nrows().next_power_of_two().ilog2()) / 2;
    let step = |column: faer::ColRef<'_, f64>| {
        power_of_two_below(column.norm_max() * (1.0 - f64::from(bits)).exp2())
    };
    let steps: Vec<_> = matrix.col_iter().map(step).collect();
    Mat::from_fn(matrix.nrows(), steps.len(), |i, j| (matrix[(i, j)] / steps[j]).trunc() * steps[j])
}
