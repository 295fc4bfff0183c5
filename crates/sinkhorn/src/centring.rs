//! Costs with a large common part, as between clouds that lie far apart.
//!
//! That part changes no balanced plan, but rounds away the digits that decide it. So the solver works on costs
//! without it, and keeps that solution to form the plan.

use faer::Mat;
use serde::{Deserialize, Serialize};
use sinkbridge_simd::{dot, surplus_extent};

use crate::costs::VisitPart;
use crate::precision::{magnitude, rounding_bound};
use crate::{
    Costs, Error, Geometry, Marginals, Options, PointClouds, Side, Solution, Start, Structure,
    Tiled,
};

/// Clouds are centred if the square of their distance is this many times those of their radii. Nearer ones
/// lose too few digits to matter.
const FAR_CLOUDS: f64 = 1e4;
/// Other costs are lowered if a row of them is this many times its own range.
const HIGH_LEVEL: f64 = 500.0;
/// So many points stand for a cloud. They seldom miss one of two clusters.
const STAND_INS: usize = 16;

/// How to take the common part from some costs.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Centring {
    /// Each cloud moves, so that this point of it is the origin.
    Centres([Vec<f64>; 2]),
    /// This number is taken from every cost.
    Level(f64),
}

/// What a solution keeps of the solve on centred costs.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct CentredSolution {
    pub(crate) centring: Centring,
    pub(crate) solution: Solution,
}

impl Centring {
    /// `None` if the costs need none. An unbalanced plan depends on the common part, and so gets none either.
    pub(crate) fn of(costs: &dyn Costs, marginals: &Marginals) -> Option<Self> {
        if !marginals.penalty.is_exact() || marginals.check_shape(costs.shape()).is_err() {
            return None;
        }
        match costs.structure() {
            Structure::Rows => Self::of_rows(costs, marginals),
            _ => Self::of_clouds(costs, marginals),
        }
    }

    /// `None` unless the costs are squared distances between clouds that lie far apart.
    pub(crate) fn of_clouds(costs: &dyn Costs, marginals: &Marginals) -> Option<Self> {
        let Structure::Clouds(clouds) = costs.structure() else { return None };
        let [(x, x_radius), (y, y_radius)] = [Side::Source, Side::Target]
            .map(|side| bulk(clouds, side, &marginals.side(side).shares));
        (squared_distance(x, y) > FAR_CLOUDS * (x_radius + y_radius))
            .then(|| Self::Centres([x.to_vec(), y.to_vec()]))
    }

    /// One row shows whether the costs are high. The level is then the least of all, since that row may be
    /// the only high one.
    fn of_rows(costs: &dyn Costs, marginals: &Marginals) -> Option<Self> {
        let zeros = vec![0.0; costs.shape().1];
        let extent_of = |rows: &[usize]| {
            let (mut least, mut greatest) = (f64::INFINITY, f64::NEG_INFINITY);
            costs.visit_rows(rows, &mut |_, costs| {
                let surplus = surplus_extent(&zeros, costs);
                (least, greatest) = (least.min(-surplus.greatest), greatest.max(-surplus.least));
            });
            (least, greatest - least)
        };
        let (least, range) =
            extent_of(&[marginals.source_shares().iter().position(|&share| share > 0.0)?]);
        let is_high = range > 0.0 && least.abs() > HIGH_LEVEL * range;
        let (level, _) = is_high.then(|| extent_of(&Vec::from_iter(0..costs.shape().0)))?;
        (least - level < least.abs() / 2.0).then_some(Self::Level(level))
    }

    /// The same for costs whose rows are targets.
    pub(crate) fn transposed(&self) -> Self {
        match self {
            Self::Centres([x, y]) => Self::Centres([y.clone(), x.clone()]),
            level => level.clone(),
        }
    }

    /// Whether it can be applied to `costs`. A plan may be asked for on a matrix of the costs between its clouds.
    fn fits(&self, costs: &(impl Costs + ?Sized)) -> bool {
        match (self, costs.structure()) {
            (Self::Centres([x, _]), Structure::Clouds(clouds)) => clouds.dimension() == x.len(),
            (Self::Level(_), Structure::Rows) => true,
            _ => false,
        }
    }

    /// What it takes from each row and each column of `costs`.
    fn offsets(&self, costs: &dyn Costs) -> [Vec<f64>; 2] {
        let (sources, targets) = costs.shape();
        match (self, costs.structure()) {
            // With the shift s between the centres, |s + u − v|² is |u − v|² + (|s|² + 2s·u) − 2s·v.
            (Self::Centres(centres), Structure::Clouds(clouds)) => {
                let shift = Vec::from_iter(centres[0].iter().zip(&centres[1]).map(|(x, y)| x - y));
                [(Side::Source, dot(&shift, &shift), 2.0), (Side::Target, 0.0, -2.0)].map(
                    |(side, constant, factor)| {
                        let offset = |point: &[f64]| {
                            let terms = point.iter().zip(&centres[side as usize]).zip(&shift);
                            constant + factor * terms.map(|((x, c), s)| (x - c) * s).sum::<f64>()
                        };
                        clouds.coordinates(side).chunks(shift.len()).map(offset).collect()
                    },
                )
            }
            (Self::Level(level), _) => [vec![*level; sources], vec![0.0; targets]],
            _ => [vec![0.0; sources], vec![0.0; targets]],
        }
    }

    /// `solution`, with the `centred` one from which its plan is formed.
    pub(crate) fn holding(&self, solution: Solution, centred: Solution) -> Solution {
        let centred = CentredSolution { centring: self.clone(), solution: centred };
        Solution { centred: Some(Box::new(centred)), ..solution }
    }

    /// The result for `costs`, from `solve` on the centred ones. That is given the options for them, and what the
    /// centring takes from the value.
    pub(crate) fn around(
        &self,
        costs: &dyn Costs,
        marginals: &Marginals,
        options: &Options,
        solve: impl FnOnce(&Options, f64) -> Result<Solution, Error>,
    ) -> Result<Solution, Error> {
        let offsets = self.offsets(costs);
        let means = [Side::Source, Side::Target]
            .map(|side| dot(&marginals.side(side).shares, &offsets[side as usize]));
        // Lowered costs no longer show how much rounding they hold.
        let epsilon =
            options.epsilon.map_or_else(|| Tiled::new(costs, 0).default_epsilon(marginals), Ok)?;
        let mut options = Options { epsilon: Some(epsilon), ..options.clone() };
        // The start from a solution is the potential that was iterated, which is centred already.
        if let Some(Start { potential, epsilon: 0.0 }) = &mut options.start {
            potential.iter_mut().zip(&offsets[1]).for_each(|(value, offset)| *value -= offset);
        }
        let taken = marginals.mass() * (means[0] + means[1]);
        let restore = |mut centred: Solution| {
            // A plan that is formed from f and g has their rounding too. The error counts that where it has room.
            let sizes = magnitude(marginals.source_shares(), &offsets[0])
                + magnitude(marginals.target_shares(), &offsets[1]);
            let error = centred.marginal_error + rounding_bound(2.0 * sizes, centred.epsilon);
            if error <= options.tolerance {
                centred.marginal_error = error;
            }
            let mut solution = centred.clone();
            // The offsets are split as the potentials are, so that ⟨a, f⟩ = ⟨b, g⟩.
            let ratio = marginals.source.total / marginals.target.total;
            let split = (means[1] - ratio * means[0]) / (1.0 + ratio);
            let potentials = [&mut solution.source_potential, &mut solution.target_potential];
            for ((potential, offsets), split) in
                potentials.into_iter().zip(&offsets).zip([split, -split])
            {
                potential
                    .iter_mut()
                    .zip(offsets)
                    .for_each(|(value, offset)| *value += offset + split);
            }
            solution.value += taken;
            solution.transport_cost += taken;
            self.holding(solution, centred)
        };
        match solve(&options, taken) {
            Err(Error::NotConverged { reason, tolerance, may_be_infeasible, last }) => {
                let last = Box::new(restore(*last));
                Err(Error::NotConverged { reason, tolerance, may_be_infeasible, last })
            }
            result => result.map(restore),
        }
    }
}

impl Solution {
    /// The solution from which to form the plan on `costs`, and the centring that they need for it.
    pub(crate) fn for_costs(&self, costs: &(impl Costs + ?Sized)) -> (&Self, Option<&Centring>) {
        match self.centred.as_deref().filter(|centred| centred.centring.fits(costs)) {
            Some(CentredSolution { centring, solution }) => (solution, Some(centring)),
            None => (self, None),
        }
    }
}

/// Some costs after a [`Centring`], or as they are.
#[derive(Clone)]
pub(crate) struct Centred<C> {
    given: C,
    /// The clouds about their centres, and the centre of the columns.
    moved: Option<(PointClouds, Vec<f64>)>,
    /// What is taken from every cost.
    pub(crate) level: f64,
}

impl<C: Costs> Centred<C> {
    pub(crate) fn new(given: C, centring: Option<&Centring>) -> Self {
        let (moved, level) = match (centring.filter(|own| own.fits(&given)), given.structure()) {
            (Some(Centring::Centres(centres)), Structure::Clouds(clouds)) => {
                let [x, y] = [Side::Source, Side::Target].map(|side| {
                    let (cloud, centre) = (clouds.cloud(side), &centres[side as usize]);
                    Mat::from_fn(cloud.nrows(), cloud.ncols(), |i, k| cloud[(i, k)] - centre[k])
                });
                (Some((PointClouds::of_checked(x.as_ref(), y.as_ref()), centres[1].clone())), 0.0)
            }
            (Some(&Centring::Level(level)), _) => (None, level),
            _ => (None, 0.0),
        };
        Self { given, moved, level }
    }

    /// What was taken from the points of the columns, if they were moved.
    pub(crate) fn column_centre(&self) -> Option<&[f64]> {
        self.moved.as_ref().map(|(_, centre)| &centre[..])
    }

    fn before_level(&self) -> &dyn Costs {
        self.moved.as_ref().map_or(&self.given, |(moved, _)| moved)
    }
}

impl<C: Costs> Costs for Centred<C> {
    fn shape(&self) -> (usize, usize) {
        self.given.shape()
    }

    fn visit_rows(&self, rows: &[usize], visit: &mut dyn FnMut(usize, &[f64])) {
        if self.level == 0.0 {
            return self.before_level().visit_rows(rows, visit);
        }
        let mut lowered = Vec::new();
        self.given.visit_rows(rows, &mut |at, costs| {
            lowered.clear();
            lowered.extend(costs.iter().map(|cost| cost - self.level));
            visit(at, &lowered);
        });
    }

    fn visit_parts(&self, rows: &[usize], visit: VisitPart<'_>) {
        match self.level {
            0.0 => self.before_level().visit_parts(rows, visit),
            _ => self.visit_rows(rows, &mut |at, costs| visit(at, 0, costs)),
        }
    }

    fn can_change(&self) -> bool {
        self.given.can_change()
    }

    fn structure(&self) -> Structure<'_> {
        self.before_level().structure()
    }
}

fn squared_distance(x: &[f64], y: &[f64]) -> f64 {
    x.iter().zip(y).map(|(x, y)| (x - y) * (x - y)).sum()
}

/// A central point of the cloud on `side`, and the square of its radius. One outlier moves neither.
fn bulk<'a>(clouds: &'a PointClouds, side: Side, shares: &[f64]) -> (&'a [f64], f64) {
    // The stand-ins lie at even steps through the weight.
    let (mut points, mut passed) = (Vec::with_capacity(STAND_INS), 0.5);
    for (point, share) in clouds.coordinates(side).chunks(clouds.dimension()).zip(shares) {
        passed += share * STAND_INS as f64;
        points.resize(passed as usize, point);
    }
    let radius_from = |centre: &'a [f64]| {
        let squares = points.iter().map(|point| squared_distance(centre, point));
        let two_greatest = |[first, second]: [f64; 2], square: f64| {
            [first.max(square), second.max(square.min(first))]
        };
        (centre, squares.fold([0.0; 2], two_greatest)[1])
    };
    // Of three points, at most one is the outlier.
    let candidates = points.iter().step_by(STAND_INS / 2 - 1).copied();
    candidates.map(radius_from).min_by(|x, y| x.1.total_cmp(&y.1)).unwrap_or_default()
}
