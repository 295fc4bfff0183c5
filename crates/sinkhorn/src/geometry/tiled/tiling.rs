//! Cutting the rows into tiles, and narrowing each tile to the columns that it needs.

use std::ops::Range;

use crate::parallel::Blocks;
use crate::{Costs, Iterate, PointClouds, Structure};

/// With fewer pairs, grouping the sources by their positions takes longer than skipping far targets saves.
const LEAST_ORDERED_PAIRS: usize = 1 << 19;
/// A tile that needs more than this share of the columns takes them all, which spares copying them.
const MOST_SHARE: f64 = 0.7;

pub(super) struct Tiling {
    /// The clouds, if each tile holds sources that lie close together. Otherwise a tile holds consecutive rows.
    clouds: Option<PointClouds>,
    /// The rows, in an order in which each tile is a range.
    order: Vec<usize>,
    tiles: Vec<Range<usize>>,
    pub(super) blocks: Blocks,
}

/// The costs and the iterate as one tile sees them.
pub(super) struct View<'a> {
    pub(super) costs: &'a dyn Costs,
    pub(super) iterate: Iterate<'a>,
    /// The true indices of the columns of these costs, if the tile needs only some of the targets.
    pub(super) columns: Option<&'a [usize]>,
}

pub(super) fn gathered(values: &[f64], columns: &[usize]) -> Vec<f64> {
    columns.iter().map(|&column| values[column]).collect()
}

impl Tiling {
    pub(super) fn new(costs: &dyn Costs) -> Self {
        let ((sources, targets), blocks) = (costs.shape(), Blocks::new(costs.shape()));
        let clouds = match costs.structure() {
            Structure::Clouds(clouds)
                if clouds.is_low_dimensional()
                    && sources.saturating_mul(targets) >= LEAST_ORDERED_PAIRS =>
            {
                Some(clouds)
            }
            _ => None,
        };
        let (order, tiles) = match clouds {
            // A small tile reaches fewer targets, but each tile pays for one extra row of costs to find them.
            Some(clouds) => clouds.neighbourhoods((sources / 128).clamp(48, 256)),
            None => (
                (0..sources).collect(),
                (0..sources)
                    .step_by(blocks.rows)
                    .map(|first| first..sources.min(first + blocks.rows))
                    .collect(),
            ),
        };
        Self { clouds: clouds.cloned(), order, tiles, blocks }
    }

    /// Whether the sources of each tile lie close together.
    pub(super) fn has_neighbours(&self) -> bool {
        self.clouds.is_some()
    }

    /// The rows of each tile.
    pub(super) fn tiles(&self) -> impl ExactSizeIterator<Item = &[usize]> {
        self.tiles.iter().map(|tile| &self.order[tile.clone()])
    }

    /// Calls `work` on the view that the tile of `rows` has of `costs` and `iterate`. The potential of `iterate`
    /// must be −∞ for absent targets.
    pub(super) fn view<T>(
        &self,
        costs: &dyn Costs,
        rows: &[usize],
        iterate: Iterate<'_>,
        work: impl FnOnce(View<'_>) -> T,
    ) -> T {
        // Finding the reach costs about as much as a few rows, so the smallest tiles do without.
        let reach = self
            .clouds
            .as_ref()
            .filter(|_| rows.len() > 4)
            .map(|clouds| (clouds, clouds.reach(rows, iterate)));
        match reach.filter(|(_, columns)| {
            (1..(MOST_SHARE * costs.shape().1 as f64) as usize).contains(&columns.len())
        }) {
            Some((clouds, columns)) => {
                let [target_weights, target_potential] =
                    &[iterate.target_weights, iterate.target_potential]
                        .map(|values| gathered(values, &columns));
                work(View {
                    costs: &clouds.towards(&columns),
                    iterate: Iterate { target_weights, target_potential, ..iterate },
                    columns: Some(&columns),
                })
            }
            None => work(View { costs, iterate, columns: None }),
        }
    }
}
