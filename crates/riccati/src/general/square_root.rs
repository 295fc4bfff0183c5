//! The square-root form of the general map, as in the square-root Kalman filter.
//!
//! It holds roots of S and R, and composes maps by orthogonal transformations. So it never forms
//! I + RS, whose I a diffuse prior would round away, and no covariance can turn indefinite.

use faer::{Mat, MatRef, Par, concat, fx128};
use sinkbridge_dense::{inverse_order, rows_in_order};

use super::factors::{pivoted_root, solve, solve_lower, triangularise};
use super::precision::{Precision, Run, largest, product};
use crate::doubling::Coefficients;

/// If an observation shrinks every deviation by this factor, W is below 1/100, and finding it as a
/// difference would lose two digits.
const SHARP_OBSERVATION: f64 = 10.0;

/// The map P ↦ A(I + PS)⁻¹PA' + R. Its roots have at most as many rows as columns.
///
/// A may have no columns. The map is then the constant R, and composing it gives only an iterate.
#[derive(Clone)]
pub(super) struct SquareRootMap<T> {
    /// The transition A.
    pub(super) transition: Mat<T>,
    /// The root C of the information S = C'C.
    pub(super) information: Mat<T>,
    /// The root N of the noise R = N'N.
    pub(super) noise: Mat<T>,
}

impl SquareRootMap<fx128> {
    pub(super) fn new(map: &Coefficients) -> Self {
        Self {
            transition: map.transition.map(|&entry| entry.into()),
            information: pivoted_root(map.information.as_ref()),
            noise: pivoted_root(map.noise.as_ref()),
        }
    }

    /// This map in the precision `T`, with the errors of `run`.
    pub(super) fn loaded<T: Precision>(&self, run: &mut Run) -> SquareRootMap<T> {
        let mut load = |part: &Mat<fx128>| run.with_errors(part.map(|&x| T::from_double_double(x)));
        SquareRootMap {
            transition: load(&self.transition),
            information: load(&self.information),
            noise: load(&self.noise),
        }
    }
}

impl<T: Precision> SquareRootMap<T> {
    /// This map followed by `next`, by the formulas of R7 with W = (I + R₁S₂)⁻¹. `None` on overflow.
    pub(super) fn then(&self, next: &Self, run: &mut Run) -> Option<Self> {
        let (size, rank, par) = (self.noise.ncols(), self.noise.nrows(), run.par);
        let observe = |states: MatRef<'_, T>| product(next.information.as_ref(), states, par);

        // For M = C₂N₁', reflections take [M, C₂A₁; I, 0] to [U, X; 0, K]. Then U'U = I + M'M, the root
        // Z = U⁻ᵀN₁ has Z'Z = WR₁, and WA₁ = A₁ − Z'X and K'K = A₁'S₂WA₁.
        let mut array = concat![
            [observe(self.noise.transpose()), observe(self.transition.as_ref())],
            [Mat::<T>::identity(rank, rank + self.transition.ncols())]
        ];
        let order = triangularise(&mut array, rank, par);
        let (upper, explained, _, gained) = array.as_ref().split_at(rank, rank);
        let prior = rows_in_order(self.noise.as_ref(), &order);
        let mut filtered = prior.clone();
        solve_lower(upper.transpose(), filtered.as_mut(), par);

        let is_sharp = |k: usize| upper[(k, k)].to_f64().abs() > SHARP_OBSERVATION;
        let damped = if rank == size && (0..rank).all(is_sharp) {
            // Here WA₁ = Z'U⁻ᵀN₁⁻ᵀA₁, in which nothing cancels.
            let mut weights = solve(prior.transpose(), self.transition.as_ref(), par);
            solve_lower(upper.transpose(), weights.as_mut(), par);
            product(filtered.transpose(), weights.as_ref(), par)
        } else {
            &self.transition - run.with_errors(product(filtered.transpose(), explained, par))
        };

        let transition = product(next.transition.as_ref(), damped.as_ref(), par);
        let moved = product(filtered.as_ref(), next.transition.transpose(), par);
        let mut finished = |part: Mat<T>| part.is_all_finite().then(|| run.with_errors(part));
        Some(Self {
            transition: finished(transition)?,
            information: finished(compressed(concat![[&self.information], [gained]], par))?,
            noise: finished(compressed(concat![[moved], [&next.noise]], par))?,
        })
    }

    /// About the standard deviation of each coordinate under the noise R.
    pub(super) fn deviations(&self) -> Vec<f64> {
        self.noise.col_iter().map(|column| largest(column.as_mat())).collect()
    }
}

/// The matrix N'N of a `root` N.
pub(super) fn squared<T: Precision>(root: &Mat<T>, par: Par) -> Mat<T> {
    let square = product(root.transpose(), root.as_ref(), par);
    Mat::from_fn(square.nrows(), square.ncols(), |i, j| square[(i.max(j), i.min(j))])
}

/// A root of the same matrix as `root`, with no more rows than columns.
fn compressed<T: Precision>(mut root: Mat<T>, par: Par) -> Mat<T> {
    let size = root.ncols();
    if root.nrows() <= size {
        return root;
    }
    let places = inverse_order(&triangularise(&mut root, size, par));
    Mat::from_fn(size, size, |k, j| root[(k, places[j])])
}
