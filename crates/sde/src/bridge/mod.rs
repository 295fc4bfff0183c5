//! Dynamic bridges (D5 to D8).

mod cloud;
mod fitted;
mod gaussian;
mod mixture;
mod sources;
mod stored;

pub use cloud::CloudLeg;
use faer::mat::AsMatRef;
use faer::{Mat, MatRef};
pub use fitted::{ComponentShape, FitReport, FittedLeg};
pub use gaussian::GaussianLeg;
pub use mixture::MixtureLeg;
use rand::Rng;
use sinkbridge_gaussian::{Gaussian, GaussianKernel};
use sinkbridge_kernels::Error as InputError;

use crate::checks::{check_inside, check_points, check_schedule};
use crate::field::evaluate;
use crate::noise::Seed;
use crate::paths::Move;
use crate::reference::Direction::{self, Backward, Forward};
use crate::snapshot_times::{forecast_times, path_times, snapshot_at};
use crate::{Endpoints, Error, Field, LinearSde, Paths, Pinned};

/// How far the weights of the law at which two legs meet may differ. It admits a rounding to `f32`.
const WEIGHT_SLACK: f64 = 1e-6;

/// A time within a leg, and the reference on either side of it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Split {
    /// The time at which the leg starts.
    pub start: f64,
    /// The time within the leg.
    pub time: f64,
    /// The time at which the leg ends.
    pub end: f64,
    /// The transition θ from the start to the time.
    pub before: GaussianKernel,
    /// The transition θ from the time to the end.
    pub after: GaussianKernel,
}

impl Split {
    /// The law at the time, given the states at both ends of the leg.
    fn pinned(&self) -> Result<Pinned, Error> {
        Pinned::new(&self.before, &self.after)
    }
}

/// A static coupling of the states at two times, with what a [`DynamicBridge`] needs from it.
///
/// Between those times the density factors as φ_t·h_t, of which φ moves forward under the reference
/// and h backward. Points are rows, and have been checked. A method fails where its result does not
/// exist, as the density of a cloud at its own time, or cannot be allocated.
pub trait Leg {
    /// The transition of the reference for which it was made.
    fn reference(&self) -> &GaussianKernel;

    /// Whether `next` starts with the law that this leg ends with. A leg that cannot tell keeps the
    /// default, which is yes.
    fn meets(&self, _next: &Self) -> bool
    where
        Self: Sized,
    {
        true
    }

    /// Whether it starts on the points of a cloud, but ends with a density. The state at the time where two such legs meet is then
    /// taken from the earlier one.
    fn ends_on_new_points(&self) -> bool {
        false
    }

    /// Draws `count` states at the start.
    fn sample_starts(&self, count: usize, rng: &mut dyn Rng) -> Result<Endpoints, Error>;

    /// Draws an end for each of `starts`, which may be new points.
    fn sample_ends(&self, starts: &Endpoints, rng: &mut dyn Rng) -> Result<Endpoints, Error>;

    /// Draws an end for each of `points`, which are states at the inner time of `split`. A leg that cannot keeps the
    /// default, which fails.
    fn sample_ends_after(
        &self,
        split: &Split,
        _points: &Endpoints,
        _rng: &mut dyn Rng,
    ) -> Result<Endpoints, Error> {
        Err(Error::NoInnerStart { time: split.time })
    }

    /// The control ∇log h_t, which steers the reference forward (D6).
    fn forward_control<'a>(&'a self, split: &'a Split) -> Result<Field<'a>, Error>;

    /// The control ∇log φ_t, which steers the reference backward.
    fn backward_control<'a>(&'a self, split: &'a Split) -> Result<Field<'a>, Error>;

    /// The forward or the backward control at all these `points`, if that is faster than to take them block by block.
    fn controls_at_once(
        &self,
        _split: &Split,
        _is_forward: bool,
        _points: MatRef<'_, f64>,
    ) -> Result<Option<Mat<f64>>, Error> {
        Ok(None)
    }

    /// The logarithm of the density, as one column.
    fn log_density<'a>(&'a self, split: &'a Split) -> Result<Field<'a>, Error>;

    /// The entropy of the leg, relative to the reference (D8).
    fn entropy(&self) -> Result<f64, Error>;
}

/// The process that follows a static coupling from each time of a list to the next, and the pinned
/// reference in between (D5). It is Markov, and has the noise of the reference.
///
/// Methods fail on a time outside its span, on points that are not finite or do not fit, or as
/// [`LinearSde::transition`] does.
#[derive(Clone, Debug)]
pub struct DynamicBridge<L> {
    reference: LinearSde,
    times: Vec<f64>,
    legs: Vec<L>,
}

impl<L: Leg> DynamicBridge<L> {
    /// The bridge through the marginals at `times`. For the index of each leg and the transition of
    /// the `reference` over it, `couple` gives the leg, which must start as the last one ended.
    ///
    /// Fails unless there are at least two times, which rise; if τ is singular over a leg; if a leg was
    /// made for another transition, or does not meet the next; or as `couple` does.
    pub fn new<E: From<Error>>(
        reference: LinearSde,
        times: &[f64],
        couple: impl FnMut(usize, GaussianKernel) -> Result<L, E>,
    ) -> Result<Self, E> {
        let bridge = Self::with_growth(reference, times, couple)?;
        match bridge.legs.array_windows().position(|[last, next]| !last.meets(next)) {
            Some(leg) => Err(Error::LegsApart { time: times[leg + 1] }.into()),
            None => Ok(bridge),
        }
    }

    /// As [`new`](Self::new), for a population that grows, so that a leg may start with other weights than the last one
    /// ended with. A path then follows one descendant of its start, and paths need weights to give the marginals.
    pub fn with_growth<E: From<Error>>(
        reference: LinearSde,
        times: &[f64],
        mut couple: impl FnMut(usize, GaussianKernel) -> Result<L, E>,
    ) -> Result<Self, E> {
        check_schedule(times)?;
        let kernels =
            times.array_windows().map(|&[start, end]| reference.bridge_kernel(start, end));
        let kernels: Vec<_> = kernels.collect::<Result<_, _>>()?;
        let mut legs: Vec<L> = Vec::new();
        for (index, (kernel, &[start, end])) in
            kernels.iter().zip(times.array_windows()).enumerate()
        {
            let leg = couple(index, kernel.clone())?;
            // The noise over the leg gives the states a scale.
            if !kernel.agrees_with(leg.reference(), &Gaussian::centred(kernel.noise().clone())) {
                return Err(Error::ForeignLeg { start, end }.into());
            }
            legs.push(leg);
        }
        Ok(Self { reference, times: times.to_vec(), legs })
    }

    /// The reference diffusion.
    pub fn reference(&self) -> &LinearSde {
        &self.reference
    }

    /// The times at which the marginals are given.
    pub fn times(&self) -> &[f64] {
        &self.times
    }

    /// The static couplings, in order.
    pub fn legs(&self) -> &[L] {
        &self.legs
    }

    /// Fails with [`Error::OutOfRange`] if one of `times` is before its first time or after its last.
    pub fn check_covers(&self, times: &[f64]) -> Result<(), Error> {
        check_inside(times, self.span())
    }

    fn span(&self) -> [f64; 2] {
        [self.times[0], self.times[self.legs.len()]]
    }

    /// The `times` of paths, each rounded into the span. Fails if they fall, or one is outside it. If the reference has a drift, they may
    /// pass the end, and paths then follow the reference, as a forecast.
    pub fn path_times(&self, times: &[f64]) -> Result<Vec<f64>, Error> {
        if self.reference.has_drift() {
            forecast_times(&self.times, times)
        } else {
            path_times(&self.times, times)
        }
    }

    /// The leg that holds `time`. Between two, it is the later if the process runs forward.
    fn leg_at(&self, time: f64, direction: Direction) -> usize {
        let inner = &self.times[1..self.legs.len()];
        inner.partition_point(|&meeting| meeting < time || meeting == time && direction == Forward)
    }

    /// The direction in which to find the leg that gives the state at a time.
    fn direction_of_states(&self) -> Direction {
        if self.legs[0].ends_on_new_points() { Backward } else { Forward }
    }

    fn split(&self, time: f64, direction: Direction) -> Result<(&L, Split), Error> {
        let time = path_times(&self.times, &[time])?[0];
        let index = self.leg_at(time, direction);
        let (start, end) = (self.times[index], self.times[index + 1]);
        let (before, after) =
            (self.reference.transition(start, time)?, self.reference.transition(time, end)?);
        Ok((&self.legs[index], Split { start, time, end, before, after }))
    }

    /// The Markov drift at `time`, at each row of `points`. It fails at the last time if the target
    /// has no density, and blows up just before each cloud, so run it by [`integrate`](Self::integrate).
    pub fn drift(&self, time: f64, points: impl AsMatRef<T = f64>) -> Result<Mat<f64>, Error> {
        let points = points.as_mat_ref().as_dyn();
        self.directed_drift(time, points, Forward)
    }

    /// The drift of the process run backwards (D3). It fails at the first time if the source has no
    /// density.
    pub fn backward_drift(
        &self,
        time: f64,
        points: impl AsMatRef<T = f64>,
    ) -> Result<Mat<f64>, Error> {
        let points = points.as_mat_ref().as_dyn();
        self.directed_drift(time, points, Backward)
    }

    pub(crate) fn directed_drift(
        &self,
        time: f64,
        points: MatRef<'_, f64>,
        direction: Direction,
    ) -> Result<Mat<f64>, Error> {
        check_points("points", points, self.reference.dimension())?;
        let (leg, split) = self.split(time, direction)?;
        let control = match direction {
            Forward => leg.forward_control(&split)?,
            Backward => leg.backward_control(&split)?,
        };
        let steering = self.reference.steering(time, direction)?;
        if let Some(controls) = leg.controls_at_once(&split, direction == Forward, points)? {
            return steering.drift(points, controls.as_ref());
        }
        evaluate(points, points.ncols(), |points| steering.drift(points, control(points)?.as_ref()))
    }

    /// The logarithm of the density at `time`, at each row of `points`. It fails where there is none,
    /// as at the time of a cloud.
    pub fn log_density(
        &self,
        time: f64,
        points: impl AsMatRef<T = f64>,
    ) -> Result<Vec<f64>, Error> {
        let points = points.as_mat_ref().as_dyn();
        check_points("points", points, self.reference.dimension())?;
        let (leg, split) = self.split(time, self.direction_of_states())?;
        Ok(evaluate(points, 1, leg.log_density(&split)?)?.col_as_slice(0).to_vec())
    }

    /// The entropy of the paths relative to the reference (D8): exact for Gaussian ends, the bound
    /// G12 for mixtures, the static entropy for clouds, and an estimate for a fit.
    pub fn entropy(&self) -> Result<f64, Error> {
        self.legs.iter().map(Leg::entropy).sum()
    }

    /// The exact states of `count` independent paths at `times`, which must never fall. Fails too if
    /// they cannot be allocated.
    pub fn sample_paths<R: Rng + ?Sized>(
        &self,
        times: &[f64],
        count: usize,
        mut rng: &mut R,
    ) -> Result<Paths, Error> {
        self.draw(times, count, true, &mut rng)
    }

    /// As [`sample_paths`](Self::sample_paths), without the pinned noise: between snapshots each path is the mean
    /// given its ends, which for Brownian motion is a straight line.
    pub fn interpolate<R: Rng + ?Sized>(
        &self,
        times: &[f64],
        count: usize,
        mut rng: &mut R,
    ) -> Result<Paths, Error> {
        self.draw(times, count, false, &mut rng)
    }

    fn draw(
        &self,
        times: &[f64],
        count: usize,
        noisy: bool,
        rng: &mut dyn Rng,
    ) -> Result<Paths, Error> {
        let times = &self.path_times(times)?;
        let paths = Paths::zeros(count, times.len(), self.reference.dimension())?;
        let first = self.leg_at(times[0], self.direction_of_states());
        let starts = self.legs[first].sample_starts(count, rng)?;
        self.follow(paths, self.times[first], starts, times, noisy, rng)
    }

    /// As [`sample_paths`](Self::sample_paths), from the rows of `starts` at the first time of the
    /// bridge. They need not be points of a source cloud.
    pub fn sample_paths_from<R: Rng + ?Sized>(
        &self,
        starts: impl AsMatRef<T = f64>,
        times: &[f64],
        rng: &mut R,
    ) -> Result<Paths, Error> {
        self.sample_paths_after(self.times[0], starts, times, rng)
    }

    /// As [`sample_paths_from`](Self::sample_paths_from), from the rows of `starts` at any time `start` before the last.
    /// Fails too if one of `times` is before that.
    pub fn sample_paths_after<R: Rng + ?Sized>(
        &self,
        start: f64,
        starts: impl AsMatRef<T = f64>,
        times: &[f64],
        mut rng: &mut R,
    ) -> Result<Paths, Error> {
        let starts = starts.as_mat_ref().as_dyn();
        check_points("starts", starts, self.reference.dimension())?;
        let (mut times, [first, last]) = (self.path_times(times)?, self.span());
        // A start that only rounding parts from a snapshot is at that snapshot, and so are such times.
        let rounded = |time| snapshot_at(&self.times, time).map_or(time, |index| self.times[index]);
        let start = rounded(start);
        times.iter_mut().filter(|time| rounded(**time) == start).for_each(|time| *time = start);
        let times = &times;
        let requirement = "within the bridge, and before its end";
        InputError::check_scalar("start", start, requirement, (first..last).contains(&start))?;
        check_inside(&times[..1], [start, last.max(times[0])])?;
        let paths = Paths::zeros(starts.nrows(), times.len(), self.reference.dimension())?;
        self.follow(paths, start, starts.into(), times, true, &mut rng)
    }

    /// Fills `paths`, from `starts` at the time `start`.
    fn follow(
        &self,
        mut paths: Paths,
        start: f64,
        mut starts: Endpoints,
        times: &[f64],
        noisy: bool,
        rng: &mut dyn Rng,
    ) -> Result<Paths, Error> {
        let [count, _, dimension] = paths.shape();
        let mut done = 0;
        let legs = self.legs.iter().zip(self.times.array_windows());
        for (leg, &[begin, end]) in legs.skip(self.leg_at(start, Forward)) {
            let ends = match start > begin {
                true => leg.sample_ends_after(&self.split(start, Forward)?.1, &starts, rng)?,
                false => leg.sample_ends(&starts, rng)?,
            };
            let span = [begin.max(start), end];
            for points in [&starts, &ends] {
                InputError::check_size("a leg", "draws", points.count(), count)?;
                InputError::check_size("a leg", "dimensions", points.dimension(), dimension)?;
            }
            let reached = times.partition_point(|&time| time <= span[1]);
            let mut moves = self.reference.pinned_moves(span, &times[done..reached])?;
            moves.iter_mut().filter(|_| !noisy).for_each(Move::silence);
            paths.walk(done, &moves, &starts, Some(&ends), Seed::draw(rng))?;
            (starts, done) = (ends, reached);
            if done == times.len() {
                return Ok(paths);
            }
        }
        let mut moves = self.reference.free_moves(self.span()[1], &times[done..])?;
        moves.iter_mut().filter(|_| !noisy).for_each(Move::silence);
        paths.walk(done, &moves, &starts, None, Seed::draw(rng))?;
        Ok(paths)
    }
}
