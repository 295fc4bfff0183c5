//! Comparing candidates for the noise, by leaving out one time at a time.

use std::ops::ControlFlow;

use rand::rngs::ChaCha8Rng;
use rand::{Rng, RngExt, SeedableRng};

use super::misfit::{DRAWS, Judge, Misfit};
use crate::kernels::Error as InputError;
use crate::sinkhorn::{Progress, Totals};
use crate::{BridgeOptions, Error, Snapshot, bridge_snapshots_observed};

/// What [`choose_noise`] found.
#[derive(Clone, Debug, PartialEq)]
pub struct NoiseChoice {
    /// The index of the candidate whose paths have the least mean energy distance.
    pub best: usize,
    /// The mean of the trials.
    pub mean: Trial,
    /// A trial for each snapshot but the first and the last.
    pub trials: Vec<Trial>,
}

/// The predictions of one snapshot from its two neighbours, or the mean of several such.
#[derive(Clone, Debug, PartialEq)]
pub struct Trial {
    /// For each candidate, the misfit of its paths.
    pub paths: Vec<Misfit>,
    /// For each candidate, the misfit of its interpolation without the pinned noise.
    pub interpolations: Vec<Misfit>,
    /// The misfit of independent pairs, joined with or without the noise of any candidate, whichever is best.
    pub independent: Misfit,
    /// The misfit of the neighbour that is nearer in time, or the better of the two.
    pub nearest: Misfit,
}

impl Trial {
    /// The mean of `trials` with the same candidates.
    fn mean(trials: &[Self]) -> Self {
        let mean = |read: &dyn Fn(&Self) -> Option<Misfit>| {
            let count = trials.len() as f64;
            trials.iter().filter_map(read).fold(Misfit::default(), |sum, misfit| Misfit {
                energy: sum.energy + misfit.energy / count,
                variance: sum.variance + misfit.variance / count,
            })
        };
        let candidates = || 0..trials.first().map_or(0, |trial| trial.paths.len());
        Self {
            paths: candidates().map(|k| mean(&|trial| trial.paths.get(k).copied())).collect(),
            interpolations: candidates()
                .map(|k| mean(&|trial| trial.interpolations.get(k).copied()))
                .collect(),
            independent: mean(&|trial| Some(trial.independent)),
            nearest: mean(&|trial| Some(trial.nearest)),
        }
    }
}

/// For each snapshot but the first and the last, bridges its two neighbours with each of `candidates`, and scores 4,000
/// draws at its time. A candidate has the noise that it would give the whole course.
/// [`NoiseCandidates`](crate::NoiseCandidates) lists the usual ones.
///
/// Fails with fewer than three snapshots or no candidate, or as [`bridge_snapshots`](crate::bridge_snapshots) does.
pub fn choose_noise<R: Rng + ?Sized>(
    snapshots: &[Snapshot<'_>],
    candidates: &[BridgeOptions],
    rng: &mut R,
) -> Result<NoiseChoice, Error> {
    choose_noise_observed(snapshots, candidates, rng, |_, _| ControlFlow::Continue(()))
}

/// As [`choose_noise`], calling `observer` with the number of bridges made so far after each iteration. It cancels by
/// returning `Break`.
pub fn choose_noise_observed<R: Rng + ?Sized>(
    snapshots: &[Snapshot<'_>],
    candidates: &[BridgeOptions],
    rng: &mut R,
    mut observer: impl FnMut(usize, &Progress) -> ControlFlow<()>,
) -> Result<NoiseChoice, Error> {
    if snapshots.len() < 3 {
        return Err(Error::NothingToHoldOut);
    }
    if candidates.is_empty() {
        return Err(InputError::Empty { argument: "the candidates" }.into());
    }
    let settled = |options: &BridgeOptions| {
        let whole = BridgeOptions { totals: Totals::Normalize, ..options.clone() };
        Ok(options.with_reference(whole.reference_for(snapshots)?))
    };
    let candidates = candidates.iter().map(settled).collect::<Result<Vec<_>, Error>>()?;
    let mut trials = Vec::new();
    for &[before, unseen, after] in snapshots.array_windows() {
        let (judge, seed) = (Judge::new(unseen)?, rng.random());
        let gaps = [unseen.time - before.time, after.time - unseen.time];
        let nearer = [before, after]
            .into_iter()
            .zip(gaps)
            .filter(|(_, gap)| *gap <= gaps[0].min(gaps[1]) * (1.0 + 1e-9));
        let nearest = nearer
            .map(|(end, _)| judge.score(end.points, end.weights))
            .collect::<Result<_, _>>()?;
        let (mut paths, mut interpolations, mut independent) = (Vec::new(), Vec::new(), Vec::new());
        for (index, options) in candidates.iter().enumerate() {
            let done = trials.len() * candidates.len() + index;
            let bridge = bridge_snapshots_observed(&[before, after], options, |_, state| {
                observer(done, state)
            })?;
            // Each candidate gets the same draws, so that chance moves them alike.
            let (time, rng) = ([unseen.time], || ChaCha8Rng::from_seed(seed));
            paths.push(judge.score_paths(&bridge.sample_paths(&time, DRAWS, &mut rng())?)?);
            interpolations.push(judge.score_paths(&bridge.interpolate(
                &time,
                DRAWS,
                &mut rng(),
            )?)?);
            independent.extend(judge.score_independent(
                &bridge,
                [before, after],
                index == 0,
                &mut rng(),
            )?);
        }
        trials.push(Trial {
            paths,
            interpolations,
            independent: least(independent),
            nearest: least(nearest),
        });
    }
    let mean = Trial::mean(&trials);
    let energy = |candidate: &usize| mean.paths[*candidate].energy;
    let best = (0..candidates.len()).min_by(|x, y| energy(x).total_cmp(&energy(y))).unwrap_or(0);
    Ok(NoiseChoice { best, mean, trials })
}

fn least(scores: Vec<Misfit>) -> Misfit {
    scores.into_iter().min_by(|x, y| x.energy.total_cmp(&y.energy)).unwrap_or_default()
}
