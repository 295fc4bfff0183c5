//! Populations through a time course: descendants, ancestors and fates.

use std::ops::{ControlFlow, Range};

use faer::{Mat, MatRef};

use crate::fitting_parts::{check_ends, check_solution};
use crate::kernels::{Error as InputError, Position};
use crate::sde::{LinearSde, check_schedule};
use crate::sinkhorn::{PointClouds, Progress, Side, Solution};
use crate::whitening::Whitening;
use crate::{BridgeOptions, CourseProblem, Error, Growth, LegCosts, Snapshot};

/// The couplings between consecutive snapshots. Every method takes linear memory.
///
/// Snapshots are named by their times, and each method fails on a time that is not one of them, on times in
/// the wrong order, or unless it is given a finite row for each point.
#[derive(Clone, Debug)]
pub struct TimeCourse {
    pub(crate) reference: LinearSde,
    pub(crate) times: Vec<f64>,
    /// The weights of each snapshot, with total 1.
    pub(crate) shares: Vec<Vec<f64>>,
    pub(crate) legs: Vec<(PointClouds, Solution)>,
    /// The costs of each leg, unless its points are lost.
    pub(crate) leg_costs: Vec<Option<LegCosts>>,
}

impl TimeCourse {
    /// Couples `snapshots` as [`bridge_snapshots`](crate::bridge_snapshots) does, and fails as it does. With
    /// `growth`, the weights may have any totals.
    pub fn new(
        snapshots: &[Snapshot<'_>],
        growth: Option<&Growth<'_>>,
        options: &BridgeOptions,
    ) -> Result<Self, Error> {
        Self::new_observed(snapshots, growth, options, |_, _| ControlFlow::Continue(()))
    }

    /// As [`new`](Self::new), calling `observer` with the index of the leg after each iteration. It cancels by
    /// returning `Break`.
    pub fn new_observed(
        snapshots: &[Snapshot<'_>],
        growth: Option<&Growth<'_>>,
        options: &BridgeOptions,
        mut observer: impl FnMut(usize, &Progress) -> ControlFlow<()>,
    ) -> Result<Self, Error> {
        let problem = CourseProblem::new(snapshots, growth, options)?;
        let legs = problem.legs().iter().enumerate();
        let solutions = legs.map(|(index, leg)| leg.solve(|state| observer(index, state)));
        problem.solved(solutions.collect::<Result<_, _>>()?)
    }

    /// The course with these [`times`](Self::times), [`shares`](Self::shares) and [`legs`](Self::legs). It solves
    /// nothing, and finds the points of [`leg_costs`](Self::leg_costs) from their whitened form.
    ///
    /// Fails unless each leg is a solution under the `reference` that ends with the shares of its later snapshot,
    /// and starts at the points where the one before ends.
    pub fn from_solutions(
        reference: LinearSde,
        times: Vec<f64>,
        shares: Vec<Vec<f64>>,
        legs: Vec<(PointClouds, Solution)>,
    ) -> Result<Self, Error> {
        check_schedule(&times)?;
        InputError::check_size("the shares", "entries", shares.len(), times.len())?;
        InputError::check_size("the legs", "entries", legs.len(), times.len() - 1)?;
        let mut leg_costs: Vec<Option<LegCosts>> = Vec::new();
        let mut arrivals: Option<Mat<f64>> = None;
        for (index, (whitened, solution)) in legs.iter().enumerate() {
            let transition = reference.bridge_kernel(times[index], times[index + 1])?;
            check_solution(solution, whitened, &transition)?;
            check_ends(solution, [&shares[index], &shares[index + 1]])?;
            let whitening = Whitening::new(&transition);
            let y = whitening.restore_targets(whitened.cloud(Side::Target))?;
            let x = match arrivals.replace(y.clone()) {
                None => whitening.restore_sources(whitened.cloud(Side::Source))?,
                known => known,
            };
            let costs = |x: Mat<f64>| {
                LegCosts::new([x.as_ref(), y.as_ref()], &transition)?
                    .with_whitened(whitened.clone())
            };
            leg_costs.push(x.map(costs).transpose()?);
        }
        Ok(Self { reference, times, shares, legs, leg_costs })
    }

    /// Those of the snapshots.
    pub fn times(&self) -> &[f64] {
        &self.times
    }

    /// The weights of each snapshot, with total 1.
    pub fn shares(&self) -> &[Vec<f64>] {
        &self.shares
    }

    /// The reference diffusion.
    pub fn reference(&self) -> &LinearSde {
        &self.reference
    }

    /// The [`whitened`](LegCosts::whitened) points and the solution of each leg, for weights of total 1.
    pub fn legs(&self) -> &[(PointClouds, Solution)] {
        &self.legs
    }

    /// The costs of the leg that starts at `time`, which give the maps, covariances and gradients of its solution in
    /// the units of the data. Fails with [`Error::LastSnapshot`] at the last snapshot, or with
    /// [`Error::PointsLost`] if [`from_solutions`](Self::from_solutions) could not find its points.
    pub fn leg_costs(&self, time: f64) -> Result<&LegCosts, Error> {
        let costs = self.leg_costs.get(self.index(time)?).ok_or(Error::LastSnapshot)?;
        costs.as_ref().ok_or(Error::PointsLost)
    }

    /// The place among the snapshots of the one at `time`, to within the rounding of `f32`.
    pub fn index(&self, time: f64) -> Result<usize, Error> {
        sinkbridge_sde::snapshot_at(&self.times, time)
            .ok_or_else(|| Error::NoSnapshot { time, times: self.times.clone() })
    }

    fn span(&self, [earlier, later]: [f64; 2]) -> Result<Range<usize>, Error> {
        let span = self.index(earlier)?..self.index(later)?;
        if span.start > span.end { Err(Error::TimesReversed { earlier, later }) } else { Ok(span) }
    }

    /// A population of total 1 for each of the `types` at `time`, which are numbered from 0, in the form that
    /// [`push`](Self::push) and [`pull`](Self::pull) take. That of a type with no weight is 0.
    pub fn populations(&self, types: &[usize], time: f64) -> Result<Mat<f64>, Error> {
        let shares = &self.shares[self.index(time)?];
        let mut totals = vec![0.0; type_count(types, shares.len())?];
        types.iter().zip(shares).for_each(|(&own, share)| totals[own] += share);
        Ok(Mat::from_fn(types.len(), totals.len(), |point, own| {
            let is_member = types[point] == own && shares[point] > 0.0;
            if is_member { shares[point] / totals[own] } else { 0.0 }
        }))
    }

    /// The descendants at the later of `times` of a population at the earlier. Each column of `masses` is
    /// one, with the mass at each point, and keeps its total. Fails on a negative mass, or with
    /// [`Error::NoLineage`] if a population has no descendants.
    pub fn push(&self, masses: MatRef<'_, f64>, times: [f64; 2]) -> Result<Mat<f64>, Error> {
        let span = self.span(times)?;
        self.carry(masses, span.start, span, |index, masses| {
            let (costs, solution) = &self.legs[index];
            Ok(solution
                .plan(costs)?
                .apply_transpose(divided(masses, &self.shares[index]).as_ref())?)
        })
    }

    /// As [`push`](Self::push), for the ancestors at the earlier of `times` of a population at the later.
    pub fn pull(&self, masses: MatRef<'_, f64>, times: [f64; 2]) -> Result<Mat<f64>, Error> {
        let span = self.span(times)?;
        self.carry(masses, span.end, span.rev(), |index, masses| {
            let (costs, solution) = &self.legs[index];
            Ok(solution
                .plan(costs)?
                .apply(divided(masses, &solution.marginal(Side::Target)).as_ref())?)
        })
    }

    fn carry(
        &self,
        masses: MatRef<'_, f64>,
        snapshot: usize,
        mut legs: impl Iterator<Item = usize>,
        step: impl Fn(usize, Mat<f64>) -> Result<Mat<f64>, Error>,
    ) -> Result<Mat<f64>, Error> {
        InputError::check_size(
            "the population",
            "rows",
            masses.nrows(),
            self.shares[snapshot].len(),
        )?;
        InputError::check_weights("the population", Position::of_matrix(masses))?;
        let mut carried = legs.try_fold(masses.to_owned(), |masses, index| step(index, masses))?;
        for (column, given) in
            carried.col_iter_mut().zip(masses.col_iter()).filter(|pair| pair.1.sum() > 0.0)
        {
            let factor =
                Some(given.sum() / column.as_ref().sum()).filter(|factor| factor.is_finite());
            let factor = factor.ok_or(Error::NoLineage)?;
            column.iter_mut().for_each(|mass| *mass *= factor);
        }
        Ok(carried)
    }

    /// For each point at the earlier of `times`, the share of its descendants at the later that has each type.
    /// `types` numbers the type of each later point, from 0.
    pub fn fates(&self, types: &[usize], times: [f64; 2]) -> Result<Mat<f64>, Error> {
        let mut fates = self.descendants(types, times, true)?;
        normalize_rows(&mut fates);
        Ok(fates)
    }

    /// As [`fates`](Self::fates), for each type at the earlier time, given the `types` at both. The row of a type
    /// that has no descendants is NaN.
    pub fn transitions(&self, types: [&[usize]; 2], times: [f64; 2]) -> Result<Mat<f64>, Error> {
        let (counts, shares) =
            (self.descendants(types[1], times, false)?, &self.shares[self.index(times[0])?]);
        let mut table = Mat::zeros(type_count(types[0], shares.len())?, counts.ncols());
        for ((&own, counts), share) in types[0].iter().zip(counts.row_iter()).zip(shares) {
            table
                .row_mut(own)
                .iter_mut()
                .zip(counts.iter())
                .for_each(|(sum, count)| *sum += share * count);
        }
        normalize_rows(&mut table);
        Ok(table)
    }

    /// The mass of each type that a unit at each earlier point leads to. If only its `proportions` are wanted, it has
    /// them even where the point has no weight.
    fn descendants(
        &self,
        types: &[usize],
        times: [f64; 2],
        proportions: bool,
    ) -> Result<Mat<f64>, Error> {
        let span = self.span(times)?;
        let count = type_count(types, self.shares[span.end].len())?;
        let indicators =
            Mat::from_fn(types.len(), count, |point, own| f64::from(types[point] == own));
        span.clone().rev().try_fold(indicators, |later, index| {
            let (costs, solution) = &self.legs[index];
            Ok(if proportions && index == span.start {
                solution.conditional(Side::Target).means(costs, later.as_ref())?
            } else {
                divided(solution.plan(costs)?.apply(later.as_ref())?, &self.shares[index])
            })
        })
    }

    /// The rate at which the coupling has each point at `time` grow until the next snapshot, relative to the
    /// whole. It is NaN for a point with no weight. Fails with [`Error::LastSnapshot`] at the last snapshot.
    pub fn growth_rates(&self, time: f64) -> Result<Vec<f64>, Error> {
        let index = self.index(time)?;
        let (_, solution) = self.legs.get(index).ok_or(Error::LastSnapshot)?;
        let (sent, duration) = (solution.marginal(Side::Source), self.times[index + 1] - time);
        let rate = |(sent, share): (&f64, &f64)| (sent / solution.mass() / share).ln() / duration;
        Ok(sent.iter().zip(&self.shares[index]).map(rate).collect())
    }
}

/// One more than the greatest of `types`, which must be given for so many `points`.
fn type_count(types: &[usize], points: usize) -> Result<usize, InputError> {
    InputError::check_size("the labels", "entries", types.len(), points)?;
    let count = types.iter().max().map_or(0, |&last| last as u128 + 1);
    InputError::reserve::<f64>("the fates", count.saturating_mul(count.max(points as u128)))?;
    Ok(count as usize)
}

/// Each row over its weight, or 0 where there is none.
fn divided(mut rows: Mat<f64>, weights: &[f64]) -> Mat<f64> {
    for column in rows.col_iter_mut() {
        let entries = column.iter_mut().zip(weights);
        entries.for_each(|(entry, &weight)| {
            *entry = if weight.is_normal() { *entry / weight } else { 0.0 }
        });
    }
    rows
}

fn normalize_rows(rows: &mut Mat<f64>) {
    for row in rows.row_iter_mut() {
        let total = row.as_ref().sum();
        row.iter_mut().for_each(|entry| *entry /= total);
    }
}
