//! The native half of the package's `_dynamic`: bridges between data sets, time courses and batches for training.

pub(crate) mod chains;
pub(crate) mod continuous;
pub(crate) mod course;
pub(crate) mod course_problem;
pub(crate) mod grid;
pub(crate) mod noise;
pub(crate) mod snapshots;
pub(crate) mod training;
