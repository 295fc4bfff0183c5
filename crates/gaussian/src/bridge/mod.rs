//! The bridge between two Gaussian laws (G5 to G11).

mod family;
mod iterates;
mod potentials;
mod spectrum;

use faer::{Col, Mat, Par};
pub use family::BridgeFamily;
pub use potentials::Quadratic;
use sinkbridge_kernels::Product;
use sinkbridge_riccati::Mode;
use spectrum::Spectrum;

use crate::linear::product_on;
use crate::{Covariance, Error, Gaussian, GaussianJoint, GaussianKernel};

/// The coupling P* of μ = N(m, σ) and η = N(m̄, σ̄) that is nearest in entropy to μ×K_θ (G5).
#[derive(Clone, Debug)]
pub struct Bridge {
    source: Gaussian,
    target: Gaussian,
    reference: GaussianKernel,
    spectrum: Spectrum,
    kernel: GaussianKernel,
    par: Par,
}

impl Bridge {
    /// The bridge from `source` μ to `target` η for the `reference` θ. It and its methods use the
    /// threads of `par` on large matrices.
    ///
    /// σ and σ̄ may be singular, and β may have any shape and rank. Fails if τ is singular or the
    /// dimensions do not fit.
    pub fn new(
        source: &Gaussian,
        target: &Gaussian,
        reference: &GaussianKernel,
        par: Par,
    ) -> Result<Self, Error> {
        let spectrum = Spectrum::new(gamma(source, target, reference, par)?, par)?;
        Self::with_spectrum(source, target, reference.clone(), spectrum, par)
    }

    fn with_spectrum(
        source: &Gaussian,
        target: &Gaussian,
        reference: GaussianKernel,
        spectrum: Spectrum,
        par: Par,
    ) -> Result<Self, Error> {
        let whitened = spectrum.scaled_left(|mode| mode.fixed_point().sqrt());
        let noise = Covariance::from_factor(product_on(target.root(), whitened.as_ref(), par))?;
        let gain = if spectrum.is_benign() {
            product_on(noise.matrix_on(par), reference.scaled_gain(par)?.as_ref(), par)
        } else {
            let cross = product_on(target.root(), spectrum.correlation(par).as_ref(), par);
            source.covariance().divide(cross.as_ref())?
        };
        let kernel = GaussianKernel::through(source.mean(), target.mean(), gain, noise)?;
        Ok(Self {
            source: source.clone(),
            target: target.clone(),
            reference,
            spectrum,
            kernel,
            par,
        })
    }

    /// The source μ.
    pub fn source(&self) -> &Gaussian {
        &self.source
    }

    /// The target η.
    pub fn target(&self) -> &Gaussian {
        &self.target
    }

    /// The reference θ.
    pub fn reference(&self) -> &GaussianKernel {
        &self.reference
    }

    /// The kernel S(θ) = (m̄ − κm, κ, ς) from source to target. If σ is singular, κ is determined only
    /// on its range.
    pub fn kernel(&self) -> &GaussianKernel {
        &self.kernel
    }

    /// The kernel (m − κ̄m̄, κ̄, ς̄) from target to source (G6). Fails only if it overflows.
    pub fn reverse_kernel(&self) -> Result<GaussianKernel, Error> {
        let (root, par) = (self.source.root(), self.par);
        let whitened = self.spectrum.scaled_right(|mode| mode.fixed_point().sqrt(), par);
        let noise = Covariance::from_factor(product_on(root, whitened.as_ref(), par))?;
        let cross = product_on(root, self.spectrum.correlation(par).transpose(), par);
        let gain = self.target.covariance().divide(cross.as_ref())?;
        GaussianKernel::through(self.target.mean(), self.source.mean(), gain, noise)
    }

    /// The joint law P*. Fails only if it overflows.
    pub fn coupling(&self) -> Result<GaussianJoint, Error> {
        self.kernel.product(&self.source)
    }

    /// Cov(Y, X) under the bridge, of e × d.
    pub fn cross_covariance(&self) -> Mat<f64> {
        product_on(self.response().as_ref(), self.source.root().transpose(), self.par)
    }

    /// L̄C = κL.
    fn response(&self) -> Mat<f64> {
        product_on(self.target.root(), self.spectrum.correlation(self.par).as_ref(), self.par)
    }

    /// Δ = m̄ − α − βm.
    fn mean_gap(&self) -> Col<f64> {
        self.target.mean() - self.reference.mean_from(self.source.mean())
    }

    /// The canonical correlations c of X and Y, in decreasing order.
    pub fn correlations(&self) -> Vec<f64> {
        let mut correlations = self.spectrum.each(Mode::correlation);
        correlations.truncate(self.source.dimension().min(self.target.dimension()));
        correlations
    }

    /// The rate δ = c₁⁴ by which a sweep of Sinkhorn's iteration shrinks the error in the covariance
    /// (R3). The error in the mean shrinks by √δ.
    pub fn rate(&self) -> f64 {
        self.spectrum.modes[0].closed_loop().powi(2)
    }

    /// The mutual information H(P* | μ⊗η) (G7).
    pub fn mutual_information(&self) -> f64 {
        let information = |mode: &Mode| match mode.closed_loop() {
            square if square < 0.5 => -(-square).ln_1p(),
            _ => -mode.fixed_point().ln(),
        };
        0.5 * self.spectrum.modes.iter().map(information).sum::<f64>()
    }

    /// The mean of ½|Y − α − βX|² in the norm of τ⁻¹, under the bridge. Fails only if it overflows.
    pub fn mean_cost(&self) -> Result<f64, Error> {
        let drift =
            self.response() - product_on(self.reference.gain(), self.source.root(), self.par);
        let spread = product_on(
            self.target.root(),
            self.spectrum.scaled_left(|mode| mode.fixed_point().sqrt()).as_ref(),
            self.par,
        );
        let mut cost = 0.0;
        for part in [self.mean_gap().as_mat(), drift.as_ref(), spread.as_ref()] {
            cost += 0.5 * self.reference.noise().solve(part, false, self.par)?.squared_norm_l2();
        }
        if cost.is_finite() { Ok(cost) } else { Err(Error::Overflow { what: "the cost" }) }
    }

    /// The entropic cost H(P* | μ×K_θ) (G7). It is +∞ if σ̄ is singular. Fails only if it overflows.
    pub fn entropy(&self) -> Result<f64, Error> {
        let volumes =
            self.reference.noise().log_determinant() - self.target.covariance().log_determinant();
        let spread = 0.5 * (volumes - self.target.dimension() as f64);
        Ok((self.mean_cost()? + spread + self.mutual_information()).max(0.0))
    }
}

/// Γ = (N⁻¹L̄)'(N⁻¹βL), once the three arguments are found to fit.
fn gamma(
    source: &Gaussian,
    target: &Gaussian,
    reference: &GaussianKernel,
    par: Par,
) -> Result<Mat<f64>, Error> {
    reference.check_source("the source", source)?;
    Error::check_dimension("the target", target.dimension(), reference.target_dimension())?;
    let noise = reference.noise();
    noise.require_definite("tau", "a bridge")?;
    let signal =
        noise.solve(product_on(reference.gain(), source.root(), par).as_ref(), false, par)?;
    Ok(product_on(noise.solve(target.root(), false, par)?.transpose(), signal.as_ref(), par))
}
