use pyo3::prelude::*;
use sinkbridge::riccati;

use crate::inputs::arguments::{Any, count, matrix, of_one_size, symmetric};
use crate::inputs::arrays::{Matrix, to_array};
use crate::threads::{dense, dense_matrix, pooled, serial};

/// The map Ψ(P) = A(I + PS)⁻¹PA' + R of a Kalman predictor (R7).
#[pyclass(frozen, module = "sinkbridge.riccati")]
pub(crate) struct GeneralMap(pub(crate) riccati::GeneralMap);

/// From this size, a jump that needs long floats takes long enough to be worth stopping.
const LEAST_POOLED_SIZE: usize = 16;

impl GeneralMap {
    fn jump<T: Send>(
        &self,
        py: Python<'_>,
        work: impl FnOnce() -> Result<T, riccati::Error> + Send,
    ) -> PyResult<T> {
        let size = self.0.dimension();
        if size >= LEAST_POOLED_SIZE { pooled(py, None, work) } else { serial(py, size, work) }
    }
}

#[pymethods]
impl GeneralMap {
    #[new]
    fn new(a: Any<'_, '_>, s: Any<'_, '_>, r: Any<'_, '_>) -> PyResult<Self> {
        let py = a.py();
        let [a, s, r] = of_one_size([matrix("a", a)?, symmetric("s", s)?, symmetric("r", r)?]);
        let build = |par| riccati::GeneralMap::new(a.as_ref(), s.as_ref(), r.as_ref(), par);
        dense(py, a.nrows(), build).map(Self)
    }

    /// The matrices (A, S, R).
    #[getter]
    fn coefficients<'py>(&self, py: Python<'py>) -> (Matrix<'py>, Matrix<'py>, Matrix<'py>) {
        [self.0.transition(), self.0.information(), self.0.noise()]
            .map(|matrix| to_array(py, matrix))
            .into()
    }

    /// The fixed point whose closed loop is stable.
    #[getter]
    fn fixed_point<'py>(&self, py: Python<'py>) -> PyResult<Matrix<'py>> {
        dense_matrix(py, self.0.dimension(), |_| self.0.fixed_point())
    }

    /// This map followed by `other`.
    fn then(&self, py: Python<'_>, other: &Self) -> PyResult<Self> {
        self.jump(py, || self.0.then(&other.0)).map(Self)
    }

    /// The map of `n` steps.
    fn power(&self, n: Any<'_, '_>) -> PyResult<Self> {
        let steps = count("n", n)?;
        self.jump(n.py(), || self.0.power(steps)).map(Self)
    }

    /// P_n, after `n` steps from `p0`, by doubling.
    fn iterate<'py>(&self, p0: Any<'_, 'py>, n: Any<'_, '_>) -> PyResult<Matrix<'py>> {
        let (start, steps) = (symmetric("p0", p0)?.expand(self.0.dimension()), count("n", n)?);
        let result = self.jump(p0.py(), || self.0.iterate(start.as_ref(), steps))?;
        Ok(to_array(p0.py(), result.as_ref()))
    }

    /// The product of the closed loops of `n` steps from `p0`, by doubling.
    fn product<'py>(&self, p0: Any<'_, 'py>, n: Any<'_, '_>) -> PyResult<Matrix<'py>> {
        let (start, steps) = (symmetric("p0", p0)?.expand(self.0.dimension()), count("n", n)?);
        let result = self.jump(p0.py(), || self.0.product(start.as_ref(), steps))?;
        Ok(to_array(p0.py(), result.as_ref()))
    }

    fn __repr__(&self) -> String {
        format!("<GeneralMap on {0} × {0} matrices>", self.0.dimension())
    }
}
