//! What a solved time course answers.

use numpy::{PyArray1, PyReadonlyArray1, PyReadonlyArray2};
use pyo3::exceptions::PyUserWarning;
use pyo3::prelude::*;

use crate::errors::Exception;
use crate::inputs::arguments::{Any, generator};
use crate::inputs::arrays::{Cube, Matrix, Vector, to_matrix, to_rows};
use crate::inputs::columns::{Columns, matched_points};
use crate::sde::{LinearSde, to_paths};
use crate::threads::Threads;
use crate::transport::costs::{Costs, Source};
use crate::transport::solution::Solution;

/// The fields of a `Choice` of the Python package.
type Choice = (f64, (f64, f64), Option<String>, String);
/// What held-out times said of the noise, and of the penalty.
pub(crate) type Choices = (Option<Choice>, Option<Choice>);

#[pyclass(frozen, module = "sinkbridge._native")]
pub(crate) struct TimeCourse {
    pub(crate) course: sinkbridge::TimeCourse,
    pub(crate) reference: LinearSde,
    #[pyo3(get)]
    pub(crate) couplings: Vec<Py<PyAny>>,
    #[pyo3(get)]
    pub(crate) choices: Choices,
    pub(crate) columns: Columns,
    pub(crate) threads: Option<usize>,
}

impl TimeCourse {
    pub(crate) fn new(
        py: Python<'_>,
        course: sinkbridge::TimeCourse,
        reference: LinearSde,
        choices: Choices,
        columns: Columns,
        threads: Option<usize>,
    ) -> PyResult<Self> {
        let mut couplings = Vec::new();
        for (&time, (whitened, solved)) in course.times().iter().zip(course.legs()) {
            let costs = if let Ok(costs) = course.leg_costs(time) {
                Costs::of_leg(costs, &columns)
            } else {
                let message =
                    c"the first coupling of this time course answers in whitened units, since its \
                                pickle of version 1 has lost the first snapshot; solve it again";
                PyErr::warn(py, &py.get_type::<PyUserWarning>(), message, 1)?;
                Costs(Source::Points(whitened.clone().into(), columns.clone()))
            };
            couplings.push(Solution::wrapped(py, solved, costs, threads)?);
        }
        Ok(Self { course, reference, couplings, choices, columns, threads })
    }
}

#[pymethods]
impl TimeCourse {
    fn times<'py>(&self, py: Python<'py>) -> Vector<'py> {
        PyArray1::from_slice(py, self.course.times())
    }

    fn index(&self, time: f64) -> PyResult<usize> {
        self.course.index(time).map_err(Exception::into_python)
    }

    fn noise<'py>(&self, py: Python<'py>, time: f64) -> PyResult<Matrix<'py>> {
        let reference = self.course.reference();
        Ok(to_rows(
            py,
            Threads::serial(reference.dimension()).try_run(py, || reference.noise(time))?.matrix(),
        ))
    }

    fn carry<'py>(
        &self,
        masses: PyReadonlyArray2<'py, f64>,
        times: [f64; 2],
        forward: bool,
    ) -> PyResult<Matrix<'py>> {
        let (py, masses) = (masses.py(), to_matrix(masses.as_array()));
        let carry =
            if forward { sinkbridge::TimeCourse::push } else { sinkbridge::TimeCourse::pull };
        Ok(to_rows(
            py,
            Threads::Pool(self.threads)
                .try_run(py, || carry(&self.course, masses.as_ref(), times))?
                .as_ref(),
        ))
    }

    /// For each earlier point, or with `earlier` types for each of those.
    fn fates<'py>(
        &self,
        earlier: Option<PyReadonlyArray1<'py, usize>>,
        later: PyReadonlyArray1<'py, usize>,
        times: [f64; 2],
    ) -> PyResult<Matrix<'py>> {
        let (py, earlier, later) =
            (later.py(), earlier.map(|types| types.as_array().to_vec()), later.as_array().to_vec());
        let fates = Threads::Pool(self.threads).try_run(py, || match &earlier {
            Some(earlier) => self.course.transitions([earlier, &later], times),
            None => self.course.fates(&later, times),
        })?;
        Ok(to_rows(py, fates.as_ref()))
    }

    fn expected<'py>(
        &self,
        values: PyReadonlyArray2<'py, f64>,
        times: [f64; 2],
    ) -> PyResult<Matrix<'py>> {
        let (py, values) = (values.py(), to_matrix(values.as_array()));
        let means = Threads::Pool(self.threads)
            .try_run(py, || self.course.expected(values.as_ref(), times))?;
        Ok(to_rows(py, means.as_ref()))
    }

    fn fate_deviations<'py>(
        &self,
        types: PyReadonlyArray1<'py, usize>,
        times: [f64; 2],
        repeats: Option<usize>,
        seed: Option<Any<'_, '_>>,
    ) -> PyResult<Matrix<'py>> {
        let (py, types, mut rng) = (types.py(), types.as_array().to_vec(), generator(seed)?);
        let repeats = repeats.unwrap_or(sinkbridge::TimeCourse::USUAL_REPEATS);
        let find = || self.course.fate_deviations(&types, times, repeats, &mut rng);
        Ok(to_rows(py, Threads::Pool(self.threads).try_run(py, find)?.as_ref()))
    }

    fn weighted_paths<'py>(
        &self,
        py: Python<'py>,
        times: Vec<f64>,
        count: usize,
        seed: Option<Any<'_, '_>>,
    ) -> PyResult<(Cube<'py>, Matrix<'py>)> {
        let mut rng = generator(seed)?;
        let drawn = Threads::Pool(self.threads)
            .try_run(py, || self.course.weighted_paths(&times, count, &mut rng))?;
        Ok((to_paths(py, drawn.paths)?, to_rows(py, drawn.weights.as_ref())))
    }

    fn sample_paths<'py>(
        &self,
        py: Python<'py>,
        times: Vec<f64>,
        count: usize,
        seed: Option<Any<'_, '_>>,
    ) -> PyResult<Cube<'py>> {
        let mut rng = generator(seed)?;
        to_paths(
            py,
            Threads::Pool(self.threads)
                .try_run(py, || self.course.sample_paths(&times, count, &mut rng))?,
        )
    }

    fn sample_paths_after<'py>(
        &self,
        start: f64,
        starts: Any<'_, 'py>,
        times: Vec<f64>,
        seed: Option<Any<'_, '_>>,
    ) -> PyResult<Cube<'py>> {
        let (py, mut rng, size) =
            (starts.py(), generator(seed)?, self.course.reference().dimension());
        let starts = matched_points("starts", starts, size, &self.columns)?;
        let draw = || self.course.sample_paths_after(start, starts.as_ref(), &times, &mut rng);
        to_paths(py, Threads::Pool(self.threads).try_run(py, draw)?)
    }

    fn growth_rates<'py>(&self, py: Python<'py>, time: f64) -> PyResult<Vector<'py>> {
        Ok(PyArray1::from_vec(
            py,
            Threads::serial(0).try_run(py, || self.course.growth_rates(time))?,
        ))
    }
}
