//! The bridge's noise without a spectrum, for a Γ that is well conditioned.
//!
//! By G5, r⁻¹ = ½I + (¼I + ΓΓ')^½. Once ΓΓ' is tridiagonal, its root is a short sum of inverses of
//! tridiagonal matrices, which costs far less than its eigenvectors.

use std::f64::consts::FRAC_PI_2;

use faer::dyn_stack::{MemBuffer, MemStack};
use faer::linalg::evd::tridiag::{tridiag_in_place, tridiag_in_place_scratch};
use faer::linalg::householder::{
    apply_block_householder_sequence_on_the_right_in_place_scratch as reflect_scratch,
    apply_block_householder_sequence_on_the_right_in_place_with_conj as reflect,
};
use faer::linalg::qr::no_pivoting::factor::recommended_block_size;
use faer::linalg::triangular_solve::solve_lower_triangular_in_place;
use faer::{Conj, Mat, MatRef, Par};
use sinkbridge_dense as dense;

/// The error is about this condition number of ¼I + ΓΓ' times the unit roundoff (G6), so this
/// keeps 12 digits.
const WORST_CONDITION: f64 = 4096.0;
/// Products of larger entries could overflow.
const LARGEST_ENTRY: f64 = 1e100;
/// An entry of an inverse this far below the diagonal one adds nothing, and stopping there avoids
/// subnormal numbers.
const NEGLIGIBLE: f64 = 1e-20;

/// A factor of ς = L̄rL̄', where L̄ is `target_root`. `None` if forming ΓΓ' would lose digits.
pub(super) fn noise_factor(
    gamma: MatRef<'_, f64>,
    target_root: MatRef<'_, f64>,
    par: Par,
) -> Option<Mat<f64>> {
    let size = gamma.nrows();
    let par = dense::threads_for(size, size, par);
    let mut packed = dense::gram(gamma, par);
    if !(0..size).all(|i| packed[(i, i)] < LARGEST_ENTRY) {
        return None;
    }
    let block = recommended_block_size::<f64>(size, size);
    let scratch = tridiag_in_place_scratch::<f64>(size, par, Default::default());
    let mut buffer = MemBuffer::new(scratch.or(reflect_scratch::<f64>(size - 1, block, size)));
    let (stack, mut weights) = (MemStack::new(&mut buffer), Mat::zeros(block, size - 1));
    tridiag_in_place(packed.as_mut(), weights.as_mut(), par, stack, Default::default());

    let shifted = Tridiagonal {
        diagonal: (0..size).map(|i| packed[(i, i)] + 0.25).collect(),
        beside: (1..size).map(|i| packed[(i, i - 1)]).chain([0.0]).collect(),
    };
    let precision = dense::add_to_diagonal(shifted.square_root()?, 0.5);
    let lower = dense::cholesky(precision.as_ref(), par)?;

    let (reflectors, mut factor) = (packed.get(1.., ..size - 1), target_root.to_owned());
    reflect(reflectors, weights.as_ref(), Conj::No, factor.get_mut(.., 1..), par, stack);
    solve_lower_triangular_in_place(lower.as_ref(), factor.transpose_mut(), par);
    Some(factor)
}

/// A symmetric tridiagonal matrix A.
struct Tridiagonal {
    diagonal: Vec<f64>,
    /// The entry below each diagonal one, and so 0 at the end.
    beside: Vec<f64>,
}

impl Tridiagonal {
    /// Bounds on the eigenvalues, by Gershgorin's discs and by Sturm counts, if they are positive and near enough to each other.
    fn extent(&self) -> Option<(f64, f64)> {
        let above = [0.0].iter().chain(&self.beside);
        let reach = self
            .diagonal
            .iter()
            .zip(&self.beside)
            .zip(above)
            .map(|((a, b), c)| a + b.abs() + c.abs());
        let greatest = reach.fold(0.0, f64::max);
        let is_below_all = |bound: &f64| {
            let mut carried = 0.0;
            self.diagonal.iter().zip(&self.beside).all(|(a, b)| {
                let pivot = a - bound - carried;
                carried = b * b / pivot;
                pivot > 0.0
            })
        };
        let halves = (1..).map(|halvings| greatest / f64::from(1 << halvings));
        let least =
            halves.take_while(|least| least * WORST_CONDITION >= greatest).find(is_below_all)?;
        Some((least, greatest))
    }

    /// The lower triangle of A^½, by the midpoint rule for A^−½ = (2/π) ∫ (A + x²)⁻¹ dx in the angle
    /// whose tangent is x over a central root. Its error falls geometrically in the nodes.
    fn square_root(&self) -> Option<Mat<f64>> {
        let (size, (least, greatest)) = (self.diagonal.len(), self.extent()?);
        let (centre, spread) = ((least * greatest).sqrt(), (greatest / least).sqrt().sqrt());
        let pairs =
            ((f64::EPSILON / 2.0).ln() / (4.0 * ((spread - 1.0) / (spread + 1.0)).ln())).ceil();

        let mut inverse_root = vec![0.0; size * size];
        let mut scratch = vec![0.0; 2 * size];
        for node in 0..pairs as usize {
            let square = (FRAC_PI_2 * (node as f64 + 0.5) / (2.0 * pairs)).tan().powi(2);
            for square in [square, square.recip()] {
                let weight = centre.sqrt() * (1.0 + square) / (2.0 * pairs);
                self.add_inverse(&mut inverse_root, centre * square, weight, &mut scratch);
            }
        }

        // The root A^½ is A^−½·A.
        let entry = |i: usize, j: usize| inverse_root[i.min(j) * size + i.max(j)];
        let mut root = Mat::zeros(size, size);
        for j in 0..size {
            let (before, after) = (j.saturating_sub(1), (j + 1).min(size - 1));
            let above = if j > 0 { self.beside[before] } else { 0.0 };
            for (i, value) in root.col_as_slice_mut(j).iter_mut().enumerate().skip(j) {
                *value = entry(i, before) * above
                    + entry(i, j) * self.diagonal[j]
                    + entry(i, after) * self.beside[j];
            }
        }
        Some(root)
    }

    /// Adds the lower triangle of `weight` · (A + `shift`)⁻¹ to `sum`, which is stored by columns.
    fn add_inverse(&self, sum: &mut [f64], shift: f64, weight: f64, scratch: &mut [f64]) {
        let size = self.diagonal.len();
        let (inverse_pivots, column) = scratch.split_at_mut(size);
        let mut carried = 0.0;
        for (inverse, (a, b)) in
            inverse_pivots.iter_mut().zip(self.diagonal.iter().zip(&self.beside))
        {
            *inverse = (a + shift - carried).recip();
            carried = b * b * *inverse;
        }
        // Below the diagonal, each column of the inverse is a multiple of the next.
        let (mut end, mut corner) = (size, 0.0);
        for j in (0..size).rev() {
            let ratio = -self.beside[j] * inverse_pivots[j];
            corner = weight * inverse_pivots[j] + ratio * ratio * corner;
            column[j] = corner;
            sum[j * size + j] += corner;
            for (entry, sum) in column[j + 1..end].iter_mut().zip(&mut sum[j * size + j + 1..]) {
                *entry *= ratio;
                *sum += *entry;
            }
            while end > j + 1 && column[end - 1].abs() < NEGLIGIBLE * corner {
                end -= 1;
            }
        }
    }
}
