//! Descendants, ancestors and fates.

use std::ops::Range;
use std::sync::Arc;

use faer::{Mat, MatRef, concat};

use super::TimeCourse;
use super::direct::{Link, Step};
use crate::dense::scale_rows;
use crate::kernels::{Error as InputError, Position};
use crate::sinkhorn::{Options, Side};
use crate::{Error, dense};

/// A lineage that an unbalanced leg lets die keeps this share of its mass, so that a point with no others still has a fate.
const LEAST_SURVIVAL: f64 = 1e-12;

/// The couplings that lead through a span in turn, each with the index of the snapshot where it starts.
pub(super) type Route = Vec<(usize, Arc<Link>)>;

impl TimeCourse {
    /// The course whose lineages follow the product of the plans of its legs if it is `markov`. By default, two snapshots
    /// that are not neighbours are coupled directly, along the flow through those between them. A product forgets where a
    /// point began, the sooner the more legs and dimensions there are.
    pub fn with_markov(self, markov: bool) -> Self {
        Self { markov, ..self }
    }

    /// Whether lineages follow the product of the plans.
    pub fn is_markov(&self) -> bool {
        self.markov
    }

    /// The legs between two `times`.
    pub(super) fn span(&self, [earlier, later]: [f64; 2]) -> Result<Range<usize>, Error> {
        let span = self.index(earlier)?..self.index(later)?;
        if span.start > span.end { Err(Error::TimesReversed { earlier, later }) } else { Ok(span) }
    }

    fn route(&self, span: Range<usize>) -> Result<Route, Error> {
        if self.markov || span.len() <= 1 {
            let leg = |index: usize| {
                let (costs, solution) = self.legs[index].clone();
                let gains = vec![1.0; self.shares[index + 1].len()];
                (index, Arc::new(Link { costs, solution, gains }))
            };
            return Ok(span.map(leg).collect());
        }
        // The lock is never held through a solve, which may be interrupted.
        let last = self.last_link.lock().ok().and_then(|last| last.clone());
        let link = match last.filter(|(known, _)| *known == span) {
            Some((_, link)) => link,
            None => Arc::new(self.link(span.start, &self.steps(span.clone())?)?),
        };
        if let Ok(mut last) = self.last_link.lock() {
            *last = Some((span.clone(), link.clone()));
        }
        Ok(vec![(span.start, link)])
    }

    /// The legs of a `span`, as a direct coupling takes them.
    pub(super) fn steps(&self, span: Range<usize>) -> Result<Vec<Step<'_>>, Error> {
        let step = |index: usize| {
            let costs = self.leg_costs(self.times[index])?;
            Ok(Step {
                points: [Side::Source, Side::Target].map(|side| costs.cloud(side)),
                shares: [Side::Source, Side::Target].map(|side| self.moved(index, side)),
                transition: costs.transition().clone(),
            })
        };
        span.map(step).collect()
    }

    /// The direct coupling across `steps`, which start at the snapshot `first`. It is as accurate as the legs, up to the
    /// default tolerance.
    pub(super) fn link(&self, first: usize, steps: &[Step<'_>]) -> Result<Link, Error> {
        let errors = self.legs.iter().map(|(_, solution)| solution.marginal_error());
        let tolerance = errors.fold(Options::default().tolerance, f64::max);
        let options = Options { tolerance, memory: self.memory, ..Options::default() };
        let (start, end) = (self.times[first], self.times[first + steps.len()]);
        Link::across(steps, &options).map_err(|error| match error {
            Error::Sinkhorn(cause) => Error::Leg { start, end, costs: None, cause: cause.into() },
            error => error,
        })
    }

    /// A population of total 1 for each of the `types` at `time`, which are numbered from 0, in the form that
    /// [`push`](Self::push) and [`pull`](Self::pull) take. That of a type with no weight is 0.
    pub fn populations(&self, types: &[usize], time: f64) -> Result<Mat<f64>, Error> {
        let index = self.index(time)?;
        let mut members = scale_rows(&self.shares[index], self.indicators(types, index)?.as_ref());
        for column in members.col_iter_mut() {
            let total = column.as_ref().sum();
            column.iter_mut().filter(|mass| **mass > 0.0).for_each(|mass| *mass /= total);
        }
        Ok(members)
    }

    /// The descendants at the later of `times` of a population at the earlier. Each column of `masses` is
    /// one, with the mass at each point, and keeps its total. Fails on a negative mass, or with
    /// [`Error::NoLineage`] if a population has no descendants.
    pub fn push(&self, masses: MatRef<'_, f64>, times: [f64; 2]) -> Result<Mat<f64>, Error> {
        let span = self.span(times)?;
        self.check_population(masses, span.start)?;
        let mut carried = masses.to_owned();
        for (index, link) in self.route(span)? {
            let plan = link.solution.plan(&link.costs)?;
            let moved = plan.apply_transpose(divided(carried, &self.shares[index]).as_ref())?;
            carried = scale_rows(&link.gains, moved.as_ref());
        }
        with_totals_of(masses, carried)
    }

    /// As [`push`](Self::push), for the ancestors at the earlier of `times` of a population at the later.
    pub fn pull(&self, masses: MatRef<'_, f64>, times: [f64; 2]) -> Result<Mat<f64>, Error> {
        let span = self.span(times)?;
        self.check_population(masses, span.end)?;
        let mut carried = masses.to_owned();
        for (_, link) in self.route(span)?.iter().rev() {
            let shares = divided(carried, &link.solution.marginal(Side::Target));
            carried = link.solution.plan(&link.costs)?.apply(shares.as_ref())?;
        }
        with_totals_of(masses, carried)
    }

    fn check_population(&self, masses: MatRef<'_, f64>, snapshot: usize) -> Result<(), Error> {
        let points = self.shares[snapshot].len();
        InputError::check_size("the population", "rows", masses.nrows(), points)?;
        Ok(InputError::check_weights("the population", Position::of_matrix(masses))?)
    }

    /// For each point at the earlier of `times`, the mean of `values` over its descendants at the later. They have a row
    /// for each later point, and may have any sign.
    pub fn expected(&self, values: MatRef<'_, f64>, times: [f64; 2]) -> Result<Mat<f64>, Error> {
        let span = self.span(times)?;
        let shape = (self.shares[span.end].len(), values.ncols());
        dense::check_matrix("the values", values, shape).map_err(crate::gaussian::Error::from)?;
        self.means(&self.route(span)?, values)
    }

    /// For each point at the earlier of `times`, the share of its descendants at the later that has each type.
    /// `types` numbers the type of each later point, from 0.
    pub fn fates(&self, types: &[usize], times: [f64; 2]) -> Result<Mat<f64>, Error> {
        self.expected(self.indicators(types, self.index(times[1])?)?.as_ref(), times)
    }

    /// As [`fates`](Self::fates), for each type at the earlier time, given the `types` at both. The row of a type
    /// that has no descendants is NaN.
    pub fn transitions(&self, types: [&[usize]; 2], times: [f64; 2]) -> Result<Mat<f64>, Error> {
        let span = self.span(times)?;
        let earlier = self.indicators(types[0], span.start)?;
        let later = self.indicators(types[1], span.end)?;
        let sent = match span.is_empty() {
            true => self.shares[span.start].clone(),
            false => self.moved(span.start, Side::Source),
        };
        let counts = scale_rows(&sent, self.sums(&self.route(span)?, later)?.as_ref());
        let table = dense::serial::product(earlier.transpose(), counts.as_ref());
        let totals = Vec::from_iter(table.row_iter().map(|row| row.sum()));
        Ok(Mat::from_fn(table.nrows(), table.ncols(), |i, k| table[(i, k)] / totals[i]))
    }

    /// For each point where the `route` starts, the mean of `values` over its descendants.
    pub(super) fn means(&self, route: &Route, values: MatRef<'_, f64>) -> Result<Mat<f64>, Error> {
        let width = values.ncols();
        let sums = self.sums(route, concat![[values, Mat::<f64>::ones(values.nrows(), 1)]])?;
        let means = Mat::from_fn(sums.nrows(), width, |i, k| sums[(i, k)] / sums[(i, width)]);
        if means.is_all_finite() { Ok(means) } else { Err(Error::NoLineage) }
    }

    /// The sum of `values` over the descendants of a unit of mass that leaves each point where the `route` starts. A
    /// point has such sums even if it has no weight.
    fn sums(&self, route: &Route, mut values: Mat<f64>) -> Result<Mat<f64>, Error> {
        for (place, (index, link)) in route.iter().enumerate().rev() {
            let law = link.solution.conditional(Side::Target);
            values = law.means(&link.costs, scale_rows(&link.gains, values.as_ref()).as_ref())?;
            if place > 0 {
                let sent = self.moved(*index, Side::Source).into_iter().zip(&self.shares[*index]);
                let growth = sent.map(|(sent, share)| (sent / share).max(LEAST_SURVIVAL));
                values = scale_rows(&Vec::from_iter(growth), values.as_ref());
            }
        }
        Ok(values)
    }

    /// A column for each of the `types` of the points of a `snapshot`, with 1 for its members.
    pub(super) fn indicators(&self, types: &[usize], snapshot: usize) -> Result<Mat<f64>, Error> {
        let points = self.shares[snapshot].len();
        InputError::check_size("the labels", "entries", types.len(), points)?;
        let count = types.iter().max().map_or(0, |&last| last as u128 + 1);
        InputError::reserve::<f64>("the fates", count.saturating_mul(count.max(points as u128)))?;
        Ok(Mat::from_fn(points, count as usize, |point, kind| f64::from(types[point] == kind)))
    }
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

/// The `carried` populations, each scaled to the total that it was `given`.
fn with_totals_of(given: MatRef<'_, f64>, mut carried: Mat<f64>) -> Result<Mat<f64>, Error> {
    let populations = carried.col_iter_mut().zip(given.col_iter());
    for (column, given) in populations.filter(|(_, given)| given.sum() > 0.0) {
        let factor = Some(given.sum() / column.as_ref().sum()).filter(|factor| factor.is_finite());
        let factor = factor.ok_or(Error::NoLineage)?;
        column.iter_mut().for_each(|mass| *mass *= factor);
    }
    Ok(carried)
}
