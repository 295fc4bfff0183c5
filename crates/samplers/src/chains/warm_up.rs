//! The warm-up: windows of draws, from which the oracle learns, until one of them mixes well.

use faer::Mat;

use super::Mixing;
use super::runner::Runner;
use crate::{Error, Oracle};

/// The draws of all chains in a window. This many tell the share of effective draws to about a fifth.
const WINDOW: usize = 600;
/// The least draws of each chain in a window, so that its halves can show an autocorrelation.
pub(super) const LEAST_WINDOW: usize = 40;
/// The most windows. The loops of a draw double ten times at most, and the rest leave room for refits.
const MOST_WINDOWS: usize = 30;
/// The loops of all chains between two changes of the step. They give a rate of acceptance to about 0.1.
const ROUND: usize = 32;
/// No more loops are put into a draw once it takes this many evaluations, as many as the deepest
/// tree of Stan has.
const MOST_EVALUATIONS: f64 = 1024.0;
/// After this many poor windows at the cost of [`MOST_EVALUATIONS`], more will not help.
const FUTILE_WINDOWS: usize = 2;

struct Window<S> {
    /// The states of each chain in turn.
    visited: Vec<S>,
    /// The share of the draws that are effective.
    share: f64,
    /// The evaluations for each draw.
    cost: f64,
}

/// The loops to make for each draw.
pub(super) struct Pace {
    pub(super) loops: usize,
    is_final: bool,
}

impl Pace {
    /// Multiplies the loops by `factor`, if a draw of this `cost` allows it and there is hope.
    pub(super) fn slow_down(&mut self, factor: f64, cost: f64) -> bool {
        self.is_final |= factor * cost.max(self.loops as f64) > MOST_EVALUATIONS;
        self.loops = (factor * self.loops as f64) as usize;
        !self.is_final
    }
}

/// Tunes the oracle, and finds the pace.
pub(super) fn warm_up<O: Oracle>(runner: &mut Runner<'_, '_, O>) -> Result<Pace, Error> {
    let (chains, dimension) = (runner.states.len(), runner.states[0].as_ref().len());
    let length = (WINDOW.max(4 * dimension) / chains).max(LEAST_WINDOW);
    let mut last = window(runner, length / 2, 1)?;
    let (mut loops, mut futile, mut lowered) = (1, 0, false);
    for index in 1..MOST_WINDOWS {
        runner.oracle.refit(&last.visited, &mut runner.states)?;
        last = window(runner, length, loops)?;
        // Where effective draws are dear, fewer of them will do.
        let wanted = (4.0 * (last.share / last.cost).sqrt()).clamp(0.15, 0.4);
        if last.share >= 0.7 * wanted {
            // An early, poor fit may have asked for more loops than the present one needs.
            if loops == 1 || last.share < 1.5 * wanted || lowered {
                break;
            }
            (loops, lowered) = (loops.div_ceil(2), loops <= 2);
        } else if 2.0 * last.cost > MOST_EVALUATIONS {
            futile += 1;
            if futile > FUTILE_WINDOWS {
                // Chains that stay apart will fail, and need not take long about it.
                let apart = last.share * (length as f64) < 3.0;
                let loops = if apart { loops.div_ceil(16) } else { loops };
                return Ok(Pace { loops, is_final: true });
            }
        } else if index > 1 {
            loops *= 2;
        }
    }
    Ok(Pace { loops, is_final: false })
}

fn window<O: Oracle>(
    runner: &mut Runner<'_, '_, O>,
    length: usize,
    loops_per_draw: usize,
) -> Result<Window<O::State>, Error> {
    let (chains, before) = (runner.states.len(), runner.evaluations());
    let (mut records, all) = (vec![Vec::new(); chains], length * loops_per_draw);
    let round = ROUND.div_ceil(chains);
    for (index, done) in (0..all).step_by(round).enumerate() {
        let effort =
            runner.round(round.min(all - done), &mut records, |_, record, at, state| {
                if (done + at + 1).is_multiple_of(loops_per_draw) {
                    record.push(state.clone());
                }
            })?;
        runner.oracle.tune(effort, (3.0 / (index + 1) as f64).powf(0.75).min(1.0));
        runner.report()?;
    }
    let visited = records.concat();
    let draws =
        Mat::from_fn(visited.len(), visited[0].as_ref().len(), |i, k| visited[i].as_ref()[k]);
    let count = visited.len() as f64;
    let share = Mixing::with_spreads(draws.as_ref(), chains, true).least_effective_size() / count;
    // An oracle that counts no evaluations still spends something on a loop.
    let cost = ((runner.evaluations() - before) as f64 / count).max(loops_per_draw as f64);
    Ok(Window { visited, share, cost })
}
