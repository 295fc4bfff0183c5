//! The states of diffusions, and of what follows them through time.

use numpy::ToPyArray;
use pyo3::exceptions::{PyUserWarning, PyValueError};
use pyo3::prelude::*;
use sinkbridge::faer::{Col, Mat};
use sinkbridge::sde::{self, GaussianLeg, Leg, MixtureLeg};
use sinkbridge::sinkhorn::{self, PointClouds, Side};

use super::state::save_covariance;
use super::{Dict, Saved, State, state};
use crate::dynamic::course::TimeCourse;
use crate::errors::Exception;
use crate::gaussian::{Bridge, MixtureCoupling};
use crate::inputs::arrays::{Rows, to_rows};
use crate::sde::{
    DynamicBridge, Ends, LinearSde, Origin, ReverseDrift, Score, cloud_couplings, clouds,
};
use crate::threads::Threads;
use crate::transport::solution::Solution;

/// The ways to make a `LinearSde`, beside its constructor.
const NAMED: [&str; 4] = ["brownian", "ornstein_uhlenbeck", "kinetic", "variance_preserving"];

impl Saved for LinearSde {
    fn save<'py>(&self, py: Python<'py>) -> PyResult<Dict<'py>> {
        Ok(match &self.origin {
            Origin::Call { name, arguments, settled } => state!(py,
                "form" => name.unwrap_or("general"),
                "arguments" => &**arguments,
                "settled" => settled,
            ),
            Origin::Chosen(noise) => {
                state!(py, "form" => "chosen", "noise" => save_covariance(py, noise)?)
            }
        })
    }

    fn load(state: &State<'_>) -> PyResult<Self> {
        let class = state.py().get_type::<Self>().into_any();
        let make = match state.get::<String>("form")?.as_str() {
            "chosen" => {
                let noise = state.covariance("noise")?;
                let size = noise.dimension();
                let brownian =
                    sde::LinearSde::new(size, Mat::zeros(size, size), Col::zeros(size), noise);
                return Self::chosen(brownian.map_err(Exception::into_python)?);
            }
            "general" => class,
            form if NAMED.contains(&form) => class.getattr(form)?,
            form => return Err(PyValueError::new_err(format!("there is no diffusion {form}"))),
        };
        let made = make.call((), Some(&state.part("arguments")?.0))?.cast_into::<Self>()?;
        match state.get("settled")? {
            Some((dimension, time)) => {
                Ok(made.get().settled(made.get().resolve(Some(dimension), time)?, time))
            }
            None => Ok(made.get().clone()),
        }
    }
}

impl Saved for Score {
    fn save<'py>(&self, py: Python<'py>) -> PyResult<Dict<'py>> {
        let state = self.arguments.bind(py).copy()?;
        state.set_item("columns", &self.columns)?;
        Ok(state)
    }

    fn load(state: &State<'_>) -> PyResult<Self> {
        let (reference, weights): (_, Option<_>) = (state.reference()?, state.get("weights")?);
        let mut score = Self::new(&reference, &state.item("initial")?, weights.as_ref())?;
        score.columns = state.get("columns")?;
        Ok(score)
    }
}

impl Saved for ReverseDrift {
    fn save<'py>(&self, py: Python<'py>) -> PyResult<Dict<'py>> {
        Ok(state!(py, "reference" => self.reference.clone(), "score" => &self.score))
    }

    fn load(state: &State<'_>) -> PyResult<Self> {
        Ok(Self { reference: state.reference()?, score: state.get("score")? })
    }
}

impl State<'_> {
    fn reference(&self) -> PyResult<LinearSde> {
        self.result("reference", LinearSde::clone)
    }

    /// The costs and the solution of each of the couplings, which are `Solution`s of the package.
    fn solved_legs(&self) -> PyResult<Vec<(PointClouds, sinkhorn::Solution)>> {
        let leg = |coupling: Bound<'_, PyAny>| {
            let native = native_solution(&coupling)?;
            let clouds = native.get().costs.get().clouds()?;
            let costs = PointClouds::new(clouds.cloud(Side::Source), clouds.cloud(Side::Target));
            Ok((costs.map_err(Exception::into_python)?, native.get().solved.clone()))
        };
        self.get::<Vec<_>>("couplings")?.into_iter().map(leg).collect()
    }
}

fn native_solution<'py>(coupling: &Bound<'py, PyAny>) -> PyResult<Bound<'py, Solution>> {
    Ok(coupling.getattr("_native")?.cast_into()?)
}

/// The stored `coupling` of the leg of `course` that starts at `time`. Version 1 stored only its whitened points, so
/// it is then given the points that the course has found from those.
fn in_units_of_data(
    coupling: Bound<'_, PyAny>,
    course: &sinkbridge::TimeCourse,
    time: f64,
) -> PyResult<Py<PyAny>> {
    let (py, native) = (coupling.py(), native_solution(&coupling)?);
    let Solution { solved, costs: stored, threads } = native.get();
    if stored.get().leg().is_none() {
        if let Ok(costs) = course.leg_costs(time) {
            return Solution::of_leg(py, (costs, solved), &stored.get().columns(), *threads);
        }
        let message =
            c"the first coupling of this time course answers in whitened units, since its \
                        pickle of version 1 has lost the first snapshot; solve it again";
        PyErr::warn(py, &py.get_type::<PyUserWarning>(), message, 1)?;
    }
    Ok(coupling.unbind())
}

fn one_leg<L: Leg + Clone>(
    reference: sde::LinearSde,
    times: &[f64],
    leg: L,
) -> PyResult<sde::DynamicBridge<L>> {
    sde::DynamicBridge::new(reference, times, |_, _| Ok::<_, sde::Error>(leg.clone()))
        .map_err(Exception::into_python)
}

impl Saved for DynamicBridge {
    fn save<'py>(&self, py: Python<'py>) -> PyResult<Dict<'py>> {
        let clouds = match &self.ends {
            Ends::Cloud(bridge) => clouds(bridge).map(|points| to_rows(py, points)).collect(),
            _ => Vec::new(),
        };
        Ok(state!(py,
            "reference" => self.reference.clone(),
            "times" => self.schedule().to_pyarray(py),
            "couplings" => &self.couplings,
            "clouds" => clouds,
            "columns" => &self.columns,
            "threads" => self.threads,
        ))
    }

    fn load(state: &State<'_>) -> PyResult<Self> {
        let (py, reference, times) = (state.py(), state.reference()?, state.numbers("times")?);
        let mut couplings: Vec<Py<PyAny>> = state.get("couplings")?;
        let (columns, threads) = (state.get("columns")?, state.get("threads")?);
        let diffusion = reference.resolve(None, 0.0)?;
        let first = state.item("couplings")?.get_item(0)?;
        let ends = if let Ok(bridge) = first.cast::<Bridge>() {
            Ends::Gaussian(one_leg(diffusion, &times, GaussianLeg(bridge.get().0.clone()))?)
        } else if let Ok(coupling) = first.cast::<MixtureCoupling>() {
            Ends::Mixture(one_leg(diffusion, &times, MixtureLeg(coupling.get().0.clone()))?)
        } else {
            let (clouds, legs): (Vec<Rows>, _) = (state.get("clouds")?, state.solved_legs()?);
            let clouds = Vec::from_iter(clouds.iter().map(Rows::view));
            let build = || sinkbridge::bridge_from_solutions(diffusion, &times, &clouds, &legs);
            let bridge = Threads::Pool(threads).try_run(py, build)?;
            // The stored couplings of version 1 have only whitened points.
            couplings = cloud_couplings(py, &bridge, &columns, threads)?;
            Ends::Cloud(bridge)
        };
        Ok(Self { ends, reference, couplings, columns, threads })
    }
}

impl Saved for TimeCourse {
    fn save<'py>(&self, py: Python<'py>) -> PyResult<Dict<'py>> {
        Ok(state!(py,
            "reference" => self.reference.clone(),
            "times" => self.course.times().to_pyarray(py),
            "shares" => Vec::from_iter(self.course.shares().iter().map(|own| own.to_pyarray(py))),
            "sizes" => self.course.sizes(),
            "markov" => self.course.is_markov(),
            "couplings" => &self.couplings,
            "choices" => &self.choices,
            "columns" => &self.columns,
            "threads" => self.threads,
        ))
    }

    fn load(state: &State<'_>) -> PyResult<Self> {
        let reference = state.reference()?;
        let course = sinkbridge::TimeCourse::from_solutions(
            reference.resolve(None, 0.0)?,
            state.numbers("times")?,
            state.lists("shares")?,
            state.solved_legs()?,
        )
        .map_err(Exception::into_python)?;
        let sizes = state.get_or("sizes", course.sizes().to_vec())?;
        // A course that was stored without this entry followed the product of its plans, and still does.
        let course = course.with_markov(state.get_or("markov", true)?);
        let course = course.with_sizes(sizes).map_err(Exception::into_python)?;
        let stored: Vec<Bound<'_, PyAny>> = state.get("couplings")?;
        let costs_of = |coupling| Ok(native_solution(coupling)?.get().costs.get().leg().cloned());
        // Version 1 stored only whitened points, from which the course has found the others.
        let course = match stored.iter().map(costs_of).collect::<PyResult<Option<_>>>()? {
            Some(costs) => course.with_leg_costs(costs).map_err(Exception::into_python)?,
            None => course,
        };
        let stored = stored.into_iter().zip(course.times());
        let couplings = stored.map(|(coupling, &time)| in_units_of_data(coupling, &course, time));
        let couplings = couplings.collect::<PyResult<_>>()?;
        let (choices, columns) =
            (state.get_or("choices", (None, None))?, state.get_or("columns", Vec::new())?);
        Ok(Self { course, reference, couplings, choices, columns, threads: state.get("threads")? })
    }
}
