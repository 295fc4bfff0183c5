//! ε-scaling: solving for larger values of ε first, each a start for the next.

use super::ascent::Point;
use super::{Problem, Purpose};
use crate::{Options, Survey};

/// The ratio of neighbouring values of ε.
const FACTOR: f64 = 4.0;
/// At this fraction of the reduced costs, ε is large enough for a cold start to converge at once.
const EASY_FRACTION: f64 = 0.2;
/// Huge costs that only stand for forbidden pairs must not make the ladder endless.
const HIGHEST_FIRST_RUNG: f64 = 8.0;
/// A first rung that takes this many iterations was too low.
const PATIENCE: usize = 40;
/// Heavy tails can need many more rungs, so after one climb the next comes sooner.
const LATER_PATIENCE: usize = 12;
/// At the end of a stage, the columns may be off by so many times its first tolerance, relative to their own weights:
/// on average, and at worst. By default the second is 5%.
const MEAN_COLUMN: f64 = 2.0;
const WORST_COLUMN: f64 = 50.0;
/// The most iterations that a stage waits for its columns. Forbidden pairs can keep the lightest from their weights for good.
const LONGEST_WAIT: usize = 200;
/// Where the costs span no more than this many times the last ε, any column is placed in few steps.
const SHORT_RANGE: f64 = 100.0;
/// Where they span more than this, mass that a stage leaves on the wrong side of a gap takes thousands of steps to cross.
const LONG_RANGE: f64 = 1e4;
/// Over such a range a stage places all but half of the lightest column, or all but this much.
const LEAST_STRAY_MASS: f64 = 1e-5;
/// A lighter column is judged as if it had this share. A thousand such are within the floor of the promises.
const LEAST_JUDGED_SHARE: f64 = 1e-15;

pub(super) struct Ladder {
    epsilon: f64,
    /// The current ε is `epsilon` × FACTOR^`rung`.
    rung: i32,
    /// The error at which a stage ends.
    pub(super) tolerance: f64,
    /// The tolerance of the first descent, by which the columns are judged.
    column_tolerance: f64,
    iterations_here: usize,
    /// The iterations after which to climb.
    patience: usize,
    /// No climbing from this ε or above, nor once the descent has begun.
    ceiling: f64,
}

impl Ladder {
    /// The ladder for a `problem`, from the ε of a warm start if there is one.
    pub(super) fn new(problem: &Problem<'_>, survey: &Survey, warm_epsilon: Option<f64>) -> Self {
        let ceiling = EASY_FRACTION * survey.greatest_reduced_cost;
        let rung_of = |stage: f64| rung_of(stage, problem.epsilon);
        let rung = match warm_epsilon {
            Some(stage) => rung_of(stage).round().min(rung_of(ceiling).ceil()),
            None => {
                rung_of(EASY_FRACTION * survey.typical_reduced_cost).floor().min(HIGHEST_FIRST_RUNG)
            }
        };
        Self { rung: rung as i32, ceiling, ..Self::below(problem, problem.epsilon) }
    }

    /// The ladder for a `problem`, from a start that was solved at `above`.
    pub(super) fn below(problem: &Problem<'_>, above: f64) -> Self {
        let tolerance = match problem.purpose {
            // A start has a loose tolerance, but serves a solve with a tighter one.
            Purpose::Start => Options::DEFAULT_TOLERANCE.sqrt(),
            _ => problem.options.tolerance.sqrt().max(1e-4),
        };
        Self {
            epsilon: problem.epsilon,
            rung: (rung_of(above, problem.epsilon).round() - 1.0).max(0.0) as i32,
            tolerance,
            column_tolerance: tolerance,
            iterations_here: 0,
            patience: PATIENCE,
            ceiling: 0.0,
        }
    }

    pub(super) fn stage_epsilon(&self) -> f64 {
        self.epsilon * FACTOR.powi(self.rung)
    }

    pub(super) fn is_at_bottom(&self) -> bool {
        self.rung == 0
    }

    /// Whether a stage may end at `point`. Each column must be about right too: a point far out in a tail adds little
    /// to the error, but at a lower ε it would take far more steps to place, unless the `range` of the costs is short.
    pub(super) fn is_settled(&self, point: &Point<'_>, range: f64) -> bool {
        let errors =
            || point.column_errors(LEAST_JUDGED_SHARE).map(|error| error / self.column_tolerance);
        let are_columns_settled = || {
            errors().all(|error| error <= WORST_COLUMN)
                && errors().sum::<f64>() <= MEAN_COLUMN * point.aim.len() as f64
        };
        let is_each_point_placed = || {
            let present = point.aim.iter().copied().filter(|&share| share > 0.0);
            point.error <= (present.fold(1.0, f64::min) / 2.0).max(LEAST_STRAY_MASS)
        };
        let waits =
            |beyond: f64| range > beyond * self.epsilon && self.iterations_here < LONGEST_WAIT;
        point.error <= self.tolerance
            && (!waits(SHORT_RANGE) || are_columns_settled())
            && (!waits(LONG_RANGE) || is_each_point_placed())
    }

    /// Goes back up to an ε at which mass crosses costs of this `range` freely, and tightens the stages so that they
    /// place mass as small as this `error`. Returns false, and stays, if they were that tight already.
    pub(super) fn restart(&mut self, range: f64, error: f64) -> bool {
        let restarts = error <= self.tolerance;
        if restarts {
            self.rung = rung_of(EASY_FRACTION * range, self.epsilon).floor() as i32;
            (self.tolerance, self.iterations_here, self.ceiling) = (error / 8.0, 0, 0.0);
        }
        restarts
    }

    /// Counts an iteration, after which the stage is `settled` or not. Returns whether ε changed.
    pub(super) fn step(&mut self, settled: bool) -> bool {
        self.iterations_here += 1;
        let change = if settled {
            self.ceiling = 0.0;
            -self.rung.min(1)
        } else if self.iterations_here >= self.patience
            && self.stage_epsilon() * FACTOR < self.ceiling
        {
            self.patience = LATER_PATIENCE;
            2
        } else {
            0
        };
        if change != 0 {
            (self.rung, self.iterations_here) = (self.rung + change, 0);
        }
        change != 0
    }
}

/// How many rungs `stage` is above `epsilon`.
fn rung_of(stage: f64, epsilon: f64) -> f64 {
    (stage.log(FACTOR) - epsilon.log(FACTOR)).max(0.0)
}
