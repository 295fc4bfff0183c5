//! The plane on which clouds are drawn.

use anyhow::Result;
use sinkbridge::PrincipalPlane;
use sinkbridge::dense::serial::product;
use sinkbridge::faer::{Mat, MatRef, Par};

use crate::output::coordinate_names;

/// Of all the clouds together. More would only hide each other and swell the file.
const MOST_POINTS: usize = 4000;

/// Time against the one coordinate, both of two, or else the first two principal components.
pub(crate) struct View {
    axes: Option<Mat<f64>>,
    pub(super) labels: [String; 2],
    /// One point in so many is drawn.
    step: usize,
}

impl View {
    /// For `clouds` whose coordinates have these `names`, if any.
    pub(crate) fn new(clouds: &[MatRef<'_, f64>], names: &[String]) -> Result<Self> {
        let dimension = clouds[0].ncols();
        let step = clouds.iter().map(MatRef::nrows).sum::<usize>().div_ceil(MOST_POINTS);
        // XML has no way to write these.
        let is_barred = |letter: char| letter.is_control() || "\u{fffe}\u{ffff}".contains(letter);
        let name = |axis: usize| coordinate_names(names, dimension)[axis].replace(is_barred, " ");
        let (axes, labels) = match dimension {
            1 => (None, ["time".to_owned(), name(0)]),
            2 => (Some(Mat::identity(2, 2)), [name(0), name(1)]),
            _ => {
                let rows =
                    Vec::from_iter(clouds.iter().flat_map(|cloud| cloud.row_iter().step_by(step)));
                let all = Mat::from_fn(rows.len(), dimension, |i, j| rows[i][j]);
                let plane = PrincipalPlane::new(all.as_ref(), Par::Seq)?;
                let labels = plane.labels();
                (Some(plane.axes), labels)
            }
        };
        Ok(Self { axes, labels, step })
    }

    pub(crate) fn project(&self, time: f64, points: MatRef<'_, f64>) -> Vec<(f64, f64)> {
        match &self.axes {
            None => points.col(0).iter().map(|&x| (time, x)).collect(),
            Some(axes) => {
                product(points, axes.as_ref()).row_iter().map(|row| (row[0], row[1])).collect()
            }
        }
    }

    /// As [`project`](Self::project), for those of a cloud that are drawn.
    pub(crate) fn thin(&self, time: f64, cloud: MatRef<'_, f64>) -> Vec<(f64, f64)> {
        self.project(time, cloud).into_iter().step_by(self.step).collect()
    }
}
