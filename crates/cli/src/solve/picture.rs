//! The picture of a solve: its coupling, and how it converged.

use std::path::Path;

use anyhow::Result;
use rand::SeedableRng;
use rand::rngs::ChaCha8Rng;
use sinkbridge::faer::{Mat, MatRef};
use sinkbridge::kernels::Coupling;
use sinkbridge::sinkhorn::{Costs, Side, Solution};

use super::problem::Ground;
use crate::plot::{self, Convergence, Panel, Scene, View};

/// The pairs that are joined in a picture, and the cells that stand for the masses on a grid.
const DRAWN_PAIRS: usize = 120;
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
    let convergence = Convergence {
        history: solution.history(),
        plain_rate: solution.plain_rate(costs)?,
        tolerance,
    };
    let panels = scene.iter().map(|scene| scene as &dyn Panel).chain([&convergence as &dyn Panel]);
    plot::write(path, &Vec::from_iter(panels))
}

/// The points at each end of `pairs`.
fn ends(clouds: [MatRef<'_, f64>; 2], pairs: &[(usize, usize)]) -> [Mat<f64>; 2] {
    [0, 1].map(|side| {
        Mat::from_fn(pairs.len(), clouds[side].ncols(), |pair, axis| {
            clouds[side][(<[usize; 2]>::from(pairs[pair])[side], axis)]
        })
    })
}

fn scene(clouds: [MatRef<'_, f64>; 2], ends: &[Mat<f64>; 2], names: &[String]) -> Result<Scene> {
    let view = View::new(&clouds, names)?;
    let cloud =
        |side: usize| (["source", "target"][side].to_owned(), view.thin(side as f64, clouds[side]));
    Ok(Scene {
        clouds: [0, 1].map(cloud).into(),
        frames: [0, 1].map(|side| view.project(side as f64, ends[side].as_ref())).into(),
        view,
        lines_name: "sampled pairs",
    })
}
