//! Tests of the maps, the solvers and the dense helpers, in one binary so that they link once.
#![cfg(test)]

mod bad_input;
mod dense;
mod equation;
mod general;
mod golden;
mod lyapunov;
mod map;
mod support;
