//! Tests of both halves of the crate, in one binary so that they link once.
#![cfg(test)]
#![expect(clippy::disallowed_methods, reason = "faer's own solvers are an independent check")]

mod bad_input;
mod barycenter;
mod cluster;
mod costs;
mod default_epsilon;
mod divergence;
mod exact;
mod extremes;
mod geometries;
mod golden;
mod ipf;
mod lattice;
mod maps;
mod pitfalls;
mod plan;
mod problems;
mod promises;
mod report;
mod solver;
mod sparse;
mod stopping;
mod stored;
mod structured;
mod sweep;
mod table;
mod unbalanced;
mod well_posed;
