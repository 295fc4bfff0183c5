//! What a solve is given beside its costs, and what is settled before the first pass.

pub(crate) mod centring;
pub(crate) mod default_epsilon;
pub(crate) mod marginals;
pub(crate) mod median;
pub(crate) mod memory;
pub(crate) mod options;
pub(crate) mod penalty;
pub(crate) mod side;
pub(crate) mod tilt;
