//! Tests of the Gaussian layer, in one binary so that they link once.
#![cfg(test)]

mod bad_input;
mod bridge;
mod golden;
mod laws;
mod mixtures;
mod models;
mod scales;
