//! The stored forms of Riccati maps and solutions. What is read back computes on one thread.

use faer::{Mat, Par};
use sinkbridge_stored::{Matrix, stored};

use crate::{GeneralMap, RiccatiMap, RiccatiSolution, Time};

stored! {
    RiccatiSolution = |solution| {
        x: Matrix = solution.matrix(),
        gain: Matrix = solution.gain(),
        closed_loop: Matrix = solution.closed_loop(),
        residual: f64 = solution.residual(),
        discrete: bool = solution.time() == Time::Discrete,
    } => {
        let time = if discrete { Time::Discrete } else { Time::Continuous };
        // With no inputs, the gain has no row to show its width.
        let gain = if gain.0.nrows() == 0 { Mat::zeros(0, x.0.ncols()) } else { gain.0 };
        Self::from_parts(x.0, gain, closed_loop.0, residual, time, Par::Seq)?
    };

    RiccatiMap = |map| {
        basis: Matrix = map.basis(),
        singular_values: Vec<f64> = Vec::from_iter(map.modes().iter().map(|mode| mode.singular_value())),
    } => Self::from_singular_values(basis.0.as_ref(), &singular_values, Par::Seq)?;

    // A power is stored as its base and its number of steps, since its rounded coefficients can describe it poorly.
    GeneralMap = |map| {
        a: Matrix = map.as_power().0.transition(),
        s: Matrix = map.as_power().0.information(),
        r: Matrix = map.as_power().0.noise(),
        steps: u64 = map.as_power().1,
        rounded: bool = map.is_rounded(),
    } => {
        let base = Self::new(a.0.as_ref(), s.0.as_ref(), r.0.as_ref(), Par::Seq)?;
        let base = if rounded { base.rounded() } else { base };
        if steps == 1 { base } else { base.power(steps)? }
    };
}
