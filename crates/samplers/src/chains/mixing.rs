//! Whether chains have mixed, by the rank-normalised diagnostics of Vehtari, Gelman, Simpson,
//! Carpenter and Bürkner (2021).

use std::f64::consts::SQRT_2;

use faer::linalg::matmul::dot::inner_prod;
use faer::mat::AsMatRef;
use faer::{ColRef, Conj, MatRef};
use statrs::function::erf::erfc_inv;
use statrs::statistics::Statistics;

/// The greatest R̂ that passes. The paper's 1.01 would refuse many sound runs of the default length.
pub(crate) const MOST_R_HAT: f64 = 1.05;
/// The least effective sample size that passes. It gives a mean to a tenth of a deviation.
pub(crate) const LEAST_EFFECTIVE_SIZE: f64 = 100.0;
/// Beyond this lag the autocorrelations are sampled, ever more sparsely, so that a slow chain is cheap to judge.
const EXACT_LAGS: usize = 256;

/// The diagnostics of each coordinate.
#[derive(Clone, Debug, PartialEq)]
pub struct Mixing {
    /// The split R̂: the greater of those of the draws and of their distances from the median. It is +∞
    /// for chains that never move, have fewer than 4 draws, or have one that is not finite.
    pub r_hat: Vec<f64>,
    /// The bulk effective sample size. It is 0 for such chains.
    pub effective_size: Vec<f64>,
}

impl Mixing {
    /// The diagnostics of `draws`, whose rows are those of each of `chains` chains in turn. Rows that are left
    /// over from equal shares are not read.
    pub fn of(draws: impl AsMatRef<T = f64>, chains: usize) -> Self {
        let draws = draws.as_mat_ref().as_dyn();
        Self::with_spreads(draws, chains, false)
    }

    /// As [`of`](Self::of). If `spreads` is set, an effective size is at most that of the distances from the median.
    pub(super) fn with_spreads(draws: MatRef<'_, f64>, chains: usize, spreads: bool) -> Self {
        let length = draws.nrows().checked_div(chains).unwrap_or(0);
        let half = length / 2;
        let count = 2 * half * chains;
        // These are the normal scores of each rank, and of each half way between two, which tied draws share.
        let score =
            |index| -SQRT_2 * erfc_inv(2.0 * (0.5 * index as f64 + 0.625) / (count as f64 + 0.25));
        let scores: Vec<f64> = (0..(2 * count).saturating_sub(1)).map(score).collect();
        let diagnose = |column: ColRef<'_, f64>| {
            if half < 2 || !column.is_all_finite() {
                return (f64::INFINITY, 0.0);
            }
            let firsts =
                (0..chains).flat_map(|chain| [chain * length, (chain + 1) * length - half]);
            let values: Vec<f64> =
                firsts.flat_map(|first| column.subrows(first, half).iter().copied()).collect();
            let (bulk, median) = normalized(&values, &scores);
            let distances = Vec::from_iter(values.iter().map(|value| (value - median).abs()));
            let (folded, _) = normalized(&distances, &scores);
            let [bulk, folded] = [bulk, folded].map(|values| Halves::new(values, half));
            // A NaN, which `min` and `max` pass over, comes from draws that are all equal.
            let size =
                bulk.effective_size().min(if spreads { folded.effective_size() } else { f64::NAN });
            (bulk.r_hat().max(folded.r_hat()).min(f64::INFINITY), size.max(0.0))
        };
        let (r_hat, effective_size) = draws.col_iter().map(diagnose).unzip();
        Self { r_hat, effective_size }
    }

    /// The worst R̂.
    pub fn greatest_r_hat(&self) -> f64 {
        self.r_hat.iter().copied().fold(0.0, f64::max)
    }

    /// The worst effective sample size.
    pub fn least_effective_size(&self) -> f64 {
        self.effective_size.iter().copied().fold(f64::INFINITY, f64::min)
    }

    /// Whether every R̂ is at most 1.05, and every effective sample size at least 100.
    pub fn is_mixed(&self) -> bool {
        self.greatest_r_hat() <= MOST_R_HAT && self.least_effective_size() >= LEAST_EFFECTIVE_SIZE
    }
}

/// The normal score of the rank of each of `values`, and their median.
fn normalized(values: &[f64], scores: &[f64]) -> (Vec<f64>, f64) {
    let mut order: Vec<(f64, usize)> = values.iter().copied().zip(0..).collect();
    order.sort_unstable_by(|x, y| x.0.total_cmp(&y.0));
    let (mut normalized, mut first) = (vec![0.0; values.len()], 0);
    for tied in order.chunk_by(|x, y| x.0 == y.0) {
        tied.iter().for_each(|&(_, index)| normalized[index] = scores[2 * first + tied.len() - 1]);
        first += tied.len();
    }
    (normalized, order[order.len() / 2 - 1].0.midpoint(order[order.len() / 2].0))
}

/// The halves of the chains, each less its mean.
struct Halves {
    offsets: Vec<f64>,
    length: usize,
    /// The mean variance within a half.
    within: f64,
    /// The estimate of the variance of the target.
    pooled: f64,
}

impl Halves {
    fn new(mut offsets: Vec<f64>, length: usize) -> Self {
        let means: Vec<f64> = offsets.chunks(length).map(Statistics::mean).collect();
        for (half, mean) in offsets.chunks_mut(length).zip(&means) {
            half.iter_mut().for_each(|value| *value -= mean);
        }
        let mut halves = Self { offsets, length, within: 0.0, pooled: 0.0 };
        let variance = halves.autocovariance(0);
        (halves.within, halves.pooled) =
            (variance * length as f64 / (length - 1) as f64, variance + means.variance());
        halves
    }

    fn autocovariance(&self, lag: usize) -> f64 {
        let sum = |half: &[f64]| {
            let [early, late] = [&half[..self.length - lag], &half[lag..]].map(ColRef::from_slice);
            inner_prod(early.transpose(), Conj::No, late, Conj::No)
        };
        self.offsets.chunks(self.length).map(sum).sum::<f64>() / self.offsets.len() as f64
    }

    fn r_hat(&self) -> f64 {
        (self.pooled / self.within).sqrt()
    }

    /// The effective sample size, by Geyer's (1992) initial monotone sequence.
    fn effective_size(&self) -> f64 {
        let correlation = |lag| match lag {
            0 => 1.0,
            _ => 1.0 - (self.within - self.autocovariance(lag)) / self.pooled,
        };
        let (mut time, mut least, mut lag) = (-1.0, f64::INFINITY, 0);
        loop {
            let (even, pairs) = (correlation(lag), 1 + lag / EXACT_LAGS);
            let pair = even + correlation(lag + 1);
            if pair.is_nan() {
                return pair;
            }
            if pair < 0.0 || lag + 2 * pairs + 3 > self.length {
                time += even.max(0.0);
                break;
            }
            least = least.min(pair);
            (time, lag) = (time + 2.0 * pairs as f64 * least, lag + 2 * pairs);
        }
        let count = self.offsets.len() as f64;
        count / time.max(count.log10().recip())
    }
}
