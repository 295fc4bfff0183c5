//! The worker's end of a cluster. It answers each request with the tiled geometry of its own rows.

use std::ops::Range;
use std::sync::{Mutex, TryLockError};

use faer::Mat;
use sinkbridge_kernels::Error as InputError;

use super::reply::{Answer, mismatch};
use super::request::{SentMatrix, Subject, Task};
use super::{Reply, Request, Shared};
use crate::geometry::PartialSurvey;
use crate::problem::centring::{Centred, Centring};
use crate::problem::memory::kernel_budget;
use crate::solution::conditional::Law;
use crate::{Costs, Error, ExactPass, Geometry, MetricClouds, NewtonSteps, Solution, Tiled};

/// Some consecutive sources, with all the targets. It makes its passes on the current rayon pool.
#[derive(Debug)]
pub struct Block {
    costs: MetricClouds,
    /// The rows that these sources have in the whole problem.
    rows: Range<usize>,
    /// The number of sources in the whole problem.
    sources: usize,
    memory: usize,
    /// What the last request left, so that the next can use its stored kernel.
    kept: Mutex<Option<Passes>>,
}

/// The costs of a block after one centring, and their geometry.
#[derive(Debug)]
struct Passes {
    centring: Option<Centring>,
    costs: Centred<MetricClouds>,
    geometry: Tiled<Centred<MetricClouds>>,
}

impl Block {
    /// The block whose `costs` are the rows from `first` on, in a problem with so many `sources`. It spends at most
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
        Ok(Self { costs, rows, sources, memory, kept: Mutex::default() })
    }

    /// The reply for the rows of this block. Fails on a bad cost, or if the sizes in the messages do not fit it.
    pub fn answer(&self, shared: &Shared, request: &Request) -> Result<Reply, Error> {
        let mut kept = match self.kept.try_lock() {
            Ok(kept) => kept,
            // An interrupted pass may have left the kernel half written, so that is dropped.
            Err(TryLockError::Poisoned(poisoned)) => {
                self.kept.clear_poison();
                let mut kept = poisoned.into_inner();
                *kept = None;
                kept
            }
            // Waiting inside a rayon pool could deadlock, so a request that finds the kernel in use does without it.
            Err(TryLockError::WouldBlock) => {
                return self.answer_with(&mut self.passes(shared, 0), shared, request);
            }
        };
        kept.take_if(|passes| passes.centring != shared.centring);
        self.answer_with(
            kept.get_or_insert_with(|| self.passes(shared, self.memory)),
            shared,
            request,
        )
    }

    fn passes(&self, shared: &Shared, memory: usize) -> Passes {
        let costs = Centred::new(self.costs.clone(), shared.centring.as_ref());
        Passes {
            centring: shared.centring.clone(),
            geometry: Tiled::new(costs.clone(), memory),
            costs,
        }
    }

    fn answer_with(
        &self,
        passes: &mut Passes,
        shared: &Shared,
        Request(task): &Request,
    ) -> Result<Reply, Error> {
        let answer = match &shared.subject {
            Subject::Weights([a, b]) => self.about_weights(passes, [self.part_of(a)?, b], task)?,
            Subject::Solution(solution) => {
                self.about_solution(&passes.costs, Solution::clone(solution), task)?
            }
        };
        Ok(Reply { rows: self.rows.clone(), answer })
    }

    /// The entries of `values` that belong to this block. Fails unless there is one for each source of the problem.
    fn part_of<'a>(&self, values: &'a [f64]) -> Result<&'a [f64], InputError> {
        InputError::check_size("the message", "sources", values.len(), self.sources)?;
        Ok(&values[self.rows.clone()])
    }

    /// The answer to a `task` for the weights `a` of these rows, and the weights `b` of all the targets.
    fn about_weights(
        &self,
        passes: &mut Passes,
        [a, b]: [&[f64]; 2],
        task: &Task,
    ) -> Result<Answer, Error> {
        let Passes { costs, geometry, .. } = passes;
        let (first, targets) = (self.rows.start, costs.shape().1);
        Ok(match task {
            Task::Survey => {
                InputError::check_size("b", "entries", b.len(), targets)?;
                Answer::Survey(PartialSurvey::of(costs, first, [a, b])?)
            }
            Task::Pass(iterate) => {
                let mut sums = iterate.with_weights([a, b], |iterate| geometry.pass(iterate))?;
                // If no row has weight, the pass gives an empty vector in place of zeros.
                sums.columns.resize(targets, 0.0);
                sums.source_potential.iter_mut().for_each(|(row, _)| *row += first);
                Answer::Pass {
                    pass: ExactPass { sums, ..ExactPass::default() },
                    work: geometry.take_report().work,
                }
            }
            Task::ExactPass(iterate) => {
                let mut pass =
                    iterate.with_weights([a, b], |iterate| geometry.exact_pass(iterate))?;
                pass.sums.source_potential.iter_mut().for_each(|(row, _)| *row += first);
                Answer::Pass { pass, work: geometry.take_report().work }
            }
            Task::SparsePlan { iterate, selection } => {
                let mut plan = iterate
                    .with_weights([a, b], |iterate| geometry.sparse_plan(iterate, *selection))?;
                plan.iter_mut()
                    .flat_map(|plan| &mut plan.entries)
                    .for_each(|(row, ..)| *row += first);
                Answer::SparsePlan { plan, most: selection.most }
            }
            &Task::ColumnMinima { epsilon, ref source_potential, ref targets } => {
                let minima = geometry.soft_column_minima(
                    epsilon,
                    a,
                    self.part_of(source_potential)?,
                    targets,
                )?;
                Answer::Minima { epsilon, minima }
            }
            Task::Means { iterate, values } => {
                let means = iterate.with_weights([a, b], |iterate| {
                    iterate.check(costs.shape())?;
                    match values {
                        Some(values) => {
                            Law::of(iterate).means(costs, values.rows(0..targets)?.as_ref())
                        }
                        None => Law::of(iterate).map(&self.costs, costs),
                    }
                })?;
                Answer::Vectors { of_sources: entries(means), of_targets: Vec::new() }
            }
            _ => return Err(mismatch()),
        })
    }

    /// The answer to a `task` for the rows that this block has in the plan of `solution`.
    fn about_solution(
        &self,
        costs: &dyn Costs,
        mut solution: Solution,
        task: &Task,
    ) -> Result<Answer, Error> {
        for values in [&mut solution.marginals.source.shares, &mut solution.source_potential] {
            *values = self.part_of(values)?.to_vec();
        }
        let plan = solution.plan(costs)?;
        let [of_sources, of_targets] = match task {
            Task::PlanMarginals { exact_sums } => plan.marginal_shares(*exact_sums),
            Task::Product(v) => [entries(plan.apply(v.rows(0..costs.shape().1)?)?), Vec::new()],
            Task::TransposedProduct(u) => {
                [Vec::new(), entries(plan.apply_transpose(u.rows(self.rows.clone())?)?)]
            }
            _ => return Err(mismatch()),
        };
        Ok(Answer::Vectors { of_sources, of_targets })
    }
}

/// The entries of `matrix`, row by row.
fn entries(matrix: Mat<f64>) -> Vec<f64> {
    SentMatrix::from(matrix.as_ref()).entries
}
