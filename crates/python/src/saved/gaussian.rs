//! The states of the results of `sinkbridge.gaussian`.

use numpy::ToPyArray;
use pyo3::prelude::*;
use sinkbridge::gaussian::{self, CovarianceBounds, GaussianKernel};

use super::state::save_covariance;
use super::{Dict, Saved, State, state};
use crate::errors::Exception;
use crate::gaussian::{
    Bridge, BridgeFamily, Gaussian, Kernel, LogConcave, Mixture, MixtureCoupling, Quadratic,
};
use crate::inputs::arrays::{to_rows, to_vector};
use crate::threads::{Threads, par};

impl State<'_> {
    pub(super) fn law(&self, name: &str) -> PyResult<gaussian::Gaussian> {
        self.result(name, |law: &Gaussian| law.0.clone())
    }

    pub(super) fn kernel(&self, name: &str) -> PyResult<GaussianKernel> {
        self.result(name, |kernel: &Kernel| kernel.0.clone())
    }

    /// The source, the target and the reference, and their greatest dimension.
    fn problem(&self) -> PyResult<([gaussian::Gaussian; 2], GaussianKernel, usize)> {
        let (source, target) = (self.law("source")?, self.law("target")?);
        let size = source.dimension().max(target.dimension());
        Ok(([source, target], self.kernel("reference")?, size))
    }
}

fn save_problem<'py>(
    py: Python<'py>,
    (source, target, reference): (&gaussian::Gaussian, &gaussian::Gaussian, &GaussianKernel),
) -> PyResult<Dict<'py>> {
    Ok(state!(py,
        "source" => Gaussian(source.clone()),
        "target" => Gaussian(target.clone()),
        "reference" => Kernel(reference.clone()),
    ))
}

impl Saved for Gaussian {
    fn save<'py>(&self, py: Python<'py>) -> PyResult<Dict<'py>> {
        let cov = save_covariance(py, self.0.covariance())?;
        Ok(state!(py, "mean" => to_vector(py, self.0.mean()), "cov" => cov))
    }

    fn load(state: &State<'_>) -> PyResult<Self> {
        gaussian::Gaussian::with_covariance("mean", state.vector("mean")?, state.covariance("cov")?)
            .map(Self)
            .map_err(Exception::into_python)
    }
}

impl Saved for Kernel {
    fn save<'py>(&self, py: Python<'py>) -> PyResult<Dict<'py>> {
        Ok(state!(py,
            "alpha" => to_vector(py, self.0.offset()),
            "beta" => to_rows(py, self.0.gain()),
            "tau" => save_covariance(py, self.0.noise())?,
        ))
    }

    fn load(state: &State<'_>) -> PyResult<Self> {
        let (offset, gain) = (state.vector("alpha")?, state.matrix("beta")?);
        GaussianKernel::with_noise(offset, gain, state.covariance("tau")?)
            .map(Self)
            .map_err(Exception::into_python)
    }
}

impl Saved for Quadratic {
    fn save<'py>(&self, py: Python<'py>) -> PyResult<Dict<'py>> {
        Ok(state!(py,
            "centre" => to_vector(py, self.0.centre.as_ref()),
            "hessian" => to_rows(py, self.0.hessian.as_ref()),
            "gradient" => to_vector(py, self.0.gradient.as_ref()),
            "constant" => self.0.constant,
        ))
    }

    fn load(state: &State<'_>) -> PyResult<Self> {
        Ok(Self(gaussian::Quadratic {
            centre: state.vector("centre")?,
            hessian: state.matrix("hessian")?,
            gradient: state.vector("gradient")?,
            constant: state.get("constant")?,
        }))
    }
}

impl Saved for Bridge {
    fn save<'py>(&self, py: Python<'py>) -> PyResult<Dict<'py>> {
        let state = save_problem(py, (self.0.source(), self.0.target(), self.0.reference()))?;
        state.set_item("kernel", Kernel(self.0.kernel().clone()))?;
        Ok(state)
    }

    fn load(state: &State<'_>) -> PyResult<Self> {
        let (([source, target], reference, size), kernel) =
            (state.problem()?, state.kernel("kernel")?);
        let build = || gaussian::Bridge::with_kernel(source, target, reference, kernel, par());
        Threads::dense(size).try_run(state.py(), build).map(Self)
    }
}

impl Saved for BridgeFamily {
    fn save<'py>(&self, py: Python<'py>) -> PyResult<Dict<'py>> {
        save_problem(py, self.0.problem())
    }

    fn load(state: &State<'_>) -> PyResult<Self> {
        let ([source, target], reference, size) = state.problem()?;
        let build = || gaussian::BridgeFamily::new(&source, &target, &reference, par());
        Threads::dense(size).try_run(state.py(), build).map(Self)
    }
}

impl Saved for LogConcave {
    fn save<'py>(&self, py: Python<'py>) -> PyResult<Dict<'py>> {
        let [source, target] = self.0.bounds();
        Ok(state!(py,
            "source_lower" => save_covariance(py, &source.lower)?,
            "source_upper" => save_covariance(py, &source.upper)?,
            "target_lower" => save_covariance(py, &target.lower)?,
            "target_upper" => save_covariance(py, &target.upper)?,
            "reference" => Kernel(self.0.reference().clone()),
        ))
    }

    fn load(state: &State<'_>) -> PyResult<Self> {
        let bounds = |lower, upper| {
            let (lower, upper) = (state.covariance(lower)?, state.covariance(upper)?);
            PyResult::Ok(CovarianceBounds { lower, upper })
        };
        let (source, target) =
            (bounds("source_lower", "source_upper")?, bounds("target_lower", "target_upper")?);
        gaussian::LogConcave::new(source, target, state.kernel("reference")?)
            .map(Self)
            .map_err(Exception::into_python)
    }
}

impl Saved for Mixture {
    fn save<'py>(&self, py: Python<'py>) -> PyResult<Dict<'py>> {
        Ok(state!(py,
            "weights" => self.0.weights().probabilities().to_pyarray(py),
            "components" => Vec::from_iter(self.0.components().iter().cloned().map(Gaussian)),
        ))
    }

    fn load(state: &State<'_>) -> PyResult<Self> {
        let laws: Vec<Py<Gaussian>> = state.get("components")?;
        let laws = laws.iter().map(|law| law.get().0.clone()).collect();
        gaussian::Mixture::new(&state.numbers("weights")?, laws)
            .map(Self)
            .map_err(Exception::into_python)
    }
}

impl Saved for MixtureCoupling {
    fn save<'py>(&self, py: Python<'py>) -> PyResult<Dict<'py>> {
        Ok(state!(py,
            "source" => Mixture(self.0.source().clone()),
            "target" => Mixture(self.0.target().clone()),
            "bridges" => Vec::from_iter(self.0.components().map(|(_, own)| Bridge(own.clone()))),
            "costs" => to_rows(py, self.0.costs()),
            "weights" => to_rows(py, self.0.weights()),
        ))
    }

    fn load(state: &State<'_>) -> PyResult<Self> {
        let end = |name| state.result(name, |mixture: &Mixture| mixture.0.clone());
        let bridges: Vec<Py<Bridge>> = state.get("bridges")?;
        let coupling = gaussian::MixtureCoupling::from_parts(
            [end("source")?, end("target")?],
            bridges.iter().map(|bridge| bridge.get().0.clone()).collect(),
            state.matrix("costs")?,
            state.matrix("weights")?,
        );
        coupling.map(Self).map_err(Exception::into_python)
    }
}
