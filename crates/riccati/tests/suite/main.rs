//! Tests of the maps and the solvers, in one binary so that they link once.
#![cfg(test)]
#![expect(clippy::disallowed_methods, reason = "faer's own solvers are an independent check")]

mod bad_input;
mod equation;
mod general;
mod golden;
mod lyapunov;
mod map;
mod support;
