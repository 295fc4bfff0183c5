//! `sinkbridge._native`: the calls behind the Python package, which checks the types of arrays
//! before they get here. It holds no mathematics.

mod arrays;
mod costs;
mod errors;
mod solution;
mod solve;
mod threads;

#[pyo3::pymodule]
mod _native {
    #[pymodule_export]
    use crate::{costs::Costs, errors::InfeasibleError, solution::Solution, solve::solve};

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
}
