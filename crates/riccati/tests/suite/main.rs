//! Tests of the maps and the solvers, in one binary so that they link once.
#![cfg(test)]

mod bad_input;
mod equation;
mod general;
mod golden;
mod lyapunov;
mod map;
mod support;
