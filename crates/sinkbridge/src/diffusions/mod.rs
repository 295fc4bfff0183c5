//! Bridges for diffusions with any drift: as a chain on a grid, and by linearising between clouds.

mod cells;
mod grid;
mod linearised;

pub use grid::{GridBridge, GridChain};
pub use linearised::LinearisedBridge;
