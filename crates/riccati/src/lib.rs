//! Riccati maps and equations.

pub mod dense;
