//! The bridge between two Gaussian laws (G5 to G11).

mod direct;
mod family;
mod iterates;
mod potentials;
mod spectrum;

use std::sync::OnceLock;

use faer::{Col, ColRef, Mat, MatRef, Par};
pub use family::BridgeFamily;
use sinkbridge_dense::structured_product;
use sinkbridge_kernels::Product;
use sinkbridge_riccati::Mode;
use spectrum::Spectrum;

use crate::law::entropy_to_standard;
use crate::pairing::{Pairing, gamma};
use crate::{Covariance, Error, Gaussian, GaussianJoint, GaussianKernel};

/// The terms of G7 are about 1 for each coordinate, so an entropy below this has lost a digit to
/// cancellation. It is then summed from terms that cannot cancel.
const SMALL_ENTROPY: f64 = 0.1;

/// How far, in standard deviations, a given kernel may be from the one that is computed. A [`BridgeFamily`] finds
/// it by another route, which differs by 1e-4 and more if τ is nearly singular.
const KERNEL_SLACK: f64 = 1e-2;

/// The coupling P* of μ = N(m, σ) and η = N(m̄, σ̄) that is nearest in entropy to μ×K_θ (G5).
///
/// The kernel is ready at once. The other figures share one SVD, which is made when the first of
/// them is asked for. Unless it says more, a method fails only if that SVD does, or on overflow.
#[derive(Clone, Debug)]
pub struct Bridge {
    source: Gaussian,
    target: Gaussian,
    reference: GaussianKernel,
    kernel: GaussianKernel,
    spectrum: OnceLock<Result<Spectrum, Error>>,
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
        check_fit(source, target, reference)?;
        let gamma = gamma(source.covariance(), target.covariance(), reference, par)?;
        let Some(factor) = direct::noise_factor(gamma.as_ref(), target.root(), par) else {
            let pairing = Pairing::new(source.covariance(), target.covariance(), reference, par)?;
            let spectrum = Spectrum::new(pairing)?;
            return Self::with_spectrum(source, target, reference.clone(), spectrum, par);
        };
        let noise = Covariance::from_factor(factor)?;
        let gain = match reference.isotropic_gain() {
            Some(scaled_gain) => noise.matrix_on(par) * faer::Scale(scaled_gain),
            None => structured_product(noise.matrix_on(par), reference.scaled_gain(par)?, par),
        };
        let kernel = GaussianKernel::through(source.mean(), target.mean(), gain, noise)?;
        let (source, target, reference) = (source.clone(), target.clone(), reference.clone());
        Ok(Self { source, target, reference, kernel, spectrum: OnceLock::new(), par })
    }

    /// The bridge whose [`kernel`](Self::kernel) was found earlier, and keeps its bits. Fails as
    /// [`new`](Self::new) does, or if that finds another kernel.
    pub fn with_kernel(
        source: Gaussian,
        target: Gaussian,
        reference: GaussianKernel,
        kernel: GaussianKernel,
        par: Par,
    ) -> Result<Self, Error> {
        let bridge = Self::new(&source, &target, &reference, par)?;
        sinkbridge_dense::check_shape("the kernel", kernel.gain(), reference.gain().shape())?;
        let fits = bridge.kernel.agrees_within(&kernel, &source, KERNEL_SLACK);
        Error::check_part("the kernel", "that of the bridge between the two laws", fits)?;
        Ok(Self { kernel, ..bridge })
    }

    fn with_spectrum(
        source: &Gaussian,
        target: &Gaussian,
        reference: GaussianKernel,
        spectrum: Spectrum,
        par: Par,
    ) -> Result<Self, Error> {
        let kernel = kernel_between(
            (source.mean(), &spectrum.source),
            (target.mean(), &spectrum.target),
            spectrum.correlation(par).as_ref(),
            spectrum.left_factor(0.5),
            par,
        )?;
        let (source, target) = (source.clone(), target.clone());
        Ok(Self { source, target, reference, kernel, spectrum: Ok(spectrum).into(), par })
    }

    fn spectrum(&self) -> Result<&Spectrum, Error> {
        let (source, target) = (self.source.covariance(), self.target.covariance());
        let make = || Spectrum::new(Pairing::new(source, target, &self.reference, self.par)?);
        self.spectrum.get_or_init(make).as_ref().map_err(Error::clone)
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

    /// The kernel (m − κ̄m̄, κ̄, ς̄) from target to source (G6).
    pub fn reverse_kernel(&self) -> Result<GaussianKernel, Error> {
        let (spectrum, par) = (self.spectrum()?, self.par);
        kernel_between(
            (self.target.mean(), &spectrum.target),
            (self.source.mean(), &spectrum.source),
            spectrum.correlation(par).transpose(),
            spectrum.right_factor(0.5),
            par,
        )
    }

    /// The joint law P*.
    pub fn coupling(&self) -> Result<GaussianJoint, Error> {
        self.kernel.product(&self.source)
    }

    /// Cov(Y, X) under the bridge, of e × d.
    pub fn cross_covariance(&self) -> Result<Mat<f64>, Error> {
        let source_root = self.spectrum()?.source.root();
        Ok(structured_product(self.response()?, source_root.transpose(), self.par))
    }

    /// The response L̄C = κL of the target to the whitened source.
    fn response(&self) -> Result<Mat<f64>, Error> {
        let spectrum = self.spectrum()?;
        Ok(structured_product(spectrum.target.root(), spectrum.correlation(self.par), self.par))
    }

    /// The gap Δ = m̄ − α − βm between the mean of the target and the one that the reference gives.
    fn mean_gap(&self) -> Col<f64> {
        self.target.mean() - self.reference.mean_from(self.source.mean())
    }

    /// The canonical correlations c of X and Y, in decreasing order.
    pub fn correlations(&self) -> Result<Vec<f64>, Error> {
        let mut correlations = self.spectrum()?.each(Mode::correlation);
        correlations.truncate(self.source.dimension().min(self.target.dimension()));
        Ok(correlations)
    }

    /// The rate δ = c₁⁴ by which a sweep of Sinkhorn's iteration shrinks the error in the covariance
    /// (R3). The error in the mean shrinks by √δ.
    pub fn rate(&self) -> Result<f64, Error> {
        Ok(self.spectrum()?.modes[0].closed_loop().powi(2))
    }

    /// The mutual information H(P* | μ⊗η) (G7).
    pub fn mutual_information(&self) -> Result<f64, Error> {
        Ok(self.spectrum()?.mutual_information())
    }

    /// The parts N⁻¹Δ, N⁻¹(κ − β)L and N⁻¹Z of the mean, the gain and the noise, where τ = NN' and ς = ZZ'.
    /// Their squares make up the cost (G7).
    fn cost_parts(&self) -> Result<[Mat<f64>; 3], Error> {
        let signal =
            structured_product(self.reference.gain(), self.spectrum()?.source.root(), self.par);
        let (noise, par) = (self.reference.noise(), self.par);
        Ok([
            noise.solve(self.mean_gap(), par)?,
            noise.solve(self.response()? - signal, par)?,
            noise.solve(self.kernel.noise().factor(), par)?,
        ])
    }

    /// The mean of ½|Y − α − βX|² in the norm of τ⁻¹, under the bridge.
    pub fn mean_cost(&self) -> Result<f64, Error> {
        half_squares(&self.cost_parts()?)
    }

    /// The entropic cost H(P* | μ×K_θ) (G7). It is +∞ if σ̄ is singular.
    pub fn entropy(&self) -> Result<f64, Error> {
        let volumes =
            self.reference.noise().log_determinant() - self.target.covariance().log_determinant();
        let spread = 0.5 * (volumes - self.target.dimension() as f64);
        let parts = self.cost_parts()?;
        let entropy = half_squares(&parts)? + spread + self.mutual_information()?;
        if entropy > SMALL_ENTROPY {
            return Ok(entropy);
        }
        // That sum has cancelled. Here ς is near τ, which suits the terms of G3, all of them ≥ 0.
        let [gap, drift, noise] = parts;
        let noise = Covariance::from_factor(noise)?;
        Ok(entropy_to_standard(gap.col(0), noise.root()) + half_squares(&[drift])?)
    }
}

fn half_squares(parts: &[Mat<f64>]) -> Result<f64, Error> {
    Error::finite("the cost", parts.iter().map(|part| 0.5 * part.squared_norm_l2()).sum())
}

/// The kernel between two means and covariances that, with both whitened, has this `gain` and
/// factor of its `noise`.
fn kernel_between(
    (from_mean, from): (ColRef<'_, f64>, &Covariance),
    (to_mean, to): (ColRef<'_, f64>, &Covariance),
    gain: MatRef<'_, f64>,
    noise: Mat<f64>,
    par: Par,
) -> Result<GaussianKernel, Error> {
    let gain = from.divide(structured_product(to.root(), gain, par))?;
    let noise = Covariance::from_factor(structured_product(to.root(), &noise, par))?;
    GaussianKernel::through(from_mean, to_mean, gain, noise)
}

fn check_fit(
    source: &Gaussian,
    target: &Gaussian,
    reference: &GaussianKernel,
) -> Result<(), Error> {
    reference.check_source("the source", source)?;
    Error::check_dimension("the target", target.dimension(), reference.target_dimension())?;
    reference.noise().require_definite("tau", "a bridge")
}
