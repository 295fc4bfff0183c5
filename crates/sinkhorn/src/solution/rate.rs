//! The rate at which the plain iteration would converge (S9).

use faer::diag::{DiagMut, DiagRef};
use faer::dyn_stack::{MemBuffer, MemStack};
use faer::linalg::evd::{
    ComputeEigenvectors, self_adjoint_evd_scratch, tridiagonal_self_adjoint_evd,
};
use faer::{Mat, Par};
use sinkbridge_kernels::Error as InputError;
use sinkbridge_simd::{add_scaled, dot};

use crate::driver::rounding::{magnitude, rounding_bound};
use crate::driver::targets;
use crate::geometry::geometry_of;
use crate::problem::marginals::floored;
use crate::problem::memory::kernel_budget;
use crate::{Costs, Error, Iterate, Options, Side, Solution};

/// A target with a smaller share is left out: no error of its own could be seen.
const LEAST_SHARE: f64 = 1e-15;
/// The largest move of the potential in a difference quotient, in units of ε, unless rounding
/// calls for more.
const NUDGE: f64 = 1e-4;
/// After so many Lanczos steps the estimate is within about 1e-5, whatever the spectrum.
const MOST_STEPS: usize = 1000;

impl Solution {
    /// The factor by which a sweep of the plain iteration would in the end shrink the error: the square of
    /// the second singular value of P_ij/√(a_i b_j) (S9), or ρ₁ρ₂/((ρ₁ + ε)(ρ₂ + ε)) when unbalanced.
    ///
    /// It is found by Lanczos steps, until 1 less the rate is known to 0.1% or to 1e-5, or as well as
    /// the rounding of the potentials allows. That takes a few
    /// times as long as the solve. Fails as [`plan`](Self::plan) does, or if `costs` are found not to be
    /// those that were solved.
    pub fn plain_rate(&self, costs: &dyn Costs) -> Result<f64, Error> {
        if self.epsilon == 0.0 {
            return Err(Error::Unsupported("the plain iteration needs an epsilon above 0"));
        }
        self.plan(costs)?.check_costs()?;
        let (solution, costs) = self.centred_towards(Side::Target, costs);
        if costs.is_changed() {
            return solution.plain_rate(&costs);
        }
        if self.relaxed.is_some() {
            return Ok(self.penalty().dampings(self.epsilon).iter().product());
        }
        let [a, b] = &[&self.marginals.source, &self.marginals.target]
            .map(|side| floored(&side.shares, targets::LEAST_SHARE));
        let memory = kernel_budget(&costs, 1, Options::default().memory)?;
        let mut geometry = geometry_of(&costs, Some(self.epsilon), memory);
        let mut columns = |direction: &[f64], length: f64| {
            let mut potential = self.target_potential.clone();
            add_scaled(&mut potential, length * self.epsilon, direction);
            let iterate =
                Iterate { neglect: 1e-10, ..Iterate::new(self.epsilon, [a, b], &potential) };
            Ok::<_, Error>(geometry.pass(iterate)?.columns)
        };
        let centre = columns(&[], 0.0)?;
        let error = sinkbridge_simd::l1_distance(&centre, b);
        if error.is_nan() || error > self.marginal_error + 1e-2 {
            return Err(Error::CostsChanged);
        }
        let roots = Vec::from_iter(
            centre.iter().map(|&sum| if sum > LEAST_SHARE { sum.sqrt() } else { 0.0 }),
        );
        let over_roots = |values: &[f64]| {
            let entry = |(value, &root): (&f64, &f64)| if root > 0.0 { value / root } else { 0.0 };
            Vec::from_iter(values.iter().zip(&roots).map(entry))
        };
        let sizes = magnitude(a, &self.source_potential) + magnitude(b, &self.target_potential);
        let rounding = rounding_bound(sizes, self.epsilon);
        let nudge = NUDGE.max(rounding.cbrt());
        // The derivative of the column sums, made symmetric, is I − Q'Q for Q = P/√(ab).
        let gap = least_eigenvalue(&roots, (rounding / nudge).max(1e-7), |vector| {
            let direction = over_roots(vector);
            let length =
                nudge / direction.iter().fold(0.0, |most: f64, entry| most.max(entry.abs()));
            let mut change = columns(&direction, length)?;
            add_scaled(&mut change, -1.0, &columns(&direction, -length)?);
            change.iter_mut().for_each(|entry| *entry /= 2.0 * length);
            Ok(over_roots(&change))
        })?;
        Ok((1.0 - gap).clamp(0.0, 1.0))
    }
}

/// The least eigenvalue of a symmetric `operator` with eigenvalues in [0, 1], apart from its `null` vector of length 1.
/// Its values carry this much `noise`.
fn least_eigenvalue(
    null: &[f64],
    noise: f64,
    mut operator: impl FnMut(&[f64]) -> Result<Vec<f64>, Error>,
) -> Result<f64, Error> {
    use rand::{RngExt, SeedableRng};
    let mut rng = rand::rngs::ChaCha8Rng::seed_from_u64(0);
    let mut next = Vec::from_iter(null.iter().map(|root| root * rng.random_range(-1.0..1.0)));
    let (mut last, mut diagonal, mut links) = (Vec::new(), Vec::new(), Vec::new());
    let (mut least, mut due) = (1.0, 1);
    loop {
        let along = dot(&next, null) / dot(null, null);
        add_scaled(&mut next, -along, null);
        let (length, steps) = (dot(&next, &next).sqrt(), diagonal.len());
        let is_over = length < if steps == 0 { 1e-7 } else { noise } || steps == MOST_STEPS;
        if steps > 0 && (steps >= due || is_over) {
            let (value, last_entry) = least_eigenpair(&diagonal, &links[1..])?;
            (least, due) = (value, steps + 1 + steps / 4);
            let residual = length * last_entry.abs();
            if residual <= 1e-3 * least.min(1.0 - least) || least <= 1e-6 {
                return Ok(least);
            }
        }
        if is_over {
            return Ok(least);
        }
        let current = Vec::from_iter(next.iter().map(|entry| entry / length));
        next = operator(&current)?;
        add_scaled(&mut next, -length, &last);
        let rayleigh = dot(&next, &current);
        add_scaled(&mut next, -rayleigh, &current);
        diagonal.push(rayleigh);
        links.push(length);
        last = current;
    }
}

/// The least eigenvalue of a symmetric tridiagonal matrix, and the last entry of its eigenvector.
fn least_eigenpair(diagonal: &[f64], subdiagonal: &[f64]) -> Result<(f64, f64), InputError> {
    let size = diagonal.len();
    let (mut values, mut vectors) = (vec![0.0; size], Mat::zeros(size, size));
    let scratch =
        self_adjoint_evd_scratch::<f64>(size, ComputeEigenvectors::Yes, Par::Seq, <_>::default());
    tridiagonal_self_adjoint_evd(
        DiagRef::from_slice(diagonal),
        DiagRef::from_slice(subdiagonal),
        DiagMut::from_slice_mut(&mut values),
        Some(vectors.as_mut()),
        Par::Seq,
        MemStack::new(&mut MemBuffer::new(scratch)),
        <_>::default(),
    )
    .map_err(|_| InputError::Decomposition { what: "the Lanczos matrix" })?;
    Ok((values[0], vectors[(size - 1, 0)]))
}
