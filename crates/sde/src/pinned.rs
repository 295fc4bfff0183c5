//! The diffusion pinned at both ends (D4).

use std::borrow::Cow;

use faer::mat::AsMatRef;
use faer::{Col, Mat, MatRef, Par, concat};
use rand::Rng;
use sinkbridge_dense::serial::{apply, product};
use sinkbridge_dense::{self as dense, row_lengths};
use sinkbridge_gaussian::{Covariance, Gaussian, GaussianKernel};
use sinkbridge_kernels::{Compose, Conjugate, Coupling};

use crate::checks::{check_points, check_within};
use crate::noise::Seed;
use crate::paths::{Move, RandomMove};
use crate::{CallbackError, Error, LinearSde, Paths};

/// A gain β₁ of up to this size magnifies the rounding of I − Jβ₂ by about one digit, which needs no
/// correction.
const GROWTH: f64 = 16.0;
/// The share of each deviation that is added to a singular noise. Its square is far below the rounding of a
/// variance.
const TRACE: f64 = 1e-10;

/// The law N(offset + Mx + Jy, Λ) of a state, given the states x before it and y after it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Pinned {
    /// The mean when both ends are 0.
    pub offset: Col<f64>,
    /// The gain M of the earlier state.
    pub start_gain: Mat<f64>,
    /// The gain J of the later state.
    pub end_gain: Mat<f64>,
    /// The covariance Λ.
    pub noise: Covariance,
}

impl Pinned {
    /// The law between two kernels. The end is an observation, through `after`, of the noise gained in `before`.
    pub(crate) fn new(before: &GaussianKernel, after: &GaussianKernel) -> Result<Self, Error> {
        let size = before.target_dimension();
        // With no noise to come the end fixes the state, and no growth before it may blur that.
        if after.noise().root().norm_max() == 0.0
            && let Some(flow) = dense::Lu::new(after.gain().to_owned(), Par::Seq)
        {
            let end_gain = flow.inverse(Par::Seq);
            let offset = -apply(&end_gain, after.offset());
            let (start_gain, noise) = (Mat::zeros(size, size), after.noise().clone());
            return Ok(Self { offset, start_gain, end_gain, noise });
        }
        let posterior =
            with_density(after)?.conjugate(&Gaussian::centred(before.noise().clone()))?;
        let affine = concat![[before.gain(), before.offset().as_mat()]];
        let kept = Mat::<f64>::identity(size, size) - product(posterior.gain(), after.gain());
        let mut kept = product(&kept, &affine);
        if before.gain().norm_max() > GROWTH && before.noise().is_definite() {
            correct_cancellation(&mut kept, affine.as_ref(), before.noise(), posterior.noise())?;
        }
        Ok(Self {
            offset: posterior.offset() + kept.col(size),
            start_gain: kept.subcols(0, size).to_owned(),
            end_gain: posterior.gain().to_owned(),
            noise: posterior.noise().clone(),
        })
    }
}

/// Brings `kept`, which is (I − Jβ₂)·`affine`, within the rounding of Λτ₁⁻¹·`affine`.
///
/// The two are equal. The first cancels after a mode has grown. The second cancels after a short step, in which the
/// noise has hardly reached some coordinates, but its error has a bound.
fn correct_cancellation(
    kept: &mut Mat<f64>,
    affine: MatRef<'_, f64>,
    prior: &Covariance,
    posterior: &Covariance,
) -> Result<(), Error> {
    let (shrinking, white) = (prior.whiten(posterior.root())?, prior.whiten(affine)?);
    let other = product(posterior.root(), product(shrinking.transpose(), &white));
    let rounding = 4.0 * f64::EPSILON * shrinking.norm_l2() / prior.least_scaled_deviation();
    let (deviations, sizes) = (posterior.deviations(), row_lengths(white.transpose()));
    *kept = Mat::from_fn(kept.nrows(), kept.ncols(), |i, j| {
        let is_sound = (kept[(i, j)] - other[(i, j)]).abs() <= rounding * deviations[i] * sizes[j];
        if is_sound { kept[(i, j)] } else { other[(i, j)] }
    });
    Ok(())
}

/// `kernel`, with its noise made definite by far less than its rounding. Over a short step that rounding can make
/// it singular, and Bayes' rule would then lose what a mode that has grown leaves of the others.
fn with_density(kernel: &GaussianKernel) -> Result<Cow<'_, GaussianKernel>, Error> {
    let noise = kernel.noise();
    if noise.is_definite() {
        return Ok(Cow::Borrowed(kernel));
    }
    let (size, deviations) = (noise.dimension(), noise.deviations());
    let traces = Mat::from_fn(size, size, |i, j| if i == j { TRACE * deviations[i] } else { 0.0 });
    let factor = concat![[noise.root(), traces]];
    Ok(Cow::Owned(kernel.replace_noise(Covariance::from_factor(factor)?)?))
}

impl LinearSde {
    /// The law at `time`, given the states at both ends of the `span`. Fails if the time is outside
    /// it, or as [`bridge_kernel`](Self::bridge_kernel) does.
    pub fn pinned(&self, span: [f64; 2], time: f64) -> Result<Pinned, Error> {
        self.bridge_kernel(span[0], span[1])?;
        check_within(&[time], span)?;
        Pinned::new(&self.transition(span[0], time)?, &self.transition(time, span[1])?)
    }

    /// The exact states at `times` of paths that join each row of the first of `ends` to that row of the second
    /// over the `span`.
    ///
    /// Fails unless the times never fall and lie in the span, and the points are finite and fit; or
    /// as [`bridge_kernel`](Self::bridge_kernel) does.
    pub fn join<R: Rng + ?Sized>(
        &self,
        ends: [impl AsMatRef<T = f64>; 2],
        span: [f64; 2],
        times: &[f64],
        rng: &mut R,
    ) -> Result<Paths, Error> {
        let [starts, ends] = ends.each_ref().map(|points| points.as_mat_ref().as_dyn());
        check_points("starts", starts, self.dimension())?;
        dense::check_matrix("ends", ends, starts.shape())?;
        self.bridge_kernel(span[0], span[1])?;
        check_within(times, span)?;
        let mut paths = Paths::zeros(starts.nrows(), times.len(), self.dimension())?;
        let moves = self.pinned_moves(span, times)?;
        paths.walk(0, &moves, &starts.into(), Some(&ends.into()), Seed::draw(rng))?;
        Ok(paths)
    }

    /// As [`join`](Self::join), for `count` pairs drawn from any `coupling`. It also fails if the
    /// coupling does.
    pub fn join_coupling<C, R>(
        &self,
        coupling: &C,
        count: usize,
        span: [f64; 2],
        times: &[f64],
        rng: &mut R,
    ) -> Result<Paths, Error>
    where
        C: Coupling<Point = Col<f64>, Error: Into<CallbackError>>,
        R: Rng + ?Sized,
    {
        let failed = |cause: C::Error| Error::Function {
            function: "the coupling",
            time: span[0],
            cause: cause.into(),
        };
        let (pairs, size) = (coupling.sample_pairs(count, rng).map_err(failed)?, self.dimension());
        for point in pairs.iter().flat_map(|(start, end)| [start, end]) {
            dense::check_shape("a point of the coupling", point.as_mat(), (size, 1))?;
        }
        let starts = Mat::from_fn(pairs.len(), size, |i, j| pairs[i].0[j]);
        let ends = Mat::from_fn(pairs.len(), size, |i, j| pairs[i].1[j]);
        self.join([starts, ends], span, times, rng)
    }

    /// A move to each of `times`, which are in order within the `span`: the pinned law on what is
    /// left of it.
    pub(crate) fn pinned_moves(
        &self,
        [start, end]: [f64; 2],
        times: &[f64],
    ) -> Result<Vec<Move>, Error> {
        let coordinate = self.coordinate();
        let reference = coordinate.as_ref().unwrap_or(self);
        let mut rest = reference.transition(times.last().copied().unwrap_or(end), end)?;
        let mut moves = Vec::new();
        for (index, &time) in times.iter().enumerate().rev() {
            let from = index.checked_sub(1).map_or(start, |before| times[before]);
            if from == time {
                moves.push(Move::Stay);
                continue;
            }
            let step = reference.transition(from, time)?;
            moves.push(if time == end {
                Move::Arrive
            } else {
                let Pinned { offset, start_gain, end_gain, noise } = Pinned::new(&step, &rest)?;
                let (end_gain, noise_root) = (Some(end_gain), noise.root().to_owned());
                let step = RandomMove { offset, state_gain: start_gain, end_gain, noise_root };
                Move::Random(Box::new(step))
            });
            rest = step.then(&rest)?;
        }
        moves.reverse();
        Ok(moves)
    }
}
