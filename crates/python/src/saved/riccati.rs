//! The states of the results of `sinkbridge.riccati`.

use numpy::PyArray1;
use pyo3::prelude::*;
use sinkbridge::riccati::{self, Time};

use super::{Dict, Saved, State, state};
use crate::inputs::arrays::to_rows;
use crate::riccati::{GeneralMap, RiccatiMap, RiccatiSolution};
use crate::threads::{Threads, par};

impl Saved for RiccatiSolution {
    fn save<'py>(&self, py: Python<'py>) -> PyResult<Dict<'py>> {
        Ok(state!(py,
            "x" => to_rows(py, self.0.matrix()),
            "gain" => to_rows(py, self.0.gain()),
            "closed_loop" => to_rows(py, self.0.closed_loop()),
            "residual" => self.0.residual(),
            "discrete" => self.0.time() == Time::Discrete,
        ))
    }

    fn load(state: &State<'_>) -> PyResult<Self> {
        let parts = [state.matrix("x")?, state.matrix("gain")?, state.matrix("closed_loop")?];
        let time = if state.get("discrete")? { Time::Discrete } else { Time::Continuous };
        let (size, residual) = (parts[0].nrows(), state.get("residual")?);
        let build = || riccati::RiccatiSolution::from_parts(parts, residual, time, par());
        Threads::dense(size).try_run(state.py(), build).map(Self)
    }
}

impl Saved for RiccatiMap {
    fn save<'py>(&self, py: Python<'py>) -> PyResult<Dict<'py>> {
        let values = self.0.modes().iter().map(|mode| mode.singular_value());
        Ok(state!(py,
            "basis" => to_rows(py, self.0.basis()),
            "singular_values" => PyArray1::from_iter(py, values),
        ))
    }

    fn load(state: &State<'_>) -> PyResult<Self> {
        let (basis, values) = (state.matrix("basis")?, state.numbers("singular_values")?);
        let build = || riccati::RiccatiMap::from_singular_values(basis.as_ref(), &values, par());
        Threads::dense(basis.nrows()).try_run(state.py(), build).map(Self)
    }
}

impl Saved for GeneralMap {
    fn save<'py>(&self, py: Python<'py>) -> PyResult<Dict<'py>> {
        // The rounded coefficients of a power can describe it poorly.
        let (root, steps) = self.0.as_power();
        Ok(state!(py,
            "a" => to_rows(py, root.transition()),
            "s" => to_rows(py, root.information()),
            "r" => to_rows(py, root.noise()),
            "steps" => steps,
            "rounded" => root.is_rounded(),
        ))
    }

    fn load(state: &State<'_>) -> PyResult<Self> {
        let [a, s, r] = [state.matrix("a")?, state.matrix("s")?, state.matrix("r")?];
        let steps = state.0.get_item("steps")?.map_or(Ok(1), |steps| steps.extract())?;
        let is_rounded = state.0.get_item("rounded")?.map_or(Ok(false), |flag| flag.extract())?;
        let build = || {
            let root = riccati::GeneralMap::new(a.as_ref(), s.as_ref(), r.as_ref(), par())?;
            let root = if is_rounded { root.rounded() } else { root };
            if steps == 1 { Ok(root) } else { root.power(steps) }
        };
        Threads::dense(a.nrows()).try_run(state.py(), build).map(Self)
    }
}
