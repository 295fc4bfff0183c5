//! `sinkbridge.gaussian`.

mod bridges;
mod family;
mod kernel;
mod law;
mod log_concave;
mod mixture;
mod steering;

pub(crate) use bridges::{Bridge, Quadratic};
pub(crate) use family::BridgeFamily;
pub(crate) use kernel::Kernel;
pub(crate) use law::Gaussian;
pub(crate) use log_concave::LogConcave;
pub(crate) use mixture::{Mixture, MixtureCoupling, as_mixture};
pub(crate) use steering::Steering;

#[pyo3::pymodule(submodule, module = "sinkbridge")]
pub(crate) mod gaussian {
    #[pymodule_export]
    use super::{
        bridges::{Bridge, Quadratic, bridge},
        family::BridgeFamily,
        kernel::Kernel,
        law::{Gaussian, barycenter, geometric_mean},
        log_concave::LogConcave,
        mixture::{Mixture, MixtureCoupling, couple_mixtures},
        steering::{Steering, steer},
    };
}
