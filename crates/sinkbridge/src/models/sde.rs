//! Linear diffusions as people write them.

use faer::{Col, Mat};

use crate::Shorthand;
use crate::kernels::memory;
use crate::sde::{Coefficient, Error, LinearSde};

/// A linear diffusion as people write it, with a number in place of a vector or a matrix. If all
/// three are numbers, it serves in any dimension.
#[derive(Clone, Debug)]
pub struct SdeModel {
    /// The gain A.
    pub a: Coefficient<Shorthand<Mat<f64>>>,
    /// The offset b.
    pub b: Coefficient<Shorthand<Col<f64>>>,
    /// The noise Σ.
    pub noise: Coefficient<Shorthand<Mat<f64>>>,
}

impl SdeModel {
    /// The dimension that the coefficients have at `time`, unless all are numbers. Fails if a function
    /// does.
    pub fn dimension(&self, time: f64) -> Result<Option<usize>, Error> {
        let (a, b) = (self.a.read("a", time, |a| a.rows())?, self.b.read("b", time, |b| b.rows())?);
        Ok(a.or(b).or(self.noise.read("noise", time, |noise| noise.rows())?))
    }

    /// The diffusion in this `dimension`. Fails, naming the coefficient, if a constant one is bad or
    /// does not fit.
    pub fn build(self, dimension: usize) -> Result<LinearSde, Error> {
        memory::check_with_copies("the coefficients", &[dimension, dimension])?;
        let noise =
            self.noise.try_map(move |noise| Ok(noise.into_covariance("noise", dimension)?))?;
        let gain = self.a.try_map(move |a| Ok(a.expand(dimension)))?;
        LinearSde::new(dimension, gain, self.b.try_map(move |b| Ok(b.expand(dimension)))?, noise)
    }
}
