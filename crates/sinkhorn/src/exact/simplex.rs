//! The network simplex on a list of pairs, in whole numbers.
//!
//! Its nodes are the sources, then the targets, and last a root. A source may also send its mass to the root, and a target take its mass from
//! there, at the price of a *radius*. Mass on such an arc is *unplaced*. So there is always a flow, and no potential rises by more than the radius.
//!
//! Every arc leads from a source or to a target, so the arc above a source points up the tree, and that above a target points down. The tree stays
//! strongly feasible (Cunningham, 1976), and no sum is rounded, so the pivots cannot cycle.

use std::ops::Range;

use sinkbridge_kernels::interruption_point;

use super::masses::Mass;
use super::pricing::Pair;
use super::tree::Tree;

/// The pivots between two chances to interrupt.
const PIVOTS_BETWEEN_PAUSES: usize = 256;

#[derive(Clone, Copy)]
struct Arc {
    from: u32,
    to: u32,
    cost: i64,
}

/// The arc above a node, and the mass on it.
#[derive(Clone, Copy)]
struct Edge {
    arc: usize,
    mass: Mass,
}

pub(super) struct Simplex {
    /// The node of each source and of each target.
    nodes: [Vec<u32>; 2],
    /// The arc between each node and the root, and then the pairs in the order in which they were added.
    arcs: Vec<Arc>,
    tree: Tree,
    edges: Vec<Edge>,
    /// The potential f of each source, and −g of each target. Along an edge of the tree it falls by the cost.
    potentials: Vec<i64>,
    /// The two sides of the last cycle. They are kept only for their memory.
    ways: [Vec<u32>; 2],
    pivots: usize,
}

impl Simplex {
    /// The network with these `pairs`, in which all the `masses` of the sources and the targets are unplaced.
    pub(super) fn new(masses: [&[Mass]; 2], pairs: &[Pair]) -> Self {
        let (sources, root) = (masses[0].len() as u32, (masses[0].len() + masses[1].len()) as u32);
        let nodes = [
            numbered(0..sources, pairs.iter().map(|pair| pair.source)),
            numbered(sources..root, pairs.iter().map(|pair| pair.target)),
        ];
        let mut edges = vec![Edge { arc: 0, mass: 0 }; root as usize];
        for (&node, &mass) in nodes.iter().flatten().zip(masses.into_iter().flatten()) {
            edges[node as usize] = Edge { arc: node as usize, mass };
        }
        let arc = |node| {
            if node < sources {
                Arc { from: node, to: root, cost: 0 }
            } else {
                Arc { from: root, to: node, cost: 0 }
            }
        };
        let (arcs, tree, potentials) =
            ((0..root).map(arc).collect(), Tree::star(root), vec![0; root as usize + 1]);
        let mut simplex =
            Self { nodes, arcs, tree, edges, potentials, ways: Default::default(), pivots: 0 };
        simplex.add(pairs);
        simplex
    }

    /// Adds some `pairs`, whose points must all have mass.
    pub(super) fn add(&mut self, pairs: &[Pair]) {
        let [sources, targets] = &self.nodes;
        self.arcs.extend(pairs.iter().map(|pair| Arc {
            from: sources[pair.source as usize],
            to: targets[pair.target as usize],
            cost: 0,
        }));
    }

    /// Gives the pairs these `costs`, and pivots until no reduced cost is below −`slack`. No sum of costs along a cycle may overflow.
    pub(super) fn optimise(&mut self, radius: i64, costs: impl Iterator<Item = i64>, slack: i64) {
        let costs = std::iter::repeat_n(radius, self.edges.len()).chain(costs);
        self.arcs.iter_mut().zip(costs).for_each(|(arc, cost)| arc.cost = cost);
        for node in self.tree.downwards() {
            let Arc { from, to, cost } = self.arcs[self.edges[node].arc];
            self.potentials[node] = if node == from as usize {
                self.potentials[to as usize] + cost
            } else {
                self.potentials[from as usize] - cost
            };
        }

        // The best arc of each block enters. A longer block finds a better one, which pays where a pivot takes longer.
        let length = 2 * self.edges.len().isqrt();
        let blocks = self.arcs.len().div_ceil(length);
        let (mut block, mut idle_blocks) = (0, 0);
        while idle_blocks < blocks {
            let (mut least, mut best) = (-slack, None);
            for (index, arc) in self.arcs[block * length..].iter().take(length).enumerate() {
                let reduced = arc.cost - self.potentials[arc.from as usize]
                    + self.potentials[arc.to as usize];
                if reduced < least {
                    (least, best) = (reduced, Some(block * length + index));
                }
            }
            idle_blocks = if best.is_some() { 0 } else { idle_blocks + 1 };
            best.into_iter().for_each(|arc| self.pivot(arc, least));
            block = if block + 1 == blocks { 0 } else { block + 1 };
        }
    }

    /// Sends as much as can go along the `arc` with this `reduced` cost and back through the tree, and exchanges it for an edge that runs dry.
    fn pivot(&mut self, arc: usize, reduced: i64) {
        self.pivots += 1;
        if self.pivots.is_multiple_of(PIVOTS_BETWEEN_PAUSES) {
            interruption_point();
        }
        let Self { nodes: [sources, _], tree, edges, potentials, ways, .. } = self;
        let ends = [self.arcs[arc].from, self.arcs[arc].to];
        tree.ways_up(ends, ways);
        // The mass goes down the first way and up the second, and so against the edges above the sources of one and the targets of the other.
        let loses = |side: usize, node: u32| ((node as usize) < sources.len()) == (side == 0);
        // Of the edges that run dry, the last that the mass meets must leave, for the tree to stay strongly feasible.
        let (mut mass, mut leaving) = (Mass::MAX, (0, 0));
        let mut consider = |side: usize, step: usize| {
            let node = ways[side][step];
            if loses(side, node) && edges[node as usize].mass <= mass {
                (mass, leaving) = (edges[node as usize].mass, (side, step));
            }
        };
        (0..ways[0].len()).rev().for_each(|step| consider(0, step));
        (0..ways[1].len()).for_each(|step| consider(1, step));
        for (side, way) in ways.iter().enumerate().filter(|_| mass > 0) {
            way.iter().for_each(|&node| {
                edges[node as usize].mass += if loses(side, node) { -mass } else { mass }
            });
        }

        let (side, cut) = leaving;
        ways[side][..=cut].iter().fold(Edge { arc, mass }, |edge, &node| {
            std::mem::replace(&mut edges[node as usize], edge)
        });
        let shift = if side == 0 { reduced } else { -reduced };
        tree.rehang([&ways[side], &ways[1 - side]], cut, ends[1 - side], |node| {
            potentials[node] += shift
        });
    }

    /// The potentials f and g, one after the other.
    pub(super) fn potentials(&self) -> impl Iterator<Item = i64> {
        let ([sources, targets], of) = (&self.nodes, |&node: &u32| self.potentials[node as usize]);
        sources.iter().map(of).chain(targets.iter().map(of).map(|negated| -negated))
    }

    /// What each source and each target has not placed.
    pub(super) fn unplaced(&self) -> impl Iterator<Item = Mass> {
        self.edges.iter().filter(|edge| edge.arc < self.edges.len()).map(|edge| edge.mass)
    }

    /// The index and the mass of each pair in the tree.
    pub(super) fn flows(&self) -> impl Iterator<Item = (usize, Mass)> {
        self.edges
            .iter()
            .filter_map(|edge| Some((edge.arc.checked_sub(self.edges.len())?, edge.mass)))
    }
}

/// One of the `numbers` for each point of a side, in the order in which the points first `appear`. Neighbours then lie close in memory.
fn numbered(mut numbers: Range<u32>, appear: impl Iterator<Item = u32>) -> Vec<u32> {
    let (mut nodes, count) = (vec![None; numbers.len()], numbers.len() as u32);
    for point in appear.chain(0..count) {
        nodes[point as usize] = nodes[point as usize].or_else(|| numbers.next());
    }
    nodes.into_iter().flatten().collect()
}
