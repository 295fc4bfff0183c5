//! Sinkhorn's iteration towards a bridge (G9), and its rates (G10).

use faer::{Mat, Scale};
use sinkbridge_dense::serial::apply;
use sinkbridge_dense::{gram, structured_product};
use sinkbridge_kernels::{Conjugate, Error as InputError, MarkovKernel};
use sinkbridge_riccati::{Mode, RiccatiMap};

use super::Bridge;
use crate::{Covariance, Error, Gaussian, GaussianKernel};

/// The terms of G10 after some sweeps.
struct Decay {
    /// The constant A = (1 + ε)/r₁.
    constant: f64,
    /// The error of the mean: the root of δⁿa².
    mean: f64,
    /// The error of the covariance, δⁿD/r₁.
    covariance: f64,
    /// The share λ of the fixed point that the iterate from 0 has reached.
    progress: f64,
}

impl Bridge {
    /// θ₀, θ₁, …, each the Bayes map of the last. It ends only after an overflow.
    pub fn iterates(&self) -> impl Iterator<Item = Result<GaussianKernel, Error>> {
        let mut priors = [&self.source, &self.target].into_iter().cycle();
        let next = move |last: &Result<GaussianKernel, Error>| {
            Some(last.as_ref().ok()?.conjugate(priors.next()?))
        };
        std::iter::successors(Some(Ok(self.reference.clone())), next)
    }

    /// θ_n for n = `step`, at a cost that does not depend on n. It runs from source to target for
    /// even n, and back for odd n. Fails if σ̄ is singular and n ≥ 2.
    pub fn iterate(&self, step: u64) -> Result<GaussianKernel, Error> {
        let even = if step < 2 { self.reference.clone() } else { self.after_sweeps(step / 2)? };
        if step.is_multiple_of(2) { Ok(even) } else { even.conjugate(&self.source) }
    }

    /// The marginal π_n of step n: that of the target for even n, and of the source for odd n. Fails
    /// as [`iterate`](Self::iterate) does.
    pub fn iterate_marginal(&self, step: u64) -> Result<Gaussian, Error> {
        let start = if step.is_multiple_of(2) { &self.source } else { &self.target };
        self.iterate(step)?.transport(start)
    }

    /// The Riccati map that v_n = L̄⁻¹τ_2n L̄'⁻¹ follows, where L̄ is the [`root`](Covariance::root) of σ̄ (G9). Its ϖ is (ΓΓ')⁻¹, and
    /// its fixed point r gives ς = L̄rL̄'. Fails if σ̄ is singular.
    pub fn riccati_map(&self) -> Result<RiccatiMap, Error> {
        let (spectrum, covariance) = (self.spectrum()?, self.target.covariance());
        covariance.require_definite("sigma_bar", "the Riccati map")?;
        // The spectrum may have taken another root, which differs from L̄ by a rotation.
        let basis = covariance.whiten(structured_product(
            spectrum.target.root(),
            &spectrum.left,
            self.par,
        ))?;
        let values = spectrum.each(Mode::singular_value);
        Ok(RiccatiMap::from_singular_values(basis, &values[..covariance.dimension()], self.par)?)
    }

    /// The start v₀ = L̄⁻¹τL̄'⁻¹ of the [`riccati_map`](Self::riccati_map). Fails as that does.
    pub fn riccati_start(&self) -> Result<Mat<f64>, Error> {
        let covariance = self.target.covariance();
        covariance.require_definite("sigma_bar", "the Riccati map")?;
        Ok(gram(covariance.whiten(self.reference.noise().root())?, self.par))
    }

    fn after_sweeps(&self, sweeps: u64) -> Result<GaussianKernel, Error> {
        let spectrum = self.spectrum()?;
        let (covariance, size, par) = (&spectrum.target, self.target.dimension(), self.par);
        covariance.require_definite("sigma_bar", "the jump to a step")?;
        // The work is in the basis U, where modes with a large s and a small v do not mix with the rest.
        let into_modes = |matrix| {
            let white = covariance.whiten(matrix)?;
            Ok::<_, Error>(structured_product(spectrum.left.transpose(), white, par))
        };
        let from_modes = structured_product(covariance.root(), &spectrum.left, par);
        let values = spectrum.each(Mode::singular_value);
        let map =
            RiccatiMap::from_singular_values(Mat::identity(size, size), &values[..size], par)?;
        let orbit = map.orbit_from_factor(into_modes(self.reference.noise().root())?)?;

        let factor = orbit.iterate_factor(sweeps)?;
        let response = spectrum.joined(gram(&factor, par).as_ref(), Mode::singular_value, par);
        let gain = spectrum.source.divide(structured_product(&from_modes, &response, par))?;
        let mean_gap = self.mean_gap();
        let gap = apply(orbit.product(sweeps)?, into_modes(mean_gap.as_mat())?.col(0));
        let mean = self.target.mean() - apply(&from_modes, &gap);
        let noise = Covariance::from_factor(structured_product(&from_modes, &factor, par))?;
        GaussianKernel::through(self.source.mean(), mean.as_ref(), gain, noise)
    }

    /// The bound G10 on H(P_2n | P*) after n `sweeps`. Fails for n = 0, or if σ̄ is singular.
    pub fn iterate_entropy_bound(&self, sweeps: u64) -> Result<f64, Error> {
        let (decay, slowest) = (self.decay(sweeps)?, self.spectrum()?.modes[0]);
        let weight = 0.5 / decay.progress + slowest.closed_loop() / slowest.fixed_point();
        let sum = decay.mean.powi(2) / slowest.fixed_point() + decay.covariance.powi(2) * weight;
        Error::finite("the bound", 0.5 * decay.constant * sum)
    }

    /// The bound G10 on the Wasserstein distance W_p(P_2n, P*) after n `sweeps`, for p = `order`.
    /// Fails for n = 0 or p < 1, or if σ̄ is singular.
    pub fn iterate_wasserstein_bound(&self, sweeps: u64, order: f64) -> Result<f64, Error> {
        let is_valid = (1.0..f64::INFINITY).contains(&order);
        InputError::check_scalar("the order", order, "finite and at least 1", is_valid)?;
        let decay = self.decay(sweeps)?;
        let deviation = sinkbridge_dense::svd("sigma_bar", self.target.root(), self.par)?.values[0];
        let constant = ((order - 1.0).max(1.0) * decay.constant).sqrt();
        Error::finite("the bound", deviation * constant * decay.mean.hypot(decay.covariance))
    }

    fn decay(&self, sweeps: u64) -> Result<Decay, Error> {
        InputError::check_scalar("sweeps", sweeps as f64, "at least 1", sweeps > 0)?;
        let (covariance, slowest) = (&self.spectrum()?.target, self.spectrum()?.modes[0]);
        covariance.require_definite("sigma_bar", "the bounds on the error")?;
        let log_power = 2.0 * sweeps as f64 * slowest.log_closed_loop();
        let power = log_power.exp();
        // The decay goes in before anything is squared, since the start alone may overflow.
        let decayed = |part: Mat<f64>| part * Scale((0.5 * log_power).exp());
        let start = decayed(covariance.whiten(self.reference.noise().root())?);
        let limit = decayed(self.spectrum()?.left_factor(0.5));
        let gap = gram(&start, self.par) - gram(&limit, self.par);
        Ok(Decay {
            constant: (1.0 + slowest.closed_loop()) / slowest.fixed_point(),
            mean: decayed(covariance.whiten(self.mean_gap().as_mat())?).norm_l2(),
            covariance: gap.norm_l2() / slowest.fixed_point(),
            progress: -log_power.exp_m1() / (1.0 + slowest.closed_loop() * power),
        })
    }
}
