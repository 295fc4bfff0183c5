use faer::MatRef;
use sinkbridge_kernels::{Error as InputError, Position};
use sinkbridge_simd::PackedPoints;

use super::{Costs, visit_tiles};
use crate::Error;

/// Beyond this a squared distance could overflow, and would pass for a forbidden pair.
const LARGEST_COORDINATE: f64 = 1e145;

pub(crate) fn check_coordinates(
    argument: &'static str,
    points: MatRef<'_, f64>,
) -> Result<(), InputError> {
    let valid = |coordinate: f64| coordinate.abs() <= LARGEST_COORDINATE;
    InputError::check_values(
        argument,
        Position::of_matrix(points),
        "finite (at most 1e145 in size)",
        valid,
    )
}

/// The costs |x_i − y_j|² between two clouds, with no factor ½. It keeps a copy of the points, and
/// computes costs when they are needed.
#[derive(Clone, Debug)]
pub struct PointClouds {
    /// Point by point.
    sources: Vec<f64>,
    targets: PackedPoints,
    shape: (usize, usize),
    dimension: usize,
}

impl PointClouds {
    /// The clouds `x` and `y`, with a point in each row. Fails if one is empty, if their dimensions
    /// differ, or on a coordinate that is NaN or larger than 1e145.
    pub fn new(x: MatRef<'_, f64>, y: MatRef<'_, f64>) -> Result<Self, Error> {
        for (argument, cloud) in [("x", x), ("y", y)] {
            if cloud.nrows() == 0 || cloud.ncols() == 0 {
                return Err(InputError::Empty { argument }.into());
            }
            check_coordinates(argument, cloud)?;
        }
        InputError::check_size("y", "columns", y.ncols(), x.ncols())?;
        Ok(Self {
            sources: x.row_iter().flat_map(|point| point.iter().copied()).collect(),
            targets: PackedPoints::new(y.nrows(), y.ncols(), |point, axis| y[(point, axis)]),
            shape: (x.nrows(), y.nrows()),
            dimension: x.ncols(),
        })
    }
}

impl Costs for PointClouds {
    fn shape(&self) -> (usize, usize) {
        self.shape
    }

    fn visit_rows(&self, rows: &[usize], visit: &mut dyn FnMut(usize, &[f64])) {
        let mut queries = Vec::new();
        let fill = |rows: &[usize], tile: &mut [f64]| {
            queries.clear();
            for &row in rows {
                queries.extend_from_slice(&self.sources[row * self.dimension..][..self.dimension]);
            }
            self.targets.squared_distances(&queries, tile);
        };
        visit_tiles(rows, self.shape.1, self.targets.stride(), fill, visit);
    }
}
