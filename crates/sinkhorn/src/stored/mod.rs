//! The stored forms of problems, options and results.

mod problem;
mod solution;
