//! Anderson's method (Anderson, 1965; Walker and Ni, 2011).
//!
//! Each past move changed the plain step by some amount, its *response*. The method finds the combination of the
//! moves whose responses best cancel the present step, and adds a plain step for the part that is left.

use sinkbridge_simd::{FEW, add_combination, add_scaled, dot, few_dots, padded, solve_few};

/// The part of the step that is left is over-relaxed by this factor. Sinkhorn's iteration is stable below 2.
const RELAXATION: f64 = 1.5;
/// The combination minimises the size of the next step, plus this much of the distance of the dual value from its
/// top. While the potential crosses a flat stretch the step stays the same, and alone would give no reason to hurry.
const GAP_WEIGHT: f64 = 1e-4;
/// The relative ridge on each coefficient. Old moves describe the present iteration only to a few percent.
const RIDGE: f64 = 1e-2;
/// The least curvature that a move is taken to have, so that none is extrapolated on noise.
const LEAST_CURVATURE: f64 = 1e-12;
/// The past moves have at most about so many entries in all, since reading more would cost more than a pass.
const MOST_ENTRIES: usize = 1 << 22;
/// With fewer past moves than this the method gains little, so they are kept however long they are.
const LEAST_DEPTH: usize = 4;

/// The last few moves. Each of the three lists has one vector for each move, padded with zeros.
pub(super) struct Anderson {
    /// By how much the plain step fell over each move.
    responses: Vec<f64>,
    /// The test vectors of the fit: the weights times (response + [`GAP_WEIGHT`] × move).
    probes: Vec<f64>,
    /// Each move, less its over-relaxed response.
    corrections: Vec<f64>,
    /// The slot of the lists that the next move takes. Once all `depth` slots are full, it replaces the oldest move.
    next: usize,
    depth: usize,
    /// The matrix of the fit, ⟨probe_i, response_j⟩, with the ridge on the diagonal.
    system: [[f64; FEW]; FEW],
}

impl Anderson {
    /// An empty history for moves with so many entries.
    pub(super) fn new(length: usize) -> Self {
        Self {
            // More moves than dimensions add nothing.
            depth: (MOST_ENTRIES / length.max(1)).clamp(LEAST_DEPTH, FEW).min(length.max(1)),
            responses: Vec::new(),
            probes: Vec::new(),
            corrections: Vec::new(),
            next: 0,
            system: [[0.0; FEW]; FEW],
        }
    }

    pub(super) fn forget(&mut self) {
        [&mut self.responses, &mut self.probes, &mut self.corrections]
            .into_iter()
            .for_each(Vec::clear);
        self.next = 0;
    }

    /// Notes that the plain step went from `before` to `after` over the move `moved`.
    pub(super) fn record(&mut self, moved: &[f64], [before, after]: [&[f64]; 2], weights: &[f64]) {
        let (slot, length, stride) = (self.next, moved.len(), padded(moved.len()));
        let place = slot * stride..(slot + 1) * stride;
        let [responses, probes, corrections] =
            [&mut self.responses, &mut self.probes, &mut self.corrections].map(|vectors| {
                vectors.reserve_exact(self.depth * stride - vectors.len());
                vectors.resize(vectors.len().max(place.end), 0.0);
                &mut vectors[place.start..][..length]
            });
        let (before, after, weights) = (&before[..length], &after[..length], &weights[..length]);
        for j in 0..length {
            (responses[j], probes[j]) = (before[j] - after[j], GAP_WEIGHT * moved[j] * weights[j]);
            corrections[j] = moved[j] - RELAXATION * responses[j];
        }
        let least = LEAST_CURVATURE * dot(probes, moved);
        (0..length).for_each(|j| probes[j] += responses[j] * weights[j]);

        self.system[slot] = few_dots(&self.responses, &self.probes[place.clone()]);
        self.system
            .iter_mut()
            .zip(few_dots(&self.probes, &self.responses[place]))
            .for_each(|(row, entry)| row[slot] = entry);
        self.system[slot][slot] = (1.0 + RIDGE) * self.system[slot][slot].max(least);
        self.next = (slot + 1) % self.depth;
    }

    /// Returns `step` padded with zeros, the coefficients of the past moves that cancel it best, and their number.
    fn fit(&self, step: &[f64]) -> (Vec<f64>, [f64; FEW], usize) {
        let mut whole = vec![0.0; padded(step.len())];
        whole[..step.len()].copy_from_slice(step);
        let count = self.probes.len() / whole.len();
        let coefficients = match count {
            0 => [0.0; FEW],
            _ => solve_few(self.system[..count].to_vec(), few_dots(&self.probes, &whole)),
        };
        (whole, coefficients, count)
    }

    /// The move to make where the plain one is `step`. It may be poor, or even NaN.
    pub(super) fn extrapolate(&self, step: &[f64]) -> Vec<f64> {
        let (mut direction, coefficients, count) = self.fit(step);
        if count > 0 {
            direction.iter_mut().for_each(|entry| *entry *= RELAXATION);
            add_combination(&mut direction, &coefficients[..count], &self.corrections);
        }
        direction.truncate(step.len());
        direction
    }

    /// The combination of the past moves that best cancels `step`, and the part of `step` that it cancels.
    pub(super) fn combination(&self, step: &[f64]) -> [Vec<f64>; 2] {
        let (padded, coefficients, count) = self.fit(step);
        let [mut moved, cancelled] = [&self.corrections, &self.responses].map(|vectors| {
            let mut sum = vec![0.0; padded.len()];
            add_combination(&mut sum, &coefficients[..count], vectors);
            sum.truncate(step.len());
            sum
        });
        add_scaled(&mut moved, RELAXATION, &cancelled);
        [moved, cancelled]
    }
}
