//! `sinkbridge._native`: the calls behind the Python package. It holds no mathematics.

mod arguments;
mod arrays;
mod barycenter;
mod batch;
mod cluster;
mod columns;
mod continuous;
mod costs;
mod divergence;
mod errors;
mod gaussian;
mod labels;
mod plots;
mod riccati;
mod samplers;
mod saved;
mod sde;
mod solution;
mod solve;
mod tables;
mod threads;

/// faer aligns every matrix, which the system allocator does slowly: a third of a small solve.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[pyo3::pymodule]
mod _native {
    #[pymodule_export]
    use crate::{
        arrays::check_room,
        barycenter::{Barycenter, barycenter},
        batch::{Batch, solve_batch},
        cluster::{Block, apply_on, means_on, merge_replies},
        continuous::{ContinuousBridge, bridge_densities},
        costs::Costs,
        divergence::{Divergence, divergence},
        errors::InfeasibleError,
        gaussian::gaussian,
        labels::{find_labels, order_labels, tidy_label},
        plots::principal_plane,
        riccati::riccati,
        samplers::proximal,
        saved::{from_state, state_of},
        sde::{
            CourseProblem, TimeCourse, bridge_mixtures, bridge_snapshots, choose_noise,
            pinned_targets, sde, time_course, training_batch,
        },
        solution::Solution,
        solve::solve,
        tables::tables,
        threads::end_calls,
    };

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
}
