use rand::{Rng, RngExt};

/// The running sums of some weights, to draw indices in proportion to them.
#[derive(Clone, Debug, PartialEq)]
pub struct Cumulative(Vec<f64>);

impl Cumulative {
    /// Sums `weights`, which must not be negative, and must have a finite sum. If all are 0, every draw is 0.
    pub fn new(weights: impl IntoIterator<Item = f64>) -> Self {
        let (mut sums, mut sum): (Vec<f64>, f64) = (weights.into_iter().collect(), 0.0);
        for weight in &mut sums {
            sum += *weight;
            *weight = sum;
        }
        Self(sums)
    }

    /// The index at a `fraction`, from 0 to 1, of the total weight. It never has the weight 0.
    pub fn quantile(&self, fraction: f64) -> usize {
        let total = self.0.last().copied().unwrap_or(0.0);
        self.0.partition_point(|&sum| sum <= fraction * total && sum < total)
    }

    /// Draws an index.
    pub fn draw<R: Rng + ?Sized>(&self, rng: &mut R) -> usize {
        self.quantile(rng.random())
    }
}
