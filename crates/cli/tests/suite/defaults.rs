//! The command takes the defaults of the library. The tests of the Python module compare that with the command.

use npyz::Order;
use sinkbridge::faer::mat;
use sinkbridge::sinkhorn::{Grid, Marginals, Options, solve};
use sinkbridge::{BridgeOptions, NoiseCandidates, Snapshot, bridge_snapshots};
use sinkbridge_golden::assert_close;

use crate::{json, npy, printed, run};

const CELLS: [(&str, &[u8]); 1] =
    [("cells.csv", b"day,x,w\n0,0,1\n0,1,3\n1,1,20\n1,3,10\n2,2,1\n2,5,1\n")];

#[test]
fn the_cells_of_a_grid_are_square() {
    let [a, b] = [0, 18].map(|lit| Vec::from_iter((0..27).map(|cell| f64::from(cell == lit))));
    let (grid, marginals) = (Grid::unit(&[3, 9]).unwrap(), Marginals::new(&a, &b).unwrap());
    let library = solve(&grid, &marginals, &Options::default()).unwrap().transport_cost();
    let [a, b] = [a, b].map(|masses| npy(&[3, 9], Order::C, masses));
    let report = json(run(&[("a.npy", &a), ("b.npy", &b)], "solve a.npy b.npy --grid --json"));
    let command = report["transport_cost"].as_f64().unwrap();
    assert_close(&[library, command], &[0.0625; 2], 1e-10, "the cost of two steps of ⅛");
}

#[test]
fn the_weights_of_each_snapshot_are_scaled_to_one() {
    let (x, y) = (mat![[0.0], [1.0]], mat![[1.0], [3.0]]);
    let snapshots =
        [(0.0, &x, &[1.0, 3.0]), (1.0, &y, &[20.0, 10.0])].map(|(time, points, weights)| {
            Snapshot { time, points: points.as_ref(), weights: Some(weights) }
        });
    let bridge = bridge_snapshots(&snapshots, &BridgeOptions::default()).unwrap();
    let report = json(run(&CELLS, "bridge cells.csv --time-column day --weights w --json"));
    let command = report["legs"][0]["mass"].as_f64().unwrap();
    let library = bridge.legs()[0].coupling().solution().mass();
    assert_close(&[library, command], &[1.0; 2], 1e-12, "the mass");
}

#[test]
fn the_noises_that_the_help_lists_are_tried() {
    let default = NoiseCandidates::default();
    let report = json(run(&CELLS, "choose-noise cells.csv --time-column day --weights w --json"));
    let tried = report["candidates"].as_array().unwrap().iter().map(|noise| {
        (noise["shape"].as_str().unwrap().parse().unwrap(), noise["noise_factor"].as_f64().unwrap())
    });
    assert_eq!(Vec::from_iter(tried), default.pairs());
    let help = printed(run(&[], "choose-noise --help"));
    let factors = Vec::from_iter(default.factors.iter().map(f64::to_string)).join(",");
    let shapes = Vec::from_iter(default.shapes.iter().map(|shape| shape.name())).join(",");
    assert!([factors, shapes].iter().all(|listed| help.contains(&format!("{listed}]"))), "{help}");
}
