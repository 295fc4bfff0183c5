//! What can go wrong on a GPU.

/// Why a GPU cannot be opened, or cannot go on. During a solve it is the cause of an
/// [`Error::Geometry`](crate::sinkhorn::Error::Geometry), which has the last state.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The machine has no adapter at all.
    #[error("no GPU was found; it needs a driver for Vulkan, or Metal on macOS")]
    NoAdapter,
    /// No adapter has the index or the name that was asked for.
    #[error("no GPU has the index or the name {choice:?}; the adapters are {}", numbered(.adapters))]
    NoSuchAdapter {
        /// What was asked for.
        choice: String,
        /// The names of the adapters, by their indices.
        adapters: Vec<String>,
    },
    /// This process is a fork of one that had used a GPU. Drivers do not survive that.
    #[error(
        "a GPU cannot be used after a fork of a process that had used one; start the process by spawn instead"
    )]
    Forked,
    /// The memory of the device is full.
    #[error("the GPU has too little free memory for this problem")]
    OutOfMemory,
    /// The device was removed or reset, and must be opened again.
    #[error("the GPU was lost: {0}")]
    Lost(String),
    /// The device has no `f64`, and the problem needs it.
    #[error(
        "the costs are {ratio:.0e} times epsilon, which is too much for a GPU without float64; raise epsilon, or use the CPU"
    )]
    NeedsFloat64 {
        /// The size of the costs over ε.
        ratio: f64,
    },
    /// The device gave another sum than the CPU did for the same row.
    #[error("the GPU gave a wrong sum in float64, which is a fault of its driver; use the CPU")]
    WrongSum,
    /// The driver refused a call.
    #[error("the GPU failed: {0}")]
    Driver(String),
}

impl From<Error> for sinkbridge_sinkhorn::Error {
    fn from(error: Error) -> Self {
        Self::geometry(error)
    }
}

fn numbered(names: &[String]) -> String {
    Vec::from_iter(names.iter().enumerate().map(|(index, name)| format!("{index}: {name}")))
        .join("; ")
}
