//! The kernel in `f32`, with the potentials absorbed, so that a pass needs no exponential for each
//! pair.

use sinkbridge_simd::{log_in_place, padded};

use super::streamed::Streamed;
use super::tiling::Tiling;
use super::truncated::{Cutter, Truncated};
use super::whole::Whole;
use crate::geometry::scalings::{DRIFT_LIMIT, Scalings};
use crate::parallel::COMPUTED_WORK;
use crate::problem::marginals::{masked, support};
use crate::{Costs, Iterate, PassSums};

/// A truncated kernel keeps what this much drift could make matter. If that proves short, it doubles.
const FIRST_MARGIN: f64 = 12.0;
/// A smaller kernel is not truncated.
const LEAST_TRUNCATED_PAIRS: usize = 1 << 14;
/// Truncation must save this share of the work of a pass.
const LEAST_SAVING: f64 = 0.5;

enum Entries {
    Whole(Whole),
    Truncated(Truncated),
    Streamed(Streamed),
    /// Not at this ε: the kernel does not fit, and a pass gains more by skipping distant pairs.
    None,
}

pub(super) struct StoredKernel {
    memory: usize,
    entries: Entries,
    /// The sources that have weight.
    rows: Vec<usize>,
    /// The g and ε of the entries. It is −∞ for absent targets.
    absorbed: Vec<f64>,
    epsilon: f64,
    /// The drift that the entries allow.
    margin: f64,
}

impl StoredKernel {
    /// A kernel that takes at most `memory` bytes.
    pub(super) fn new(memory: usize) -> Self {
        Self {
            memory,
            entries: Entries::None,
            rows: Vec::new(),
            absorbed: Vec::new(),
            epsilon: 0.0,
            margin: 0.0,
        }
    }

    /// `None` if the pass must be made from the costs.
    pub(super) fn pass(
        &mut self,
        costs: &dyn Costs,
        tiling: &Tiling,
        iterate: Iterate<'_>,
    ) -> Option<PassSums> {
        let Iterate { epsilon, source_weights: a, target_weights: b, target_potential: g, .. } =
            iterate;
        let rows = support(a);
        let same_stage = self.epsilon == epsilon && self.rows == rows;
        if same_stage && matches!(self.entries, Entries::None) {
            return None;
        }
        let kept =
            same_stage.then(|| Scalings::since(&self.absorbed, self.margin, iterate)).flatten();
        let is_stale = kept.is_none();
        if is_stale {
            let margin =
                if same_stage { (2.0 * self.margin).min(DRIFT_LIMIT) } else { FIRST_MARGIN };
            (self.rows, self.absorbed, self.epsilon) = (rows, masked(g, b), epsilon);
            self.make_room(costs, tiling, iterate, margin);
        }
        let mut scalings = kept.unwrap_or_else(|| Scalings::fresh(iterate));
        scalings.factors.resize(padded(b.len()), 0.0);
        let pairs = (self.rows.len() * b.len()) as f64;
        let (sums, work) = match &mut self.entries {
            Entries::None => return None,
            Entries::Streamed(kernel) => {
                (kernel.pass(costs, &self.rows, &scalings, &self.absorbed), COMPUTED_WORK * pairs)
            }
            Entries::Truncated(kernel) => (kernel.pass(&scalings), kernel.work),
            Entries::Whole(kernel) => {
                let absorb = is_stale.then_some(&self.absorbed[..]);
                (kernel.pass(costs, &self.rows, &scalings, absorb), pairs)
            }
        };
        Some(scalings.finish(sums, work))
    }

    /// Builds a truncated kernel where that pays, and else finds room for the whole one.
    fn make_room(&mut self, costs: &dyn Costs, tiling: &Tiling, iterate: Iterate<'_>, margin: f64) {
        let whole = match std::mem::replace(&mut self.entries, Entries::None) {
            Entries::Whole(whole) => Some(whole),
            _ => None,
        };
        let (pairs, mut whole) = (costs.shape().0.saturating_mul(padded(costs.shape().1)), whole);
        if pairs >= LEAST_TRUNCATED_PAIRS && self.memory > 0 {
            let mut weighted = iterate.target_weights.to_vec();
            log_in_place(&mut weighted);
            weighted
                .iter_mut()
                .zip(&self.absorbed)
                .for_each(|(log, g)| *log = g + self.epsilon * *log);
            let iterate = Iterate {
                target_potential: &self.absorbed,
                neglect: iterate.neglect * (-margin).exp(),
                ..iterate
            };
            let cutter = Cutter { costs, tiling, iterate, weighted: &weighted };
            let ((bytes, work), whole_fits) =
                (cutter.estimate(), pairs <= self.memory / size_of::<f32>());
            if bytes <= self.memory as f64
                && (!whole_fits || work <= (1.0 - LEAST_SAVING) * pairs as f64)
            {
                whole = None;
                if let Some(kernel) = cutter.build(self.memory) {
                    (self.entries, self.margin) = (Entries::Truncated(kernel), margin);
                    return;
                }
            }
        }
        self.margin = DRIFT_LIMIT;
        self.entries = match whole.or_else(|| Whole::within(costs.shape(), self.memory)) {
            Some(whole) => Entries::Whole(whole),
            None if tiling.has_neighbours() => Entries::None,
            None => Entries::Streamed(Streamed::default()),
        };
    }
}
