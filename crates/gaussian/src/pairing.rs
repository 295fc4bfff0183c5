//! The SVD of Γ = L̄'χL, on which bridges (G6) and optimal maps (G4) are built.

use faer::{Mat, Par};
use sinkbridge_dense::{
    self as dense, Svd, as_diagonal, row_lengths, scale_columns, scale_rows, structured_product,
};

use crate::pivoting::{Pivoting, pivot};
use crate::{Covariance, Error, GaussianKernel};

/// What an error calls Γ.
const GAMMA: &str = "the ratio of the covariances to tau";

/// Γ = U diag(s) V', with the covariances whose roots it was made from.
///
/// An ordinary SVD is accurate only beside the largest s. So where the coordinates are in very
/// different units, the roots are pivoted, which leaves Γ graded, and the SVD is one that suits that.
#[derive(Clone, Debug)]
pub(crate) struct Pairing {
    pub(crate) source: Covariance,
    pub(crate) target: Covariance,
    pub(crate) svd: Svd,
    graded: bool,
}

impl Pairing {
    /// The pairing for the χ = τ⁻¹β of a `reference` that fits, and whose noise is definite.
    pub(crate) fn new(
        source: &Covariance,
        target: &Covariance,
        reference: &GaussianKernel,
        par: Par,
    ) -> Result<Self, Error> {
        let links = scale_columns(reference.scaled_gain(par)?, &source.deviations());
        let links = scale_rows(&target.deviations(), &links);
        let sizes = [links.transpose(), links.as_ref()].map(row_lengths);
        // Through a dense χ, the spreads of the two sides multiply.
        let spreads = sizes.each_ref().map(|sizes| dense::spread(sizes));
        let spread =
            if as_diagonal(&links).is_some() { spreads[0] } else { spreads[0] * spreads[1] };
        if !dense::is_graded(&[1.0, spread]) {
            let svd = dense::svd("gamma", gamma(source, target, reference, par)?.as_ref(), par)?;
            return Ok(Self { source: source.clone(), target: target.clone(), svd, graded: false });
        }
        let (source, target) = (source.pivoted(&sizes[0]), target.pivoted(&sizes[1]));
        let svd = graded_svd(&source, &target, reference, par)?;
        Ok(Self { source, target, svd, graded: true })
    }

    /// The pairing for χ = I, which is that of the squared distance.
    pub(crate) fn euclidean(source: &Covariance, target: &Covariance) -> Result<Self, Error> {
        Self::new(source, target, &GaussianKernel::brownian(source.dimension(), 1.0)?, Par::Seq)
    }

    /// Whether each singular value stands clear of what rounding could make of a zero.
    pub(crate) fn significant(
        &self,
        reference: &GaussianKernel,
        par: Par,
    ) -> Result<Vec<bool>, Error> {
        let (Svd { left, values, right }, link) = (&self.svd, reference.scaled_gain(par)?);
        let from = structured_product(self.source.root(), right, par);
        let to = structured_product(self.target.root(), left, par);
        let absolute = |matrix: &Mat<f64>| matrix.map(|entry| entry.abs());
        // These are, to first order, the effects of errors in the rows of L̄ and of L, and in the entries of χ.
        let effects = [
            scale_rows(&self.target.deviations(), structured_product(&link, &from, par)),
            scale_rows(&self.source.deviations(), structured_product(link.transpose(), &to, par)),
        ];
        let reach = structured_product(absolute(&link), absolute(&from), par);
        let floor = if self.graded { 0.0 } else { values[0] };
        let error_bound = |k: usize| {
            let entries = reach.col(k).iter().zip(to.col(k).iter()).map(|(x, y)| x * y.abs());
            let rows = effects.iter().map(|effect| effect.col(k).norm_l2());
            entries.chain(rows).fold(floor, f64::max)
        };
        let rounding = 4.0 * f64::EPSILON * left.nrows().max(right.nrows()) as f64;
        Ok((0..values.len()).map(|k| values[k] > rounding * error_bound(k)).collect())
    }
}

/// Γ, for a `reference` that fits, and whose noise is definite.
pub(crate) fn gamma(
    source: &Covariance,
    target: &Covariance,
    reference: &GaussianKernel,
    par: Par,
) -> Result<Mat<f64>, Error> {
    let mut gamma = Mat::zeros(target.dimension(), source.dimension());
    if let Some(scaled_gain) = reference.isotropic_gain() {
        let target_root = target.root().transpose();
        dense::add_product(gamma.as_mut(), scaled_gain, target_root, source.root(), par);
    } else {
        let noise = reference.noise();
        let signal = noise.solve(structured_product(reference.gain(), source.root(), par), par)?;
        let white_target = noise.solve(target.root(), par)?;
        dense::set_product(gamma.as_mut(), white_target.transpose(), signal, par);
    }
    Error::check_range(GAMMA, &gamma)?;
    Ok(gamma)
}

/// The SVD of Γ = (N⁻¹L̄)'(N⁻¹βL). βL is first pivoted as the roots are, or else its large rows would
/// swamp the small ones in the product.
fn graded_svd(
    source: &Covariance,
    target: &Covariance,
    reference: &GaussianKernel,
    par: Par,
) -> Result<Svd, Error> {
    let (noise, signal) =
        (reference.noise(), structured_product(reference.gain(), source.root(), par));
    let white_target = noise.solve(target.root(), par)?;
    let weights = row_lengths(noise.solve_transposed(&white_target, par)?);
    let sizes = row_lengths(scale_rows(&weights, &signal));
    let (signal, Pivoting { rotation, .. }) = pivot(signal.as_ref(), &sizes);
    let gamma = dense::product(white_target.transpose(), noise.solve(&signal, par)?, par);
    Error::check_range(GAMMA, &gamma)?;
    let svd = dense::graded_svd("gamma", gamma.as_ref())?;
    Ok(Svd { right: structured_product(&rotation, &svd.right, par), ..svd })
}
