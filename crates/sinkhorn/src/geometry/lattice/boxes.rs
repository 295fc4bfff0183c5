//! The boxes that a lattice could cover. A smaller box makes a smaller lattice, but leaves more *strays* outside.

use crate::{Costs, PointClouds, Side, Structure};

/// A window grows with the power of the dimension, so in more dimensions direct sums are always faster.
pub(super) const MOST_AXES: usize = 3;
/// A problem with fewer pairs takes only a few milliseconds for a direct pass.
const LEAST_PAIRS: usize = 1 << 24;
/// A box leaves out at most so many points beyond each of its faces. Each of these is tried.
const TRIMS: [usize; 5] = [0, 2, 16, 128, 1024];
/// A box leaves out at most one point in so many beyond each face, since direct sums would else take most of the work.
const LEAST_POINTS_PER_STRAY: usize = 200;

/// Whether `costs` are between clouds that are large enough for a lattice, and have few enough dimensions.
pub(crate) fn could_use_lattice(costs: &dyn Costs) -> bool {
    has_few_axes(costs) && costs.shape().0.saturating_mul(costs.shape().1) >= LEAST_PAIRS
}

/// Whether `costs` are between clouds that have few enough dimensions for a lattice.
pub(crate) fn has_few_axes(costs: &dyn Costs) -> bool {
    matches!(costs.structure(), Structure::Clouds(clouds) if clouds.dimension() <= MOST_AXES)
}

/// A box about each of two clouds.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Core {
    /// The lowest and the highest coordinate of each box along each axis.
    ends: [Vec<[f64; 2]>; 2],
    /// The most points that lie outside each box.
    pub(super) strays: usize,
}

impl Core {
    pub(super) fn dimension(&self) -> usize {
        self.ends[0].len()
    }

    pub(super) fn centre(&self, side: Side) -> Vec<f64> {
        self.ends[side].iter().map(|[low, high]| low.midpoint(*high)).collect()
    }

    /// Half the width of a box along each axis.
    pub(super) fn radii(&self, side: Side) -> impl Iterator<Item = f64> {
        self.ends[side].iter().map(|[low, high]| (high - low) / 2.0)
    }

    pub(super) fn holds(&self, side: Side, point: &[f64]) -> bool {
        self.ends[side].iter().zip(point).all(|([low, high], x)| (low..=high).contains(&x))
    }

    /// For each axis, the size r to which both boxes are scaled, so that 2⟨x, y⟩/ε becomes 2⟨u, v⟩. It is at least 1,
    /// since the mean of v would lose its digits on a shorter axis.
    pub(super) fn reaches(&self, epsilon: f64) -> impl Iterator<Item = f64> {
        let radii = self.radii(Side::Source).zip(self.radii(Side::Target));
        radii.map(move |(x, y)| (x * y / epsilon).sqrt().max(1.0))
    }

    /// The greatest cost between the boxes.
    pub(super) fn greatest_cost(&self) -> f64 {
        let axes = self.ends[0].iter().zip(&self.ends[1]);
        axes.map(|(x, y)| (x[1] - y[0]).max(y[1] - x[0]).powi(2)).sum()
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Boxes {
    /// The candidates, from the boxes that hold all the points to the smallest.
    pub(super) cores: Vec<Core>,
    pub(super) shape: (usize, usize),
}

impl Boxes {
    /// The boxes, unless the `clouds` are too small or have too many dimensions for any lattice.
    pub(crate) fn of(clouds: &PointClouds) -> Option<Self> {
        let (shape, dimension) = (clouds.shape(), clouds.dimension());
        if !could_use_lattice(clouds) {
            return None;
        }
        let most_trims = [shape.0, shape.1].map(|count| count / LEAST_POINTS_PER_STRAY);
        let extremes =
            Side::BOTH.map(|side| {
                let count = 1 + most_trims[side].min(TRIMS[TRIMS.len() - 1]);
                let axes = clouds.cloud(side).col_iter();
                Vec::from_iter(axes.map(|axis| {
                    [1.0, -1.0].map(|sign| least(axis.iter().map(|x| sign * x), count))
                }))
            });
        let core = |trim: usize| {
            let ends = |side: Side| {
                let trim = trim.min(most_trims[side]);
                extremes[side]
                    .iter()
                    .map(|[lowest, negated]| [lowest[trim], -negated[trim]])
                    .collect()
            };
            Core { ends: Side::BOTH.map(ends), strays: 2 * dimension * trim }
        };
        Some(Self { cores: TRIMS.map(core).into(), shape })
    }

    /// The sources of the `clouds` that lie outside the smallest box.
    pub(crate) fn outer_sources(&self, clouds: &PointClouds) -> Vec<usize> {
        let is_inner = |source| {
            self.cores
                .iter()
                .all(|core| core.holds(Side::Source, clouds.point(Side::Source, source)))
        };
        (0..self.shape.0).filter(|&source| !is_inner(source)).collect()
    }

    /// About the number of pairs that a direct sum at `epsilon` cannot skip. It keeps those within some 5 √ε, which for normal
    /// clouds is a share of about 8/r along an axis of the reach r.
    pub(crate) fn near_pairs(&self, epsilon: f64) -> f64 {
        let reaches = self.cores.last().into_iter().flat_map(|core| core.reaches(epsilon));
        let share: f64 = reaches.map(|reach| (8.0 / reach).min(1.0)).product();
        share * self.shape.0 as f64 * self.shape.1 as f64
    }
}

/// The `count` least of `values`, in rising order.
fn least(values: impl Iterator<Item = f64>, count: usize) -> Vec<f64> {
    let mut values = Vec::from_iter(values);
    values.select_nth_unstable_by(count - 1, f64::total_cmp);
    let mut least = values[..count].to_vec();
    least.sort_unstable_by(f64::total_cmp);
    least
}
