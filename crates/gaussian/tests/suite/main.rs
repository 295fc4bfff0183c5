//! Tests of the Gaussian layer, in one binary so that they link once.
#![cfg(test)]
#![expect(clippy::disallowed_methods, reason = "faer's own solvers are an independent check")]

mod bad_input;
mod bridge;
mod golden;
mod laws;
mod mixtures;
mod models;
mod scales;
