//! Moving all chains on in rounds, between which the caller can look, tune or cancel.

use faer::MatRef;
use rand::rngs::ChaCha8Rng;
use rand::{Rng, RngExt, SeedableRng};
use rayon::prelude::*;
use sinkbridge_kernels::Error as InputError;

use super::{ChainOptions, ChainProgress};
use crate::{Effort, Error, Oracle};

/// About so many evaluations of each chain make a round once the warm-up is over. That hides
/// the cost of a round, and still lets the observer look often.
const ROUND_EVALUATIONS: u64 = 256;

/// A chain beyond this is on its way to infinity, where overflow would pass for the edge of a support.
const FURTHEST: f64 = 1e100;

/// The draws of each chain in turn.
pub(super) struct Sample {
    pub(super) values: Vec<f64>,
    /// The strain of each draw. It is empty if the oracle gives none.
    pub(super) strains: Vec<f64>,
    pub(super) effort: Effort,
}

pub(super) struct Runner<'a, 'o, O: Oracle> {
    pub(super) oracle: &'a mut O,
    pub(super) states: Vec<O::State>,
    streams: Vec<ChaCha8Rng>,
    options: ChainOptions<'o>,
    progress: ChainProgress,
}

impl<'a, 'o, O: Oracle> Runner<'a, 'o, O> {
    pub(super) fn new<R: Rng + ?Sized>(
        oracle: &'a mut O,
        starts: MatRef<'_, f64>,
        options: ChainOptions<'o>,
        rng: &mut R,
    ) -> Result<Self, Error> {
        let seed = rng.random();
        let stream = |index| {
            let mut rng = ChaCha8Rng::from_seed(seed);
            rng.set_stream(index);
            rng
        };
        let streams = (0..options.chains as u64).map(stream).collect();
        let progress = ChainProgress { draws: 0, evaluations: oracle.first_evaluations() };
        let mut runner = Self { oracle, states: Vec::new(), streams, options, progress };
        runner.start(starts)?;
        Ok(runner)
    }

    /// Puts the chains at the rows of `starts`, in turn.
    pub(super) fn start(&mut self, starts: MatRef<'_, f64>) -> Result<(), Error> {
        let points = starts.row_iter().map(|row| Vec::from_iter(row.iter().copied()));
        let states: Vec<_> =
            points.map(|point| self.oracle.start(&point)).collect::<Result<_, _>>()?;
        self.states = states.into_iter().cycle().take(self.options.chains).collect();
        self.progress.evaluations += starts.nrows() as u64;
        Ok(())
    }

    pub(super) fn evaluations(&self) -> u64 {
        self.progress.evaluations
    }

    /// Makes `loops` loops of each chain, and gives the state after each to `keep`, with the oracle,
    /// the chain's entry of `records` and the number of the loop.
    pub(super) fn round<T: Send>(
        &mut self,
        loops: usize,
        records: &mut [T],
        keep: impl Fn(&O, &mut T, usize, &O::State) + Sync,
    ) -> Result<Effort, Error> {
        let oracle = &*self.oracle;
        let advance = |((state, rng), record): ((&mut O::State, &mut ChaCha8Rng), &mut T)| {
            let mut effort = Effort::default();
            for index in 0..loops {
                effort += oracle.advance(state, rng)?;
                keep(oracle, record, index, state);
            }
            Ok(effort)
        };
        let chains = self.states.iter_mut().zip(&mut self.streams).zip(records);
        let efforts: Vec<Result<Effort, Error>> = if self.options.threaded {
            Vec::from_iter(chains).into_par_iter().map(advance).collect()
        } else {
            chains.map(advance).map(|effort| effort.map(Ok)).collect::<Result<_, _>>()?
        };
        let mut total = Effort::default();
        for effort in efforts {
            total += effort?;
        }
        self.progress.evaluations += total.evaluations;
        if let Some(state) =
            self.states.iter().find(|state| state.as_ref().iter().any(|x| x.abs() > FURTHEST))
        {
            return Err(Error::Escaped { point: state.as_ref().to_vec() });
        }
        Ok(total)
    }

    pub(super) fn report(&mut self) -> Result<(), Error> {
        let observer = self.options.observer.as_mut();
        let stop = observer.is_some_and(|observe| observe(&self.progress).is_break());
        if stop { Err(Error::Cancelled) } else { Ok(()) }
    }

    /// Makes so many `draws` of each chain.
    pub(super) fn sample(&mut self, draws: usize, loops_per_draw: usize) -> Result<Sample, Error> {
        let (chains, dimension) = (self.states.len(), self.states[0].as_ref().len());
        let mut values = InputError::reserve("the draws", (chains * draws * dimension) as u128)?;
        values.resize(chains * draws * dimension, 0.0);
        let mut records: Vec<(&mut [f64], Vec<f64>)> =
            values.chunks_mut(draws * dimension).map(|values| (values, Vec::new())).collect();
        let (mut total, mut done, all) =
            (Effort::default(), 0, draws.saturating_mul(loops_per_draw));
        while done < all {
            let per_loop = total.evaluations.div_ceil((chains * done).max(1) as u64);
            let loops = (ROUND_EVALUATIONS.checked_div(per_loop).unwrap_or(0) as usize)
                .clamp(1, all - done);
            total +=
                self.round(loops, &mut records, |oracle, (values, strains), index, state| {
                    if (done + index + 1).is_multiple_of(loops_per_draw) {
                        let draw = (done + index) / loops_per_draw;
                        let entries = values[draw * dimension..][..dimension].iter_mut();
                        entries.zip(state.as_ref()).for_each(|(entry, x)| *entry = *x);
                        strains.extend(oracle.strain(state));
                    }
                })?;
            done += loops;
            self.progress.draws = done / loops_per_draw;
            self.report()?;
        }
        let strains = records.into_iter().flat_map(|(_, strains)| strains).collect();
        Ok(Sample { values, strains, effort: total })
    }
}
