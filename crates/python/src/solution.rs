//! A solution, with the costs that its plan is formed from.

use numpy::{PyArray1, PyReadonlyArray2, PyReadwriteArray2, PyUntypedArrayMethods, ToPyArray};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::PyType;
use sinkbridge::LegCosts;
use sinkbridge::faer::{Mat, MatMut};
use sinkbridge::kernels::Coupling;
use sinkbridge::sinkhorn::{self, Error, Plan, Progress, Side, Structure};

use crate::arguments::{Any, generator};
use crate::arrays::{Matrix, Vector, to_matrix, to_rows};
use crate::columns::Columns;
use crate::costs::{Costs, known_side};
use crate::errors::Exception;
use crate::memory;
use crate::threads::{Threads, attach};

#[pyclass(frozen, module = "sinkbridge._native")]
pub(crate) struct Solution {
    pub(crate) solved: sinkhorn::Solution,
    #[pyo3(get)]
    pub(crate) costs: Py<Costs>,
    pub(crate) threads: Option<usize>,
}

impl Solution {
    /// The `Solution` of the package.
    pub(crate) fn wrap(self, py: Python<'_>) -> PyResult<Bound<'_, PyAny>> {
        static CLASS: PyOnceLock<Py<PyType>> = PyOnceLock::new();
        let class = CLASS.import(py, "sinkbridge._solution", "Solution")?;
        attach(|_| class.call1((self,)))
    }

    /// The `Solution` of the package for the coupling between two snapshots.
    pub(crate) fn of_leg(
        py: Python<'_>,
        (costs, solved): (&LegCosts, &sinkhorn::Solution),
        columns: &Columns,
        threads: Option<usize>,
    ) -> PyResult<Py<PyAny>> {
        let costs = Py::new(py, Costs::of_leg(costs, columns))?;
        Ok(Self { solved: solved.clone(), costs, threads }.wrap(py)?.unbind())
    }

    /// Runs `work` on some `costs`, without the GIL.
    fn on<T: Send, E: Exception + Send>(
        &self,
        py: Python<'_>,
        costs: &Costs,
        work: impl FnOnce(&dyn sinkhorn::Costs) -> Result<T, E> + Send,
    ) -> PyResult<T> {
        costs.with(py, |costs| {
            let threads = Threads::for_pairs(costs.shape(), self.threads);
            threads.run(py, |_| work(costs))?.map_err(Exception::into_python)
        })
    }

    fn with_plan<T: Send>(
        &self,
        py: Python<'_>,
        work: impl FnOnce(Plan<'_, dyn sinkhorn::Costs + '_>) -> Result<T, Error> + Send,
    ) -> PyResult<T> {
        self.on(py, self.costs.get(), |costs| work(self.solved.plan(costs)?))
    }

    /// The caller's `values` for the points on `side`, or those points.
    fn values(&self, values: Option<PyReadonlyArray2<'_, f64>>, side: Side) -> PyResult<Mat<f64>> {
        let values = values.map(|values| to_matrix(values.as_array()));
        (values.or_else(|| self.costs.get().coordinates(side)))
            .ok_or_else(|| PyValueError::new_err("a cost matrix has no points, so give `values`"))
    }
}

type Pair<T> = (T, T);

pub(crate) fn vectors(py: Python<'_>, [first, second]: [Vec<f64>; 2]) -> Pair<Vector<'_>> {
    (PyArray1::from_vec(py, first), PyArray1::from_vec(py, second))
}

pub(crate) fn matrices(py: Python<'_>, [first, second]: [Mat<f64>; 2]) -> Pair<Matrix<'_>> {
    (to_rows(py, first.as_ref()), to_rows(py, second.as_ref()))
}

pub(crate) fn history(states: &[Progress]) -> Vec<(usize, f64, f64, f64)> {
    states
        .iter()
        .map(|at| (at.iterations, at.epsilon, at.stage_epsilon, at.marginal_error))
        .collect()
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

    /// ε, the value, the transport cost, the marginal error, the mass and the iterations.
    fn figures(&self) -> (f64, f64, f64, f64, f64, usize) {
        let solved = &self.solved;
        (
            solved.epsilon(),
            solved.value(),
            solved.transport_cost(),
            solved.marginal_error(),
            solved.mass(),
            solved.iterations(),
        )
    }

    fn penalty(&self) -> Pair<f64> {
        (self.solved.penalty().source, self.solved.penalty().target)
    }

    fn marginals<'py>(&self, py: Python<'py>) -> Pair<Vector<'py>> {
        vectors(py, [Side::Source, Side::Target].map(|side| self.solved.marginal(side)))
    }

    fn history(&self) -> Vec<(usize, f64, f64, f64)> {
        history(self.solved.history())
    }

    /// Fails if the costs have changed since the solve.
    fn check_costs(&self, py: Python<'_>) -> PyResult<()> {
        self.with_plan(py, |plan| plan.check_costs())
    }

    fn plain_rate(&self, py: Python<'_>) -> PyResult<f64> {
        self.on(py, self.costs.get(), |costs| self.solved.plain_rate(costs))
    }

    /// The bounds, the factors and the remainders.
    fn rounded<'py>(
        &self,
        py: Python<'py>,
    ) -> PyResult<(f64, f64, Pair<Vector<'py>>, Pair<Vector<'py>>)> {
        let found = self.with_plan(py, |plan| plan.rounded())?;
        Ok((found.lower, found.upper, vectors(py, found.factors), vectors(py, found.remainders)))
    }

    fn weight_gradients<'py>(&self, py: Python<'py>) -> Pair<Vector<'py>> {
        vectors(py, self.solved.weight_gradients())
    }

    fn point_gradients<'py>(&self, py: Python<'py>) -> PyResult<Pair<Matrix<'py>>> {
        let (costs, clouds) = (self.costs.get(), self.costs.get().clouds()?);
        let gradients = match costs.leg() {
            Some(leg) => self.on(py, costs, |_| leg.gradients(&self.solved))?,
            None => self.on(py, costs, |_| clouds.gradients(&self.solved))?,
        };
        Ok(matrices(py, gradients))
    }

    /// The masses, and their rows and columns.
    fn largest<'py>(
        &self,
        py: Python<'py>,
        count: usize,
    ) -> PyResult<(Vector<'py>, Pair<Vector<'py, isize>>)> {
        let entries = self.costs.get().with(py, |costs| {
            let (sources, targets) = costs.shape();
            let entries = sources.saturating_mul(count.min(targets));
            Ok(match costs.structure() {
                Structure::Sparse(sparse) => entries.min(sparse.count()),
                _ => entries,
            })
        })?;
        memory::require("the largest entries", entries, 14, "take a smaller k")?;
        let found = self.with_plan(py, |plan| plan.largest(count))?;
        let rows = PyArray1::from_iter(py, found.iter().map(|entry| entry.0 as isize));
        let columns = PyArray1::from_iter(py, found.iter().map(|entry| entry.1 as isize));
        Ok((PyArray1::from_iter(py, found.iter().map(|entry| entry.2)), (rows, columns)))
    }

    fn potentials_at<'py>(
        &self,
        py: Python<'py>,
        new: &Costs,
        are_targets: bool,
    ) -> PyResult<Vector<'py>> {
        let law = self.solved.conditional(known_side(are_targets));
        Ok(PyArray1::from_vec(py, self.on(py, new, |costs| law.potentials(costs))?))
    }

    fn means<'py>(
        &self,
        py: Python<'py>,
        new: &Costs,
        are_targets: bool,
        values: Option<PyReadonlyArray2<'py, f64>>,
    ) -> PyResult<Matrix<'py>> {
        let law = self.solved.conditional(known_side(are_targets));
        let means = match new.clouds().ok().filter(|_| values.is_none()) {
            Some(clouds) => self.on(py, new, |_| law.map(clouds))?,
            None => {
                let values = self.values(values, known_side(are_targets))?;
                memory::require_product(new.sources(py)? + values.nrows(), values.ncols())?;
                self.on(py, new, |costs| law.means(costs, values.as_ref()))?
            }
        };
        Ok(to_rows(py, means.as_ref()))
    }

    /// The barycentric map between two snapshots, at these `points` or at those of the sample.
    fn leg_map<'py>(
        &self,
        py: Python<'py>,
        points: Option<PyReadonlyArray2<'py, f64>>,
        are_targets: bool,
    ) -> PyResult<Matrix<'py>> {
        let leg = self
            .costs
            .get()
            .leg()
            .ok_or_else(|| PyValueError::new_err("it is not between snapshots"))?;
        let (points, side) =
            (points.map(|points| to_matrix(points.as_array())), known_side(are_targets));
        let points = points.as_ref().map(Mat::as_ref);
        let shape = (points.unwrap_or(leg.cloud(side.other())).nrows(), leg.cloud(side).nrows());
        let threads = Threads::for_pairs(shape, self.threads);
        Ok(to_rows(py, threads.try_run(py, || leg.map(&self.solved, points, side))?.as_ref()))
    }

    /// The entries of each in turn, and their order.
    fn covariances<'py>(
        &self,
        py: Python<'py>,
        new: &Costs,
        are_targets: bool,
        values: Option<PyReadonlyArray2<'py, f64>>,
    ) -> PyResult<(Vector<'py>, usize)> {
        let side = known_side(are_targets);
        let (law, values) = (self.solved.conditional(side), self.values(values, side)?);
        memory::require_covariances(new.sources(py)?, values.ncols())?;
        let moments = self.on(py, new, |costs| law.moments(costs, values.as_ref()))?;
        let columns = moments.iter().flat_map(|moments| moments.covariance.col_iter());
        Ok((
            PyArray1::from_iter(py, columns.flat_map(|column| column.iter().copied())),
            values.ncols(),
        ))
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
        let (sources, targets) = self.solved.given().shape();
        memory::require_product(sources + targets, operand.shape()[1])?;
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

    fn sample_partners<'py>(
        &self,
        py: Python<'py>,
        seed: Option<Any<'_, '_>>,
    ) -> PyResult<Vector<'py, isize>> {
        let mut rng = generator(seed)?;
        let partners = self.with_plan(py, |plan| plan.sample_partners(&mut rng))?;
        Ok(PyArray1::from_iter(py, partners.into_iter().map(|partner| partner as isize)))
    }

    fn sample_pairs<'py>(
        &self,
        py: Python<'py>,
        count: usize,
        seed: Option<Any<'_, '_>>,
    ) -> PyResult<(Vector<'py, isize>, Vector<'py, isize>)> {
        memory::require_draws(count, 10)?;
        let mut rng = generator(seed)?;
        let pairs = self.costs.get().with(py, |costs| {
            // Many draws take long even from a small plan.
            let (sources, targets) = costs.shape();
            let threads =
                Threads::for_pairs((sources.saturating_mul(targets).max(count), 1), self.threads);
            threads.try_run(py, || self.solved.plan(costs)?.sample_pairs(count, &mut rng))
        })?;
        let sources = PyArray1::from_iter(py, pairs.iter().map(|pair| pair.0 as isize));
        Ok((sources, PyArray1::from_iter(py, pairs.iter().map(|pair| pair.1 as isize))))
    }
}
