//! The trapezoid rule for a density, on a lattice that is stretched in the tails.
//!
//! Its error falls exponentially with the spacing for a smooth density, and linearly at an edge.

use std::collections::{BinaryHeap, HashMap, HashSet};

use faer::{Col, ColRef, Mat, MatRef};

use super::nodes::Nodes;
use crate::dense::serial::apply;
use crate::gaussian::Gaussian;
use crate::samplers::{Error, Potential};

/// The most dimensions in which a grid is used. In more, the points allowed give under ten nodes along an axis.
pub(super) const MOST_DIMENSIONS: usize = 3;
/// The spacing starts to grow with the distance this many deviations out, where a normal law has hardly any mass left.
const STRETCH: f64 = 4.0;
/// A node with less than e⁻²⁵ of the mass of the heaviest is left out. That is 1e-11, far below the error of any grid.
const DEPTH: f64 = 25.0;

/// A point whose log-density is this far above that of all the nodes around it is in a peak between them.
const HIDDEN_PEAK: f64 = 2.0;
/// At most this many seeds are tested for lying in such a peak, which finds one that holds about 1% of the mass.
const PROBES: usize = 250;

type Index = [i64; MOST_DIMENSIONS];

/// The cells that share a face with the cell `index`, in a lattice of `size` dimensions.
pub(super) fn neighbours(index: Index, size: usize) -> impl Iterator<Item = Index> {
    let moves = (0..size).flat_map(|axis| [(axis, -1), (axis, 1)]);
    moves.map(move |(axis, step)| {
        std::array::from_fn(|k| index[k] + if k == axis { step } else { 0 })
    })
}

/// The points m + L·s(h·(k + offset)) for whole vectors k, where s is a hyperbolic sine on each axis.
#[derive(Clone, Debug)]
pub(super) struct Lattice {
    /// N(m, LL'), which is fitted to the bulk of the density.
    pub(super) bulk: Gaussian,
    /// The spacing h, in deviations of the bulk.
    pub(super) spacing: f64,
}

/// The cells of the nodes of a lattice.
#[derive(Clone, Debug)]
pub(super) struct Cells {
    pub(super) lattice: Lattice,
    pub(super) indices: Vec<Index>,
    /// The logarithm of the density times the volume of the cell, at each node.
    pub(super) log_masses: Vec<f64>,
}

/// A node that the search of a lattice has reached.
struct Node {
    index: Index,
    point: Col<f64>,
    log_mass: f64,
}

impl Lattice {
    /// The offset of the nodes along an `axis`, in steps. It differs between lattices and axes, so that no two share the
    /// pattern of their errors.
    fn offset(&self, axis: usize) -> f64 {
        (self.spacing.recip() * (axis as f64 + 2.0).sqrt() * 10.0).fract()
    }

    /// The point at `within` of the cell `index`, and its log-mass.
    fn place(
        &self,
        potential: &dyn Potential,
        index: Index,
        within: [f64; MOST_DIMENSIONS],
    ) -> Result<(Col<f64>, f64), Error> {
        let size = self.bulk.dimension();
        let angle = |axis: usize| {
            self.spacing * (index[axis] as f64 + self.offset(axis) + within[axis]) / STRETCH
        };
        let white = Col::from_fn(size, |axis| STRETCH * angle(axis).sinh());
        let point = apply(self.bulk.covariance().root(), white.as_ref()) + self.bulk.mean();
        let value =
            potential.checked(&Vec::from_iter(point.iter().copied()), &mut vec![0.0; size])?;
        let log_volume: f64 = (0..size).map(|axis| angle(axis).cosh().ln()).sum();
        Ok((point, if value.is_finite() { log_volume - value } else { f64::NEG_INFINITY }))
    }

    /// The cell of the whitened point `white`, and its place within.
    fn locate(&self, white: ColRef<'_, f64>) -> (Index, [f64; MOST_DIMENSIONS]) {
        let step = |axis: usize| {
            STRETCH * (white[axis] / STRETCH).asinh() / self.spacing - self.offset(axis)
        };
        let steps = std::array::from_fn(|axis| if axis < white.nrows() { step(axis) } else { 0.0 });
        (steps.map(|step| step.round() as i64), steps.map(|step| step - step.round()))
    }

    /// The nodes with mass that can be reached from the `seeds`, or `None` if they are more than `most`.
    pub(super) fn fill(
        &self,
        potential: &dyn Potential,
        seeds: MatRef<'_, f64>,
        most: usize,
    ) -> Result<Option<Nodes>, Error> {
        let size = self.bulk.dimension();
        let offsets =
            Mat::from_fn(size, seeds.nrows(), |axis, i| seeds[(i, axis)] - self.bulk.mean()[axis]);
        let white = self.bulk.covariance().whiten(offsets.as_ref())?;
        let around = |index: Index| neighbours(index, size);
        let nearest = white.col_iter().map(|seed| self.locate(seed).0);
        let mut next: Vec<Index> = nearest.flat_map(|index| around(index).chain([index])).collect();
        // The heaviest node is expanded first, so that the depth is measured from the true peak.
        let (mut seen, mut found, mut frontier) = (HashSet::new(), Vec::new(), BinaryHeap::new());
        let (mut kept, mut peak) = (Vec::new(), f64::NEG_INFINITY);
        loop {
            for index in next.drain(..).filter(|&index| seen.insert(index)) {
                let (point, log_mass) = self.place(potential, index, [0.0; MOST_DIMENSIONS])?;
                if log_mass.is_finite() {
                    peak = peak.max(log_mass);
                    frontier.push(((8.0 * log_mass) as i128, found.len()));
                    found.push(Node { index, point, log_mass });
                }
            }
            match frontier.pop() {
                Some(_) if kept.len() > most => return Ok(None),
                Some((_, node)) if found[node].log_mass >= peak - DEPTH => {
                    kept.push(node);
                    next.extend(around(found[node].index));
                }
                _ => break,
            }
        }
        // Two lattices can agree by both missing a narrow peak, but the seeds that lie in it show it.
        let heights: HashMap<Index, f64> =
            found.iter().map(|node| (node.index, node.log_mass)).collect();
        let (tried, mut missed) = ((0..seeds.nrows()).step_by(seeds.nrows().div_ceil(PROBES)), 0.0);
        for (index, within) in tried.clone().map(|seed| self.locate(white.col(seed))) {
            let nearby = around(index)
                .chain([index])
                .filter_map(|index| heights.get(&index))
                .fold(f64::NEG_INFINITY, |most, &height| most.max(height));
            missed += f64::from(self.place(potential, index, within)?.1 > nearby + HIDDEN_PEAK)
                / tried.len() as f64;
        }
        kept.retain(|&node| found[node].log_mass >= peak - DEPTH);
        // Sorting puts neighbours together, which makes the solver and the softmax faster.
        kept.sort_unstable_by_key(|&node| found[node].index);
        let (indices, log_masses): (Vec<_>, Vec<_>) =
            kept.iter().map(|&node| (found[node].index, found[node].log_mass)).unzip();
        Ok((kept.len() <= most).then(|| Nodes {
            points: Mat::from_fn(kept.len(), size, |i, axis| found[kept[i]].point[axis]),
            weights: log_masses.iter().map(|log| (log - peak).exp()).collect(),
            cells: Some(Cells { lattice: self.clone(), indices, log_masses }),
            missed,
        }))
    }
}

impl Cells {
    /// The point at `uniforms` of the cell of `node`, and the logarithm of its mass over the node's.
    pub(super) fn point_in(
        &self,
        potential: &dyn Potential,
        node: usize,
        uniforms: [f64; MOST_DIMENSIONS],
    ) -> Result<(Col<f64>, f64), Error> {
        let (point, log_mass) = self.lattice.place(
            potential,
            self.indices[node],
            uniforms.map(|uniform| uniform - 0.5),
        )?;
        Ok((point, log_mass - self.log_masses[node]))
    }
}
