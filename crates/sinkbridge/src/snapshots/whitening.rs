//! Whitened by the reference's τ, the transition density between two points is exp(−|x − y|²/2). So the
//! solver for squared distances serves every linear-Gaussian reference.

use std::f64::consts::TAU;

use faer::{Mat, MatRef, Par, Scale};

use crate::dense::{self, Lu, serial};
use crate::gaussian::{Error, GaussianKernel};
use crate::kernels::memory;

/// Points that are found from their whitened form may be off by this share of their size, which is the default
/// tolerance of a solve.
const RESTORED_ERROR: f64 = 1e-6;

/// The maps after which a reference is the cost |x − y|². They keep volumes, so for Brownian motion they
/// change nothing.
#[derive(Clone, Debug)]
pub(crate) struct Whitening {
    reference: GaussianKernel,
    /// The geometric mean of the variances of τ.
    variance: f64,
    isotropic: bool,
}

impl Whitening {
    /// The whitening for a `reference` whose noise τ is definite.
    pub(crate) fn new(reference: &GaussianKernel) -> Self {
        let (noise, dimension) = (reference.noise(), reference.target_dimension() as f64);
        let isotropic = noise.isotropic_variance();
        let variance = isotropic.unwrap_or((noise.log_determinant() / dimension).exp());
        Self { reference: reference.clone(), variance, isotropic: isotropic.is_some() }
    }

    pub(crate) fn reference(&self) -> &GaussianKernel {
        &self.reference
    }

    /// Whether the reference is isotropic Brownian motion.
    pub(crate) fn changes_nothing(&self) -> bool {
        let keeps_points = dense::as_multiple_of_identity(self.reference.gain()) == Some(1.0);
        self.isotropic && keeps_points && self.reference.offset().norm_max() == 0.0
    }

    /// The whitened means that the reference gives to these starting `points`.
    pub(crate) fn sources(&self, points: MatRef<'_, f64>) -> Result<Mat<f64>, Error> {
        self.targets(self.reference.means(points)?.as_ref())
    }

    /// The whitened form of these end `points`.
    pub(crate) fn targets(&self, points: MatRef<'_, f64>) -> Result<Mat<f64>, Error> {
        dense::check_matrix("points", points, (points.nrows(), self.reference.target_dimension()))?;
        Ok(if self.isotropic {
            points.to_owned()
        } else {
            // The solve works on the transpose, whose columns faer pads to 8 numbers. So few coordinates count as 4.
            memory::check_with_copies("the points", &[points.nrows(), points.ncols().max(4)])?;
            self.reference.noise().divide_transposed(points)? * Scale(self.variance.sqrt())
        })
    }

    /// The whitened form of `points`, which lie on `side`.
    #[cfg(feature = "samplers")]
    pub(crate) fn on_side(
        &self,
        side: crate::Side,
        points: MatRef<'_, f64>,
    ) -> Result<Mat<f64>, Error> {
        if side == crate::Side::Source { self.sources(points) } else { self.targets(points) }
    }

    /// The inverse of [`targets`](Self::targets).
    pub(crate) fn restore_targets(&self, whitened: MatRef<'_, f64>) -> Result<Mat<f64>, Error> {
        let shape = (whitened.nrows(), self.reference.target_dimension());
        dense::check_shape("points", whitened, shape)?;
        Ok(if self.isotropic {
            whitened.to_owned()
        } else {
            let root = self.reference.noise().root() * Scale(self.variance.sqrt().recip());
            serial::product(whitened, root.transpose())
        })
    }

    /// The inverse of [`sources`](Self::sources), for a square β. It is `None` if β has shrunk the points so much
    /// that the rounding of α + βx hides them.
    pub(crate) fn restore_sources(
        &self,
        whitened: MatRef<'_, f64>,
    ) -> Result<Option<Mat<f64>>, Error> {
        let (means, offset) = (self.restore_targets(whitened)?, self.reference.offset());
        let Some(gain) = Lu::new(self.reference.gain().to_owned(), Par::Seq) else {
            return Ok(None);
        };
        let inverse = gain.inverse(Par::Seq);
        let moved = Mat::from_fn(means.nrows(), means.ncols(), |i, k| means[(i, k)] - offset[k]);
        let points = serial::product(moved.as_ref(), inverse.transpose());
        let keeps_digits = |axis: usize| {
            let terms = inverse.row(axis).iter().zip(means.col_iter());
            let size: f64 = terms.map(|(factor, means)| factor.abs() * means.norm_max()).sum();
            f64::EPSILON * size <= RESTORED_ERROR * points.norm_max()
        };
        let is_known = points.is_all_finite() && (0..points.ncols()).all(keeps_digits);
        Ok(is_known.then_some(points))
    }

    /// The gradients by the sources and by the targets, from those by their whitened forms.
    pub(crate) fn restore_gradients(
        &self,
        whitened: [Mat<f64>; 2],
    ) -> Result<[Mat<f64>; 2], Error> {
        let noise = self.reference.noise();
        let [by_means, by_targets] = whitened
            .map(|rows| Ok::<_, Error>(noise.divide(rows.as_ref())? * Scale(self.variance.sqrt())));
        Ok([serial::product(by_means?.as_ref(), self.reference.gain()), by_targets?])
    }

    /// The ε at which exp(−|x − y|²/ε) between whitened points is in proportion to the density of the reference.
    pub(crate) fn epsilon(&self) -> f64 {
        2.0 * self.variance
    }

    /// The logarithm of exp(−|x − y|²/ε) over the reference's density.
    pub(crate) fn log_normalizer(&self) -> f64 {
        0.5 * self.reference.target_dimension() as f64 * (TAU * self.variance).ln()
    }
}
