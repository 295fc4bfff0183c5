//! Arrays whose columns are not coordinates: costs, histograms, tables, weights and totals.

use anyhow::{Context, Result, bail, ensure};
use sinkbridge::faer::{Mat, MatRef};
use sinkbridge::kernels::{Error as InputError, Position};

use super::table::{self, Values};
use super::{Kind, Layout, Source, names, npy, picture, records};

pub(crate) struct Array {
    pub(crate) shape: Vec<usize>,
    /// With the last axis running fastest.
    pub(crate) values: Vec<f64>,
    /// For each axis, a label for each index, or none.
    pub(crate) labels: Vec<Vec<String>>,
}

impl Array {
    pub(crate) fn unlabelled(shape: Vec<usize>, values: Vec<f64>) -> Self {
        Self { labels: vec![Vec::new(); shape.len()], shape, values }
    }

    /// Reads `source`. A text table is a matrix, and a picture is its brightness.
    pub(crate) fn read(source: &Source, layout: &Layout) -> Result<Self> {
        source.named(|| Self::read_as(source, layout, Values::Matrix))
    }

    fn read_as(source: &Source, layout: &Layout, kind: Values) -> Result<Self> {
        match source.kind {
            Kind::Npy => npy::read(&source.bytes),
            Kind::Picture => picture::brightness(source),
            Kind::Text => {
                let table = table::read(&records::read(source, layout.decimal)?.0, layout, kind)?;
                let values = table.points.row_iter().flat_map(|row| row.iter().copied()).collect();
                let shape = vec![table.points.nrows(), table.points.ncols()];
                Ok(Self { shape, values, labels: vec![table.labels, table.names] })
            }
        }
    }

    /// Reads a value for each index along some axes of another array, in the order of that array. Each of
    /// `axes` is a length, and labels or none.
    pub(crate) fn read_along(
        source: &Source,
        layout: &Layout,
        axes: &[(usize, &[String])],
    ) -> Result<Vec<f64>> {
        source.named(|| {
            let layout = Layout { columns: Vec::new(), ..layout.clone() };
            let kind = if axes.len() == 1 { Values::List } else { Values::Matrix };
            let mut array = Self::read_as(source, &layout, kind)?;
            // One column and one row are both lists.
            if let ([_], &[rows, columns]) = (axes, &array.shape[..]) {
                ensure!(
                    rows == 1 || columns == 1,
                    "it has {columns} columns of numbers, but must have one; name a column of labels with --label"
                );
                let spare = usize::from(columns == 1);
                array.shape.remove(spare);
                array.labels.remove(spare);
            }
            let shape = Vec::from_iter(axes.iter().map(|axis| axis.0));
            ensure!(array.shape == shape, "its shape is {:?}, but must be {shape:?}", array.shape);
            for (axis, (length, labels)) in axes.iter().enumerate() {
                let own = &array.labels[axis];
                let order = names::order(own, labels).context("its labels differ from those it goes with")?;
                ensure!(
                    order.is_some() || names::are_positions(own) || names::are_positions(labels),
                    "its labels, such as {:?}, are none of those it goes with, such as {:?}; \
                     remove them to match by position",
                    own[0],
                    labels[0]
                );
                if let Some(order) = order {
                    let run: usize = shape[axis + 1..].iter().product();
                    let runs = array.values.chunks(length * run).flat_map(|block| {
                        order.iter().flat_map(move |&at| &block[at * run..][..run])
                    });
                    array.values = runs.copied().collect();
                }
            }
            InputError::check_weights("the entry ", Position::of_vector(&array.values))?;
            Ok(array.values)
        })
    }

    /// The length and the labels of `axis`.
    pub(crate) fn axis(&self, axis: usize) -> (usize, &[String]) {
        (self.shape[axis], &self.labels[axis])
    }

    /// As a matrix, of which a vector is one column.
    pub(crate) fn matrix(&self) -> Result<MatRef<'_, f64>> {
        match self.shape[..] {
            [rows] | [rows, _] => {
                Ok(MatRef::from_row_major_slice(&self.values, rows, self.values.len() / rows))
            }
            _ => bail!("its shape is {:?}, but must have one or two axes", self.shape),
        }
    }

    pub(super) fn into_points(self) -> Result<Mat<f64>> {
        let points = self.matrix()?;
        InputError::check_values(
            "the entry ",
            Position::of_matrix(points),
            "finite",
            f64::is_finite,
        )?;
        Ok(points.to_owned())
    }
}
