use faer::mat::AsMatRef;
use faer::{Mat, MatRef};
use sinkbridge_dense::symmetrise;

use super::{GeneralMap, Goal};
use crate::Error;
use crate::doubling::Coefficients;

/// The iterates of a [`GeneralMap`], seen from its fixed point P∞ (R8).
#[derive(Clone, Debug)]
pub struct FloquetForm {
    map: GeneralMap,
    fixed_point: Mat<f64>,
    closed_loop: Mat<f64>,
}

impl GeneralMap {
    /// The Floquet form of the map. Fails as [`fixed_point`](Self::fixed_point) and
    /// [`closed_loop`](Self::closed_loop) do.
    pub fn floquet_form(&self) -> Result<FloquetForm, Error> {
        let fixed_point = self.fixed_point()?;
        let closed_loop = self.product_from(fixed_point.clone(), 1)?;
        Ok(FloquetForm { map: self.clone(), fixed_point, closed_loop })
    }
}

impl FloquetForm {
    /// The fixed point P∞.
    pub fn fixed_point(&self) -> MatRef<'_, f64> {
        self.fixed_point.as_ref()
    }

    /// The closed loop E = A(I + P∞S)⁻¹, whose spectral radius is below 1.
    pub fn closed_loop(&self) -> MatRef<'_, f64> {
        self.closed_loop.as_ref()
    }

    /// The deviation P_n − P∞ after n `steps` from `start` P₀. Its error is relative to its own
    /// largest entry, however far below P∞ that is. Fails as [`GeneralMap::iterate`] does.
    pub fn deviation(&self, start: impl AsMatRef<T = f64>, steps: u64) -> Result<Mat<f64>, Error> {
        let start = start.as_mat_ref().as_dyn();
        let start = self.map.check_covariance(start)?;
        if start == self.fixed_point {
            return Ok(Mat::zeros(start.nrows(), start.ncols()));
        }
        let goal = Goal::Deviation(&self.fixed_point);
        let mut deviation = self.map.jump(&Coefficients::constant(start), steps, goal)?.noise;
        symmetrise(deviation.as_mut());
        Ok(deviation)
    }
}
