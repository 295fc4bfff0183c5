//! Tests of the finite laws and kernels, in one binary so that they link once.
#![cfg(test)]

mod bad_input;
mod golden;
mod identities;
mod sampling;
