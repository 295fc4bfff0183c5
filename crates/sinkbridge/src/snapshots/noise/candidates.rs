//! The noises that a choice compares.

use std::cmp::Ordering;

use crate::{BridgeOptions, NoiseShape};

/// Some shapes of noise, each with some factors.
#[derive(Clone, Debug, PartialEq)]
pub struct NoiseCandidates {
    /// The shapes to try. The default is [`NoiseShape::Bounded`] alone.
    pub shapes: Vec<NoiseShape>,
    /// The multiples of the noise. The default is ¼, ½, 1, 2 and 4.
    pub factors: Vec<f64>,
}

impl Default for NoiseCandidates {
    fn default() -> Self {
        Self { shapes: vec![NoiseShape::Bounded], factors: vec![0.25, 0.5, 1.0, 2.0, 4.0] }
    }
}

impl NoiseCandidates {
    /// These `shapes` and `factors`, with the default for either that is not given.
    pub fn new(shapes: Option<Vec<NoiseShape>>, factors: Option<Vec<f64>>) -> Self {
        let default = Self::default();
        Self {
            shapes: shapes.unwrap_or(default.shapes),
            factors: factors.unwrap_or(default.factors),
        }
    }

    /// Each shape in turn, with each of the factors.
    pub fn pairs(&self) -> Vec<(NoiseShape, f64)> {
        let with_factors = |&shape| self.factors.iter().map(move |&factor| (shape, factor));
        self.shapes.iter().flat_map(with_factors).collect()
    }

    /// Whether the pair with the index `best` has a factor on each side of it. If not, a better one may lie beyond those that
    /// were tried, so the comparison has not decided the noise.
    pub fn surround(&self, best: usize) -> bool {
        let has = |order| {
            self.pairs().get(best).is_some_and(|(_, chosen)| {
                self.factors.iter().any(|factor| factor.total_cmp(chosen) == order)
            })
        };
        has(Ordering::Less) && has(Ordering::Greater)
    }

    /// The `shared` options with each of the [`pairs`](Self::pairs), as [`choose_noise`](crate::choose_noise) takes them.
    pub fn options(&self, shared: &BridgeOptions) -> Vec<BridgeOptions> {
        let candidate = |(shape, noise_factor)| BridgeOptions {
            shape: Some(shape),
            noise_factor,
            ..shared.clone()
        };
        self.pairs().into_iter().map(candidate).collect()
    }
}
