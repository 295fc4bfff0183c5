//! Squared distances between the cells of a grid, whose kernel is a product over the axes.

mod blur;
mod coarse;
mod separable;

pub use separable::Separable;
use sinkbridge_kernels::Error as InputError;

use crate::clouds::check_coordinates;
use crate::{Costs, Error, Structure};

/// The kernel of an axis is stored, so its length is limited.
const LONGEST_AXIS: usize = 8192;

/// The costs |x_i − x_j|² between the cells of one grid. Cells are numbered with the last axis running
/// fastest, as in NumPy.
#[derive(Clone, Debug, PartialEq)]
pub struct Grid {
    axes: Vec<Vec<f64>>,
    cells: usize,
}

impl Grid {
    /// The grid with these coordinates along each axis. Fails if there is no axis, if one is empty or has
    /// over 8,192 cells, or on a coordinate that is NaN or larger than 1e145.
    pub fn new(axes: Vec<Vec<f64>>) -> Result<Self, Error> {
        if axes.is_empty() || axes.iter().any(Vec::is_empty) {
            return Err(InputError::Empty { argument: "the grid" }.into());
        }
        for axis in &axes {
            check_coordinates("an axis", faer::ColRef::from_slice(axis).as_mat())?;
            let length = [(sinkbridge_kernels::Position::Scalar, axis.len() as f64)];
            InputError::check_values(
                "the length of an axis",
                length,
                "at most 8192; give a longer line as points",
                |_| axis.len() <= LONGEST_AXIS,
            )?;
        }
        let cells = axes.iter().fold(1u128, |cells, axis| cells.saturating_mul(axis.len() as u128));
        InputError::reserve::<f64>("the grid", cells)?;
        Ok(Self { axes, cells: cells as usize })
    }

    /// The grid of this `shape` whose cells are evenly spaced from 0 to 1 on each axis.
    pub fn unit(shape: &[usize]) -> Result<Self, Error> {
        Self::new(
            shape.iter().map(|&length| evenly(0.0, 1.0, length.min(LONGEST_AXIS + 1))).collect(),
        )
    }

    /// The coordinate along `axis` of each cell.
    fn coordinates(&self, axis: usize) -> impl Iterator<Item = f64> {
        let run: usize = self.axes[axis + 1..].iter().map(Vec::len).product();
        self.axes[axis]
            .iter()
            .flat_map(move |&x| std::iter::repeat_n(x, run))
            .cycle()
            .take(self.cells)
    }
}

fn evenly(first: f64, last: f64, count: usize) -> Vec<f64> {
    (0..count)
        .map(|index| first + (last - first) * (index as f64 / (count - 1).max(1) as f64))
        .collect()
}

/// The least and the greatest of `values`.
fn extent(values: &[f64]) -> (f64, f64) {
    values.iter().fold((f64::MAX, f64::MIN), |(least, most), &x| (least.min(x), most.max(x)))
}

impl Costs for Grid {
    fn shape(&self) -> (usize, usize) {
        (self.cells, self.cells)
    }

    fn visit_rows(&self, rows: &[usize], visit: &mut dyn FnMut(usize, &[f64])) {
        let mut costs = vec![0.0; self.cells];
        for (position, &row) in rows.iter().enumerate() {
            // The costs over the last axes stand first, and are copied out for each cell of the one before.
            let (mut run, mut rest) = (1, row);
            costs[0] = 0.0;
            for axis in self.axes.iter().rev() {
                let (own, (first, others)) = (axis[rest % axis.len()], costs.split_at_mut(run));
                for (copy, x) in others.chunks_mut(run).zip(&axis[1..]) {
                    copy.iter_mut()
                        .zip(&*first)
                        .for_each(|(cost, inner)| *cost = inner + (own - x).powi(2));
                }
                first.iter_mut().for_each(|cost| *cost += (own - axis[0]).powi(2));
                (run, rest) = (run * axis.len(), rest / axis.len());
            }
            visit(position, &costs);
        }
    }

    fn structure(&self) -> Structure<'_> {
        Structure::Grid(self)
    }
}
