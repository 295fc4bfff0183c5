//! The kernel in `f32`, with the potentials absorbed, so that a pass needs no exponential for each
//! pair.

use sinkbridge_simd::{STORED_PEAK, dot, exp_in_place, log_in_place, padded, surplus_extent};

use super::tiling::Tiling;
use super::truncated::{Cutter, Truncated};
use super::whole::Whole;
use crate::marginals::{masked, support};
use crate::{Costs, Iterate, PassSums};

/// How far, in units of ε, the potentials may move apart before they are absorbed again. Entries
/// below e⁻¹⁷⁴ of the peak of their row were stored as 0. After this drift, and with weights as
/// uneven as the driver allows (e⁻⁵⁶), each is still below e⁻²⁸ of its row.
const DRIFT_LIMIT: f64 = 90.0;
/// A truncated kernel keeps what this much drift could make matter. If that proves short, it doubles.
const FIRST_MARGIN: f64 = 12.0;
/// A smaller kernel is not truncated.
const LEAST_TRUNCATED_PAIRS: usize = 1 << 14;
/// Truncation must save this share of the work of a pass.
const LEAST_SAVING: f64 = 0.5;

enum Entries {
    Whole(Whole),
    Truncated(Truncated),
    /// Not at this ε: the kernel does not fit.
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

/// The factors b·exp((g − absorbed − level)/ε) that turn the stored kernel into that of g.
pub(super) struct Scalings {
    pub(super) factors: Vec<f64>,
    pub(super) rough: bool,
    level: f64,
    epsilon: f64,
}

impl Scalings {
    /// The sums of some rows, from those of a sweep.
    pub(super) fn sums(
        &self,
        columns: Vec<f64>,
        weights: &[f64],
        mut row_sums: Vec<f64>,
        peaks: &[f64],
    ) -> PassSums {
        log_in_place(&mut row_sums);
        let potential = &mut row_sums;
        potential.iter_mut().zip(peaks).for_each(|(log_sum, peak)| {
            *log_sum = self.epsilon * (STORED_PEAK - *log_sum) - self.level - peak
        });
        let source_value = dot(weights, potential);
        potential.iter_mut().for_each(|value| *value = value.abs());
        PassSums {
            columns,
            source_value,
            source_magnitude: dot(weights, potential),
            ..PassSums::default()
        }
    }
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

    /// `None` if the kernel does not fit.
    pub(super) fn pass(
        &mut self,
        costs: &dyn Costs,
        tiling: &Tiling<'_>,
        iterate: Iterate<'_>,
    ) -> Option<PassSums> {
        let Iterate { epsilon, source_weights: a, target_weights: b, target_potential: g, .. } =
            iterate;
        let rows = support(a);
        let same_stage = self.epsilon == epsilon && self.rows == rows;
        if same_stage && matches!(self.entries, Entries::None) {
            return None;
        }
        let kept = same_stage.then(|| self.scalings(b, g)).flatten();
        let is_stale = kept.is_none();
        if is_stale {
            let margin =
                if same_stage { (2.0 * self.margin).min(DRIFT_LIMIT) } else { FIRST_MARGIN };
            (self.rows, self.absorbed, self.epsilon) = (rows, masked(g, b), epsilon);
            self.make_room(costs, tiling, iterate, margin);
        }
        let mut scalings = kept.unwrap_or_else(|| Scalings {
            factors: b.to_vec(),
            rough: false,
            level: 0.0,
            epsilon,
        });
        scalings.factors.resize(padded(b.len()), 0.0);
        scalings.rough = iterate.rough;

        let (mut sums, work) = match &mut self.entries {
            Entries::None => return None,
            Entries::Truncated(kernel) => (kernel.pass(a, &scalings), kernel.work),
            Entries::Whole(kernel) => {
                let absorb =
                    is_stale.then_some(Iterate { target_potential: &self.absorbed, ..iterate });
                (
                    kernel.pass(costs, &self.rows, a, &scalings, absorb),
                    (self.rows.len() * b.len()) as f64,
                )
            }
        };
        sums.columns.truncate(b.len());
        sums.columns.iter_mut().zip(scalings.factors).for_each(|(sum, factor)| *sum *= factor);
        Some(PassSums { work, ..sums })
    }

    /// Builds a truncated kernel where that pays, and else finds room for the whole one.
    fn make_room(
        &mut self,
        costs: &dyn Costs,
        tiling: &Tiling<'_>,
        iterate: Iterate<'_>,
        margin: f64,
    ) {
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
        self.entries = whole
            .or_else(|| Whole::within(costs.shape(), self.memory))
            .map_or(Entries::None, Entries::Whole);
    }

    /// `None` if `g` has drifted too far.
    fn scalings(&self, b: &[f64], g: &[f64]) -> Option<Scalings> {
        let moved = |((b, g), old): ((&f64, &f64), &f64)| {
            if *b > 0.0 { g - old } else { f64::NEG_INFINITY }
        };
        let mut factors = Vec::with_capacity(padded(b.len()));
        factors.extend(b.iter().zip(g).zip(&self.absorbed).map(moved));
        let drift = surplus_extent(&factors, &vec![0.0; b.len()]);
        (drift.greatest - drift.least <= self.margin * self.epsilon).then(|| {
            let inverse_epsilon = self.epsilon.recip();
            factors
                .iter_mut()
                .for_each(|moved| *moved = (*moved - drift.greatest) * inverse_epsilon);
            exp_in_place(&mut factors);
            factors.iter_mut().zip(b).for_each(|(factor, weight)| *factor *= weight);
            Scalings { factors, rough: false, level: drift.greatest, epsilon: self.epsilon }
        })
    }
}
