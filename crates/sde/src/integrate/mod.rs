//! Paths of any drift, by steps that are chosen by an estimate of their error.

mod pulses;
mod step;
mod travel;
mod walk;
mod wiener;

use faer::mat::AsMatRef;
use faer::{Mat, MatRef};
use rand::Rng;
use sinkbridge_kernels::{Error as InputError, Position};
use step::Equation;
use walk::{Limits, Restart, Walk};
use wiener::Wiener;

use crate::checks::{check_points, check_times, knots};
use crate::noise::Seed;
use crate::reference::Direction::{Backward, Forward};
use crate::reference::Search;
use crate::{DynamicBridge, Error, Leg, LinearSde, Paths};

/// The steps that an integration may try over its span, beside a few for each that was asked for. More would
/// take minutes with a drift in Python.
const MOST_STEPS: f64 = 1e6;

/// The drift of a diffusion. A closure will do.
pub trait Drift {
    /// The drift at `time`, at each row of `points`. An error ends the integration.
    fn drift(&self, time: f64, points: MatRef<'_, f64>) -> Result<Mat<f64>, Error>;

    /// The times at which it may jump or blow up, which no step may cross.
    fn stops(&self) -> &[f64] {
        &[]
    }
}

impl<F: Fn(f64, MatRef<'_, f64>) -> Result<Mat<f64>, Error>> Drift for F {
    fn drift(&self, time: f64, points: MatRef<'_, f64>) -> Result<Mat<f64>, Error> {
        self(time, points)
    }
}

/// A `drift` with its [`stops`](Drift::stops).
#[derive(Clone, Copy, Debug)]
pub struct Piecewise<'a, D> {
    /// The drift.
    pub drift: D,
    /// The times that part its pieces, in any order.
    pub stops: &'a [f64],
}

impl<D: Drift> Drift for Piecewise<'_, D> {
    fn drift(&self, time: f64, points: MatRef<'_, f64>) -> Result<Mat<f64>, Error> {
        self.drift.drift(time, points)
    }

    fn stops(&self) -> &[f64] {
        self.stops
    }
}

impl<L: Leg> DynamicBridge<L> {
    /// As [`LinearSde::integrate`], with the drift of this bridge: the backward one if `times` fall.
    /// A step ends at each time of the bridge.
    pub fn integrate<R: Rng + ?Sized>(
        &self,
        starts: impl AsMatRef<T = f64>,
        times: &[f64],
        steps: usize,
        rng: &mut R,
    ) -> Result<Paths, Error> {
        let starts = starts.as_mat_ref().as_dyn();
        // The drift is never asked for at the last time, so it would not refuse that.
        self.check_covers(times)?;
        let direction = if times.first() <= times.last() { Forward } else { Backward };
        let drift = |time, points: MatRef<'_, f64>| self.directed_drift(time, points, direction);
        let drift = Piecewise { drift, stops: self.times() };
        self.reference().integrate(&drift, starts, times, steps, rng)
    }
}

impl LinearSde {
    /// Paths with the given `drift` and the noise of this diffusion, by Heun's scheme. The steps are as
    /// short as it takes to keep the estimated error of each under 1e-3 of the distance that it moves, in each
    /// coordinate, and under 2e-3 of the spread that the noise gives. If there is no noise and the drift does
    /// not depend on time, the tolerance tightens as the paths go to and fro.
    ///
    /// The rows of `starts` are the states at the first of `times`. Falling times run a backward
    /// drift. No step is longer than the whole span over `steps`, or crosses one of `times`, of the
    /// drift's [`stops`](Drift::stops) or of the [`jumps`](Self::jumps) of this diffusion. The drift is
    /// never asked for at the last time, where that of a cloud blows up.
    ///
    /// Fails unless the times go one way, if the drift fails, is random or is not finite, or if it would take about a
    /// million steps more than were asked for.
    pub fn integrate<R: Rng + ?Sized>(
        &self,
        drift: &(impl Drift + ?Sized),
        starts: impl AsMatRef<T = f64>,
        times: &[f64],
        steps: usize,
        rng: &mut R,
    ) -> Result<Paths, Error> {
        let starts = starts.as_mat_ref().as_dyn();
        check_points("starts", starts, self.dimension())?;
        let rising = times.first() <= times.last();
        check_times(times, |earlier, later| earlier == later || (earlier < later) == rising)?;
        InputError::check_scalar("steps", steps as f64, "at least 1", steps > 0)?;
        let named = Position::of_vector(drift.stops());
        InputError::check_values("jumps", named, "finite", f64::is_finite)?;

        let span = [times[0], times[times.len() - 1]];
        let (duration, stops) =
            ((span[1] - span[0]).abs(), knots(span, &[drift.stops(), self.jumps()].concat()));
        let budget = MOST_STEPS + 4.0 * (steps as f64 + (times.len() + stops.len()) as f64);
        let mut limits = Limits { span, longest: duration / steps as f64, budget };
        for &[from, to] in stops.array_windows() {
            // A step takes a sample at each half of its length.
            let spacing =
                self.pulse_spacing([from, to], (to - from).abs() / duration, Search::Quick)?;
            limits.longest = limits.longest.min(2.0 * spacing);
        }

        let mut paths = Paths::zeros(starts.nrows(), times.len(), self.dimension())?;
        let (equation, seed) = (Equation { drift, reference: self }, Seed::draw(rng));
        loop {
            let wiener = Wiener::new(seed.stream(0), starts.shape());
            let walk = Walk::new(&equation, starts, limits, wiener);
            match fill(&mut paths, walk, times, &stops[1..])? {
                None => return Ok(paths),
                Some(Restart { longest }) => limits.longest = longest,
            }
        }
    }
}

/// Writes the states of `walk` at `times` to `paths`, unless it finds that its steps could pass over
/// a pulse. The last of the `stops` is the last of the times.
fn fill<D: Drift + ?Sized>(
    paths: &mut Paths,
    mut walk: Walk<'_, D>,
    times: &[f64],
    stops: &[f64],
) -> Result<Option<Restart>, Error> {
    let rising = times.first() <= times.last();
    let mut listed = times.iter().copied().enumerate().peekable();
    for &stop in stops {
        let is_before = |&(_, time): &(usize, f64)| time == stop || (time < stop) == rising;
        while let Some((index, time)) = listed.next_if(is_before) {
            if let Some(restart) = walk.reach(time, stop)? {
                return Ok(Some(restart));
            }
            paths.set(index, walk.states());
        }
        if let Some(restart) = walk.reach(stop, stop)? {
            return Ok(Some(restart));
        }
    }
    // A drift whose jumps are named is expected to be constant between them.
    if stops.len() > 1 { Ok(None) } else { walk.check_constant() }
}
