//! What a pass over the pairs is given, and what it finds.

use serde::{Deserialize, Serialize};
use sinkbridge_kernels::Error as InputError;
use sinkbridge_simd::dot;

use crate::parallel::{added, joined};
use crate::problem::tilt::tilted;

/// A point of the iteration: a target potential g, with the weights and the ε that it belongs to.
///
/// It stands for the plan P_ij = a_i b_j exp((f_i + g_j − C_ij)/ε) whose rows sum to a, which has the source
/// potential f_i = −ε log Σ_j b_j exp((g_j − C_ij)/ε). With a `tilt`, the rows are in proportion to a·exp(−tilt·f)
/// instead, with the same total. The weights of a whole side sum to 1, though a block of rows may get only its part of
/// a. A target of weight 0 is *absent*.
#[derive(Clone, Copy, Debug)]
pub struct Iterate<'a> {
    /// The regularisation ε.
    pub epsilon: f64,
    /// The weights a.
    pub source_weights: &'a [f64],
    /// The weights b. If the targets have a penalty, these are tilted already.
    pub target_weights: &'a [f64],
    /// The potential g.
    pub target_potential: &'a [f64],
    /// A pass may leave out the pairs with P_ij below this times a_i·b_j. No row or column then loses more
    /// than that share of its weight.
    pub neglect: f64,
    /// A pass may change every entry of the kernel by up to this share of itself. An exact pass that does so counts that in
    /// its [`uncertainty`](ExactPass::uncertainty).
    pub accuracy: f64,
    /// Whether a pass may accumulate its sums in `f32`.
    pub single_precision: bool,
    /// The tilt of the sources: 1/(ρ + ε) if they have the penalty ρ, and 0 if their marginal is exact.
    pub tilt: f64,
    /// If the targets have a penalty, their weights before tilting, and their tilt. The `target_weights` follow
    /// from these and the potential, so a remote geometry need not send them in each pass.
    pub untilted_targets: Option<(&'a [f64], f64)>,
    /// Whether a pass must fill [`PassSums::source_potential`].
    pub lists_potential: bool,
}

impl<'a> Iterate<'a> {
    /// The iterate with the weights a and b and no tilt, of which a pass may neglect nothing.
    pub fn new(epsilon: f64, [a, b]: [&'a [f64]; 2], target_potential: &'a [f64]) -> Self {
        Self {
            epsilon,
            source_weights: a,
            target_weights: b,
            target_potential,
            neglect: 0.0,
            accuracy: 0.0,
            single_precision: false,
            tilt: 0.0,
            untilted_targets: None,
            lists_potential: false,
        }
    }

    /// Fails unless this iterate fits costs with so many sources and targets.
    pub fn check(&self, (sources, targets): (usize, usize)) -> Result<(), InputError> {
        InputError::check_size("a", "entries", self.source_weights.len(), sources)?;
        InputError::check_size("b", "entries", self.target_weights.len(), targets)?;
        InputError::check_size("g", "entries", self.target_potential.len(), targets)
    }
}

/// Sums over some rows of the plan of an [`Iterate`]. The sums of disjoint blocks of rows can be added.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct PassSums {
    /// The mass that each target receives from these rows.
    pub columns: Vec<f64>,
    /// The weight Σ a_i of the rows, which is also the sum of the columns.
    pub weight: f64,
    /// The tilt of the sources, copied from the iterate, because adding tilted sums needs it.
    pub tilt: f64,
    /// The part Σ a_i f_i that the rows have in the dual value. With a tilt, it is the weight times the soft mean
    /// −log(Σ a_i exp(−tilt·f_i) / weight) / tilt.
    pub source_value: f64,
    /// About Σ a_i |f_i|, which sets the scale of rounding errors.
    pub source_magnitude: f64,
    /// The transport cost ⟨P, C⟩ of the rows. Only an exact pass has to find it.
    pub transport_cost: f64,
    /// The index and the potential f of each source with weight, in any order, if the iterate asks for them.
    pub source_potential: Vec<(usize, f64)>,
}

impl PassSums {
    /// The sums that follow from the `weights` and the finite `potential` of some `rows`. The columns and the
    /// transport cost are left empty.
    pub(crate) fn of_rows(
        rows: impl Iterator<Item = usize>,
        weights: &[f64],
        mut potential: Vec<f64>,
        iterate: &Iterate<'_>,
    ) -> Self {
        let mut sums = Self { weight: weights.iter().sum(), tilt: iterate.tilt, ..Self::default() };
        if iterate.lists_potential {
            sums.source_potential = rows.zip(potential.iter().copied()).collect();
        }
        let tilted_rows = (iterate.tilt > 0.0).then(|| tilted(weights, &potential, iterate.tilt));
        sums.source_value = tilted_rows
            .as_ref()
            .map_or_else(|| dot(weights, &potential), |(_, mean)| sums.weight * mean);
        potential.iter_mut().for_each(|value| *value = value.abs());
        sums.source_magnitude =
            dot(tilted_rows.as_ref().map_or(weights, |(weights, _)| weights), &potential);
        sums
    }

    /// Scales the mass of the rows.
    pub(crate) fn scale(&mut self, factor: f64) {
        self.columns.iter_mut().for_each(|sum| *sum *= factor);
        self.transport_cost *= factor;
    }

    /// The listed potential as a vector over all the `sources`, with 0 for those that are not listed.
    pub(crate) fn listed_potential(&self, sources: usize) -> Vec<f64> {
        let mut potential = vec![0.0; sources];
        for &(row, value) in self.source_potential.iter().filter(|(row, _)| *row < sources) {
            potential[row] = value;
        }
        potential
    }
}

impl std::ops::Add for PassSums {
    type Output = Self;

    fn add(mut self, mut other: Self) -> Self {
        let (weights, tilt) = ([self.weight, other.weight], self.tilt.max(other.tilt));
        let mut source_value = self.source_value + other.source_value;
        if tilt > 0.0 && self.weight > 0.0 && other.weight > 0.0 {
            // Each block tilted its rows within its own weight. The blocks are now tilted against each other.
            let means = [&self, &other].map(|part| part.source_value / part.weight);
            let (tilted_weights, mean) = tilted(&weights, &means, tilt);
            for (part, weight) in [&mut self, &mut other].into_iter().zip(tilted_weights) {
                part.scale(weight / part.weight);
                part.source_magnitude *= weight / part.weight;
            }
            source_value = (weights[0] + weights[1]) * mean;
        }
        Self {
            columns: added(self.columns, other.columns),
            weight: weights[0] + weights[1],
            tilt,
            source_value,
            source_magnitude: self.source_magnitude + other.source_magnitude,
            transport_cost: self.transport_cost + other.transport_cost,
            source_potential: joined(self.source_potential, other.source_potential),
        }
    }
}

/// A pass with the true costs in `f64`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ExactPass {
    /// The sums over all the rows.
    pub sums: PassSums,
    /// The potential f, also where the weight is 0. It is NaN for a row with no allowed target.
    pub source_potential: Vec<f64>,
    /// A bound on what the pass can have missed of the marginal error, beyond the rounding of exponents.
    pub uncertainty: f64,
    /// A bound on what the [accuracy](Iterate::accuracy) can have changed in the value and in the transport cost, for a mass of 1.
    pub figure_uncertainty: f64,
}
