//! Samples that follow the weights.

use rand::rngs::ChaCha8Rng;
use rand::{Rng, SeedableRng};

/// A point this much lighter than the heaviest is left out, so that it gives the sample that a weight of 0 gives.
const NEGLIGIBLE: f64 = 1e-9;
/// A sample has a quarter of the points, but at least so many, which give ε to a few per cent.
const LEAST_SAMPLE: usize = 384;
/// A larger sample than this would take a good part of the time of the solve.
const MOST_SAMPLE: usize = 1024;
/// Sums of weights that differ by this share are taken to be equal.
const TIE: f64 = 1e-9;

/// `shares` over the greatest, with 0 for the negligible.
///
/// No point counts for more than all the others together. One alone has no spread, and would hide theirs.
pub(super) fn relative_weights(shares: &[f64]) -> Vec<f64> {
    let heaviest = shares.iter().copied().fold(0.0, f64::max);
    let kept =
        || shares.iter().map(|&share| if share > NEGLIGIBLE * heaviest { share } else { 0.0 });
    let others = kept().sum::<f64>() - heaviest;
    let cap = if others > 0.0 { heaviest.min(others) } else { heaviest };
    kept().map(|share| share.min(cap) / cap).collect()
}

/// A fixed-seed sample of the points with these `shares`, in order, and the weight that each stands for.
///
/// This is priority sampling (Duffield, Lund and Thorup, 2007). Each point draws its own lot, so adding one to
/// the end of a cloud leaves the rest of the sample as it was.
pub(super) fn sample_points(shares: &[f64], seed: u64) -> (Vec<usize>, Vec<f64>) {
    let weights = relative_weights(shares);
    let mut points = Vec::from_iter((0..weights.len()).filter(|&point| weights[point] > 0.0));
    let size = (points.len() / 4).clamp(LEAST_SAMPLE, MOST_SAMPLE);
    let mut least_weight = 0.0;
    if size < points.len() {
        let mut rng = ChaCha8Rng::seed_from_u64(seed);
        let rank =
            |&point: &usize| (rng.next_u64() as f64 / u64::MAX as f64 / weights[point], point);
        let mut ranks = Vec::from_iter(points.iter().map(rank));
        let (taken, next, _) = ranks.select_nth_unstable_by(size, |x, y| x.0.total_cmp(&y.0));
        (points, least_weight) = (taken.iter().map(|rank| rank.1).collect(), next.0.recip());
        points.sort_unstable();
    }
    let weights = Vec::from_iter(points.iter().map(|&point| weights[point].max(least_weight)));
    (points, relative_weights(&weights))
}

/// Values, each with a positive weight.
#[derive(Clone)]
pub(super) struct Weighted(Vec<(f64, f64)>);

impl FromIterator<(f64, f64)> for Weighted {
    fn from_iter<I: IntoIterator<Item = (f64, f64)>>(items: I) -> Self {
        Self(items.into_iter().collect())
    }
}

impl Weighted {
    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(super) fn kept(&self, keep: impl Fn(f64) -> bool) -> Self {
        self.0.iter().copied().filter(|&(value, _)| keep(value)).collect()
    }

    /// The distances of the values from `centre`.
    fn distances(mut self, centre: f64) -> Self {
        self.0.iter_mut().for_each(|(value, _)| *value = (*value - centre).abs());
        self
    }

    /// The absolute values.
    pub(super) fn sizes(self) -> Self {
        self.distances(0.0)
    }

    fn total(&self) -> f64 {
        self.0.iter().map(|(_, weight)| weight).sum()
    }

    pub(super) fn mean(&self) -> f64 {
        let total = self.total();
        self.0.iter().map(|(value, weight)| value * (weight / total)).sum()
    }

    /// The standard deviation about 0. It does not overflow.
    pub(super) fn root_mean_square(&self) -> f64 {
        let total = self.total();
        let terms = self.0.iter().map(|(value, weight)| value * (weight / total).sqrt());
        faer::ColRef::from_slice(&Vec::from_iter(terms)).norm_l2()
    }

    /// The least value that has this `share` of the weight at or below it, or 0 of nothing.
    pub(super) fn quantile(&mut self, share: f64) -> f64 {
        let (mut wanted, mut rest) = (share * self.total(), &mut self.0[..]);
        // With even weights, the first pivot is the answer.
        let mut place = (share * rest.len() as f64) as usize;
        while rest.len() > 1 {
            let (lower, &mut (pivot, weight), upper) =
                rest.select_nth_unstable_by(place.min(rest.len() - 1), |x, y| x.0.total_cmp(&y.0));
            let below: f64 = lower.iter().map(|(_, weight)| weight).sum();
            (rest, wanted) = match below >= wanted {
                true => (lower, wanted),
                false if below + weight >= wanted || upper.is_empty() => return pivot,
                false => (upper, wanted - below - weight),
            };
            place = rest.len() / 2;
        }
        rest.first().map_or(0.0, |&(value, _)| value)
    }

    /// Where the weight splits evenly between two values, the median lies half way between them.
    pub(super) fn median(mut self) -> f64 {
        let lower = self.quantile(0.5 - TIE);
        let (mut below, mut upper) = (0.0, f64::INFINITY);
        for &(value, weight) in &self.0 {
            below += if value <= lower { weight } else { 0.0 };
            upper = if value > lower { upper.min(value) } else { upper };
        }
        if below < (0.5 + TIE) * self.total() { lower.midpoint(upper) } else { lower }
    }

    pub(super) fn median_absolute_deviation(self) -> f64 {
        let centre = self.clone().median();
        self.distances(centre).median()
    }

    /// The median size. Where that is 0 it is the mean size, and failing that 1.
    pub(super) fn typical_size(self) -> f64 {
        let sizes = self.sizes();
        let mean = sizes.mean();
        [sizes.median(), mean].into_iter().find(|size| size.is_normal()).unwrap_or(1.0)
    }
}
