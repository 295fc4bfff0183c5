//! What a pass over the pairs is given, and what it finds.

use serde::{Deserialize, Serialize};
use sinkbridge_kernels::Error as InputError;
use sinkbridge_simd::dot;

use crate::parallel::{added, joined};
use crate::problem::tilt::tilted;

/// A point of the iteration. The weights sum to 1 on each side, and a target of weight 0 is absent.
///
/// It stands for the plan whose rows sum to a: the one with the source potential
/// f_i = −ε log Σ_j b_j exp((g_j − C_ij)/ε). With a `tilt`, its rows are in proportion to a·exp(−tilt·f)
/// instead, with the same total.
#[derive(Clone, Copy, Debug)]
pub struct Iterate<'a> {
    /// The regularisation ε.
    pub epsilon: f64,
    /// The weights a.
    pub source_weights: &'a [f64],
    /// The weights b.
    pub target_weights: &'a [f64],
    /// The potential g.
    pub target_potential: &'a [f64],
    /// A pass may leave out the pairs with P_ij below this times a_i·b_j. No row or column then loses more
    /// than that share of its weight.
    pub neglect: f64,
    /// Whether the sums of a pass may be as rough as in `f32`.
    pub rough: bool,
    /// 1/(ρ + ε) if the sources have the penalty ρ, and 0 if they are exact.
    pub tilt: f64,
    /// If the targets have a penalty, their weights before it and its tilt. The `target_weights` follow from
    /// these and the potential, so they need not be sent to another machine.
    pub leans_from: Option<(&'a [f64], f64)>,
    /// Whether a pass must fill [`PassSums::source_potential`].
    pub lists_potential: bool,
}

impl<'a> Iterate<'a> {
    /// The iterate with exact rows, of which a pass may neglect nothing.
    pub fn new(epsilon: f64, [a, b]: [&'a [f64]; 2], target_potential: &'a [f64]) -> Self {
        Self {
            epsilon,
            source_weights: a,
            target_weights: b,
            target_potential,
            neglect: 0.0,
            rough: false,
            tilt: 0.0,
            leans_from: None,
            lists_potential: false,
        }
    }

    pub(crate) fn check(&self, (sources, targets): (usize, usize)) -> Result<(), InputError> {
        InputError::check_size("a", "entries", self.source_weights.len(), sources)?;
        InputError::check_size("b", "entries", self.target_weights.len(), targets)?;
        InputError::check_size("g", "entries", self.target_potential.len(), targets)
    }
}

/// Sums over some rows of the plan of an [`Iterate`]. Those of disjoint blocks of rows add.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct PassSums {
    /// The mass that each target receives.
    pub columns: Vec<f64>,
    /// Σ a_i, which is also the sum of the columns.
    pub weight: f64,
    /// That of the iterate.
    pub tilt: f64,
    /// Σ a_i f_i. With a tilt, the weight times the soft mean −log(Σ a_i exp(−tilt·f_i) / weight) / tilt.
    pub source_value: f64,
    /// About Σ a_i |f_i|, which sets the scale of rounding errors.
    pub source_magnitude: f64,
    /// ⟨P, C⟩, in an exact pass.
    pub transport_cost: f64,
    /// Each source with weight and its f, in any order, if the iterate asks for them.
    pub source_potential: Vec<(usize, f64)>,
    /// What the pass took, in pairs of a sweep over a stored kernel. It only helps to choose a method.
    pub work: f64,
    /// The rows of P' diag(a)⁻¹ P, if the problem is so small that this costs less than the passes it saves.
    pub curvature: Option<Vec<[f64; 16]>>,
}

impl PassSums {
    /// All but the columns, for `rows` with these `weights` and this finite `potential`.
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
        let leaning = (iterate.tilt > 0.0).then(|| tilted(weights, &potential, iterate.tilt));
        sums.source_value = leaning
            .as_ref()
            .map_or_else(|| dot(weights, &potential), |(_, mean)| sums.weight * mean);
        potential.iter_mut().for_each(|value| *value = value.abs());
        sums.source_magnitude =
            dot(leaning.as_ref().map_or(weights, |(weights, _)| weights), &potential);
        sums
    }

    /// Scales the mass of the rows.
    pub(crate) fn scale(&mut self, factor: f64) {
        self.columns.iter_mut().for_each(|sum| *sum *= factor);
        self.transport_cost *= factor;
    }

    /// The listed potential of so many `sources`, with 0 for the rest.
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
            let means = [&self, &other].map(|part| part.source_value / part.weight);
            let (leaning, mean) = tilted(&weights, &means, tilt);
            for (part, weight) in [&mut self, &mut other].into_iter().zip(leaning) {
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
            work: self.work + other.work,
            curvature: None,
        }
    }
}

/// A pass with the true costs in `f64`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ExactPass {
    /// Its sums.
    pub sums: PassSums,
    /// The potential f, also where the weight is 0. It is NaN for a row with no allowed target.
    pub source_potential: Vec<f64>,
    /// A bound on what the pass can have missed of the marginal error, beyond the rounding of exponents.
    pub uncertainty: f64,
}

/// Which entries of a plan to list for a Newton step.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Selection {
    /// An entry must be at least this share of the lesser of its two weights.
    pub least_share: f64,
    /// If given, a row lists only so many of its largest entries, and none if even the largest is less than an
    /// even share among so many.
    pub per_row: Option<usize>,
    /// If there are more entries than this in all, there is no list.
    pub most: usize,
    /// There is none either if forming the costs would take more than this work, in the unit of [`PassSums::work`].
    pub most_work: f64,
}

/// The large entries of the plan of an [`Iterate`].
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct SparsePlan {
    /// The source, the target and the mass of each. Those of a source stand together, by rising target.
    pub entries: Vec<(usize, usize, f64)>,
    /// The mass that each target receives from all the entries, the small ones too.
    pub columns: Vec<f64>,
    /// As in [`PassSums`].
    pub work: f64,
}
