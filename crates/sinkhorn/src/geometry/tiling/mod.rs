//! Cutting the rows into tiles, and narrowing each tile to the columns that it needs.
//!
//! Between clouds in few dimensions, a tile holds sources that lie close together ([`groups`]), and skips the targets that are too far to
//! matter ([`near`]). Tiles make up larger *regions*, and each looks only among the targets of the region around it.

pub(crate) mod groups;
pub(crate) mod near;

use std::ops::Range;

use groups::{Group, Weighted};
use near::Targets;

use crate::parallel::Blocks;
use crate::{Costs, Iterate, PointClouds, Side, Structure};

/// With fewer pairs, grouping the sources by their positions takes longer than skipping far targets saves.
const LEAST_ORDERED_PAIRS: usize = 1 << 19;
/// A region that needs more than this share of the columns takes them all, which spares copying them.
const MOST_SHARE: f64 = 0.7;
/// A region has at least about so many parts. With fewer, narrowing the regions would take longer than narrowing the tiles.
const PARTS: usize = 5;

pub(crate) struct Tiling {
    /// The clouds, if each tile holds sources that lie close together. Otherwise a tile holds consecutive rows.
    clouds: Option<PointClouds>,
    /// The rows, in an order in which each region is a range.
    order: Vec<usize>,
    whole: Region,
    blocks: Blocks,
}

/// Some rows. A region without parts is a tile.
struct Region {
    rows: Range<usize>,
    parts: Vec<Region>,
}

impl Region {
    /// The region of a `group` of the `cloud`, whose tiles have at most `most` rows. It rearranges that range of the `order`.
    fn of(group: Group, cloud: Weighted<'_>, order: &mut [usize], most: usize) -> Self {
        let (rows, mut parts) = (group.members.clone(), Vec::new());
        if rows.len() > most {
            let is_small = |part: &Group| part.members.len() <= most.max(rows.len() / PARTS);
            let groups = cloud.split(order, &[group], usize::MAX, is_small).unwrap_or_default();
            parts.extend(groups.into_iter().map(|part| Self::of(part, cloud, order, most)));
        }
        Self { rows, parts }
    }

    fn list_tiles(&self, tiles: &mut Vec<Range<usize>>) {
        tiles.extend(self.parts.is_empty().then(|| self.rows.clone()));
        self.parts.iter().for_each(|part| part.list_tiles(tiles));
    }
}

/// The costs and the iterate as one region sees them.
#[derive(Clone, Copy)]
pub(crate) struct View<'a> {
    pub(crate) costs: &'a dyn Costs,
    pub(crate) iterate: Iterate<'a>,
    /// The targets of these costs, if they are only some of them.
    narrowed: Option<&'a Targets<'a>>,
}

impl<'a> View<'a> {
    /// The view of all the targets. The potential of `iterate` must be −∞ for absent ones.
    pub(crate) fn whole(costs: &'a dyn Costs, iterate: Iterate<'a>) -> Self {
        Self { costs, iterate, narrowed: None }
    }

    /// The true indices of the columns of these costs, if they are only some of the targets.
    pub(crate) fn columns(&self) -> Option<&'a [usize]> {
        self.narrowed.map(|targets| &targets.columns[..])
    }

    /// The true index of the column at this position.
    pub(crate) fn column(&self, at: usize) -> usize {
        self.columns().map_or(at, |columns| columns[at])
    }
}

/// What some rows give, and how that adds up.
pub(crate) trait Findings: Send {
    /// These findings with those of the rows that follow.
    fn merge(self, later: Self) -> Self;

    /// Spreads anything that is kept for each column to these `positions` among so many `columns`.
    fn widen(&mut self, _positions: &[usize], _columns: usize) {}
}

impl<T: Send> Findings for Vec<T> {
    fn merge(self, later: Self) -> Self {
        crate::parallel::joined(self, later)
    }
}

pub(crate) fn gathered<T: Copy>(values: &[T], columns: &[usize]) -> Vec<T> {
    columns.iter().map(|&column| values[column]).collect()
}

impl Tiling {
    pub(crate) fn new(costs: &dyn Costs) -> Self {
        // A small tile reaches fewer targets, but each tile pays for a few extra rows of costs to find them.
        Self::with_tiles_of(costs, (costs.shape().0 / 128).clamp(48, 128))
    }

    /// As [`new`](Self::new), with at most `most` rows in a tile of neighbours.
    pub(crate) fn with_tiles_of(costs: &dyn Costs, most: usize) -> Self {
        let ((sources, targets), blocks) = (costs.shape(), Blocks::new(costs.shape()));
        let mut order = Vec::from_iter(0..sources);
        match costs.structure() {
            Structure::Clouds(clouds)
                if clouds.is_low_dimensional()
                    && sources.saturating_mul(targets) >= LEAST_ORDERED_PAIRS =>
            {
                let (coordinates, weights) =
                    (clouds.coordinates(Side::Source), &vec![1.0; sources]);
                let cloud = Weighted { coordinates, dimension: clouds.dimension(), weights };
                let whole = Region::of(cloud.group(&order, 0..sources), cloud, &mut order, most);
                Self { clouds: Some(clouds.clone()), order, whole, blocks }
            }
            _ => {
                let tile = |first: usize| Region {
                    rows: first..sources.min(first + blocks.rows),
                    parts: Vec::new(),
                };
                let parts = (0..sources).step_by(blocks.rows).map(tile).collect();
                Self { clouds: None, order, whole: Region { rows: 0..sources, parts }, blocks }
            }
        }
    }

    /// Whether the sources of each tile lie close together.
    pub(crate) fn has_neighbours(&self) -> bool {
        self.clouds.is_some()
    }

    /// The rows of each tile.
    pub(crate) fn tiles(&self) -> Vec<&[usize]> {
        let mut tiles = Vec::new();
        self.whole.list_tiles(&mut tiles);
        tiles.into_iter().map(|tile| &self.order[tile]).collect()
    }

    /// Puts `values`, which are in the order of the tiles, into the order of the rows.
    pub(crate) fn by_row<T: Clone>(&self, values: Vec<T>) -> Vec<T> {
        let mut by_row = values.clone();
        self.order.iter().zip(values).for_each(|(&row, value)| by_row[row] = value);
        by_row
    }

    /// Calls `work` on the rows of each tile and their part of the `view`, and merges the findings in the order of the tiles.
    pub(crate) fn fold<T: Findings>(
        &self,
        view: View<'_>,
        work: impl Fn(View<'_>, &[usize]) -> T + Sync,
    ) -> T {
        self.fold_region(&self.whole, view, &work)
    }

    fn fold_region<T: Findings>(
        &self,
        region: &Region,
        view: View<'_>,
        work: &(dyn Fn(View<'_>, &[usize]) -> T + Sync),
    ) -> T {
        let rows = &self.order[region.rows.clone()];
        self.narrow(view, rows, |view| {
            let of_part = |part: &mut &Region| self.fold_region(part, view, work);
            self.blocks.fold(&region.parts, of_part, T::merge).unwrap_or_else(|| work(view, rows))
        })
    }

    /// Calls `work` on the part of the `view` that these `rows` need.
    pub(crate) fn narrow<T: Findings>(
        &self,
        view: View<'_>,
        rows: &[usize],
        work: impl FnOnce(View<'_>) -> T,
    ) -> T {
        // Finding the reach costs about as much as a few rows, so the smallest tiles do without. All the rows need all the targets.
        let Some(clouds) =
            self.clouds.as_ref().filter(|_| (5..self.order.len()).contains(&rows.len()))
        else {
            return work(view);
        };
        let (kept, width) = (near::reach(clouds, rows, view), view.costs.shape().1);
        if kept.is_empty() || kept.len() as f64 >= MOST_SHARE * width as f64 {
            return work(view);
        }
        let targets = &Targets::new(clouds, kept.iter().map(|&at| view.column(at)).collect());
        let [target_weights, target_potential] =
            &[view.iterate.target_weights, view.iterate.target_potential]
                .map(|values| gathered(values, &kept));
        let iterate = Iterate { target_weights, target_potential, ..view.iterate };
        let mut findings = work(View { costs: targets, iterate, narrowed: Some(targets) });
        findings.widen(&kept, width);
        findings
    }
}
