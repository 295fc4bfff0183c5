//! ε-scaling (Kosowsky and Yuille, 1994; Schmitzer, 2019). A large ε converges fast, so the solve goes through
//! *stages* of falling ε, and each starts from the potential of the one before.

use super::ascent::Point;
use super::{Problem, Purpose};
use crate::{Options, Survey};

/// The ratio of the ε of one stage to that of the next. A smaller one adds stages, and a larger one leaves each
/// stage too far from its start.
const FACTOR: f64 = 4.0;
/// An ε of this fraction of the reduced costs is large enough for a cold start to converge at once.
const EASY_FRACTION: f64 = 0.2;
/// A cold start has at most so many stages above the last, since huge costs may only stand for forbidden pairs.
const HIGHEST_FIRST_LEVEL: f64 = 8.0;
/// If the first stage takes this many iterations, its ε was too low, and the schedule climbs to a larger one.
const PATIENCE: usize = 40;
/// Heavy tails can need many more stages, so after one climb the next comes sooner.
const LATER_PATIENCE: usize = 12;
/// At the end of a stage, the mean error of a column relative to its own weight is at most this many tolerances.
const MEAN_COLUMN: f64 = 2.0;
/// The worst column may be off by this many tolerances, which by default is 5% of its weight.
const WORST_COLUMN: f64 = 50.0;
/// The most iterations that a stage waits for its columns. Forbidden pairs can keep the lightest from their weights for good.
const LONGEST_WAIT: usize = 200;
/// If the range of the costs is at most this many times the last ε, any column is mended in a few steps at that ε.
const SHORT_RANGE: f64 = 100.0;
/// If the range is above this many times the last ε, mass that a stage leaves in the wrong cluster would need
/// thousands of steps to get out at that ε.
const LONG_RANGE: f64 = 1e4;
/// Over such a long range, a stage must bring the error below half of the lightest column, but never below this.
const LEAST_STRAY_MASS: f64 = 1e-5;
/// A lighter column is judged as if it had this share. Even a thousand such columns weigh less than the promises can see.
const LEAST_JUDGED_SHARE: f64 = 1e-15;

pub(super) struct Schedule {
    /// The ε of the problem, which is that of the last stage.
    epsilon: f64,
    /// The ε of the present stage is `epsilon` × FACTOR^`level`.
    level: i32,
    /// The error at which a stage before the last may end.
    pub(super) tolerance: f64,
    /// The tolerance by which single columns are judged. Unlike the other, a restart does not tighten it.
    column_tolerance: f64,
    iterations_here: usize,
    /// The number of iterations in one stage after which to climb.
    patience: usize,
    /// The ε below which a slow stage may still climb. There is none once any stage has been finished.
    ceiling: Option<f64>,
}

impl Schedule {
    /// The schedule for a `problem`, which begins at the ε of a warm start if there is one.
    pub(super) fn new(problem: &Problem<'_>, survey: &Survey, warm_epsilon: Option<f64>) -> Self {
        let ceiling = EASY_FRACTION * survey.row_range;
        let level_of = |stage: f64| level_of(stage, problem.epsilon);
        let level = match warm_epsilon {
            Some(stage) => level_of(stage).round().min(level_of(ceiling).ceil()),
            None => level_of(EASY_FRACTION * survey.typical_reduced_cost)
                .floor()
                .min(HIGHEST_FIRST_LEVEL),
        };
        Self {
            level: level as i32,
            ceiling: Some(ceiling),
            ..Self::below(problem, problem.epsilon)
        }
    }

    /// The schedule for a `problem` whose start was solved at the ε `above`. It never climbs.
    pub(super) fn below(problem: &Problem<'_>, above: f64) -> Self {
        // An earlier stage only gives a start, for which half of the digits are enough.
        let tolerance = match problem.purpose {
            // This solve has a loose tolerance itself, but it serves another that has a tighter one.
            Purpose::Marginals => Options::DEFAULT_TOLERANCE.sqrt(),
            _ => problem.tolerance.sqrt().max(1e-4),
        };
        Self {
            epsilon: problem.epsilon,
            level: (level_of(above, problem.epsilon).round() - 1.0).max(0.0) as i32,
            tolerance,
            column_tolerance: tolerance,
            iterations_here: 0,
            patience: PATIENCE,
            ceiling: None,
        }
    }

    pub(super) fn stage_epsilon(&self) -> f64 {
        self.epsilon * FACTOR.powi(self.level)
    }

    pub(super) fn is_last_stage(&self) -> bool {
        self.level == 0
    }

    /// Whether a stage may end at `point`. Unless the `range` of the costs is short, each column must be about right
    /// too. A point far out in a tail adds little to the error, but at a lower ε it would take far more steps to mend.
    pub(super) fn is_settled(&self, point: &Point<'_>, range: f64) -> bool {
        let errors =
            || point.column_errors(LEAST_JUDGED_SHARE).map(|error| error / self.column_tolerance);
        let are_columns_settled = || {
            errors().all(|error| error <= WORST_COLUMN)
                && errors().sum::<f64>() <= MEAN_COLUMN * point.wanted.len() as f64
        };
        let is_each_point_placed = || {
            let present = point.wanted.iter().copied().filter(|&share| share > 0.0);
            point.error <= (present.fold(1.0, f64::min) / 2.0).max(LEAST_STRAY_MASS)
        };
        let waits =
            |beyond: f64| range > beyond * self.epsilon && self.iterations_here < LONGEST_WAIT;
        point.error <= self.tolerance
            && (!waits(SHORT_RANGE) || are_columns_settled())
            && (!waits(LONG_RANGE) || is_each_point_placed())
    }

    /// Goes back up to an ε at which mass moves freely over costs of this `range`, and tightens the tolerance of the
    /// stages to below this `error`. If it is that tight already, this does nothing and returns false.
    pub(super) fn restart(&mut self, range: f64, error: f64) -> bool {
        let restarts = error <= self.tolerance;
        if restarts {
            self.level = level_of(EASY_FRACTION * range, self.epsilon).floor() as i32;
            // The error is the stray mass, so a stage that ends at an eighth of it has placed most of that.
            (self.tolerance, self.iterations_here, self.ceiling) = (error / 8.0, 0, None);
        }
        restarts
    }

    /// Counts an iteration. It goes down a level if the stage is `settled`, or up two if the first stage is too slow.
    /// Returns whether ε changed.
    pub(super) fn step(&mut self, settled: bool) -> bool {
        self.iterations_here += 1;
        let may_climb = self.ceiling.is_some_and(|ceiling| self.stage_epsilon() * FACTOR < ceiling);
        let change = if settled {
            self.ceiling = None;
            -self.level.min(1)
        } else if self.iterations_here >= self.patience && may_climb {
            self.patience = LATER_PATIENCE;
            2
        } else {
            0
        };
        if change != 0 {
            (self.level, self.iterations_here) = (self.level + change, 0);
        }
        change != 0
    }
}

/// How many levels the ε of a `stage` is above `epsilon`. It need not be a whole number.
fn level_of(stage: f64, epsilon: f64) -> f64 {
    (stage.log(FACTOR) - epsilon.log(FACTOR)).max(0.0)
}
