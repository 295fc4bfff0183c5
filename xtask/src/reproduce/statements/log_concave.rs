use anyhow::{Context, Result};
use sinkbridge::faer::Par;
use sinkbridge::gaussian::{Bridge, CovarianceBounds, LogConcave};
use sinkbridge::kernels::{FiniteMeasure, MarkovKernel, Measure};
use sinkbridge_golden::models::centred;

use super::{Lab, Statement, claim};
use crate::reproduce::problems::{Concave, Finite, cases};

pub(super) const ALL: &[Statement] = &[
    claim(
        "L1",
        "The curvature of each kernel comes from the covariance of the one before",
        curvature,
    ),
    claim("L2", "So conditional covariances lie between two Riccati sequences", sandwich),
    claim("L3", "And the entropy to the bridge falls geometrically", decay),
    claim(
        "L4",
        "A change of the source moves the bridge by at most a constant times its entropy",
        stability,
    ),
];

fn curvature(lab: &mut Lab) -> Result<()> {
    let example = Concave::new()?;
    let (spacing, scaled_gain) = (example.grid[1] - example.grid[0], Concave::VARIANCE.recip());
    let bend = |logs: &dyn Fn(usize) -> f64, state: usize| {
        (2.0 * logs(state) - logs(state - 1) - logs(state + 1)) / spacing.powi(2)
    };
    for [now, next] in example.finite.steps(5)?.array_windows() {
        let [means, variances] = example.moments(&now.kernel)?;
        for state in example.inner() {
            let want = bend(&|x| now.fitted_marginal.log_probabilities()[x], state)
                + scaled_gain.powi(2) * variances[state];
            lab.equal(
                "the Hessian is ∇²U + χ'Cχ, by differences",
                bend(&|x| next.kernel.log_probabilities()[(300, x)], state),
                want,
                1e-4,
            );
            lab.equal(
                "the mean has the Jacobian Cχ",
                (means[state + 1] - means[state - 1]) / (2.0 * spacing),
                variances[state] * scaled_gain,
                1e-4,
            );
        }
    }
    Ok(())
}

fn sandwich(lab: &mut Lab) -> Result<()> {
    let sandwiches = Concave::new()?.sandwiches(13)?;
    for &[lower, least, most, upper] in &sandwiches {
        lab.at_most("τ⁻_n ≤ C_n", lower, least, 1e-12);
        lab.at_most("C_n ≤ τ⁺_n", most, upper, 1e-12);
    }
    lab.vectors(
        "at step 12: 0.250 ≤ [0.281, 0.443] ≤ 0.500",
        &sandwiches[12],
        &[0.250, 0.281, 0.443, 0.500],
        2e-3,
    );
    for mut random in cases(200) {
        let (d, e) = (random.size(1, 5), random.size(1, 5));
        let reference = random.kernel(d, e, 1.0);
        let [source, target] = [d, e].map(|size| {
            let lower = random.covariance(size, 1.0);
            [centred(lower.clone()), centred(lower + random.covariance(size, 1.0))]
        });
        let [from, to] = [&source, &target].map(|[lower, upper]| CovarianceBounds {
            lower: lower.covariance().clone(),
            upper: upper.covariance().clone(),
        });
        let theory = LogConcave::new(from, to, reference.clone())?;
        let (sixth, limit) =
            (theory.envelopes().nth(6).context("an envelope")??, theory.bridge_envelope()?);
        for (side, at_six, in_limit) in
            [(0, sixth.lower, limit.lower), (1, sixth.upper, limit.upper)]
        {
            let bridge = Bridge::new(&source[1 - side], &target[side], &reference, Par::Seq)?;
            lab.matrices(
                "the bounds are Gaussian iterates, crossed",
                at_six.matrix(),
                bridge.iterate(6)?.noise().matrix(),
                1e-12,
            );
            lab.matrices(
                "and so are their limits",
                in_limit.matrix(),
                bridge.iterate(1 << 40)?.noise().matrix(),
                1e-12,
            );
        }
    }
    Ok(())
}

fn decay(lab: &mut Lab) -> Result<()> {
    let Concave { finite, theory, .. } = Concave::new()?;
    let (bridge, first, rate) = (finite.bridge()?, finite.entropy()?, theory.entropy_rate()?);
    lab.equal("γ = 4 in the example of L2", rate, 0.8, 1e-14);
    for step in finite.steps(13)?.iter().skip(2).step_by(2) {
        lab.at_most(
            "h_2n ≤ (1 + 1/γ)⁻ⁿ h₀",
            step.bridge_entropy(&bridge)?,
            first * rate.powi(step.step as i32 / 2),
            0.0,
        );
    }
    Ok(())
}

fn stability(lab: &mut Lab) -> Result<()> {
    let Concave { grid, finite: Finite { kernel, source, .. }, theory } = Concave::new()?;
    lab.equal("the constant is 2 in the example of L2", theory.stability_constant()?, 2.0, 1e-14);
    for (centre, sharpness) in [(1.0, 1.0), (-2.0, 0.5), (0.3, 5.0)] {
        let other = FiniteMeasure::from_log_weights(&Vec::from_iter(
            grid.iter().map(|x| -sharpness * (x - centre).powi(2)),
        ))?;
        let target = kernel.transport(&other)?;
        let ends = target.relative_entropy(&kernel.transport(&source)?)?;
        let entropy =
            Finite { kernel: kernel.clone(), source: source.clone(), target }.entropy()?;
        lab.at_most("H(νK | μK) ≤ H(P^ν | μ×K)", ends, entropy, 0.0);
        lab.at_most(
            "H(P^ν | μ×K) ≤ c·H(ν | μ)",
            entropy,
            theory.stability_constant()? * other.relative_entropy(&source)?,
            0.0,
        );
    }
    Ok(())
}
