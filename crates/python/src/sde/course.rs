//! Time courses, and the choice of their noise.

use numpy::{PyArray1, PyReadonlyArray1, PyReadonlyArray2};
use pyo3::exceptions::PyIndexError;
use pyo3::prelude::*;
use sinkbridge::sinkhorn::{Options, Penalty};
use sinkbridge::{
    BridgeOptions, Error, Growth, Misfit, NoiseCandidates, NoiseChoice, Snapshot, Trial,
};

use super::reference::LinearSde;
use super::snapshots::{Observer, Snapshots, leg_failure};
use crate::arguments::{Any, generator};
use crate::arrays::{Matrix, Vector, to_matrix, to_rows};
use crate::cluster::cluster;
use crate::costs::Costs;
use crate::errors::Exception;
use crate::solution::Solution;
use crate::solve::{Settings, observe};
use crate::threads::{Threads, pooled, serial};

#[pyclass(frozen, module = "sinkbridge._native")]
pub(crate) struct TimeCourse {
    pub(crate) course: sinkbridge::TimeCourse,
    pub(crate) reference: LinearSde,
    #[pyo3(get)]
    pub(crate) couplings: Vec<Py<PyAny>>,
    pub(crate) threads: Option<usize>,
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
        Ok(to_rows(py, serial(py, reference.dimension(), || reference.noise(time))?.matrix()))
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
            pooled(py, self.threads, || carry(&self.course, masses.as_ref(), times))?.as_ref(),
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
        let fates = pooled(py, self.threads, || match &earlier {
            Some(earlier) => self.course.transitions([earlier, &later], times),
            None => self.course.fates(&later, times),
        })?;
        Ok(to_rows(py, fates.as_ref()))
    }

    fn growth_rates<'py>(&self, py: Python<'py>, time: f64) -> PyResult<Vector<'py>> {
        Ok(PyArray1::from_vec(py, serial(py, 0, || self.course.growth_rates(time))?))
    }
}

type Rates<'py> = Option<Vec<Option<PyReadonlyArray1<'py, f64>>>>;

/// Runs `work` on the snapshots, their growth and their options.
fn with_growth<T: Send>(
    py: Python<'_>,
    given: &Snapshots<'_>,
    rates: Rates<'_>,
    has_penalty: bool,
    work: impl FnOnce(
        &[Snapshot<'_>],
        Option<&Growth<'_>>,
        &BridgeOptions,
        Observer<'_>,
    ) -> Result<T, Error>
    + Send,
) -> PyResult<T> {
    let (options, grows) = (given.options()?, rates.is_some() || has_penalty);
    let rates =
        Vec::from_iter(rates.into_iter().flatten().map(|rates| Some(rates?.as_array().to_vec())));
    let penalty: Penalty =
        if has_penalty { given.settings.penalty() } else { Growth::default().penalty };
    let growth =
        grows.then(|| Growth { rates: rates.iter().map(Option::as_deref).collect(), penalty });
    given.run(py, |snapshots, observer| work(snapshots, growth.as_ref(), &options, observer))
}

fn wrap(
    py: Python<'_>,
    given: &Snapshots<'_>,
    course: sinkbridge::TimeCourse,
) -> PyResult<TimeCourse> {
    let coupling = |(&time, (_, solved)): (&f64, &(_, _))| {
        let costs = course.leg_costs(time).map_err(Exception::into_python)?;
        Solution::of_leg(py, (costs, solved), &given.columns, given.settings.threads)
    };
    let couplings =
        course.times().iter().zip(course.legs()).map(coupling).collect::<PyResult<_>>()?;
    let reference = given.shown(course.reference())?;
    Ok(TimeCourse { course, reference, couplings, threads: given.settings.threads })
}

#[pyfunction]
pub(crate) fn time_course(
    py: Python<'_>,
    given: Snapshots<'_>,
    rates: Rates<'_>,
    has_penalty: bool,
) -> PyResult<TimeCourse> {
    let course =
        with_growth(py, &given, rates, has_penalty, |snapshots, growth, options, observer| {
            sinkbridge::TimeCourse::new_observed(snapshots, growth, options, observer)
        })?;
    wrap(py, &given, course)
}

/// A time course whose legs are solved one by one, from any thread, on the workers of a cluster.
#[pyclass(frozen, module = "sinkbridge._native")]
pub(crate) struct CourseProblem {
    problem: sinkbridge::CourseProblem,
    /// Those of each leg.
    #[pyo3(get)]
    costs: Vec<Py<Costs>>,
}

#[pymethods]
impl CourseProblem {
    #[new]
    fn new(
        py: Python<'_>,
        given: Snapshots<'_>,
        rates: Rates<'_>,
        has_penalty: bool,
    ) -> PyResult<Self> {
        let problem =
            with_growth(py, &given, rates, has_penalty, |snapshots, growth, options, _| {
                sinkbridge::CourseProblem::new(snapshots, growth, options)
            })?;
        let costs = problem
            .legs()
            .iter()
            .map(|leg| Py::new(py, Costs::of_leg(&leg.leg_costs, &given.columns)));
        Ok(Self { costs: costs.collect::<PyResult<_>>()?, problem })
    }

    /// An `init` in its own `settings` replaces any start that the leg has.
    fn solve_leg(
        &self,
        py: Python<'_>,
        index: usize,
        settings: Settings<'_>,
        workers: Py<PyAny>,
    ) -> PyResult<Solution> {
        let mut legs = self.problem.legs().iter().zip(&self.costs);
        let (leg, costs) = legs.nth(index).ok_or_else(|| PyIndexError::new_err(index))?;
        let (threads, progress) = (settings.threads, settings.progress.as_ref());
        let start = settings.options().start.or_else(|| leg.options.start.clone());
        let options = Options { start, ..leg.options };
        let mut cluster = cluster(costs.get(), workers)?;
        let result = Threads::Pool(threads).run(py, |interrupt| {
            let observer = |state: &_| observe(state, progress, interrupt);
            cluster
                .solve_keeping_starts(&leg.marginals, &options, observer, drop)
                .map_err(|cause| leg.failure(cause))
        })?;
        match result {
            Ok(solved) => Ok(Solution { solved, costs: costs.clone_ref(py), threads }),
            Err(error) => Err(leg_failure(py, error, &costs.get().columns(), threads)?),
        }
    }

    fn solved(
        &self,
        py: Python<'_>,
        given: Snapshots<'_>,
        solutions: Vec<Py<Solution>>,
    ) -> PyResult<TimeCourse> {
        let solutions = solutions.iter().map(|own| own.get().solved.clone()).collect();
        wrap(py, &given, self.problem.solved(solutions).map_err(Exception::into_python)?)
    }
}

/// The scores of the paths, the interpolations, independent pairs and the nearest snapshot.
type Scores = (Vec<[f64; 2]>, Vec<[f64; 2]>, [f64; 2], [f64; 2]);

/// The shape and the factor of each candidate.
type Candidates = Vec<(&'static str, f64)>;

/// The candidates, the index of the best, and the scores at each inner time, after their mean.
#[pyfunction]
pub(crate) fn choose_noise(
    py: Python<'_>,
    given: Snapshots<'_>,
    shapes: Option<Vec<String>>,
    factors: Option<Vec<f64>>,
    seed: Option<Any<'_, '_>>,
) -> PyResult<(Candidates, usize, Vec<Scores>)> {
    let shapes = shapes.map(|names| names.iter().map(|name| name.parse()).collect());
    let noises = NoiseCandidates::new(shapes.transpose().map_err(Error::into_python)?, factors);
    let (candidates, mut rng) = (noises.options(&given.options()?), generator(seed)?);
    let NoiseChoice { best, mean, trials } = given.run(py, |snapshots, observer| {
        sinkbridge::choose_noise_observed(snapshots, &candidates, &mut rng, observer)
    })?;
    let pair = |score: &Misfit| [score.energy, score.variance];
    let scores = |trial: &Trial| {
        let [paths, interpolations] =
            [&trial.paths, &trial.interpolations].map(|scores| scores.iter().map(pair).collect());
        (paths, interpolations, pair(&trial.independent), pair(&trial.nearest))
    };
    let names = noises.pairs().iter().map(|(shape, factor)| (shape.name(), *factor)).collect();
    Ok((names, best, [&mean].into_iter().chain(&trials).map(scores).collect()))
}
