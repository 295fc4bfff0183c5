//! State that outlives a process: checkpoints, and the checks on stored parts of a result.

mod checkpoint;
#[cfg(feature = "sde")]
pub(crate) mod fitting_parts;

pub use checkpoint::{Checkpoint, CheckpointError};
