//! ε-scaling: solving for larger values of ε first, each a start for the next.

use crate::Survey;

/// The ratio of neighbouring values of ε.
const FACTOR: f64 = 4.0;
/// At this fraction of the reduced costs, ε is large enough for a cold start to converge at once.
const EASY_FRACTION: f64 = 0.2;
/// Huge costs that only stand for forbidden pairs must not make the ladder endless.
const HIGHEST_FIRST_RUNG: f64 = 8.0;
/// A first rung that takes this many iterations was too low.
const PATIENCE: usize = 40;

pub(super) struct Ladder {
    epsilon: f64,
    /// The current ε is `epsilon` × FACTOR^`rung`.
    rung: i32,
    iterations_here: usize,
    /// No climbing from this ε or above, nor once the descent has begun.
    ceiling: f64,
}

impl Ladder {
    /// The ladder down to `epsilon`, from the ε of a warm start if there is one.
    pub(super) fn new(epsilon: f64, survey: &Survey, warm_epsilon: Option<f64>) -> Self {
        let ceiling = EASY_FRACTION * survey.greatest_reduced_cost;
        let rung_of = |stage: f64| (stage.log(FACTOR) - epsilon.log(FACTOR)).max(0.0);
        let rung = match warm_epsilon {
            Some(stage) => rung_of(stage).round().min(rung_of(ceiling).ceil()),
            None => {
                rung_of(EASY_FRACTION * survey.typical_reduced_cost).floor().min(HIGHEST_FIRST_RUNG)
            }
        };
        Self { epsilon, rung: rung as i32, iterations_here: 0, ceiling }
    }

    /// The ladder down to `epsilon` from a start that was solved at `above`.
    pub(super) fn below(epsilon: f64, above: f64) -> Self {
        let rung = ((above / epsilon).log(FACTOR).round() - 1.0).max(0.0);
        Self { epsilon, rung: rung as i32, iterations_here: 0, ceiling: 0.0 }
    }

    pub(super) fn stage_epsilon(&self) -> f64 {
        self.epsilon * FACTOR.powi(self.rung)
    }

    pub(super) fn is_at_bottom(&self) -> bool {
        self.rung == 0
    }

    /// Counts an iteration, after which the stage is `settled` or not. Returns whether ε changed.
    pub(super) fn step(&mut self, settled: bool) -> bool {
        self.iterations_here += 1;
        let change = if settled {
            self.ceiling = 0.0;
            -self.rung.min(1)
        } else if self.iterations_here >= PATIENCE && self.stage_epsilon() * FACTOR < self.ceiling {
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
