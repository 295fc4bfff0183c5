use faer::{Mat, MatRef, Scale};
use rand::Rng;
use sinkbridge_dense as dense;
use sinkbridge_dense::serial::product;
use sinkbridge_kernels::Error as InputError;

use crate::checks::{check_points, check_times, finite};
use crate::noise::Seed;
use crate::{DynamicBridge, Error, Leg, LinearSde, Paths};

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
        starts: MatRef<'_, f64>,
        times: &[f64],
        steps: usize,
        rng: &mut R,
    ) -> Result<Paths, Error> {
        // The drift is never asked for at the last time, so it would not refuse that.
        self.check_covers(times)?;
        let directed =
            if times.first() <= times.last() { Self::drift } else { Self::backward_drift };
        let drift = |time, points: MatRef<'_, f64>| directed(self, time, points);
        let drift = Piecewise { drift, stops: self.times() };
        self.reference().integrate(&drift, starts, times, steps, rng)
    }
}

/// The start and the length of each step over a `span`, at the pace of `steps` in the time `whole`. None
/// crosses one of the `stops`.
fn grid(
    span: [f64; 2],
    stops: &[f64],
    steps: usize,
    whole: f64,
) -> impl Iterator<Item = (f64, f64)> + use<> {
    let [from, to] = span;
    let within = |stop: &f64| from.min(to) < *stop && *stop < from.max(to);
    let mut knots: Vec<f64> = stops.iter().copied().filter(within).chain(span).collect();
    knots.sort_by(|x, y| if from <= to { x.total_cmp(y) } else { y.total_cmp(x) });
    (1..knots.len()).flat_map(move |index| {
        let (first, length) = (knots[index - 1], knots[index] - knots[index - 1]);
        // A little under, so that rounding adds no step.
        let parts = (length / whole * steps as f64 * (1.0 - 1e-12)).ceil() as usize;
        let step = length / parts as f64;
        (0..parts).map(move |part| (first + part as f64 * step, step.abs()))
    })
}

impl LinearSde {
    /// Paths with the given `drift` and the noise of this diffusion, by the Euler-Maruyama scheme,
    /// whose error is of the first order in the step.
    ///
    /// The rows of `starts` are the states at the first of `times`. Falling times run a backward
    /// drift. No step is longer than the whole span over `steps`, or crosses one of `times` or of the
    /// drift's [`stops`](Drift::stops). The drift is never asked for at the last time, where that of a
    /// cloud blows up.
    ///
    /// Fails unless the times go one way, or if the drift fails or is not finite.
    pub fn integrate<R: Rng + ?Sized>(
        &self,
        drift: &(impl Drift + ?Sized),
        starts: MatRef<'_, f64>,
        times: &[f64],
        steps: usize,
        rng: &mut R,
    ) -> Result<Paths, Error> {
        check_points("starts", starts, self.dimension())?;
        let rising = times.first() <= times.last();
        check_times(times, |earlier, later| earlier == later || (earlier < later) == rising)?;
        InputError::check_scalar("steps", steps as f64, "at least 1", steps > 0)?;

        let (count, dimension) = starts.shape();
        let mut paths = Paths::zeros([count, times.len(), dimension])?;
        let (mut states, mut noise) = (starts.to_owned(), Seed::draw(rng).stream(0));
        paths.set(0, starts);
        let whole = times[times.len() - 1] - times[0];
        for (index, &span) in times.array_windows().enumerate() {
            for (time, step) in grid(span, drift.stops(), steps, whole) {
                let velocity = drift.drift(time, states.as_ref())?;
                dense::check_matrix("its value", velocity.as_ref(), starts.shape()).map_err(
                    |fault| Error::Function { function: "the drift", time, cause: fault.into() },
                )?;
                let root = self.noise(time)?.root().transpose() * Scale(step.sqrt());
                let shocks = MatRef::from_column_major_slice(
                    noise.draw(count * dimension),
                    count,
                    dimension,
                );
                states = finite(
                    "a path",
                    states + velocity * Scale(step) + product(shocks, root.as_ref()),
                )?;
            }
            paths.set(index + 1, states.as_ref());
        }
        Ok(paths)
    }
}
