//! Several chains of one oracle, side by side.

mod extremes;
mod mixing;
mod runner;
mod warm_up;

use std::fmt;
use std::ops::ControlFlow;

use extremes::Extremes;
use faer::MatRef;
use faer::mat::AsMatRef;
pub use mixing::Mixing;
pub(crate) use mixing::{LEAST_EFFECTIVE_SIZE, MOST_R_HAT};
use rand::Rng;
use runner::{Runner, Sample};
use sinkbridge_dense as dense;
use sinkbridge_kernels::{Error as InputError, memory};

use crate::{Effort, Error, Oracle};

/// A run with a smaller share of effective draws is made again, with more loops for each draw. This is half
/// of the least share that the warm-up aims at.
const POOR_SHARE: f64 = 0.08;

/// The draws that are dropped after the chains go back to their starts, which need not be typical points.
const SETTLING_DRAWS: usize = 100;

type Observer<'a> = dyn FnMut(&ChainProgress) -> ControlFlow<()> + Send + 'a;

/// The settings of a run. The sampler chooses its steps and the length of its warm-up by itself.
pub struct ChainOptions<'a> {
    /// The draws of each chain. The default is 1,000.
    pub draws: usize,
    /// The number of chains. The default is 4.
    pub chains: usize,
    /// Whether chains that have not mixed are an error, as they are by default.
    pub check: bool,
    /// Whether to use the current rayon pool, as by default, or only the calling thread.
    pub threaded: bool,
    /// The observer is called every few hundred evaluations, and cancels the run by returning `Break`.
    pub observer: Option<&'a mut Observer<'a>>,
}

impl fmt::Debug for ChainOptions<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ChainOptions")
            .field("draws", &self.draws)
            .field("chains", &self.chains)
            .field("check", &self.check)
            .field("threaded", &self.threaded)
            .finish_non_exhaustive()
    }
}

impl Default for ChainOptions<'_> {
    fn default() -> Self {
        Self { draws: 1000, chains: 4, check: true, threaded: true, observer: None }
    }
}

impl ChainOptions<'_> {
    pub(crate) fn check(&self, starts: MatRef<'_, f64>) -> Result<(), Error> {
        for (argument, count) in [("draws", self.draws), ("chains", self.chains)] {
            InputError::check_scalar(argument, count as f64, "at least 1", count > 0)?;
        }
        if starts.nrows() == 0 || starts.ncols() == 0 {
            return Err(InputError::Empty { argument: "start" }.into());
        }
        let (count, fits) = (starts.nrows() as f64, starts.nrows() <= self.chains);
        InputError::check_scalar(
            "the number of starts",
            count,
            "at most that of the chains",
            fits,
        )?;
        let rows = self.chains.saturating_mul(self.draws.max(warm_up::LEAST_WINDOW));
        // A state keeps a few numbers beside its point.
        memory::check_with_copies("the draws", &[rows, starts.ncols() + 4])?;
        Ok(dense::check_finite("start", starts)?)
    }
}

/// The state of a run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ChainProgress {
    /// The draws that each chain has kept so far. It is 0 throughout the warm-up, and starts again if the
    /// draws prove poor.
    pub draws: usize,
    /// The calls of the potential by all chains so far.
    pub evaluations: u64,
}

/// The draws of some chains, with their diagnostics.
#[derive(Clone, Debug, PartialEq)]
pub struct Chains {
    values: Vec<f64>,
    shape: [usize; 3],
    mixing: Mixing,
    pub(crate) extremes: Option<Extremes>,
    effort: Effort,
    evaluations: u64,
    loops_per_draw: usize,
}

impl Chains {
    /// The numbers of chains, of draws in each, and of coordinates.
    pub fn shape(&self) -> [usize; 3] {
        self.shape
    }

    /// The draws of each chain in turn, one in each row.
    pub fn pooled(&self) -> MatRef<'_, f64> {
        MatRef::from_row_major_slice(&self.values, self.shape[0] * self.shape[1], self.shape[2])
    }

    /// R̂ and the effective sample size of each coordinate.
    pub fn mixing(&self) -> &Mixing {
        &self.mixing
    }

    /// Whether the coordinates [have mixed](Mixing::is_mixed), and the draws of the greatest
    /// [strain](Oracle::strain) have an effective sample size of at least 100 too. If the target spans
    /// many scales, they need a fifth of the draws, up to 800.
    pub fn is_mixed(&self) -> bool {
        let passes = |extremes: Extremes| extremes.effective_size >= extremes.needed_size;
        self.mixing.is_mixed() && self.extremes.is_none_or(passes)
    }

    /// The worst effective sample size, of the coordinates and of the extreme draws.
    fn least_effective_size(&self) -> f64 {
        let extremes = self.extremes.map_or(f64::INFINITY, |extremes| extremes.effective_size);
        self.mixing.least_effective_size().min(extremes)
    }

    /// The share of the proposals after the warm-up that were accepted.
    pub fn acceptance_rate(&self) -> f64 {
        self.effort.accepted as f64 / self.effort.proposals as f64
    }

    /// The calls of the potential by all chains, with their warm-up.
    pub fn evaluations(&self) -> u64 {
        self.evaluations
    }

    /// The loops between two draws, which the warm-up chose.
    pub fn loops_per_draw(&self) -> usize {
        self.loops_per_draw
    }
}

/// Warms `oracle` up, freezes it, and draws. Each chain has its own stream of one seed from `rng`.
///
/// The chains take the rows of `starts` in turn. It fails as [`proximal`](crate::proximal) does.
pub fn run_chains<O: Oracle + Send, R: Rng + ?Sized>(
    oracle: &mut O,
    starts: impl AsMatRef<T = f64>,
    options: ChainOptions<'_>,
    rng: &mut R,
) -> Result<Chains, Error> {
    let starts = starts.as_mat_ref().as_dyn();
    options.check(starts)?;
    let ChainOptions { draws, chains, check, threaded, .. } = options;
    let (mut runner, dimension) = (Runner::new(oracle, starts, options, rng)?, starts.ncols());
    let mut run = move || {
        let mut pace = warm_up::warm_up(&mut runner)?;
        // The warm-up may have drawn all chains to one mode, where they would agree and be wrong.
        if starts.nrows() > 1 {
            runner.start(starts)?;
            runner.sample(SETTLING_DRAWS, pace.loops)?;
        }
        loop {
            let Sample { values, strains, effort } = runner.sample(draws, pace.loops)?;
            let pooled = MatRef::from_row_major_slice(&values, chains * draws, dimension);
            let result = Chains {
                mixing: Mixing::of(pooled, chains),
                extremes: Extremes::of(&strains, chains),
                values,
                shape: [chains, draws, dimension],
                effort,
                evaluations: runner.evaluations(),
                loops_per_draw: pace.loops,
            };
            // The warm-up can miss a rare slow part. Then these draws count as more of it.
            let count = (chains * draws) as f64;
            let poor = !result.is_mixed() || result.least_effective_size() < POOR_SHARE * count;
            let factor = result.extremes.map_or(1.0, |extremes| extremes.shortfall()).max(3.0);
            if !(check
                && poor
                && count >= 4.0 * LEAST_EFFECTIVE_SIZE
                && pace.slow_down(factor, effort.evaluations as f64 / count))
            {
                return Ok::<_, Error>(result);
            }
        }
    };
    // The run stays inside the pool, so that no round has to wake it.
    let result = if threaded { rayon::scope(|_| run()) } else { run() }?;
    if check && !result.is_mixed() { Err(Error::NotMixed(Box::new(result))) } else { Ok(result) }
}
