//! The passes of the finite solver on a GPU, through Vulkan or Metal.
//!
//! This crate is one more [geometry](sinkhorn::Geometry), so the driver and its check are those of the CPU. Open a
//! [`Gpu`], and put the costs on it.
//!
//! ```no_run
//! use sinkbridge_gpu::Gpu;
//! use sinkbridge_gpu::sinkhorn::{Marginals, Options, PointClouds, faer, solve};
//!
//! let device = Gpu::open(None)?.into();
//! let (x, y) = (faer::mat![[0.0], [1.0]], faer::mat![[2.0], [4.0]]);
//! let costs = PointClouds::new(&x, &y)?.on(&device);
//! let solution = solve(&costs, &Marginals::uniform(2, 2)?, &Options::default())?;
//! println!("{} on {}", solution.transport_cost(), device.name());
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! Iterations take their costs in `f32`. Checks, products and gradients are in `f64`, on the device if it has that type,
//! and else on the CPU.
//!
//! The modules follow the way of the data: `adapter` opens a device, `resident` puts the costs there, `sweep` sums over
//! them with the `shaders`, and `geometry` turns those sums into passes. `context` holds the calls of wgpu.

mod adapter;
mod context;
mod error;
mod geometry;
mod resident;
mod shaders;
mod sweep;

pub use adapter::Gpu;
pub use error::Error;
pub use sinkbridge_sinkhorn as sinkhorn;
