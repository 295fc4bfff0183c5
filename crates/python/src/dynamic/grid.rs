//! Bridges of diffusions between histograms on a grid.

use numpy::PyReadonlyArray1;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use sinkbridge::GridChain;
use sinkbridge::sinkhorn::Totals;

use super::chains::{ChainBridge, imposed};
use crate::errors::Exception;
use crate::inputs::arguments::{Any, generator};
use crate::inputs::arrays::Cube;
use crate::sde::{LinearSde, Sde, to_paths};
use crate::threads::Threads;
use crate::transport::costs::{Costs, Source};
use crate::transport::solve::{Settings, observe};

#[derive(FromPyObject)]
pub(crate) enum Reference<'py> {
    General(Bound<'py, Sde>),
    Linear(LinearSde),
}

/// The last of the `times` is the horizon. The `walls` and the `running_cost` may be empty.
#[pyfunction]
pub(crate) fn bridge_grid(
    cells: &Costs,
    reference: Reference<'_>,
    walls: PyReadonlyArray1<'_, bool>,
    running_cost: PyReadonlyArray1<'_, f64>,
    times: Vec<f64>,
    settings: Settings<'_>,
) -> PyResult<GridBridge> {
    let Source::Grid(grid) = &cells.source else {
        return Err(PyValueError::new_err("the costs are not those of a grid"));
    };
    let (py, grid, axes) = (walls.py(), grid.clone(), grid.axes().len());
    let (walls, running_cost) = (walls.as_slice()?, running_cost.as_slice()?);
    let (marginals, horizon) = (imposed(&times, &settings), times.last().copied().unwrap_or(0.0));
    let (totals, options, progress) =
        (settings.totals(Totals::EQUAL), settings.options(), settings.progress.as_ref());
    let threads = Threads::Pool(settings.threads);
    let chain = match reference {
        Reference::General(general) => {
            GridChain::new(&general.get().resolve(py, axes)?, grid, horizon, walls, running_cost)
                .map_err(Exception::into_python)?
        }
        Reference::Linear(linear) => {
            let linear = linear.resolve(Some(axes), 0.0)?;
            threads
                .try_run(py, || GridChain::of_linear(&linear, grid, horizon, walls, running_cost))?
        }
    };
    let bridge = threads.run(py, |interrupt| {
        chain.bridge_observed(&marginals, totals, &options, |state| {
            observe(state, progress, interrupt)
        })
    })?;
    Ok(GridBridge { bridge: bridge.map_err(Exception::into_python)?, threads: settings.threads })
}

#[pyclass(frozen, module = "sinkbridge._native")]
pub(crate) struct GridBridge {
    pub(crate) bridge: sinkbridge::GridBridge,
    pub(crate) threads: Option<usize>,
}

#[pymethods]
impl GridBridge {
    fn on_cells(&self) -> ChainBridge {
        ChainBridge { bridge: self.bridge.on_cells().clone(), threads: self.threads }
    }

    fn discretisation_error(&self) -> f64 {
        self.bridge.discretisation_error()
    }

    fn entropy_error(&self) -> f64 {
        self.bridge.entropy_error()
    }

    fn sample_paths<'py>(
        &self,
        times: Vec<f64>,
        count: usize,
        seed: Any<'_, 'py>,
    ) -> PyResult<Cube<'py>> {
        let (py, mut rng) = (seed.py(), generator(Some(seed))?);
        to_paths(
            py,
            Threads::Pool(self.threads)
                .try_run(py, || self.bridge.sample_paths(&times, count, &mut rng))?,
        )
    }
}
