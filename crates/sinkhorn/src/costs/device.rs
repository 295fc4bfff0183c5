//! Costs whose passes are made on other hardware, such as a GPU.

use std::fmt;
use std::sync::Arc;

use crate::{Costs, Error, Geometry, GeometryOptions, Marginals, MetricClouds, Structure};

/// Where the passes over some costs are made. The default is the CPU, and the crate `sinkbridge-gpu` opens others.
///
/// Give it to [`PointClouds::on`](crate::PointClouds::on), [`MetricClouds::on`] or [`OnDevice::new`].
#[derive(Clone, Debug, Default)]
pub struct Device(pub(super) Option<Arc<dyn Backend>>);

/// The hardware behind a [`Device`]. Its geometries are asked for often, so they leave all preparation to the first pass.
pub trait Backend: fmt::Debug + Send + Sync {
    /// What results call this hardware.
    fn name(&self) -> &str;

    /// The geometry of `clouds`, whose metric is squared Euclidean, Euclidean or Manhattan.
    fn between_clouds(&self, clouds: MetricClouds) -> Box<dyn Geometry + '_>;

    /// The geometry of `costs` that have rows and no known structure.
    fn over_rows<'a>(&'a self, costs: &'a dyn Costs) -> Box<dyn Geometry + 'a>;
}

impl Device {
    /// The device that this `backend` drives.
    pub fn new(backend: impl Backend + 'static) -> Self {
        Self(Some(Arc::new(backend)))
    }

    /// The name of the hardware, which is `"cpu"` for the default.
    pub fn name(&self) -> &str {
        self.0.as_deref().map_or("cpu", Backend::name)
    }

    /// Whether this is the default.
    pub fn is_cpu(&self) -> bool {
        self.0.is_none()
    }
}

/// A cost matrix on a [`Device`], which holds a copy of it during each call.
#[derive(Clone, Debug)]
pub struct OnDevice<C> {
    costs: C,
    device: Device,
}

impl<C: Costs> OnDevice<C> {
    /// Fails unless the `costs` are plain [rows](Structure::Rows). Clouds have [`MetricClouds::on`], which takes linear memory.
    pub fn new(costs: C, device: &Device) -> Result<Self, Error> {
        match costs.structure() {
            Structure::Rows => Ok(Self { costs, device: device.clone() }),
            _ => Err(Error::Unsupported(
                "only clouds and dense matrices can be solved on a GPU; grids and sparse costs need the CPU",
            )),
        }
    }
}

impl<C: Costs> Costs for OnDevice<C> {
    fn geometry(&self, _options: GeometryOptions<'_>) -> Option<Box<dyn Geometry + '_>> {
        Some(self.device.0.as_ref()?.over_rows(&self.costs))
    }

    fn shape(&self) -> (usize, usize) {
        self.costs.shape()
    }

    fn visit_rows(&self, rows: &[usize], visit: &mut dyn FnMut(usize, &[f64])) {
        self.costs.visit_rows(rows, visit);
    }

    fn check_weights(&self, marginals: &Marginals) -> Result<(), Error> {
        self.costs.check_weights(marginals)
    }

    fn natural_epsilon(&self) -> Option<f64> {
        self.costs.natural_epsilon()
    }

    fn precision(&self) -> f64 {
        self.costs.precision()
    }

    fn can_change(&self) -> bool {
        self.costs.can_change()
    }

    fn visit_definition(&self, visit: &mut dyn FnMut(&[f64])) {
        self.costs.visit_definition(visit);
    }
}
