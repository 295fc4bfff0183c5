//! Anderson acceleration of the Sinkhorn step.

use faer::dyn_stack::{MemBuffer, MemStack};
use faer::linalg::lu::partial_pivoting::{factor, solve};
use faer::{Mat, Par};
use sinkbridge_simd::{add_scaled, dot};

/// The number of past moves that are combined.
const DEPTH: usize = 16;
/// The over-relaxation of what the past moves leave unexplained.
const RELAXATION: f64 = 1.5;
/// The combination minimises the residual plus this much of the dual gap. The residual alone is
/// constant while the potential crosses a flat stretch, and gives no reason to hurry.
const GAP_WEIGHT: f64 = 1e-4;
/// The relative ridge on each coefficient. Old moves describe the map only roughly.
const RIDGE: f64 = 1e-2;
/// The least curvature that a move is taken to have, so that none is extrapolated on noise.
const LEAST_CURVATURE: f64 = 1e-12;

/// A past move of the potential, in units of ε.
struct Secant {
    moved: Vec<f64>,
    /// By how much the Sinkhorn step fell over the move.
    response: Vec<f64>,
    /// The direction against which the residual is fitted, times the weights.
    probe: Vec<f64>,
}

pub(super) struct Anderson {
    /// A ring, in which `next` is the slot to fill.
    secants: Vec<Secant>,
    next: usize,
    /// ⟨probe_i, response_j⟩, with the ridge on the diagonal.
    system: [[f64; DEPTH]; DEPTH],
}

impl Anderson {
    pub(super) fn new() -> Self {
        Self { secants: Vec::new(), next: 0, system: [[0.0; DEPTH]; DEPTH] }
    }

    pub(super) fn forget(&mut self) {
        self.secants.clear();
        self.next = 0;
    }

    pub(super) fn record(&mut self, moved: Vec<f64>, response: Vec<f64>, weights: &[f64]) {
        let mut probe: Vec<f64> =
            moved.iter().zip(weights).map(|(x, w)| GAP_WEIGHT * x * w).collect();
        let least = LEAST_CURVATURE * dot(&probe, &moved);
        probe.iter_mut().zip(response.iter().zip(weights)).for_each(|(p, (r, w))| *p += r * w);

        let (slot, secant) = (self.next, Secant { moved, response, probe });
        for (other, old) in self.secants.iter().enumerate() {
            self.system[slot][other] = dot(&secant.probe, &old.response);
            self.system[other][slot] = dot(&old.probe, &secant.response);
        }
        self.system[slot][slot] = (1.0 + RIDGE) * dot(&secant.probe, &secant.response).max(least);
        match self.secants.get_mut(slot) {
            Some(old) => *old = secant,
            None => self.secants.push(secant),
        }
        self.next = (slot + 1) % DEPTH;
    }

    /// The move to make where the plain one is `step`. It may be poor, or even NaN.
    pub(super) fn extrapolate(&self, step: &[f64]) -> Vec<f64> {
        if self.secants.is_empty() {
            return step.to_vec();
        }
        let mut direction: Vec<f64> = step.iter().map(|step| RELAXATION * step).collect();
        for (secant, &coefficient) in self.secants.iter().zip(self.coefficients(step).col(0).iter())
        {
            add_scaled(&mut direction, coefficient, &secant.moved);
            add_scaled(&mut direction, -RELAXATION * coefficient, &secant.response);
        }
        direction
    }

    fn coefficients(&self, step: &[f64]) -> Mat<f64> {
        let (size, par) = (self.secants.len(), Par::Seq);
        // A unit diagonal, since the moves shrink by orders of magnitude.
        let scales: Vec<f64> = (0..size).map(|i| self.system[i][i].sqrt().recip()).collect();
        let mut system = Mat::from_fn(size, size, |i, j| scales[i] * self.system[i][j] * scales[j]);
        let mut values =
            Mat::from_fn(size, 1, |i, _| scales[i] * dot(&self.secants[i].probe, step));

        let scratch =
            factor::lu_in_place_scratch::<usize, f64>(size, size, par, Default::default());
        let mut buffer =
            MemBuffer::new(scratch.or(solve::solve_in_place_scratch::<usize, f64>(size, 1, par)));
        let stack = MemStack::new(&mut buffer);
        let (mut order, mut inverse) = ([0usize; DEPTH], [0; DEPTH]);
        let (order, inverse) = (&mut order[..size], &mut inverse[..size]);
        let (_, pivots) =
            factor::lu_in_place(system.as_mut(), order, inverse, par, stack, Default::default());
        solve::solve_in_place(
            system.as_ref(),
            system.as_ref(),
            pivots,
            values.as_mut(),
            par,
            stack,
        );
        Mat::from_fn(size, 1, |i, _| scales[i] * values[(i, 0)])
    }
}
