//! Tests of what takes two layers, in one binary so that they link once.
#![cfg(test)]

mod checkpoint;
mod continuous;
mod courses;
mod gaussian_ipf;
mod grids;
mod mixtures;
mod principal_plane;
mod snapshots;
