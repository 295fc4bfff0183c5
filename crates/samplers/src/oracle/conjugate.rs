use faer::{Col, ColRef, Mat};
use rand::Rng;
use sinkbridge_gaussian::{Covariance, GaussianKernel, Mixture};
use sinkbridge_kernels::{
    Conjugate, Error as InputError, FiniteMeasure, MarkovKernel, Sample, Transition,
};

use super::{Effort, Oracle};
use crate::Error;

/// The oracle of a Gaussian or a mixture, in closed form.
#[derive(Clone, Debug)]
pub struct ConjugateOracle {
    forward: GaussianKernel,
    /// The law of the noisy point y.
    blurred: Mixture,
    /// The kernel back from y to each component.
    backward: Vec<GaussianKernel>,
}

impl ConjugateOracle {
    /// The oracle for a noise 100 times as wide as `target`, so that a loop forgets its start. Fails if a
    /// component is singular, or on overflow.
    pub fn new(target: &Mixture) -> Result<Self, Error> {
        let (size, origin) = (target.dimension(), target.components()[0].mean());
        let mut root = Mat::<f64>::zeros(size, size);
        for component in target.components() {
            for (k, deviation) in component.covariance().deviations().into_iter().enumerate() {
                root[(k, k)] =
                    root[(k, k)].max(100.0 * deviation.hypot(component.mean()[k] - origin[k]));
            }
        }
        Self::with_noise(target, Covariance::from_factor(root)?)
    }

    /// The oracle for this `noise`, which is tI in M2. Fails if it does not fit `target`, or if a
    /// component is singular.
    pub fn with_noise(target: &Mixture, noise: Covariance) -> Result<Self, Error> {
        let (size, components) = (noise.dimension(), target.components());
        let forward =
            GaussianKernel::with_noise(Col::zeros(size), Mat::identity(size, size), noise)?;
        let (mut blurred, mut backward) = (Vec::new(), Vec::new());
        for component in components {
            component.covariance().require_definite("a covariance", "a density")?;
            blurred.push(forward.transport(component)?);
            backward.push(forward.conjugate(component)?);
        }
        let blurred = Mixture::new(&target.weights().probabilities(), blurred)?;
        Ok(Self { forward, blurred, backward })
    }
}

impl Oracle for ConjugateOracle {
    type State = Vec<f64>;
    type Blurred = Col<f64>;

    fn start(&self, point: &[f64]) -> Result<Vec<f64>, Error> {
        InputError::check_size("start", "coordinates", point.len(), self.blurred.dimension())?;
        Ok(point.to_vec())
    }

    fn blur(&self, state: &Vec<f64>, rng: &mut dyn Rng) -> Result<Col<f64>, Error> {
        Ok(self.forward.step(&ColRef::from_slice(state).to_owned(), rng)?)
    }

    fn restore(
        &self,
        blurred: Col<f64>,
        state: &mut Vec<f64>,
        rng: &mut dyn Rng,
    ) -> Result<Effort, Error> {
        let logs = self.blurred.joint_log_densities(blurred.as_mat().transpose())?;
        let component = FiniteMeasure::from_log_weights(logs.col_as_slice(0))?.sample(rng);
        *state = self.backward[component].step(&blurred, rng)?.iter().copied().collect();
        Ok(Effort { evaluations: 1, proposals: 1, accepted: 1, ..Effort::default() })
    }
}
