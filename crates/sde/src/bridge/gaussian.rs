use faer::{Mat, Par, Scale, concat};
use rand::Rng;
use sinkbridge_dense::Lu;
use sinkbridge_dense::serial::{apply, product};
use sinkbridge_gaussian::{Bridge, Covariance, Gaussian, GaussianKernel};
use sinkbridge_kernels::Error as InputError;

use super::{DynamicBridge, Leg, Split};
use crate::field::as_column;
use crate::{Endpoints, Error, Field, LinearSde, Pinned};

/// A leg between Gaussian laws.
#[derive(Clone, Debug)]
pub struct GaussianLeg(pub Bridge);

impl DynamicBridge<GaussianLeg> {
    /// The bridge from `source` at time 0 to `target` at the time `horizon`. Fails as
    /// [`new`](Self::new) and [`Bridge::new`] do.
    pub fn gaussian(
        reference: LinearSde,
        source: &Gaussian,
        target: &Gaussian,
        horizon: f64,
    ) -> Result<Self, Error> {
        InputError::check_positive("horizon", horizon)?;
        Self::new(reference, &[0.0, horizon], |_, kernel| {
            Ok(GaussianLeg(Bridge::new(source, target, &kernel, Par::Seq)?))
        })
    }

    /// The law at `time` (D5).
    pub fn marginal(&self, time: f64) -> Result<Gaussian, Error> {
        let (leg, split) = self.split(time, true)?;
        marginal(&leg.0, &Pinned::new(&split.before, &split.after)?)
    }
}

pub(super) fn marginal(bridge: &Bridge, pinned: &Pinned) -> Result<Gaussian, Error> {
    let (source, kernel) = (bridge.source(), bridge.kernel());
    let (start_gain, end_gain) = (pinned.start_gain.as_ref(), pinned.end_gain.as_ref());
    let mean =
        &pinned.offset + apply(start_gain, source.mean()) + apply(end_gain, bridge.target().mean());
    let from_start = product(
        (start_gain + product(end_gain, kernel.gain())).as_ref(),
        source.covariance().root(),
    );
    let from_end = product(end_gain, kernel.noise().root());
    let covariance = Covariance::from_factor(concat![[from_start, from_end, pinned.noise.root()]])?;
    Ok(Gaussian::with_covariance("the mean", mean, covariance)?)
}

/// The affine map ∇log h_t of D6, as the mean of a kernel. Its system is multiplied by ς, so that a
/// singular target needs no inverse.
pub(super) fn control(bridge: &Bridge, split: &Split) -> Result<GaussianKernel, Error> {
    let (whole, after, size) = (bridge.reference(), &split.after, bridge.target().dimension());
    let (target, noise) = (bridge.target().mean(), bridge.kernel().noise().matrix());
    let [_, start, end] = split.times;
    if !after.noise().is_definite() && !bridge.kernel().noise().is_definite() {
        return Err(Error::singular(start, end, "drift"));
    }
    // ςτ⁻¹, and ςW = I − ςτ⁻¹.
    let share = whole.noise().inverse_times(noise)?.transpose().to_owned();
    let curvature = Mat::<f64>::identity(size, size) - &share;
    let system = Lu::new(noise + product(curvature.as_ref(), after.noise().matrix()), Par::Seq);
    let system = system.ok_or(Error::singular(start, end, "drift"))?;

    let gap = target - whole.offset() - apply(whole.gain(), bridge.source().mean());
    let constant = apply(curvature.as_ref(), (after.offset() - target).as_ref())
        - apply(share.as_ref(), gap.as_ref());
    let affine = concat![[product(curvature.as_ref(), after.gain()), constant.as_mat()]];
    let affine =
        product(after.gain().transpose(), system.solve(affine.as_ref(), Par::Seq).as_ref())
            * Scale(-1.0);
    let no_noise = Covariance::isotropic("tau", size, 0.0)?;
    Ok(GaussianKernel::with_noise(
        affine.col(size).to_owned(),
        affine.subcols(0, size).to_owned(),
        no_noise,
    )?)
}

impl Leg for GaussianLeg {
    fn reference(&self) -> &GaussianKernel {
        self.0.reference()
    }

    fn sample_starts(&self, count: usize, rng: &mut dyn Rng) -> Result<Endpoints, Error> {
        Ok(self.0.source().sample_points(count, rng)?.as_ref().into())
    }

    fn sample_ends(&self, starts: &Endpoints, rng: &mut dyn Rng) -> Result<Endpoints, Error> {
        Ok(self.0.kernel().step_points(starts.to_matrix().as_ref(), rng)?.as_ref().into())
    }

    fn forward_control<'a>(&'a self, split: &'a Split) -> Result<Field<'a>, Error> {
        let control = control(&self.0, split)?;
        Ok(Box::new(move |points| Ok(control.means(points)?)))
    }

    fn backward_control<'a>(&'a self, split: &'a Split) -> Result<Field<'a>, Error> {
        let law = marginal(&self.0, &Pinned::new(&split.before, &split.after)?)?;
        let control = control(&self.0, split)?;
        Ok(Box::new(move |points| Ok(law.score(points)? - control.means(points)?)))
    }

    fn log_density<'a>(&'a self, split: &'a Split) -> Result<Field<'a>, Error> {
        let law = marginal(&self.0, &Pinned::new(&split.before, &split.after)?)?;
        Ok(Box::new(move |points| Ok(as_column(&law.log_density(points)?))))
    }

    fn entropy(&self) -> Result<f64, Error> {
        Ok(self.0.entropy()?)
    }
}
