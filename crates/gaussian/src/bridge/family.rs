use faer::{Mat, Par, Scale};
use sinkbridge_dense::{scale_columns, structured_product};
use sinkbridge_kernels::Error as InputError;

use super::spectrum::Spectrum;
use super::{Bridge, check_fit, kernel_between};
use crate::pairing::Pairing;
use crate::{Covariance, Error, Gaussian, GaussianKernel};

/// The bridges for the references (α, β, tτ) at every t > 0, from one factorisation (G6), and their
/// limits (G11). With a Brownian reference of variance 1, t is the variance of the noise.
#[derive(Clone, Debug)]
pub struct BridgeFamily {
    source: Gaussian,
    target: Gaussian,
    reference: GaussianKernel,
    /// The SVD of Γ at t = 1.
    pairing: Pairing,
    par: Par,
}

impl BridgeFamily {
    /// The family that has the given `reference` at t = 1. Fails as [`Bridge::new`] does.
    pub fn new(
        source: &Gaussian,
        target: &Gaussian,
        reference: &GaussianKernel,
        par: Par,
    ) -> Result<Self, Error> {
        check_fit(source, target, reference)?;
        Ok(Self {
            source: source.clone(),
            target: target.clone(),
            reference: reference.clone(),
            pairing: Pairing::new(source.covariance(), target.covariance(), reference, par)?,
            par,
        })
    }

    /// The source, the target and the reference that it was made from.
    pub fn problem(&self) -> (&Gaussian, &Gaussian, &GaussianKernel) {
        (&self.source, &self.target, &self.reference)
    }

    /// The bridge at t = `scale`. Fails unless that is positive and finite.
    pub fn at(&self, scale: f64) -> Result<Bridge, Error> {
        InputError::check_positive("t", scale)?;
        let noise = Covariance::from_factor(self.reference.noise().root() * Scale(scale.sqrt()))?;
        let reference = self.reference.replace_noise(noise)?;
        let mut pairing = self.pairing.clone();
        pairing.svd.values.iter_mut().for_each(|value| *value /= scale);
        let spectrum = Spectrum::new(pairing)?;
        Bridge::with_spectrum(&self.source, &self.target, reference, spectrum, self.par)
    }

    /// The regularised cost S8 at t = `scale`, of the cost ½|y − α − βx|² in the norm of τ⁻¹ (G7).
    /// Fails as [`at`](Self::at) does.
    pub fn regularised_cost(&self, scale: f64) -> Result<f64, Error> {
        let bridge = self.at(scale)?;
        Ok(scale * (bridge.mean_cost()? + bridge.mutual_information()?))
    }

    /// The kernel as t → ∞. It forgets the source, so the coupling is μ⊗η. Fails only on overflow.
    pub fn infinite_noise_limit(&self) -> Result<GaussianKernel, Error> {
        let gain = Mat::zeros(self.target.dimension(), self.source.dimension());
        let noise = self.target.covariance().clone();
        GaussianKernel::through(self.source.mean(), self.target.mean(), gain, noise)
    }

    /// The kernel as t → 0: optimal transport, and the Monge map if β = τ = I. Noise remains only in
    /// the directions of the target that βx does not reach. Fails only on overflow, or if an SVD does.
    pub fn zero_noise_limit(&self) -> Result<GaussianKernel, Error> {
        let Pairing { source, target, svd, .. } = &self.pairing;
        let reached = self.pairing.significant(&self.reference, self.par)?;
        let is_reached = |k| reached.get(k) == Some(&true);
        let [tied, free] = [true, false].map(|wanted| {
            Vec::from_iter((0..target.dimension()).map(|k| f64::from(is_reached(k) == wanted)))
        });
        let left = scale_columns(svd.left.subcols(0, reached.len()), &tied);
        let right = svd.right.subcols(0, reached.len());
        let gain = structured_product(left, right.transpose(), self.par);
        let noise = scale_columns(&svd.left, &free);
        let (from, to) = ((self.source.mean(), source), (self.target.mean(), target));
        kernel_between(from, to, gain.as_ref(), noise, self.par)
    }

    /// The limit of ς/t as t → 0, which is (βσβ')⁻¹ # σ̄ if τ = I. Fails unless βσβ' and σ̄ are definite.
    pub fn noise_slope(&self) -> Result<Covariance, Error> {
        let Pairing { target, svd, .. } = &self.pairing;
        let reached = self.pairing.significant(&self.reference, self.par)?;
        if reached.len() < target.dimension() || reached.contains(&false) {
            let matrix = "sigma_bar or beta·sigma·beta'";
            return Err(Error::Singular { matrix, purpose: "the slope of the noise" });
        }
        let scales: Vec<f64> = svd.values.iter().map(|value| value.sqrt().recip()).collect();
        let modes = scale_columns(&svd.left, &scales);
        Covariance::from_factor(structured_product(target.root(), modes, self.par))
    }
}
