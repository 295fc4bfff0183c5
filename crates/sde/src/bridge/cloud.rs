use faer::{Mat, MatRef};
use rand::{Rng, RngExt};
use sinkbridge_gaussian::GaussianKernel;
use sinkbridge_gaussian::linear::product;
use sinkbridge_kernels::{Cumulative, DiscreteCoupling, Error as InputError};

use super::{Leg, Split};
use crate::blur::{Blur, Draw};
use crate::error::check_points;
use crate::{Endpoints, Error};

/// A leg between weighted clouds (D7). Nothing in it takes more than linear memory.
#[derive(Clone, Debug)]
pub struct CloudLeg<C> {
    coupling: C,
    reference: GaussianKernel,
    points: [Endpoints; 2],
}

impl<C: DiscreteCoupling> CloudLeg<C> {
    /// The leg of a `coupling` that is the bridge for the transition `reference`. Fails unless its
    /// parts fit each other and the reference, and τ is definite.
    pub fn new(coupling: C, reference: GaussianKernel) -> Result<Self, Error> {
        reference.noise().require_definite("tau", "a bridge")?;
        let dimensions = [reference.source_dimension(), reference.target_dimension()];
        for (side, name) in ["x", "y"].into_iter().enumerate() {
            let points = coupling.points()[side];
            check_points(name, points, dimensions[side])?;
            for count in [coupling.marginals()[side].states(), coupling.log_scalings()[side].len()]
            {
                InputError::check_size(name, "rows", points.nrows(), count)?;
            }
        }
        Ok(Self { points: coupling.points().map(Endpoints::from), coupling, reference })
    }

    /// The static coupling.
    pub fn coupling(&self) -> &C {
        &self.coupling
    }

    /// φ_t, which the sources spread under the kernel `before`.
    fn spread<'a>(&'a self, split: &'a Split, purpose: &'static str) -> Result<Blur<'a>, Error> {
        let (before, [start, end, _]) = (&split.before, split.times);
        if !before.noise().is_definite() {
            return Err(Error::SingularNoise { start, end, purpose });
        }
        Blur::new(
            before.means(self.coupling.points()[0])?.as_ref(),
            self.coupling.log_scalings()[0],
            before.noise(),
        )
    }

    /// h_t, as a function of the mean that the kernel `after` gives a point.
    fn pull<'a>(&'a self, split: &'a Split, purpose: &'static str) -> Result<Blur<'a>, Error> {
        let (after, [_, start, end]) = (&split.after, split.times);
        if !after.noise().is_definite() {
            return Err(Error::SingularNoise { start, end, purpose });
        }
        Blur::new(self.coupling.points()[1], self.coupling.log_scalings()[1], after.noise())
    }
}

impl<C: DiscreteCoupling> Leg for CloudLeg<C> {
    fn reference(&self) -> &GaussianKernel {
        &self.reference
    }

    fn sample_starts(&self, count: usize, rng: &mut dyn Rng) -> Result<Endpoints, Error> {
        let sources = Cumulative::new(self.coupling.marginals()[0].probabilities());
        let mut picks = InputError::reserve("the sample", count as u128)?;
        picks.resize_with(count, || sources.draw(rng));
        Ok(self.points[0].pick(picks))
    }

    /// The weights of the targets are formed once for each distinct start.
    fn sample_ends(&self, starts: &Endpoints, rng: &mut dyn Rng) -> Result<Endpoints, Error> {
        let (points, picks) = starts.parts();
        let mut draws: Vec<Draw> = picks
            .iter()
            .enumerate()
            .map(|(path, &centre)| Draw { path, uniforms: rng.random(), centre })
            .collect();
        draws.sort_unstable_by_key(|draw| draw.centre);
        let mut groups: Vec<&mut [Draw]> =
            draws.chunk_by_mut(|x, y| x.centre == y.centre).collect();
        let distinct =
            Mat::from_fn(groups.len(), points.ncols(), |i, j| points[(groups[i][0].centre, j)]);

        let targets = Blur::new(
            self.coupling.points()[1],
            self.coupling.log_scalings()[1],
            self.reference.noise(),
        )?;
        targets.choose(self.reference.means(distinct.as_ref())?.as_ref(), &mut groups)?;
        let mut ends = vec![0; picks.len()];
        draws.iter().for_each(|draw| ends[draw.path] = draw.centre);
        Ok(self.points[1].pick(ends))
    }

    fn forward_control(&self, split: &Split, points: MatRef<'_, f64>) -> Result<Mat<f64>, Error> {
        let scores = self
            .pull(split, "drift towards a cloud")?
            .scores(split.after.means(points)?.as_ref())?;
        Ok(product(scores.as_ref(), split.after.gain()))
    }

    fn backward_control(&self, split: &Split, points: MatRef<'_, f64>) -> Result<Mat<f64>, Error> {
        self.spread(split, "drift back to a cloud")?.scores(points)
    }

    fn log_density(&self, split: &Split, points: MatRef<'_, f64>) -> Result<Vec<f64>, Error> {
        let (spread, pull) = (self.spread(split, "density")?, self.pull(split, "density")?);
        let ahead = pull.log_values(split.after.means(points)?.as_ref())?;
        Ok(spread
            .log_values(points)?
            .iter()
            .zip(ahead)
            .map(|(behind, ahead)| behind + ahead)
            .collect())
    }

    /// H(P | μ×K), where K is the reference's density on the targets that have weight, with each
    /// row scaled to sum to 1 (S6). The entropy of the paths themselves is infinite.
    fn entropy(&self) -> Result<f64, Error> {
        let ([x, y], [mu, eta]) = (self.coupling.points(), self.coupling.marginals());
        let present = |log: &f64| if log.is_finite() { 0.0 } else { f64::NEG_INFINITY };
        let present: Vec<f64> = eta.log_probabilities().iter().map(present).collect();
        let row_sums = Blur::new(y, &present, self.reference.noise())?
            .log_values(self.reference.means(x)?.as_ref())?;
        let mean = |weights: Vec<f64>, values: &[f64]| -> f64 {
            weights
                .iter()
                .zip(values)
                .filter(|term| *term.0 > 0.0)
                .map(|(weight, value)| weight * value)
                .sum()
        };
        let [sources, targets] = self.coupling.log_scalings();
        let rows = mean(mu.probabilities(), sources) + mean(mu.probabilities(), &row_sums);
        Ok((rows + mu.entropy() + mean(eta.probabilities(), targets)).max(0.0))
    }
}
