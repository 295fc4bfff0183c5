//! The ways to make a dynamic bridge.

use numpy::{PyReadonlyArray1, PyReadonlyArray2};
use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use sinkbridge::faer::Par;
use sinkbridge::sde::{self, MixtureLeg};
use sinkbridge::{BridgeOptions, Error, Snapshot, couple_mixtures};

use super::dynamic::{DynamicBridge, Ends};
use super::reference::LinearSde;
use super::span;
use crate::arguments::{self, Any};
use crate::arrays::to_matrix;
use crate::costs::Costs;
use crate::errors::Exception;
use crate::gaussian::{Bridge, Mixture, MixtureCoupling};
use crate::solution::Solution;
use crate::solve::{Settings, failure, observe};
use crate::threads::{Threads, pooled, serial};

/// `reference`, or Brownian motion of unit noise.
fn or_brownian(
    reference: Option<&LinearSde>,
    dimension: Option<usize>,
) -> PyResult<sde::LinearSde> {
    reference.cloned().map_or_else(|| LinearSde::brownian(1.0, None), Ok)?.resolve(dimension, 0.0)
}

/// The bridge from N(m, sigma) at time 0 to N(m_bar, sigma_bar) at `horizon` (D5). The reference
/// defaults to Brownian motion of unit noise.
#[pyfunction]
#[pyo3(signature = (m, sigma, m_bar, sigma_bar, reference=None, horizon=1.0))]
pub(crate) fn gaussian_bridge(
    m: Any<'_, '_>,
    sigma: Any<'_, '_>,
    m_bar: Any<'_, '_>,
    sigma_bar: Any<'_, '_>,
    reference: Option<&LinearSde>,
    horizon: f64,
) -> PyResult<DynamicBridge> {
    let (py, m, m_bar) = (m.py(), arguments::vector("m", m)?, arguments::vector("m_bar", m_bar)?);
    let (sigma, sigma_bar) =
        (arguments::symmetric("sigma", sigma)?, arguments::symmetric("sigma_bar", sigma_bar)?);
    let reference =
        or_brownian(reference, m.rows().or(sigma.rows()).or(m_bar.rows()).or(sigma_bar.rows()))?;
    let bridge = serial(py, || {
        let source = m.into_law(sigma, ["m", "sigma"], reference.dimension())?;
        let target = m_bar.into_law(sigma_bar, ["m_bar", "sigma_bar"], reference.dimension())?;
        sde::DynamicBridge::gaussian(reference, &source, &target, horizon)
    })?;
    let couplings = vec![Bridge(bridge.legs()[0].0.clone()).into_py_any(py)?];
    Ok(DynamicBridge { ends: Ends::Gaussian(bridge), couplings, threads: None })
}

/// The process from the mixture `source` at time 0 to `target` at `horizon`, over the coupling of
/// `gaussian.couple_mixtures`. The reference defaults to Brownian motion of unit noise.
#[pyfunction]
#[pyo3(signature = (source, target, reference=None, horizon=1.0))]
pub(crate) fn mixture_bridge(
    py: Python<'_>,
    source: &Mixture,
    target: &Mixture,
    reference: Option<&LinearSde>,
    horizon: f64,
) -> PyResult<DynamicBridge> {
    let reference = or_brownian(reference, Some(source.0.dimension()))?;
    let couple =
        |_, kernel| couple_mixtures(&source.0, &target.0, &kernel, Par::Seq).map(MixtureLeg);
    let span = span(horizon)?;
    let bridge = pooled(py, None, || sde::DynamicBridge::new(reference, &span, couple))?;
    let couplings = vec![MixtureCoupling(bridge.legs()[0].0.clone()).into_py_any(py)?];
    Ok(DynamicBridge { ends: Ends::Mixture(bridge), couplings, threads: None })
}

#[pyfunction]
pub(crate) fn bridge_snapshots(
    py: Python<'_>,
    snapshots: Vec<PyReadonlyArray2<'_, f64>>,
    times: PyReadonlyArray1<'_, f64>,
    reference: Option<&LinearSde>,
    settings: Settings<'_>,
) -> PyResult<DynamicBridge> {
    let clouds: Vec<_> = snapshots.iter().map(|points| to_matrix(points.as_array())).collect();
    let (times, weights, threads) =
        (times.as_array().to_vec(), settings.weights(), settings.threads);
    let parts = times.iter().zip(&clouds).zip(&weights);
    let snapshots: Vec<_> = parts
        .map(|((&time, points), weights)| Snapshot {
            time,
            points: points.as_ref(),
            weights: weights.as_deref(),
        })
        .collect();
    let first = snapshots.first().filter(|first| first.points.ncols() > 0);
    let resolve = |(reference, first): (&LinearSde, &Snapshot<'_>)| {
        reference.resolve(Some(first.points.ncols()), first.time)
    };
    let options = BridgeOptions {
        reference: reference.zip(first).map(resolve).transpose()?,
        totals: settings.totals(),
        solver: settings.options(),
    };

    let progress = settings.progress.as_ref();
    let result = Threads::Pool(threads).run(py, |interrupt| {
        sinkbridge::bridge_snapshots(&snapshots, &options, |_, state| {
            observe(state, progress, interrupt)
        })
    })?;
    let message = result.as_ref().err().map(Error::to_string).unwrap_or_default();
    let bridge = match result {
        Ok(bridge) => bridge,
        Err(Error::Leg { costs: Some(costs), cause, .. }) => {
            return Err(failure(py, message, *cause, Py::new(py, Costs::from(*costs))?, threads)?);
        }
        Err(error) => return Err(error.into_python()),
    };
    let wrap = |leg: &sde::CloudLeg<sinkbridge::CloudCoupling>| {
        let (solved, costs) = (leg.coupling().solution().clone(), leg.coupling().costs().clone());
        Ok(Solution { solved, costs: Py::new(py, Costs::from(costs))?, threads }.wrap(py)?.unbind())
    };
    let couplings = bridge.legs().iter().map(wrap).collect::<PyResult<_>>()?;
    Ok(DynamicBridge { ends: Ends::Cloud(bridge), couplings, threads })
}
