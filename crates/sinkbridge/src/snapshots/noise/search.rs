//! The values of a setting that held-out snapshots allow.

use std::collections::VecDeque;
use std::fmt;

use crate::Error;

/// The ratio of neighbouring values that are tried. Scores change little over a smaller one, and a bound is interpolated.
const STEP: f64 = 4.0;
/// The search goes at most this many steps either way, which is a factor of 256.
const MOST_STEPS: i32 = 4;
/// A score may exceed the best by this share of the sampling noise, and count as no worse. It is well under 1, because all
/// candidates are scored on the same samples.
const NOISE_ALLOWANCE: f64 = 0.2;
/// A score may also exceed the best by this share of it, which matters where no candidate predicts well.
const RELATIVE_ALLOWANCE: f64 = 0.02;

/// What held-out snapshots say of a setting.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Estimate {
    /// The chosen value, as a multiple of the usual one. It is 1 unless the snapshots speak against that.
    pub factor: f64,
    /// The least and the greatest such multiple that predict them as well as any other. An end is 0 or +∞ if the search
    /// found no bound there, so that the data do not decide that side.
    pub range: [f64; 2],
}

impl Estimate {
    /// Whether the snapshots bound the setting on both sides.
    pub fn is_decided(&self) -> bool {
        self.range[0] > 0.0 && self.range[1].is_finite()
    }
}

impl fmt::Display for Estimate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { factor, range: [least, most] } = self;
        write!(f, "{factor:.2} times the usual; held-out times ")?;
        match (*least > 0.0, most.is_finite()) {
            (true, true) => write!(f, "allow {least:.2} to {most:.2}"),
            (false, true) => write!(f, "allow up to {most:.2}, and set no lower bound"),
            (true, false) => write!(f, "ask for {least:.2} or more, and set no upper bound"),
            (false, false) => write!(f, "do not decide it"),
        }
    }
}

/// By how much a score may exceed the `best` and count as no worse. Scores are in units of their sampling noise.
fn allowance(best: f64) -> f64 {
    NOISE_ALLOWANCE + RELATIVE_ALLOWANCE * best
}

/// Where a setting goes if the snapshots speak against its usual value.
#[derive(Clone, Copy)]
pub(super) enum Fallback {
    /// To the nearest value that they allow.
    Nearest,
    /// To the value with the best score.
    Best,
}

/// The estimate for a setting whose multiples have this `score`, of which less is better.
pub(super) fn estimate(
    fallback: Fallback,
    mut score: impl FnMut(f64) -> Result<f64, Error>,
) -> Result<Estimate, Error> {
    let mut scored = |step: i32| Ok::<_, Error>((step, score(STEP.powi(step))?));
    let mut tried = VecDeque::from([scored(-1)?, scored(0)?]);
    let least = |tried: &VecDeque<(i32, f64)>| {
        tried.iter().map(|&(_, score)| score).fold(f64::INFINITY, f64::min)
    };
    // The search goes upwards until it finds a bound.
    while let Some(&(step, last)) = tried.back()
        && step < MOST_STEPS
        && last <= least(&tried) + allowance(least(&tried))
    {
        tried.push_back(scored(step + 1)?);
    }
    // Downwards the solves are slow and the scores level off, so it goes on only while they clearly improve.
    while let [(step, first), (_, second)] = [tried[0], tried[1]]
        && step > -MOST_STEPS
        && first + allowance(first) < second
    {
        tried.push_front(scored(step - 1)?);
    }

    let (best, tried) = (least(&tried), Vec::from(tried));
    let at_best = tried.iter().position(|&(_, score)| score == best).unwrap_or(0);
    let range = [
        crossing(tried[..=at_best].iter().rev().copied(), best).unwrap_or(0.0),
        crossing(tried[at_best..].iter().copied(), best).unwrap_or(f64::INFINITY),
    ];
    let nearest = range[0].max(1.0).min(range[1]);
    let factor = match fallback {
        Fallback::Best if nearest != 1.0 => STEP.powi(tried[at_best].0),
        _ => nearest,
    };
    Ok(Estimate { factor, range })
}

/// The factor at which the scores of these steps, which lead away from the `best`, first pass its allowance. A score
/// rises about quadratically, so the root of its excess is interpolated.
fn crossing(steps: impl Iterator<Item = (i32, f64)>, best: f64) -> Option<f64> {
    let excess =
        |(step, score): (i32, f64)| (f64::from(step), ((score - best) / allowance(best)).sqrt());
    let steps = Vec::from_iter(steps.map(excess));
    let &[(inner, below), (outer, above)] = steps.array_windows().find(|[_, next]| next.1 > 1.0)?;
    Some(STEP.powf(inner + (outer - inner) * (1.0 - below) / (above - below)))
}
