use faer::{Mat, MatRef, Par, concat};
use rand::Rng;
use sinkbridge_dense::serial::{apply, product};
use sinkbridge_dense::{Lu, row_lengths};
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

/// The affine map ∇log h_t of D6, as the mean of a kernel:
/// β₂'(ςτ⁻¹D + τ₂)⁻¹[m̄ − α₂ − β₂z + ςτ⁻¹β₂(z − α₁ − β₁m)], where D = τ − τ₂.
///
/// In this form a singular target needs no inverse, and nothing cancels once the start is forgotten.
pub(super) fn control(bridge: &Bridge, split: &Split) -> Result<GaussianKernel, Error> {
    let (Split { times: [_, start, end], before, after }, whole) =
        (split, bridge.reference().noise());
    let (size, noise) = (bridge.target().dimension(), bridge.kernel().noise());
    let singular = || Error::singular(*start, *end, "drift");
    if !after.noise().is_definite() && !noise.is_definite() {
        return Err(singular());
    }
    let system =
        product(noise.matrix(), share_before(whole, split)?.as_ref()) + after.noise().matrix();
    let system = Lu::new(system, Par::Seq).ok_or_else(singular)?;

    let centre = before.offset() + apply(before.gain(), bridge.source().mean());
    let moved = concat![[after.gain(), -apply(after.gain(), centre.as_ref()).as_mat()]];
    let miss = concat![[-after.gain(), (bridge.target().mean() - after.offset()).as_mat()]];
    let affine = product(noise.matrix(), whole.inverse_times(moved.as_ref())?.as_ref()) + miss;
    let affine =
        product(after.gain().transpose(), system.solve(affine.as_ref(), Par::Seq).as_ref());
    let no_noise = Covariance::isotropic("tau", size, 0.0)?;
    Ok(GaussianKernel::with_noise(
        affine.col(size).to_owned(),
        affine.subcols(0, size).to_owned(),
        no_noise,
    )?)
}

/// τ⁻¹D, for the `whole` noise τ and the part D = β₂τ₁β₂' of it that is gained before the `split`.
///
/// It is also I − τ⁻¹τ₂. Each column comes from the part that is smaller there, and so rounds less.
fn share_before(
    whole: &Covariance,
    Split { before, after, .. }: &Split,
) -> Result<Mat<f64>, Error> {
    let carried = product(after.gain(), before.noise().root());
    let share = |factor: MatRef<'_, f64>| {
        whole.inverse_times(factor).map(|solved| product(solved.as_ref(), factor.transpose()))
    };
    let (earlier, later) = (share(carried.as_ref())?, share(after.noise().root())?);
    let deviations = [row_lengths(carried.as_ref()), after.noise().deviations()];
    Ok(Mat::from_fn(earlier.nrows(), earlier.ncols(), |i, j| {
        if deviations[0][j] <= deviations[1][j] {
            earlier[(i, j)]
        } else {
            f64::from(i == j) - later[(i, j)]
        }
    }))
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
