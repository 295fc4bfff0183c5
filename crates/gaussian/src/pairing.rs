//! The SVD of Γ = L̄'χL, on which bridges (G6) and optimal maps (G4) are built.

use faer::{Mat, MatRef, Par};
use sinkbridge_dense::{
    self as dense, Svd, as_diagonal, row_lengths, scale_columns, scale_rows, structured_product,
};

use crate::pivoting::{Pivoting, pivot};
use crate::{Covariance, Error, GaussianKernel};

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
    /// For the χ of a `reference` that fits, and whose noise is definite.
    pub(crate) fn new(
        source: &Covariance,
        target: &Covariance,
        reference: &GaussianKernel,
        par: Par,
    ) -> Result<Self, Error> {
        let links = scale_columns(reference.scaled_gain(par)?.as_ref(), &source.deviations());
        let links = scale_rows(&target.deviations(), links.as_ref());
        let sizes = [links.transpose(), links.as_ref()].map(row_lengths);
        // Through a dense χ, the spreads of the two sides multiply.
        let spreads = sizes.each_ref().map(|sizes| dense::spread(sizes));
        let spread = if as_diagonal(links.as_ref()).is_some() {
            spreads[0]
        } else {
            spreads[0] * spreads[1]
        };
        if !dense::is_graded(&[1.0, spread]) {
            let svd = dense::svd("gamma", gamma(source, target, reference, par)?.as_ref(), par)?;
            return Ok(Self { source: source.clone(), target: target.clone(), svd, graded: false });
        }
        let (source, target) = (source.pivoted(&sizes[0]), target.pivoted(&sizes[1]));
        let svd = graded_svd(&source, &target, reference, par)?;
        Ok(Self { source, target, svd, graded: true })
    }

    /// For χ = I.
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
        let from = structured_product(self.source.root(), right.as_ref(), par);
        let to = structured_product(self.target.root(), left.as_ref(), par);
        let absolute = |matrix: &Mat<f64>| matrix.map(|entry| entry.abs());
        // To first order, the effects of errors in the rows of L̄ and of L, and in the entries of χ.
        let effects = [
            scale_rows(
                &self.target.deviations(),
                structured_product(link.as_ref(), from.as_ref(), par).as_ref(),
            ),
            scale_rows(
                &self.source.deviations(),
                structured_product(link.transpose(), to.as_ref(), par).as_ref(),
            ),
        ];
        let reach = structured_product(absolute(&link).as_ref(), absolute(&from).as_ref(), par);
        let floor = if self.graded { 0.0 } else { values[0] };
        let doubt = |k: usize| {
            let entries = reach.col(k).iter().zip(to.col(k).iter()).map(|(x, y)| x * y.abs());
            let rows = effects.iter().map(|effect| effect.col(k).norm_l2());
            entries.chain(rows).fold(floor, f64::max)
        };
        let rounding = 4.0 * f64::EPSILON * left.nrows().max(right.nrows()) as f64;
        Ok((0..values.len()).map(|k| values[k] > rounding * doubt(k)).collect())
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
        dense::add_product(
            gamma.as_mut(),
            scaled_gain,
            target.root().transpose(),
            source.root(),
            par,
        );
    } else {
        let (noise, signal) =
            (reference.noise(), structured_product(reference.gain(), source.root(), par));
        let signal = noise.solve(signal.as_ref(), false, par)?;
        dense::set_product(
            gamma.as_mut(),
            noise.solve(target.root(), false, par)?.transpose(),
            signal.as_ref(),
            par,
        );
    }
    check_range(gamma.as_ref())?;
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
    let white_target = noise.solve(target.root(), false, par)?;
    let weights = row_lengths(noise.solve(white_target.as_ref(), true, par)?.as_ref());
    let sizes = row_lengths(scale_rows(&weights, signal.as_ref()).as_ref());
    let (signal, Pivoting { rotation, .. }) = pivot(signal.as_ref(), &sizes);
    let gamma = dense::product(
        white_target.transpose(),
        noise.solve(signal.as_ref(), false, par)?.as_ref(),
        par,
    );
    check_range(gamma.as_ref())?;
    let svd = dense::graded_svd("gamma", gamma.as_ref())?;
    Ok(Svd { right: structured_product(rotation.as_ref(), svd.right.as_ref(), par), ..svd })
}

fn check_range(gamma: MatRef<'_, f64>) -> Result<(), Error> {
    Error::check_range("the ratio of the covariances to tau", gamma)
}
