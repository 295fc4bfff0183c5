//! Tests of the diffusions and their bridges, in one binary so that they link once.
#![cfg(test)]

mod bad_input;
mod bridges;
mod chains;
mod golden;
mod integration;
mod models;
mod paths;
mod reversal;
mod transitions;
