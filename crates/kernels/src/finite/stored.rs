//! The stored forms of the finite laws and kernels. A constructor checks the logarithms, which then keep their bits.

use sinkbridge_stored::{Matrix, Vector, stored};

use super::{FiniteJoint, FiniteKernel, FiniteMeasure};

stored! {
    FiniteMeasure = |measure| {
        log_probabilities: Vector = &measure.logs,
    } => {
        let measure = Self { logs: log_probabilities.0 };
        Self::new(&measure.probabilities())?;
        measure
    };

    FiniteJoint = |joint| {
        log_probabilities: Matrix = joint.log_probabilities(),
    } => {
        let joint = Self { logs: log_probabilities.0 };
        Self::new(joint.probabilities().as_ref())?;
        joint
    };

    FiniteKernel = |kernel| {
        log_probabilities: Matrix = kernel.log_probabilities(),
    } => {
        let logs = log_probabilities.0;
        Self::new(logs.map(|log| log.exp()).as_ref())?;
        Self::from_fn(logs.nrows(), logs.ncols(), |i, j| logs[(i, j)])?
    };
}
