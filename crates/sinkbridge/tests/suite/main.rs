//! Tests of what takes two layers, in one binary so that they link once.
#![cfg(test)]
#![expect(clippy::disallowed_methods, reason = "faer's own solvers are an independent check")]

mod checkpoint;
mod continuous;
mod courses;
mod errors;
mod fates;
mod fitting_parts;
mod gaussian_ipf;
mod grids;
mod growth;
mod leg_costs;
mod mixtures;
mod principal_plane;
mod snapshots;
mod stored;
