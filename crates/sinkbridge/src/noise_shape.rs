use faer::{Col, Mat, Par};
use statrs::statistics::{Data, OrderStatistics};

use crate::dense;
use crate::gaussian::{Covariance, Gaussian};
use crate::{Error, Snapshot};

/// Shaped noise has this many times the solver's default ε, which makes up for the variance that averaging two
/// ends loses.
const SHAPED_LEVEL: f64 = 3.0;
/// In the shape, a variance counts as at least this share of the mean one.
const LEAST_SHARE: f64 = 1e-4;
/// Half way, the pinned variance is ε/8. Averaging loses at most half that of the data, so ε is at most this
/// many times it.
const MOST_RATIO: f64 = 4.0;
/// In that bound a variance counts as at least these shares of the greatest one, and of the squared shift between
/// snapshots. With less noise, rounding would take over.
const LEAST_BOUNDS: [f64; 2] = [1e-10, 1e-6];
/// A point that is this many times further from the median than is usual does not shape the noise.
const OUTLIER_RATIO: f64 = 10.0;

/// How the noise of a Brownian reference is shared between directions. C is the mean covariance within the
/// snapshots.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NoiseShape {
    /// Equally, which swamps the directions in which the data vary little.
    Isotropic,
    /// In proportion to the square root of C.
    Root,
    /// In proportion to C, which pairs points by their minor directions as much as by their main ones.
    Covariance,
}

impl NoiseShape {
    /// The name that [`str::parse`] takes.
    pub fn name(self) -> &'static str {
        match self {
            Self::Isotropic => "isotropic",
            Self::Root => "root",
            Self::Covariance => "covariance",
        }
    }
}

impl std::str::FromStr for NoiseShape {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        let mut shapes = [Self::Isotropic, Self::Root, Self::Covariance].into_iter();
        shapes.find(|shape| shape.name() == name).ok_or_else(|| Error::UnknownShape(name.into()))
    }
}

/// A shape, along the principal directions of some snapshots.
pub(crate) struct Directions {
    vectors: Mat<f64>,
    /// The share of each in the noise. Their geometric mean is 1.
    shares: Vec<f64>,
    /// The greatest ε that each bears.
    bounds: Vec<f64>,
}

impl Directions {
    /// `None` if the noise is isotropic, as it is where no snapshot varies.
    pub(crate) fn new(
        shape: NoiseShape,
        snapshots: &[Snapshot<'_>],
    ) -> Result<Option<Self>, Error> {
        let power = match shape {
            NoiseShape::Isotropic => return Ok(None),
            NoiseShape::Root => 0.5,
            NoiseShape::Covariance => 1.0,
        };
        let fit = |snapshot: &Snapshot<'_>| {
            Gaussian::fit(snapshot.points, Some(&without_outliers(snapshot)))
        };
        let (fits, size) = (
            snapshots.iter().map(fit).collect::<Result<Vec<_>, _>>()?,
            snapshots[0].points.ncols(),
        );
        let sum = fits
            .iter()
            .fold(Mat::<f64>::zeros(size, size), |sum, fit| sum + fit.covariance().matrix());
        let dense::SymmetricEigen { values, vectors } =
            dense::symmetric_eigen("the covariance", (sum / fits.len() as f64).as_ref(), Par::Seq)
                .map_err(crate::gaussian::Error::from)?;
        let least = LEAST_SHARE * values.iter().sum::<f64>() / size as f64;
        if !(least.is_normal() && least > 0.0) {
            return Ok(None);
        }
        let logs = Vec::from_iter(values.iter().map(|value| power * value.max(least).ln()));
        let mean = logs.iter().sum::<f64>() / size as f64;
        let shifts = Vec::from_iter(fits.array_windows().map(|[from, to]| to.mean() - from.mean()));
        let bound = |k: usize| {
            let along = |shift: &Col<f64>| {
                shift.iter().zip(vectors.col(k).iter()).map(|(x, y)| x * y).sum::<f64>()
            };
            let floors = shifts.iter().map(|shift| LEAST_BOUNDS[1] * along(shift).powi(2));
            MOST_RATIO * floors.fold(values[k].max(LEAST_BOUNDS[0] * values[size - 1]), f64::max)
        };
        let (shares, bounds) =
            (logs.iter().map(|log| (log - mean).exp()).collect(), (0..size).map(bound).collect());
        Ok(Some(Self { vectors, shares, bounds }))
    }

    /// `rate` times the shape.
    pub(crate) fn scaled(&self, rate: f64) -> Result<Covariance, Error> {
        self.covariance(|k| rate * self.shares[k])
    }

    /// `rate` times the ε of each direction, where the solver's default on the whitened points is `epsilon`.
    pub(crate) fn chosen(&self, rate: f64, epsilon: f64) -> Result<Covariance, Error> {
        self.covariance(|k| rate * (SHAPED_LEVEL * epsilon * self.shares[k]).min(self.bounds[k]))
    }

    fn covariance(&self, variance: impl Fn(usize) -> f64) -> Result<Covariance, Error> {
        let size = self.shares.len();
        Ok(Covariance::from_factor(Mat::from_fn(size, size, |i, k| {
            self.vectors[(i, k)] * variance(k).sqrt()
        }))?)
    }
}

/// The weights of `snapshot`, with 0 for outliers.
fn without_outliers(snapshot: &Snapshot<'_>) -> Vec<f64> {
    let points = snapshot.points;
    let mut weights = snapshot.weights.map_or_else(|| vec![1.0; points.nrows()], <[f64]>::to_vec);
    let median = |values: &mut dyn Iterator<Item = f64>| {
        let live = values.zip(&weights).filter(|(_, weight)| **weight > 0.0);
        OrderStatistics::median(&mut Data::new(Vec::from_iter(live.map(|(value, _)| value))))
    };
    let mut squares = vec![0.0; points.nrows()];
    for axis in points.col_iter() {
        let centre = median(&mut axis.iter().copied());
        squares.iter_mut().zip(axis.iter()).for_each(|(sum, x)| *sum += (x - centre).powi(2));
    }
    let limit = OUTLIER_RATIO.powi(2) * median(&mut squares.iter().copied());
    let outliers =
        weights.iter_mut().zip(squares).filter(|(_, square)| limit > 0.0 && *square > limit);
    outliers.for_each(|(weight, _)| *weight = 0.0);
    weights
}
