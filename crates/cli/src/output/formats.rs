//! Numbers as .npy, and with their labels as CSV or TSV.

use std::io::Write;
use std::path::Path;

use anyhow::Result;
use npyz::WriterBuilder;
use sinkbridge::faer::MatRef;

use super::check_extension;
use crate::input::{has_extension, is_number};

#[derive(Clone, Copy)]
pub(crate) enum Format {
    Npy,
    /// With this separator.
    Table(u8),
}

impl Format {
    pub(crate) fn of(path: &Path) -> Result<Self> {
        check_extension(path, &["csv", "tsv", "npy"])?;
        Ok(Self::separator_of(path).map_or(Self::Npy, Self::Table))
    }

    /// For a result that is no array.
    pub(crate) fn separator_of(path: &Path) -> Result<u8> {
        check_extension(path, &["csv", "tsv"])?;
        Ok(if has_extension(path, "csv") { b',' } else { b'\t' })
    }

    /// A table has a first column if there are `labels`, and a header if there are those or `names`.
    pub(crate) fn write_matrix(
        self,
        file: &mut dyn Write,
        matrix: MatRef<'_, f64>,
        labels: &[String],
        names: &[String],
    ) -> Result<()> {
        let Self::Table(separator) = self else {
            let values = matrix.row_iter().flat_map(|row| row.iter().copied());
            return write_array(file, &[matrix.nrows(), matrix.ncols()], values);
        };
        let mut writer = table_writer(file, separator);
        let numbers;
        let names = if names.is_empty() && !labels.is_empty() {
            numbers = Vec::from_iter((0..matrix.ncols()).map(|column| column.to_string()));
            &numbers
        } else {
            names
        };
        if !names.is_empty() {
            // An unnamed first column is how pandas and R mark the labels of rows.
            let corner = labels.first().map(|_| String::new());
            writer
                .write_record(corner.into_iter().chain(names.iter().map(|name| as_text(name))))?;
        }
        for (index, row) in matrix.row_iter().enumerate() {
            let label = labels.get(index).map(|label| as_text(label));
            writer.serialize((label.as_slice(), Vec::from_iter(row.iter())))?;
        }
        Ok(writer.flush()?)
    }
}

pub(crate) fn table_writer(file: &mut dyn Write, separator: u8) -> csv::Writer<&mut dyn Write> {
    csv::WriterBuilder::new().delimiter(separator).has_headers(false).from_writer(file)
}

/// The `values` run through the last axis fastest.
pub(crate) fn write_array(
    file: &mut dyn Write,
    shape: &[usize],
    values: impl IntoIterator<Item = f64>,
) -> Result<()> {
    let shape = Vec::from_iter(shape.iter().map(|&side| side as u64));
    let options = npyz::WriteOptions::new().default_dtype().shape(&shape);
    let mut writer = options.writer(file).begin_nd()?;
    writer.extend(values)?;
    Ok(writer.finish()?)
}

/// `names`, or x1, x2 and so on if there are none.
pub(crate) fn coordinate_names(names: &[String], dimension: usize) -> Vec<String> {
    (0..dimension)
        .map(|axis| names.get(axis).cloned().unwrap_or(format!("x{}", axis + 1)))
        .collect()
}

/// `field` so that a spreadsheet does not run it as a formula.
pub(crate) fn as_text(field: &str) -> String {
    let is_negative = field.starts_with('-') && field.ends_with(|last: char| last.is_numeric());
    let is_formula = field.starts_with(['=', '+', '-', '@']) && !(is_negative && is_number(field));
    if is_formula { format!("'{field}") } else { field.to_owned() }
}
