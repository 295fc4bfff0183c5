//! The picture of a solve: its coupling, and how it converged.

use std::path::Path;

use anyhow::Result;
use rand::SeedableRng;
use rand::rngs::ChaCha8Rng;
use sinkbridge::faer::{Mat, MatRef};
use sinkbridge::kernels::Coupling;
use sinkbridge::sinkhorn::{Costs, Side, Solution};

use super::problem::Ground;
use crate::plot::{self, Convergence, Panel, Scene};

/// A picture joins this many sampled pairs. More lines would hide the clouds.
const DRAWN_PAIRS: usize = 120;
/// The masses on a grid are drawn as this many sampled cells, which is about what a cloud is thinned to.
const DRAWN_CELLS: usize = 2000;

pub(super) fn draw(
    path: &Path,
    ground: &Ground,
    costs: &dyn Costs,
    solution: &Solution,
    tolerance: f64,
) -> Result<()> {
    let pairs =
        |count| solution.plan(costs)?.sample_pairs(count, &mut ChaCha8Rng::seed_from_u64(0));
    let scene = match ground {
        Ground::Matrix(_) | Ground::Pairs(_) => None,
        Ground::Clouds(clouds, names) => {
            let clouds = [Side::Source, Side::Target].map(|side| clouds.cloud(side));
            Some(scene(clouds, &ends(clouds, &pairs(DRAWN_PAIRS)?), names)?)
        }
        Ground::Grid(grid) => {
            let (mut cells, pairs, mut names) = (grid.points(), pairs(DRAWN_CELLS)?, Vec::new());
            // The first axis of a picture runs down.
            if cells.ncols() == 2 {
                let height = cells[(cells.nrows() - 1, 0)];
                cells = Mat::from_fn(cells.nrows(), 2, |cell, axis| {
                    [cells[(cell, 1)], height - cells[(cell, 0)]][axis]
                });
                names = vec!["across".to_owned(), "up".to_owned()];
            }
            let [drawn, joined] =
                [&pairs[..], &pairs[..DRAWN_PAIRS]].map(|pairs| ends([cells.as_ref(); 2], pairs));
            Some(scene(drawn.each_ref().map(Mat::as_ref), &joined, &names)?)
        }
    };
    let plain_rate = (solution.epsilon() > 0.0).then(|| solution.plain_rate(costs)).transpose()?;
    let convergence = Convergence { history: solution.history(), plain_rate, tolerance };
    let panels = scene.iter().map(|scene| scene as &dyn Panel).chain([&convergence as &dyn Panel]);
    plot::write(path, &Vec::from_iter(panels))
}

/// The points at each end of `pairs`.
fn ends([x, y]: [MatRef<'_, f64>; 2], pairs: &[(usize, usize)]) -> [Mat<f64>; 2] {
    let sources = Mat::from_fn(pairs.len(), x.ncols(), |pair, axis| x[(pairs[pair].0, axis)]);
    let targets = Mat::from_fn(pairs.len(), y.ncols(), |pair, axis| y[(pairs[pair].1, axis)]);
    [sources, targets]
}

fn scene([x, y]: [MatRef<'_, f64>; 2], ends: &[Mat<f64>; 2], names: &[String]) -> Result<Scene> {
    let titles = vec!["source".to_owned(), "target".to_owned()];
    let frames = [(0.0, ends[0].as_ref()), (1.0, ends[1].as_ref())];
    Scene::new(&[(0.0, x), (1.0, y)], titles, &frames, "sampled pairs", names)
}
