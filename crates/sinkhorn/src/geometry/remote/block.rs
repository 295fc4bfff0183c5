//! The work of one machine of a cluster.

use std::ops::Range;

use faer::Mat;
use sinkbridge_kernels::Error as InputError;

use super::reply::{Answer, Soft, mismatch};
use super::request::{Held, Rows, Step, Task};
use super::{Reply, Request, Shared};
use crate::driver::targets::leaning;
use crate::geometry::tiled::Seen;
use crate::problem::centring::{Centred, Centring};
use crate::problem::memory::kernel_budget;
use crate::{Costs, Error, ExactPass, Geometry, Iterate, MetricClouds, Side, Solution, Tiled};

/// Some consecutive sources, with all the targets. It makes its passes on the current rayon pool.
pub struct Block {
    costs: MetricClouds,
    /// The passes over the costs after this centring.
    geometry: Tiled<Centred<MetricClouds>>,
    centring: Option<Centring>,
    memory: usize,
    rows: Range<usize>,
    sources: usize,
}

impl Block {
    /// The block whose `costs` are those of the rows from `first`, among so many `sources`. It spends at most
    /// `memory` bytes on a stored kernel. Fails if its rows go past the last source.
    pub fn new(
        costs: MetricClouds,
        first: usize,
        sources: usize,
        memory: usize,
    ) -> Result<Self, Error> {
        let rows = first..first.saturating_add(costs.shape().0);
        if rows.end > sources {
            return Err(Error::Unsupported("the rows of the block go past the last source"));
        }
        let memory = kernel_budget(&costs, 1, memory)?;
        let geometry = Tiled::new(Centred::new(costs.clone(), None), memory);
        Ok(Self { costs, geometry, centring: None, memory, rows, sources })
    }

    /// Its part of the reply. Fails on a bad cost, or if the messages are not those of its problem.
    pub fn answer(&mut self, shared: &Shared, request: &Request) -> Result<Reply, Error> {
        let answer = match &shared.0 {
            Held::Weights([a, b], centring) => {
                if *centring != self.centring {
                    let centred = Centred::new(self.costs.clone(), centring.as_ref());
                    (self.geometry, self.centring) =
                        (Tiled::new(centred, self.memory), centring.clone());
                }
                self.with_weights([self.own(a)?, b], &request.0)?
            }
            Held::Solution(record) => {
                let mut solution = Solution::from_record(record)?;
                self.keep_own_rows(&mut solution)?;
                self.with_solution(solution, &request.0)?
            }
        };
        Ok(Reply { rows: self.rows.clone(), answer })
    }

    fn keep_own_rows(&self, solution: &mut Solution) -> Result<(), InputError> {
        for values in [&mut solution.marginals.source.shares, &mut solution.source_potential] {
            *values = self.own(values)?.to_vec();
        }
        solution
            .centred
            .as_mut()
            .map_or(Ok(()), |centred| self.keep_own_rows(&mut centred.solution))
    }

    /// Its part of `values`, which has one for each source.
    fn own<'a>(&self, values: &'a [f64]) -> Result<&'a [f64], InputError> {
        InputError::check_size("the message", "sources", values.len(), self.sources)?;
        Ok(&values[self.rows.clone()])
    }

    fn with_weights(&mut self, [a, b]: [&[f64]; 2], task: &Task) -> Result<Answer, Error> {
        let first = self.rows.start;
        Ok(match task {
            Task::Survey => {
                InputError::check_size("b", "entries", b.len(), self.costs.shape().1)?;
                Answer::Seen(Seen::of(self.geometry.costs(), first, [a, b])?)
            }
            Task::Pass(step) => {
                let mut sums = self.at(step, [a, b], Geometry::pass)?;
                // Rows without weight give no columns.
                sums.columns.resize(b.len(), 0.0);
                sums.source_potential.iter_mut().for_each(|(row, _)| *row += first);
                Answer::Pass(ExactPass { sums, ..ExactPass::default() })
            }
            Task::ExactPass(step) => Answer::Pass(self.at(step, [a, b], Geometry::exact_pass)?),
            &Task::SparsePlan { ref step, selection } => {
                let mut plan =
                    self.at(step, [a, b], |own, iterate| own.sparse_plan(iterate, selection))?;
                plan.iter_mut()
                    .flat_map(|plan| &mut plan.entries)
                    .for_each(|entry| entry.0 += first);
                Answer::Plan(plan, selection.most)
            }
            Task::ColumnMinima { .. } if a.iter().all(|&weight| weight == 0.0) => {
                Answer::Soft(None)
            }
            &Task::ColumnMinima { epsilon, ref source_potential, ref targets } => {
                let potential = self.own(source_potential)?;
                let minima = self.geometry.soft_column_minima(epsilon, a, potential, targets)?;
                Answer::Soft(Some(Soft { epsilon, minima, means: Vec::new() }))
            }
            _ => return Err(mismatch()),
        })
    }

    fn at<T>(
        &mut self,
        step: &Step,
        [a, b]: [&[f64]; 2],
        pass: impl FnOnce(&mut Tiled<Centred<MetricClouds>>, Iterate<'_>) -> Result<T, Error>,
    ) -> Result<T, Error> {
        step.with([a, b]).check(self.costs.shape())?;
        pass(
            &mut self.geometry,
            step.with([a, &leaning(b, &step.target_potential, step.target_tilt).0]),
        )
    }

    /// The `solution` has only the rows of this block.
    fn with_solution(&self, solution: Solution, task: &Task) -> Result<Answer, Error> {
        let (plan, entries) =
            (solution.plan(&self.costs)?, |matrix: Mat<f64>| Rows::from(matrix.as_ref()).entries);
        let [joined, summed] = match task {
            Task::Marginals { exact_sums } => plan.marginal_shares(*exact_sums),
            Task::Apply(v) => [entries(plan.apply(v.whole()?.as_ref())?), Vec::new()],
            Task::ApplyTranspose(u) => {
                [Vec::new(), entries(plan.apply_transpose(u.part(&self.rows)?.as_ref())?)]
            }
            Task::TargetMeans { points, values } => {
                [self.target_means(&solution, points.as_ref(), values.as_ref())?, Vec::new()]
            }
            Task::SourceMeans { points, values } => {
                return self
                    .source_means(solution, points.as_ref(), values.as_ref())
                    .map(Answer::Soft);
            }
            _ => return Err(mismatch()),
        };
        Ok(Answer::Vectors { joined, summed })
    }

    /// Every block has all the targets, so each takes a share of any new `points`.
    fn target_means(
        &self,
        solution: &Solution,
        points: Option<&Rows>,
        values: Option<&Rows>,
    ) -> Result<Vec<f64>, Error> {
        let costs = match points {
            None => self.costs.clone(),
            Some(points) => {
                let place =
                    |row| (row as u128 * points.count as u128 / self.sources as u128) as usize;
                let own = points.part(&(place(self.rows.start)..place(self.rows.end)))?;
                if own.nrows() == 0 {
                    return Ok(Vec::new());
                }
                self.costs.for_new_points(own.as_ref(), Side::Target)?
            }
        };
        means(solution, Side::Target, &costs, values.map(Rows::whole).transpose()?)
    }

    /// The means over the sources of this block, and the minima that weigh them against those of the others.
    fn source_means(
        &self,
        mut solution: Solution,
        points: Option<&Rows>,
        values: Option<&Rows>,
    ) -> Result<Option<Soft>, Error> {
        let (shares, epsilon) = (&mut solution.marginals.source.shares, solution.epsilon);
        let weight: f64 = shares.iter().sum();
        if weight == 0.0 {
            return Ok(None);
        }
        shares.iter_mut().for_each(|share| *share /= weight);
        if let Some(centred) = &mut solution.centred {
            centred.solution.marginals.source.shares.clone_from(shares);
        }
        let points = points.map(Rows::whole).transpose()?;
        let points = points.as_ref().map_or(self.costs.cloud(Side::Target), Mat::as_ref);
        let costs = self.costs.for_new_points(points, Side::Source)?;
        let (law, centred) = solution.conditional(Side::Source).centred(&costs);
        let mut minima = law.soft_minima(&centred)?;
        minima.iter_mut().for_each(|minimum| *minimum -= epsilon * weight.ln());
        let values = values.map(|values| values.part(&self.rows)).transpose()?;
        Ok(Some(Soft { epsilon, minima, means: means(&solution, Side::Source, &costs, values)? }))
    }
}

fn means(
    solution: &Solution,
    side: Side,
    costs: &MetricClouds,
    values: Option<Mat<f64>>,
) -> Result<Vec<f64>, Error> {
    let law = solution.conditional(side);
    let means =
        values.map_or_else(|| law.map(costs), |values| law.means(costs, values.as_ref()))?;
    Ok(Rows::from(means.as_ref()).entries)
}
