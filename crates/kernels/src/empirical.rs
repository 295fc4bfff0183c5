use rand::Rng;

use crate::{Cumulative, Error, FiniteMeasure, Sample};

/// An empirical measure: weighted points of any kind.
#[derive(Clone, Debug)]
pub struct Empirical<P> {
    points: Vec<P>,
    shares: Vec<f64>,
    sums: Cumulative,
}

impl<P> Empirical<P> {
    /// The measure on `points` with shares in proportion to `weights`, which are equal by default. Fails unless there is a point, and
    /// a weight for each; or on a bad weight.
    pub fn new(points: Vec<P>, weights: Option<&[f64]>) -> Result<Self, Error> {
        let shares = FiniteMeasure::for_points(points.len(), weights)?.probabilities();
        Ok(Self { points, sums: Cumulative::new(shares.iter().copied()), shares })
    }

    /// The points.
    pub fn points(&self) -> &[P] {
        &self.points
    }

    /// The share of each point. They sum to 1.
    pub fn shares(&self) -> &[f64] {
        &self.shares
    }

    /// The measure with the same shares on what `change` makes of each point. Fails as that does.
    pub fn try_map<Q, E>(&self, change: impl FnMut(&P) -> Result<Q, E>) -> Result<Empirical<Q>, E> {
        let points = self.points.iter().map(change).collect::<Result<_, _>>()?;
        Ok(Empirical { points, shares: self.shares.clone(), sums: self.sums.clone() })
    }
}

impl<P: Clone> Sample for Empirical<P> {
    type Point = P;

    fn sample<R: Rng + ?Sized>(&self, rng: &mut R) -> P {
        self.points[self.sums.draw(rng)].clone()
    }
}
