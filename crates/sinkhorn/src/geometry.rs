//! What the driver asks of a way of storing or computing the kernel.

use std::ops::ControlFlow;

use serde::{Deserialize, Serialize};
use sinkbridge_kernels::{Error as InputError, Position};
use sinkbridge_simd::dot;

use crate::blocks::{added, joined};
use crate::tilt::tilted;
use crate::{Error, Marginals, Side, Solution};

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

pub(crate) fn check_minima(
    [weights, potential]: [&[f64]; 2],
    targets: &[usize],
    shape: (usize, usize),
) -> Result<(), InputError> {
    InputError::check_size("a", "entries", weights.len(), shape.0)?;
    InputError::check_size("f", "entries", potential.len(), shape.0)?;
    let indices =
        targets.iter().enumerate().map(|(at, &target)| (Position::Index(at), target as f64));
    InputError::check_values("targets", indices, "a column", |target| target < shape.1 as f64)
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

/// The equations of a Newton step for the target potential, in units of ε.
#[derive(Clone, Copy, Debug)]
pub struct NewtonSystem<'a> {
    /// The column sums that the pass found.
    pub columns: &'a [f64],
    /// What each column lacks.
    pub residuals: &'a [f64],
    /// The size of a residual over this is added to its diagonal entry, which keeps the move within it.
    pub radius: f64,
    /// ρ/(ρ + ε) for each side.
    pub dampings: [f64; 2],
    /// The L1 norm of the residuals that may be left.
    pub goal: f64,
}

/// Merged points whose variance is this share of ε stand in well for their members. At the second share
/// they still give a start.
pub(crate) const ACCURATE_SPREAD: f64 = 0.0625;
pub(crate) const USEFUL_SPREAD: f64 = 0.25;
/// A coarse problem has at most one point for so many.
pub(crate) const LEAST_GAIN: usize = 3;

/// A smaller problem with nearly the same potentials.
pub trait Coarse {
    /// The ε to solve it at. If that is above the ε of the problem, it only gives a start.
    fn epsilon(&self) -> f64;

    /// Its weights a and b.
    fn weights(&self) -> [&[f64]; 2];

    /// Its passes.
    fn geometry(&self) -> Box<dyn Geometry + '_>;

    /// For `masses` on the fine targets, those on its own.
    fn restrict(&self, masses: &[f64]) -> Vec<f64>;

    /// The potential g on the fine targets that answers the potential f of its `solution`.
    fn extend(&self, solution: &Solution) -> Result<Vec<f64>, Error>;
}

/// What a first look at the costs tells. It concerns the pairs of positive weight.
///
/// The *reduced cost* of a pair is its cost less the least of its row, less the least of what is
/// then left in its column.
#[derive(Clone, Debug, PartialEq)]
pub struct Survey {
    /// The least costs of the columns, as above, and 0 for absent targets. With this as the
    /// potential g, no row or column of the kernel underflows.
    pub target_potential: Vec<f64>,
    /// A typical reduced cost.
    pub typical_cost: f64,
    /// A bound on the finite reduced costs.
    pub greatest_cost: f64,
    /// Whether any pair is forbidden.
    pub forbids_pairs: bool,
}

impl Survey {
    /// The potential from the least costs of the columns. Fails if a row or a column is stranded.
    pub(crate) fn start(
        stranded_rows: Vec<usize>,
        mut minima: Vec<f64>,
        marginals: &Marginals,
    ) -> Result<Vec<f64>, Error> {
        let absent = minima.iter_mut().zip(marginals.target_shares()).filter(|(_, b)| **b == 0.0);
        absent.for_each(|(minimum, _)| *minimum = 0.0);
        let columns = Vec::from_iter((0..minima.len()).filter(|&j| minima[j] == f64::INFINITY));
        match [(Side::Source, stranded_rows), (Side::Target, columns)]
            .into_iter()
            .find(|(_, points)| !points.is_empty())
        {
            Some((side, points)) => Err(Error::stranded(side, points, marginals)),
            None => Ok(minima),
        }
    }
}

/// A way of making passes over the pairs. [`drive`](crate::drive) does the rest of a solve.
///
/// Each call may change the geometry's own state, and may fail, as a remote one can.
pub trait Geometry {
    /// The numbers of sources and targets.
    fn shape(&self) -> (usize, usize);

    /// Checks the costs, and that each point with weight has a partner. It is called before any pass, unless the geometry has a coarse version.
    fn survey(&mut self, marginals: &Marginals) -> Result<Survey, Error>;

    /// The ε to use if the caller gives none.
    fn default_epsilon(&mut self, marginals: &Marginals) -> Result<f64, Error>;

    /// The size of a typical cost, which is the unit of a relative [`Penalty`](crate::Penalty).
    fn typical_cost(&mut self, marginals: &Marginals) -> Result<f64, Error>;

    /// One iteration's pass. It may use a kernel that is rounded as in `f32`.
    fn pass(&mut self, iterate: Iterate<'_>) -> Result<PassSums, Error>;

    /// The pass that checks a result.
    fn exact_pass(&mut self, iterate: Iterate<'_>) -> Result<ExactPass, Error>;

    /// For each of `targets`, −ε log Σ_i a_i exp((f_i − C_ij)/ε), or NaN if it has no allowed source.
    /// It is called only for targets that have no weight, to give them their potential.
    fn soft_column_minima(
        &mut self,
        epsilon: f64,
        source_weights: &[f64],
        source_potential: &[f64],
        targets: &[usize],
    ) -> Result<Vec<f64>, Error>;

    /// The row and column sums of the plan of `solution`, over its total mass. Each exponent is
    /// (f + g − C)/ε, in which f + g is exact if `exact_sums` is set, and else rounded to `f64`.
    /// It is called only if rounding could decide the verdict. Without it, a bound decides.
    fn plan_marginals(
        &mut self,
        _solution: &Solution,
        _exact_sums: bool,
    ) -> Result<Option<[Vec<f64>; 2]>, Error> {
        Ok(None)
    }

    /// The entries of the plan that are at least `least_share` of the lesser of their two weights, or
    /// `None` if they are more than `most`. With them the driver can make Newton steps. The iterate has no tilt.
    fn sparse_plan(
        &mut self,
        _iterate: Iterate<'_>,
        _least_share: f64,
        _most: usize,
    ) -> Result<Option<SparsePlan>, Error> {
        Ok(None)
    }

    /// A Newton direction at the iterate of the last pass, and its work, if the geometry finds one more cheaply than by passes.
    /// It calls the observer now and then, and ends early if that breaks.
    fn newton_direction(
        &mut self,
        _iterate: Iterate<'_>,
        _system: NewtonSystem<'_>,
        _observer: &mut dyn FnMut() -> ControlFlow<()>,
    ) -> Result<Option<(Vec<f64>, f64)>, Error> {
        Ok(None)
    }

    /// A coarse version of the problem at `epsilon`, if it has one that saves work. Its costs must be
    /// finite.
    fn coarsened(&self, _marginals: &Marginals, _epsilon: f64) -> Option<Box<dyn Coarse>> {
        None
    }
}
