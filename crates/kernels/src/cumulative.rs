use rand::{Rng, RngExt};

/// The running sums of some weights, to draw indices in proportion to them.
#[derive(Clone, Debug, PartialEq)]
pub struct Cumulative(Vec<f64>);

impl Cumulative {
    /// Sums `weights`, which must not be negative. If all are 0, every draw is 0.
    pub fn new(weights: impl IntoIterator<Item = f64>) -> Self {
        let mut sum = 0.0;
        let add = |weight| {
            sum += weight;
            sum
        };
        Self(weights.into_iter().map(add).collect())
    }

    /// The index at `fraction` of the total weight. It never has the weight 0.
    pub fn quantile(&self, fraction: f64) -> usize {
        let total = self.0.last().copied().unwrap_or(0.0);
        self.0.partition_point(|&sum| sum <= fraction * total && sum < total)
    }

    /// Draws an index.
    pub fn draw<R: Rng + ?Sized>(&self, rng: &mut R) -> usize {
        self.quantile(rng.random())
    }
}
