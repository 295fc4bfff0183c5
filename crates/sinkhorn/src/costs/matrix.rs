use faer::{Mat, MatRef};
use sinkbridge_kernels::Error as InputError;

use super::{Costs, Tiles, Width};
use crate::Error;

/// A matrix of costs, in `f64` or `f32` and in any memory order. It is never copied.
#[derive(Clone, Copy, Debug)]
pub struct CostMatrix<'a>(Entries<'a>);

#[derive(Clone, Copy, Debug)]
enum Entries<'a> {
    Double(MatRef<'a, f64>),
    Single(MatRef<'a, f32>),
}

/// A matrix that can be borrowed for the lifetime `'a`, which is a view or a reference to a [`Mat`].
pub trait BorrowedMat<'a, T> {
    /// The view of the matrix.
    fn view(self) -> MatRef<'a, T>;
}

impl<'a, T> BorrowedMat<'a, T> for MatRef<'a, T> {
    fn view(self) -> Self {
        self
    }
}

impl<'a, T> BorrowedMat<'a, T> for &'a Mat<T> {
    fn view(self) -> MatRef<'a, T> {
        self.as_ref()
    }
}

impl<'a> CostMatrix<'a> {
    /// Borrows `cost`, which has a row for each source. Fails if it is empty.
    pub fn new(cost: impl BorrowedMat<'a, f64>) -> Result<Self, Error> {
        Self(Entries::Double(cost.view())).checked()
    }

    /// As [`new`](Self::new), for `f32` costs. The solve is in `f64` all the same.
    pub fn from_f32(cost: impl BorrowedMat<'a, f32>) -> Result<Self, Error> {
        Self(Entries::Single(cost.view())).checked()
    }

    fn checked(self) -> Result<Self, Error> {
        match self.shape() {
            (0, _) | (_, 0) => Err(InputError::Empty { argument: "cost" }.into()),
            _ => Ok(self),
        }
    }
}

impl Costs for CostMatrix<'_> {
    fn can_change(&self) -> bool {
        true
    }

    fn shape(&self) -> (usize, usize) {
        match self.0 {
            Entries::Double(matrix) => matrix.shape(),
            Entries::Single(matrix) => matrix.shape(),
        }
    }

    fn visit_rows(&self, rows: &[usize], visit: &mut dyn FnMut(usize, &[f64])) {
        match self.0 {
            Entries::Double(matrix) => match matrix.try_as_row_major() {
                Some(matrix) => {
                    for (position, &row) in rows.iter().enumerate() {
                        visit(position, matrix.row(row).as_slice());
                    }
                }
                None => visit_converted(matrix, rows, |cost| cost, visit),
            },
            Entries::Single(matrix) => visit_converted(matrix, rows, f64::from, visit),
        }
    }

    fn precision(&self) -> f64 {
        match self.0 {
            Entries::Double(_) => f64::EPSILON,
            Entries::Single(_) => f32::EPSILON.into(),
        }
    }
}

/// Visits `rows` of `matrix` with `convert` applied to each entry.
pub(super) fn visit_converted<T: Copy>(
    matrix: MatRef<'_, T>,
    rows: &[usize],
    convert: impl Fn(T) -> f64,
    visit: &mut dyn FnMut(usize, &[f64]),
) {
    /// The columns are converted in strips this narrow, so that their cache lines serve every row of the tile.
    const STRIP: usize = 32;

    let targets = matrix.ncols();
    let fill = |rows: &[usize], _, tile: &mut [f64]| {
        if let Some(matrix) = matrix.try_as_row_major() {
            for (&row, costs) in rows.iter().zip(tile.chunks_mut(targets)) {
                let entries = matrix.row(row).as_slice();
                costs.iter_mut().zip(entries).for_each(|(cost, &entry)| *cost = convert(entry));
            }
            return;
        }
        for first in (0..targets).step_by(STRIP) {
            let width = STRIP.min(targets - first);
            for (&row, costs) in rows.iter().zip(tile.chunks_mut(targets)) {
                let entries = matrix.row(row).subcols(first, width).iter();
                costs[first..]
                    .iter_mut()
                    .zip(entries)
                    .for_each(|(cost, &entry)| *cost = convert(entry));
            }
        }
    };
    Tiles { targets, stride: targets, width: Width::Whole }.visit(
        rows,
        fill,
        &mut |at, _, costs| visit(at, costs),
    );
}
