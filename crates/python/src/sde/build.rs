//! The ways to make a dynamic bridge.

use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use sinkbridge::couple_mixtures;
use sinkbridge::faer::Par;
use sinkbridge::sde::{self, MixtureLeg};

use super::dynamic::{DynamicBridge, Ends, cloud_couplings};
use super::reference::LinearSde;
use super::snapshots::Snapshots;
use super::span;
use crate::arguments::{self, Any};
use crate::columns::{Columns, matched_moments};
use crate::gaussian::{Bridge, Mixture, MixtureCoupling};
use crate::threads::{pooled, serial};

/// `reference`, or Brownian motion of unit noise: as the libraries take it, and as a result shows it.
fn or_brownian(
    py: Python<'_>,
    reference: Option<&LinearSde>,
    dimension: Option<usize>,
) -> PyResult<(sde::LinearSde, LinearSde)> {
    let given = reference.cloned().map_or_else(|| LinearSde::brownian(py, 1.0, None), Ok)?;
    let resolved = given.resolve(dimension, 0.0)?;
    Ok((resolved.clone(), given.settled(resolved, 0.0)))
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
    let (moments, columns) = matched_moments([m, sigma, m_bar, sigma_bar])?;
    let [m, sigma, m_bar, sigma_bar] = &moments;
    let (py, m, m_bar) = (m.py(), arguments::vector("m", m)?, arguments::vector("m_bar", m_bar)?);
    let (sigma, sigma_bar) =
        (arguments::symmetric("sigma", sigma)?, arguments::symmetric("sigma_bar", sigma_bar)?);
    let (reference, shown) = or_brownian(
        py,
        reference,
        m.rows().or(sigma.rows()).or(m_bar.rows()).or(sigma_bar.rows()),
    )?;
    let bridge = serial(py, reference.dimension(), || {
        let source = m.into_law(sigma, ["m", "sigma"], reference.dimension())?;
        let target = m_bar.into_law(sigma_bar, ["m_bar", "sigma_bar"], reference.dimension())?;
        sde::DynamicBridge::gaussian(reference, &source, &target, horizon)
    })?;
    let couplings = vec![Bridge(bridge.legs()[0].0.clone()).into_py_any(py)?];
    Ok(DynamicBridge {
        ends: Ends::Gaussian(bridge),
        reference: shown,
        couplings,
        columns,
        threads: None,
    })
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
    let (reference, shown) = or_brownian(py, reference, Some(source.0.dimension()))?;
    let couple =
        |_, kernel| couple_mixtures(&source.0, &target.0, &kernel, Par::Seq).map(MixtureLeg);
    let span = span(horizon)?;
    let bridge = pooled(py, None, || sde::DynamicBridge::new(reference, &span, couple))?;
    let couplings = vec![MixtureCoupling(bridge.legs()[0].0.clone()).into_py_any(py)?];
    Ok(DynamicBridge {
        ends: Ends::Mixture(bridge),
        reference: shown,
        couplings,
        columns: Vec::new(),
        threads: None,
    })
}

/// As `mixture_bridge`, for mixtures that were fitted to frames with these `columns`.
#[pyfunction]
pub(crate) fn named_mixture_bridge(
    py: Python<'_>,
    source: &Mixture,
    target: &Mixture,
    reference: &LinearSde,
    horizon: f64,
    columns: Columns,
) -> PyResult<DynamicBridge> {
    Ok(DynamicBridge { columns, ..mixture_bridge(py, source, target, Some(reference), horizon)? })
}

#[pyfunction]
pub(crate) fn reference_for(py: Python<'_>, given: Snapshots<'_>) -> PyResult<LinearSde> {
    let options = given.options()?;
    given.shown(&given.run(py, |snapshots, _| options.reference_for(snapshots))?)
}

#[pyfunction]
pub(crate) fn bridge_snapshots(py: Python<'_>, given: Snapshots<'_>) -> PyResult<DynamicBridge> {
    let options = given.options()?;
    let bridge = given.run(py, |snapshots, observer| {
        sinkbridge::bridge_snapshots_observed(snapshots, &options, observer)
    })?;
    let couplings = cloud_couplings(py, &bridge, &given.columns, given.settings.threads)?;
    let (reference, columns) = (given.shown(bridge.reference())?, given.columns.clone());
    Ok(DynamicBridge {
        ends: Ends::Cloud(bridge),
        reference,
        couplings,
        columns,
        threads: given.settings.threads,
    })
}
