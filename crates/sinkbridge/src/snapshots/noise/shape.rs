//! How the noise is shared between directions.

use faer::{Col, Mat, Par};

use super::local::local_variances;
use crate::gaussian::Covariance;
use crate::snapshots::population::{Population, bulk_moments};
use crate::{Error, dense};

/// In a shape, a variance counts as at least this share of the mean one, so that no direction is left without noise.
const LEAST_SHARE: f64 = 1e-4;
/// The ε of a leg is at most this many times the variance of the data. Half way, the pinned noise has the variance ε/8,
/// and it should add no more than averaging two ends loses, which is at most half the variance of the data.
const MOST_RATIO: f64 = 4.0;
/// The bounded shape keeps ε below this many times the variance of a typical direction. The default ε grows with the
/// dimension, and would otherwise carry points across the gaps between types.
const MOST_TYPICAL_RATIO: f64 = 2.0;
/// Over a whole course, the bounded shape adds at most this many times the variance between similar points. That is
/// a deviation of about 3 of theirs, which seldom crosses the gap between distinct types.
const MOST_LOCAL_RATIO: f64 = 12.0;
/// The variance between similar points counts as at least this share of the greatest variance, since copies of a few
/// points have none.
const LEAST_LOCAL_SHARE: f64 = 2e-3;
/// In a bound, a variance counts as at least this share of the greatest one. A smaller eigenvalue may be mostly rounding.
const LEAST_SHARE_OF_GREATEST: f64 = 1e-10;
/// In a bound, a variance counts as at least this share of the squared shift between two snapshots. With less noise,
/// the rounding of their costs would decide the plan.
const LEAST_SHARE_OF_SHIFT: f64 = 1e-6;

/// How the noise of a Brownian reference is shared between directions. C is the mean covariance within the
/// snapshots.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NoiseShape {
    /// Equally, but with less in the directions in which the data, or similar points, vary too little to bear it.
    Bounded,
    /// Equally, which swamps the directions in which the data vary little.
    Isotropic,
    /// In proportion to the square root of C, which puts the most along the directions that tell types apart.
    Root,
    /// In proportion to C, which pairs points by their minor directions as much as by their main ones.
    Covariance,
}

impl NoiseShape {
    /// The name that [`str::parse`] takes.
    pub fn name(self) -> &'static str {
        match self {
            Self::Bounded => "bounded",
            Self::Isotropic => "isotropic",
            Self::Root => "root",
            Self::Covariance => "covariance",
        }
    }

    /// The noise follows this power of C.
    fn power(self) -> f64 {
        match self {
            Self::Bounded | Self::Isotropic => 0.0,
            Self::Root => 0.5,
            Self::Covariance => 1.0,
        }
    }
}

impl std::str::FromStr for NoiseShape {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        let mut shapes = [Self::Bounded, Self::Isotropic, Self::Root, Self::Covariance].into_iter();
        shapes.find(|shape| shape.name() == name).ok_or_else(|| Error::UnknownShape(name.into()))
    }
}

/// The principal directions of some snapshots, in rising order of their variance.
pub(super) struct Directions {
    /// The directions, one in each column.
    pub(super) vectors: Mat<f64>,
    variances: Vec<f64>,
    /// The least that each variance counts for in a bound. It is `None` if the directions do not come from data that vary.
    floors: Option<Vec<f64>>,
}

impl Directions {
    /// The principal directions of the `clouds`. If no cloud varies, they are the axes, and bear any noise.
    pub(super) fn new(clouds: &[Population<'_>]) -> Result<Self, Error> {
        let size = clouds[0].points.ncols();
        crate::kernels::memory::check_with_copies("the covariance", &[size, size])?;
        let (mut means, mut sum) = (Vec::new(), Mat::<f64>::zeros(size, size));
        for &Population { points, shares } in clouds {
            let (mean, covariance) = bulk_moments(points, shares);
            sum += covariance;
            means.push(mean);
        }
        let dense::SymmetricEigen { values: variances, vectors } = dense::symmetric_eigen(
            "the covariance",
            (sum / clouds.len() as f64).as_ref(),
            Par::Seq,
        )?;
        let least = LEAST_SHARE * variances.iter().sum::<f64>() / size as f64;
        if !(least.is_normal() && least > 0.0) {
            return Ok(Self::axes(size));
        }
        let shifts = Vec::from_iter(means.array_windows().map(|[from, to]| to - from));
        let floor = |vector: faer::ColRef<'_, f64>| {
            let along =
                |shift: &Col<f64>| shift.iter().zip(vector.iter()).map(|(x, y)| x * y).sum::<f64>();
            let floors = shifts.iter().map(|shift| LEAST_SHARE_OF_SHIFT * along(shift).powi(2));
            floors.fold(LEAST_SHARE_OF_GREATEST * variances[size - 1], f64::max)
        };
        Ok(Self { floors: Some(vectors.col_iter().map(floor).collect()), vectors, variances })
    }

    /// The axes of a space of this `size`, which serve an isotropic noise.
    pub(super) fn axes(size: usize) -> Self {
        Self { vectors: Mat::identity(size, size), variances: vec![1.0; size], floors: None }
    }

    /// Whether the directions come from data that vary.
    pub(super) fn vary(&self) -> bool {
        self.floors.is_some()
    }

    /// The share of each direction in a noise of this `shape`. Their geometric mean is 1.
    pub(super) fn shares(&self, shape: NoiseShape) -> Vec<f64> {
        let mean = |values: &[f64]| values.iter().sum::<f64>() / values.len() as f64;
        let least = LEAST_SHARE * mean(&self.variances);
        let log = |variance: &f64| shape.power() * variance.max(least).ln();
        let logs = Vec::from_iter(self.variances.iter().map(log));
        let level = mean(&logs);
        logs.iter().map(|log| (log - level).exp()).collect()
    }

    /// The greatest ε that each direction bears over one leg between the `clouds`, under a noise of this `shape`.
    pub(super) fn bounds(
        &self,
        shape: NoiseShape,
        clouds: &[Population<'_>],
    ) -> Result<Vec<f64>, Error> {
        let Some(floors) = &self.floors else {
            return Ok(vec![f64::INFINITY; self.variances.len()]);
        };
        let mut bounds =
            Vec::from_iter(self.variances.iter().map(|variance| MOST_RATIO * variance));
        if shape == NoiseShape::Bounded {
            // One bound serves every direction, since an uneven noise would change which points are near.
            let locals = local_variances(clouds, self.vectors.as_ref())?.into_iter();
            let local = locals.fold(LEAST_LOCAL_SHARE * self.variances[bounds.len() - 1], f64::max);
            // A leg adds the variance ε/2.
            let most = 2.0 * MOST_LOCAL_RATIO * local / (clouds.len() - 1) as f64;
            let most = most.min(MOST_TYPICAL_RATIO * self.typical_variance());
            bounds.iter_mut().for_each(|bound| *bound = bound.min(most));
        }
        Ok(bounds.iter().zip(floors).map(|(bound, floor)| bound.max(MOST_RATIO * floor)).collect())
    }

    /// Half of the total variance lies in directions that have at most this much.
    fn typical_variance(&self) -> f64 {
        let weights = self.variances.iter().map(|variance| variance.max(0.0));
        self.variances[crate::kernels::Cumulative::new(weights).quantile(0.5)]
    }

    /// The covariance with these `variances` along the directions.
    pub(super) fn covariance(&self, variances: &[f64]) -> Result<Covariance, Error> {
        let size = variances.len();
        // An isotropic noise needs no whitening, and its costs are the plain squared distances.
        if !self.vary() {
            return Ok(Covariance::isotropic("noise", size, variances[0])?);
        }
        let factor = Mat::from_fn(size, size, |i, k| self.vectors[(i, k)] * variances[k].sqrt());
        Ok(Covariance::from_factor(factor)?)
    }
}
