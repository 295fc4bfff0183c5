//! Tests of the diffusions and their bridges, in one binary so that they link once.
#![cfg(test)]
#![expect(clippy::disallowed_methods, reason = "faer's own solvers are an independent check")]

mod bad_input;
mod bridges;
mod chains;
mod golden;
mod integration;
mod models;
mod paths;
mod reversal;
mod transitions;
