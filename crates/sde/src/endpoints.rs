use std::sync::Arc;

use faer::mat::AsMatRef;
use faer::{Mat, MatRef};
use sinkbridge_dense as dense;

/// One point for each of many paths. Paths that share a point of a cloud share its storage.
#[derive(Clone, Debug)]
pub struct Endpoints {
    /// A point in each column, so that each is contiguous.
    table: Arc<Mat<f64>>,
    /// The column of each path.
    picks: Vec<usize>,
}

impl<M: AsMatRef<T = f64>> From<M> for Endpoints {
    /// A path for each row of `points`.
    fn from(points: M) -> Self {
        let table = dense::to_owned(points.as_mat_ref().as_dyn().transpose());
        Self { picks: (0..table.ncols()).collect(), table: Arc::new(table) }
    }
}

impl Endpoints {
    /// The points as rows.
    pub fn to_matrix(&self) -> Mat<f64> {
        Mat::from_fn(self.count(), self.dimension(), |path, axis| self.point(path)[axis])
    }

    pub(crate) fn count(&self) -> usize {
        self.picks.len()
    }

    pub(crate) fn dimension(&self) -> usize {
        self.table.nrows()
    }

    pub(crate) fn point(&self, path: usize) -> &[f64] {
        self.table.col_as_slice(self.picks[path])
    }

    /// The stored points as rows, and the row of each path.
    pub(crate) fn parts(&self) -> (MatRef<'_, f64>, &[usize]) {
        (self.table.transpose(), &self.picks)
    }

    /// The paths that take these rows of the stored points.
    pub(crate) fn pick(&self, picks: Vec<usize>) -> Self {
        Self { table: self.table.clone(), picks }
    }
}
