//! Tests of both halves of the crate, in one binary so that they link once.
#![cfg(test)]

mod bad_input;
mod default_epsilon;
mod extremes;
mod golden;
mod ipf;
mod pitfalls;
mod plan;
mod problems;
mod solver;
mod stopping;
mod structured;
mod sweep;
mod table;
