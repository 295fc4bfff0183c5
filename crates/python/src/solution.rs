//! A solution, with the costs that its plan is formed from.

use numpy::{PyArray1, PyReadonlyArray2, PyReadwriteArray2, PyUntypedArrayMethods, ToPyArray};
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::PyType;
use rand::SeedableRng;
use rand::rngs::ChaCha8Rng;
use sinkbridge::faer::MatMut;
use sinkbridge::kernels::Coupling;
use sinkbridge::sinkhorn::{self, Error, Plan};

use crate::arrays::{Matrix, Vector, to_matrix, to_rows};
use crate::costs::Costs;
use crate::errors::Exception;
use crate::threads::Threads;

#[pyclass(frozen, module = "sinkbridge._native")]
pub(crate) struct Solution {
    pub(crate) solved: sinkhorn::Solution,
    pub(crate) costs: Py<Costs>,
    pub(crate) threads: Option<usize>,
}

impl Solution {
    /// The `Solution` of the package.
    pub(crate) fn wrap(self, py: Python<'_>) -> PyResult<Bound<'_, PyAny>> {
        static CLASS: PyOnceLock<Py<PyType>> = PyOnceLock::new();
        CLASS.import(py, "sinkbridge._solution", "Solution")?.call1((self,))
    }

    fn with_plan<T: Send>(
        &self,
        py: Python<'_>,
        work: impl FnOnce(Plan<'_, dyn sinkhorn::Costs + '_>) -> Result<T, Error> + Send,
    ) -> PyResult<T> {
        self.costs.get().with(py, |costs| {
            let threads = Threads::for_pairs(costs.shape(), self.threads);
            threads.run(py, |_| work(self.solved.plan(costs)?))?.map_err(Exception::into_python)
        })
    }
}

#[pymethods]
impl Solution {
    /// f and g.
    fn potentials<'py>(&self, py: Python<'py>) -> (Vector<'py>, Vector<'py>) {
        (
            self.solved.source_potential().to_pyarray(py),
            self.solved.target_potential().to_pyarray(py),
        )
    }

    /// U and V.
    fn bridge_potentials<'py>(&self, py: Python<'py>) -> (Vector<'py>, Vector<'py>) {
        let potentials = self.solved.bridge_potentials();
        (potentials.source.to_pyarray(py), potentials.target.to_pyarray(py))
    }

    /// ε, the value, the transport cost, the marginal error and the iterations.
    fn figures(&self) -> (f64, f64, f64, f64, usize) {
        let solved = &self.solved;
        (
            solved.epsilon(),
            solved.value(),
            solved.transport_cost(),
            solved.marginal_error(),
            solved.iterations(),
        )
    }

    /// Fills `plan`, which is in C order.
    fn write_plan(&self, py: Python<'_>, mut plan: PyReadwriteArray2<'_, f64>) -> PyResult<()> {
        let (rows, columns) = (plan.shape()[0], plan.shape()[1]);
        let entries = MatMut::from_row_major_slice_mut(plan.as_slice_mut()?, rows, columns);
        self.with_plan(py, |plan| plan.write_dense(entries))
    }

    fn apply<'py>(
        &self,
        py: Python<'py>,
        operand: PyReadonlyArray2<'py, f64>,
        transpose: bool,
    ) -> PyResult<Matrix<'py>> {
        let operand = to_matrix(operand.as_array());
        let product = self.with_plan(py, |plan| {
            if transpose {
                plan.apply_transpose(operand.as_ref())
            } else {
                plan.apply(operand.as_ref())
            }
        })?;
        Ok(to_rows(py, product.as_ref()))
    }

    fn sample_pairs<'py>(
        &self,
        py: Python<'py>,
        count: usize,
        seed: u64,
    ) -> PyResult<(Vector<'py, isize>, Vector<'py, isize>)> {
        let mut rng = ChaCha8Rng::seed_from_u64(seed);
        let pairs = self.with_plan(py, |plan| plan.sample_pairs(count, &mut rng))?;
        let sources = PyArray1::from_iter(py, pairs.iter().map(|pair| pair.0 as isize));
        Ok((sources, PyArray1::from_iter(py, pairs.iter().map(|pair| pair.1 as isize))))
    }
}
