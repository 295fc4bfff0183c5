//! The points of a last snapshot, carried back through the earlier ones.

use faer::{Col, Mat, concat};

use super::deaths::shared_arrivals;
use super::direct::{LinearPart, Step};
use super::flow::{Correction, LEAST_GROWTH, MOST_POINTS};
use crate::Error;
use crate::dense::serial::{apply, product};
use crate::snapshots::population::{normalized, rows_of, thinned};

/// Weighted points that stand for the whole population at the snapshot which they have reached.
///
/// The first particles are the points of the last snapshot. The rest stand for lineages that die on the way, and join at
/// the snapshot where those end.
pub(super) struct Particles {
    /// Where each particle is at the snapshot that they have reached.
    places: Mat<f64>,
    /// Where each particle would be at the last snapshot, had the flow from its place been linear.
    pub(super) straightened: Mat<f64>,
    /// The share of the population that each particle stands for.
    pub(super) weights: Vec<f64>,
    /// For each point of the last snapshot, the factor by which growth multiplies its weight on the way there.
    pub(super) gains: Vec<f64>,
    /// The linear flow takes a place x to `flow_offset` + `flow_matrix`·x at the last snapshot.
    flow_offset: Col<f64>,
    flow_matrix: Mat<f64>,
}

impl Particles {
    /// The targets of the `last` step.
    pub(super) fn new(last: &Step<'_>) -> Self {
        let (count, dimension) = last.targets.shape();
        Self {
            places: last.targets.to_owned(),
            straightened: last.targets.to_owned(),
            weights: last.arrived.clone(),
            gains: vec![1.0; count],
            flow_offset: Col::zeros(dimension),
            flow_matrix: Mat::identity(dimension, dimension),
        }
    }

    /// Goes back across the `later` step, which has this `linear` part, to the snapshot where the `earlier` step ends.
    pub(super) fn step_back(
        &mut self,
        linear: &LinearPart,
        earlier: &Step<'_>,
        later: &Step<'_>,
    ) -> Result<(), Error> {
        self.places = linear.inverse.means(self.places.as_ref())?;
        self.flow_offset += apply(self.flow_matrix.as_ref(), linear.map.offset());
        self.flow_matrix = product(self.flow_matrix.as_ref(), linear.map.gain());

        let arrived = shared_arrivals(earlier, later)?;
        let Correction { shifts, growth } = Correction::new(
            self.places.as_ref(),
            &self.weights,
            &earlier.transition,
            &arrived,
            later,
        )?;
        self.straightened += product(shifts.as_ref(), self.flow_matrix.transpose());
        self.places += shifts;
        self.weights.iter_mut().zip(&growth).for_each(|(weight, growth)| *weight /= growth);
        self.gains.iter_mut().zip(&growth).for_each(|(gain, growth)| *gain *= growth);
        self.add_the_dying(&arrived, later);
        Ok(())
    }

    /// Adds particles for the mass that has `arrived`, and that has too few descendants in the `later` step for
    /// those to stand for it.
    fn add_the_dying(&mut self, arrived: &[f64], later: &Step<'_>) {
        let beyond_descendants =
            |(arrived, sent): (&f64, &f64)| (arrived - sent / LEAST_GROWTH).max(0.0);
        let dying = Vec::from_iter(arrived.iter().zip(&later.sent).map(beyond_descendants));
        let total: f64 = dying.iter().sum();
        if total == 0.0 {
            return;
        }
        // These particles need be no finer than the sample on which the flow is found.
        let most = (total * MOST_POINTS as f64).ceil() as usize;
        let (rows, weights) = thinned(later.sources, &dying, most);
        let places = rows_of(later.sources, &rows);
        let mut straightened = product(places.as_ref(), self.flow_matrix.transpose());
        straightened.row_iter_mut().for_each(|mut point| point += self.flow_offset.transpose());

        self.places = concat![[self.places], [places]];
        self.straightened = concat![[self.straightened], [straightened]];
        self.weights.extend(normalized(weights).iter().map(|share| total * share));
    }
}
