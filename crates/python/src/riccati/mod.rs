//! `sinkbridge.riccati`.

mod equations;
mod general;
mod map;

pub(crate) use equations::RiccatiSolution;
pub(crate) use general::GeneralMap;
pub(crate) use map::RiccatiMap;

#[pyo3::pymodule(submodule, module = "sinkbridge")]
pub(crate) mod riccati {
    #[pymodule_export]
    use super::{
        equations::{
            RiccatiSolution, care, dare, solve_care, solve_continuous_lyapunov, solve_dare,
            solve_discrete_lyapunov,
        },
        general::GeneralMap,
        map::{RiccatiMap, fixed_point, iterate},
    };
}
