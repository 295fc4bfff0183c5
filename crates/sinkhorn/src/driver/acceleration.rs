//! Safeguarded acceleration of a fixed-point iteration, for the driver, the barycenter and the tables alike.
//!
//! Each of these has a *plain step* that is safe but slow, such as that of Sinkhorn. The [`Accelerator`] extrapolates
//! from the past steps by Anderson's method, and keeps the result within a trust radius. It accepts a move only if
//! that gains enough (Armijo's rule), and otherwise backtracks, in the end to the plain step.
//!
//! All moves are in logarithms of the scalings, which for a potential means in units of ε.

use sinkbridge_simd::dot;

use super::anderson::Anderson;

/// The first trust radius. A move of this length changes a scaling 50-fold, about the most that a linear model can foresee.
const FIRST_RADIUS: f64 = 4.0;
/// A move must gain this share of what its slope predicts. It is the customary constant of Armijo's rule.
const SUFFICIENT_GAIN: f64 = 1e-4;
/// After this many rejections in a row the past moves are dropped, leaving the plain step, which
/// gains in exact arithmetic.
const REJECTIONS_TO_RESTART: usize = 4;
/// After this many the move has shrunk at least 60,000-fold since that restart, so only noise can be rejecting it.
const REJECTIONS_TO_STALL: usize = 20;
/// Near the level of rounding, this many moves without a lower error are a stall too.
const IDLE_STEPS_TO_STALL: usize = 50;

/// What an iteration found at one position.
pub(crate) trait Evaluated {
    /// The plain step from here.
    fn step(&self) -> &[f64];

    /// The mass that each entry of a move governs. Anderson's method weighs the entries by it.
    fn weights(&self) -> &[f64];

    /// The derivative of the objective along `direction`.
    fn slope(&self, direction: &[f64]) -> f64;

    /// How much the objective rose on the way here from `earlier`, along `direction`.
    fn gain(&self, earlier: &Self, direction: &[f64]) -> f64;

    /// The error that the iteration must bring down, and a bound on what rounding adds to it.
    fn error(&self) -> (f64, f64);

    /// Restricts `direction` to the moves that make sense. By default it loses its constant part, which changes no plan
    /// and would grow unchecked. Afterwards the accelerator clamps each entry to about the `radius`.
    fn restrict(&self, direction: &mut [f64], _radius: f64) {
        remove_mean(direction, self.weights());
    }

    /// Whether [`newton_step`](Self::newton_step) is available, so that there is no need to remember past moves.
    fn has_curvature(&self) -> bool {
        false
    }

    /// The Newton step within `radius`, where it costs no more than an extrapolation.
    fn newton_step(&self, _radius: f64) -> Option<Vec<f64>> {
        None
    }
}

/// The caller evaluates its iteration at the [`best`](Self::best) point plus the [`direction`](Self::direction), hands
/// that to [`advance`](Self::advance), and repeats.
pub(crate) struct Accelerator<P> {
    best: P,
    direction: Vec<f64>,
    /// The past moves. There are none once the caller has taken over the choice of directions.
    anderson: Option<Anderson>,
    /// The trust radius, which bounds each entry of a move.
    radius: f64,
    /// The number of moves in a row that were rejected.
    rejections: usize,
    lowest_error: f64,
    /// The number of moves since the error was last at a new low.
    idle_steps: usize,
}

impl<P: Evaluated> Accelerator<P> {
    /// Begins at `first`, with a plain step.
    pub(crate) fn new(first: P) -> Self {
        Self {
            direction: first.step().to_vec(),
            anderson: Some(Anderson::new(first.step().len())),
            radius: FIRST_RADIUS,
            rejections: 0,
            lowest_error: first.error().0,
            idle_steps: 0,
            best: first,
        }
    }

    /// The last point that was accepted.
    pub(crate) fn best(&self) -> &P {
        &self.best
    }

    /// The move from the best point to try next.
    pub(crate) fn direction(&self) -> &[f64] {
        &self.direction
    }

    pub(crate) fn radius(&self) -> f64 {
        self.radius
    }

    /// Whether the last move was rejected, so that the next is a shorter one.
    pub(crate) fn is_backtracking(&self) -> bool {
        self.rejections > 0
    }

    /// Whether the moves have stopped gaining, as they do at the limit of precision.
    pub(crate) fn is_stalled(&self) -> bool {
        let (error, rounding) = self.best.error();
        !error.is_finite() || self.idles_near(rounding) || self.rejections >= REJECTIONS_TO_STALL
    }

    /// Whether the error has come down to this level of `noise`, or has stopped falling not far above it.
    pub(crate) fn is_at(&self, noise: f64) -> bool {
        let (error, _) = self.best.error();
        error < noise || self.idles_near(noise)
    }

    fn idles_near(&self, level: f64) -> bool {
        self.idle_steps >= IDLE_STEPS_TO_STALL && self.best.error().0 <= 100.0 * level
    }

    /// Accepts or rejects the point that the direction led to, and chooses the next direction.
    pub(crate) fn advance(&mut self, trial: P) {
        let slope = self.best.slope(&self.direction);
        // A gain that is NaN counts as the worst of losses.
        let gain = trial.gain(&self.best, &self.direction).max(f64::NEG_INFINITY);
        self.idle_steps += 1;
        if gain >= SUFFICIENT_GAIN * slope {
            self.accept(trial)
        } else {
            self.backtrack(slope, gain)
        }
    }

    fn accept(&mut self, point: P) {
        if let Some(anderson) = self.anderson.as_mut().filter(|_| !point.has_curvature()) {
            anderson.record(&self.direction, [self.best.step(), point.step()], point.weights());
        }
        if point.error().0 < self.lowest_error {
            (self.lowest_error, self.idle_steps) = (point.error().0, 0);
        }
        (self.best, self.rejections) = (point, 0);
        self.radius = self.radius.max(2.0 * largest(&self.direction));
        self.choose_direction();
    }

    fn backtrack(&mut self, slope: f64, gain: f64) {
        // The move shrinks to the top of the parabola that has this first slope and this gain at its end.
        let shrink = (slope / (2.0 * (slope - gain))).clamp(0.1, 0.5);
        self.radius = (shrink * largest(&self.direction)).max(1.0);
        self.direction.iter_mut().for_each(|entry| *entry *= shrink);
        self.rejections += 1;
        if self.rejections == REJECTIONS_TO_RESTART {
            self.forget();
            self.choose_direction();
        }
    }

    /// Puts `point`, which has the same position, in the place of the best one after the objective has changed a little.
    pub(crate) fn replace_best(&mut self, point: P) {
        (self.lowest_error, self.idle_steps, self.rejections) = (point.error().0, 0, 0);
        self.best = point;
        self.choose_direction();
    }

    /// Tries the caller's `direction` next, if it leads uphill.
    pub(crate) fn propose(&mut self, mut direction: Vec<f64>) {
        self.best.restrict(&mut direction, self.radius);
        if self.best.slope(&direction) > 0.0 && largest(&direction).is_finite() {
            self.direction = direction;
        }
    }

    /// Frees the past moves and keeps no more, because the caller will propose the directions from now on.
    pub(crate) fn stop_extrapolating(&mut self) {
        self.anderson = None;
    }

    /// The combination of past moves that cancels the most of the plain step, cut to the trust radius. It also returns
    /// the part of the step that the whole combination cancels, and the factor by which it was cut.
    pub(crate) fn combination(&self) -> (Vec<f64>, Vec<f64>, f64) {
        let step = self.best.step();
        let none = || [vec![0.0; step.len()], vec![0.0; step.len()]];
        let [mut moved, cancelled] =
            self.anderson.as_ref().map_or_else(none, |past| past.combination(step));
        let shrink = (self.radius / largest(&moved)).min(1.0);
        moved.iter_mut().for_each(|entry| *entry *= shrink);
        (moved, cancelled, shrink)
    }

    fn forget(&mut self) {
        self.anderson.iter_mut().for_each(Anderson::forget);
    }

    fn choose_direction(&mut self) {
        let step = self.best.step();
        let newton =
            (self.rejections < REJECTIONS_TO_RESTART).then(|| self.best.newton_step(self.radius));
        let extrapolated =
            || self.anderson.as_ref().map_or_else(|| step.to_vec(), |past| past.extrapolate(step));
        let mut direction = newton.flatten().unwrap_or_else(extrapolated);
        self.best.restrict(&mut direction, self.radius);
        let (radius, length) = (self.radius.max(largest(step)), largest(&direction));

        // Clamping each entry keeps a few light ones from holding back the rest. But it may turn the move downhill, and
        // then the whole move is scaled instead.
        let rises = |direction: &[f64]| self.best.slope(direction) > 0.0;
        let clamped = Vec::from_iter(direction.iter().map(|entry| entry.clamp(-radius, radius)));
        if rises(&clamped) {
            self.direction = clamped;
        } else if length.is_finite() && rises(&direction) {
            self.direction = direction.iter().map(|entry| entry * radius / length).collect();
        } else {
            self.direction = step.to_vec();
            self.forget();
        }
    }
}

/// The gain of a concave objective along a move, from its `slopes` at the two ends and its `measured` rise, which is
/// off by up to `noise`. Near the top the rise drowns in that noise, and the slopes say more.
pub(crate) fn concave_gain([first, last]: [f64; 2], measured: f64, noise: f64) -> f64 {
    if !measured.is_finite() {
        return f64::NEG_INFINITY;
    }
    // The trapezoid rule gives an estimate, and by concavity the gain is never below the last slope.
    first.midpoint(last).min(measured + noise).max(measured - noise).max(last)
}

/// Subtracts from `values` their mean under `weights`, which sum to 1.
pub(crate) fn remove_mean(values: &mut [f64], weights: &[f64]) {
    let mean = dot(values, weights);
    values.iter_mut().for_each(|value| *value -= mean);
}

/// The greatest absolute value among `values`, or NaN if there is one.
pub(crate) fn largest(values: &[f64]) -> f64 {
    // The bits of numbers that are not negative sort as they do, and integers vectorise.
    f64::from_bits(values.iter().map(|value| value.abs().to_bits()).max().unwrap_or(0))
}
