//! The comparison of candidates for the noise.

use pyo3::prelude::*;
use sinkbridge::{Error, Misfit, NoiseCandidates, NoiseChoice, Trial};

use super::snapshots::Snapshots;
use crate::errors::Exception;
use crate::inputs::arguments::{Any, generator};

/// The fields of the package's `Trial`, with each `Misfit` as its energy and its variance.
type Scores = (Vec<[f64; 2]>, Vec<[f64; 2]>, [f64; 2], [f64; 2]);

/// The shape and the factor of each candidate.
type Candidates = Vec<(&'static str, f64)>;

/// Returns the candidates, the index of the best, and their scores: first the mean, then those at each inner time.
#[pyfunction]
pub(crate) fn choose_noise(
    py: Python<'_>,
    given: Snapshots<'_>,
    shapes: Option<Vec<String>>,
    factors: Option<Vec<f64>>,
    seed: Option<Any<'_, '_>>,
) -> PyResult<(Candidates, usize, Vec<Scores>)> {
    let shapes = shapes.map(|names| names.iter().map(|name| name.parse()).collect());
    let noises = NoiseCandidates::new(shapes.transpose().map_err(Error::into_python)?, factors);
    let (candidates, mut rng) = (noises.options(&given.options()?), generator(seed)?);
    let NoiseChoice { best, mean, trials } = given.run(py, |snapshots, observer| {
        sinkbridge::choose_noise_observed(snapshots, &candidates, &mut rng, observer)
    })?;
    let pair = |score: &Misfit| [score.energy, score.variance];
    let scores = |trial: &Trial| {
        let [paths, interpolations] =
            [&trial.paths, &trial.interpolations].map(|scores| scores.iter().map(pair).collect());
        (paths, interpolations, pair(&trial.independent), pair(&trial.nearest))
    };
    let names = noises.pairs().iter().map(|(shape, factor)| (shape.name(), *factor)).collect();
    Ok((names, best, [&mean].into_iter().chain(&trials).map(scores).collect()))
}
