//! What the Gaussian theory says of marginals that are strongly log-concave (L2 to L4).

use faer::{Mat, Par};
use sinkbridge_dense as dense;
use sinkbridge_dense::serial::product;

use crate::kernel::observe;
use crate::{Bridge, Covariance, Error, Gaussian, GaussianKernel};

/// Matrices between which a covariance lies.
///
/// As a description of a marginal e^{−U}, they mean upper⁻¹ ≤ ∇²U ≤ lower⁻¹. A lower bound of 0
/// stands for no upper bound on the Hessian.
#[derive(Clone, Debug, PartialEq)]
pub struct CovarianceBounds {
    /// The lower bound σ₋.
    pub lower: Covariance,
    /// The upper bound σ₊.
    pub upper: Covariance,
}

/// A bridge problem of which only the curvature of the marginals is known.
#[derive(Clone, Debug)]
pub struct LogConcave {
    source: CovarianceBounds,
    target: CovarianceBounds,
    reference: GaussianKernel,
}

fn spectral_norm(matrix: Mat<f64>) -> Result<f64, Error> {
    Ok(dense::svd("a product of the bounds", matrix.as_ref(), Par::Seq)?.values[0])
}

impl LogConcave {
    /// The problem from a `source` to a `target` within these bounds, for the `reference` θ.
    ///
    /// Fails if the dimensions do not fit, if τ or an upper bound is singular, or if a lower bound
    /// exceeds its upper one.
    pub fn new(
        source: CovarianceBounds,
        target: CovarianceBounds,
        reference: GaussianKernel,
    ) -> Result<Self, Error> {
        reference.noise().require_definite("tau", "a bridge")?;
        let sides = [
            ("source", &source, reference.source_dimension()),
            ("target", &target, reference.target_dimension()),
        ];
        for (side, CovarianceBounds { lower, upper }, dimension) in sides {
            Error::check_dimension(side, lower.dimension(), dimension)?;
            Error::check_dimension(side, upper.dimension(), dimension)?;
            upper.require_definite("an upper bound", "a density")?;
            if spectral_norm(upper.whiten(lower.root())?)? > 1.0 + dense::ROUNDING {
                return Err(Error::CrossedBounds { side });
            }
        }
        Ok(Self { source, target, reference })
    }

    /// The bounds of the source and of the target.
    pub fn bounds(&self) -> [&CovarianceBounds; 2] {
        [&self.source, &self.target]
    }

    /// The reference θ.
    pub fn reference(&self) -> &GaussianKernel {
        &self.reference
    }

    /// The bounds [τ⁻_n, τ⁺_n] on the covariance of K_n(z, ·) at every z, for n = 0, 1, … (L2). It ends
    /// only after an overflow.
    pub fn envelopes(&self) -> impl Iterator<Item = Result<CovarianceBounds, Error>> {
        let noise = self.reference.noise();
        let first = CovarianceBounds { lower: noise.clone(), upper: noise.clone() };
        let mut backward = false;
        std::iter::successors(Some(Ok(first)), move |last| {
            backward = !backward;
            Some(self.step(last.as_ref().ok()?, backward))
        })
    }

    fn step(&self, last: &CovarianceBounds, backward: bool) -> Result<CovarianceBounds, Error> {
        let scaled_gain = self.reference.scaled_gain(Par::Seq)?;
        let (link, prior) = if backward {
            (scaled_gain.as_ref(), &self.source)
        } else {
            (scaled_gain.transpose(), &self.target)
        };
        let posterior = |prior: &Covariance, last: &Covariance| {
            let observation = product(last.root().transpose(), link);
            Covariance::from_factor(observe(prior, observation.as_ref()).factor)
        };
        // The bounds cross: more covariance in the last kernel is more curvature in this one.
        Ok(CovarianceBounds {
            lower: posterior(&prior.lower, &last.upper)?,
            upper: posterior(&prior.upper, &last.lower)?,
        })
    }

    /// The limit of the even envelopes, which bounds the covariance of Y given X under the bridge.
    /// Fails only if it overflows.
    pub fn bridge_envelope(&self) -> Result<CovarianceBounds, Error> {
        let centred = |covariance: &Covariance| Gaussian::centred(covariance.clone());
        let noise = |source, target| {
            let bridge =
                Bridge::new(&centred(source), &centred(target), &self.reference, Par::Seq)?;
            Ok::<_, Error>(bridge.kernel().noise().clone())
        };
        Ok(CovarianceBounds {
            lower: noise(&self.source.upper, &self.target.lower)?,
            upper: noise(&self.source.lower, &self.target.upper)?,
        })
    }

    /// The factor (1 + 1/γ)⁻¹ with h_2n ≤ factorⁿ·h₀ (L3). Fails only if it overflows.
    pub fn entropy_rate(&self) -> Result<f64, Error> {
        let right = product(self.reference.scaled_gain(Par::Seq)?, self.source.upper.root());
        let norm = spectral_norm(product(self.target.upper.root().transpose(), &right))?;
        Ok((1.0 + norm.powi(-2)).recip())
    }

    /// The constant c with H(P^ν | μ×K_θ) ≤ c·H(ν | μ), where P^ν is the bridge from μ to νK_θ (L4).
    /// Fails only if it overflows.
    pub fn stability_constant(&self) -> Result<f64, Error> {
        let signal = product(self.reference.gain(), self.source.upper.root());
        Ok(spectral_norm(self.reference.noise().whiten(&signal)?)?.powi(2))
    }
}
