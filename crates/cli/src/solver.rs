//! The flags of the finite solver, and its progress bar.

use std::ops::ControlFlow;

use anyhow::Result;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use sinkbridge::sinkhorn::{Device, Options, Progress, Solution};
use sinkbridge::{BridgeOptions, LegCosts};

use crate::output::{Line, error_beside, figure};

#[derive(clap::Args)]
pub(crate) struct Flags {
    /// The regularisation, in units of cost; 0 gives exact transport [default: 0.05 × a robust spread of the costs; between snapshots, it follows from the noise]
    #[arg(long, value_name = "E")]
    pub(crate) epsilon: Option<f64>,
    /// The bound on the L1 error of the two marginals
    #[arg(long, value_name = "T", default_value_t = Options::default().tolerance)]
    pub(crate) tol: f64,
    /// The most iterations to make
    #[arg(long, value_name = "N", default_value_t = Options::default().max_iterations)]
    max_iter: usize,
    /// The most bytes to spend on a stored kernel; a larger one is computed in each iteration [default: a quarter of the machine's memory, or 1 GiB if that is more]
    #[arg(long, value_name = "BYTES")]
    pub(crate) memory: Option<usize>,
    /// Where to solve: cpu, gpu, or gpu: and the index or the name of an adapter
    #[arg(long, value_name = "DEVICE", default_value = "cpu", value_parser = sinkbridge::device)]
    pub(crate) device: Device,
}

impl Flags {
    pub(crate) fn options(&self) -> Options {
        Options {
            epsilon: self.epsilon,
            tolerance: self.tol,
            max_iterations: self.max_iter,
            memory: self.memory.unwrap_or(Options::default().memory),
            start: None,
        }
    }

    pub(crate) fn bridge_options(&self) -> BridgeOptions {
        BridgeOptions {
            solver: self.options(),
            device: self.device.clone(),
            ..BridgeOptions::default()
        }
    }

    /// The line of a summary that names the adapter. It is empty for the CPU, and so is not shown.
    pub(crate) fn device_line(&self) -> Line {
        ("device", if self.device.is_cpu() { "" } else { self.device.name() }.into())
    }
}

/// An observer that shows a progress bar for this many `solves` to this `tolerance`. It is called with the index of each solve, and
/// clears the bar when it is dropped.
pub(crate) fn bar(
    solves: usize,
    tolerance: f64,
) -> Result<impl Fn(usize, &Progress) -> ControlFlow<()>> {
    /// The steps of the bar for each solve, which are finer than a terminal can show.
    const LENGTH: u64 = 1000;

    let style = ProgressStyle::with_template("{elapsed:>4} {bar:24} {wide_msg}")?;
    let bar = ProgressBar::new(LENGTH * solves as u64)
        .with_style(style)
        .with_finish(ProgressFinish::AndClear);
    Ok(move |solve: usize, progress: &Progress| {
        let Progress { iterations, marginal_error, stage_epsilon, .. } = *progress;
        // The bar is the share of the digits that the tolerance asks for, at the final ε.
        let last_stage = stage_epsilon == progress.epsilon;
        let digits = if last_stage { marginal_error.log(tolerance).min(1.0) } else { 0.0 };
        let position = LENGTH * solve as u64 + (digits * LENGTH as f64) as u64;
        bar.set_position(position.max(bar.position()));
        bar.set_message(format!(
            "iteration {iterations}, ε {stage_epsilon:.2e}, error {marginal_error:.1e}"
        ));
        ControlFlow::Continue(())
    })
}

/// The figures of one solve.
#[derive(serde::Serialize)]
pub(crate) struct Figures {
    /// Between two snapshots, the name of the cost in whose units the figures are.
    #[serde(skip_serializing_if = "Option::is_none")]
    cost_name: Option<&'static str>,
    device: String,
    epsilon: f64,
    value: f64,
    transport_cost: f64,
    pub(crate) marginal_error: f64,
    pub(crate) iterations: usize,
    /// The sum of the plan.
    mass: f64,
    /// The penalties in units of cost. JSON has null for a side that is exact.
    unbalanced: [f64; 2],
}

impl Figures {
    /// The figures of each leg of a `course`.
    pub(crate) fn of_legs(course: &sinkbridge::TimeCourse, flags: &Flags) -> Result<Vec<Self>> {
        let legs = course.times().iter().zip(course.legs());
        legs.map(|(&time, (_, solution))| {
            Ok(Self::new(solution, Some(course.leg_costs(time)?), flags))
        })
        .collect()
    }

    /// The figures of a `solution` that was found with these `flags`. It has `leg_costs` if it couples two snapshots.
    pub(crate) fn new(solution: &Solution, leg_costs: Option<&LegCosts>, flags: &Flags) -> Self {
        Self {
            cost_name: leg_costs.map(LegCosts::name),
            device: flags.device.name().into(),
            epsilon: solution.epsilon(),
            value: solution.value(),
            transport_cost: solution.transport_cost(),
            marginal_error: solution.marginal_error(),
            iterations: solution.iterations(),
            mass: solution.mass(),
            unbalanced: [solution.penalty().source, solution.penalty().target],
        }
    }

    /// The penalties and the mass in words, unless both sides are exact.
    pub(crate) fn imbalance(&self) -> Option<String> {
        let ([source, target], mass) = (self.unbalanced.map(figure), figure(self.mass));
        (self.unbalanced != [f64::INFINITY; 2])
            .then(|| format!("{source}, {target}; the plan has the mass {mass}"))
    }

    /// The summary of a solve with these `flags`.
    pub(crate) fn summary(&self, flags: &Flags) -> Vec<Line> {
        let origin = if flags.epsilon.is_some() { "" } else { " (default)" };
        vec![
            flags.device_line(),
            ("epsilon", figure(self.epsilon) + origin),
            ("unbalanced", self.imbalance().unwrap_or_default()),
            ("transport cost", figure(self.transport_cost)),
            ("value", figure(self.value)),
            ("marginal error", error_beside(self.marginal_error, flags.tol)),
        ]
    }
}
