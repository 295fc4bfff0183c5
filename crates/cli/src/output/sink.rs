//! Writing numbers as .npy, and with their labels as CSV or TSV.

use std::io::Write;
use std::path::Path;

use anyhow::Result;
use npyz::WriterBuilder;
use serde::Serialize;
use sinkbridge::faer::MatRef;

use crate::input::{has_extension, is_number};

/// An open file for one result. The extension of its `path` chooses the format, which by default is CSV.
pub(crate) struct Sink<'a> {
    pub(crate) file: &'a mut dyn Write,
    pub(crate) path: &'a Path,
}

impl<'a> Sink<'a> {
    pub(crate) fn is_array(&self) -> bool {
        has_extension(self.path, "npy")
    }

    /// Writes a .npy file, in which the `values` run through the last axis fastest.
    pub(crate) fn array(
        self,
        shape: &[usize],
        values: impl IntoIterator<Item = f64>,
    ) -> Result<()> {
        let shape = Vec::from_iter(shape.iter().map(|&side| side as u64));
        let options = npyz::WriteOptions::new().default_dtype().shape(&shape);
        let mut writer = options.writer(self.file).begin_nd()?;
        writer.extend(values)?;
        Ok(writer.finish()?)
    }

    /// Begins a text table with this `header`, or with none if that is empty.
    pub(crate) fn begin_table(self, header: &[String]) -> Result<csv::Writer<&'a mut dyn Write>> {
        let separator = if has_extension(self.path, "tsv") { b'\t' } else { b',' };
        let mut writer = csv::WriterBuilder::new()
            .delimiter(separator)
            .has_headers(false)
            .from_writer(self.file);
        if !header.is_empty() {
            writer.write_record(header.iter().map(|name| as_text(name)))?;
        }
        Ok(writer)
    }

    /// Writes a whole text table.
    pub(crate) fn table(
        self,
        header: &[impl ToString],
        mut rows: impl Iterator<Item = impl Serialize>,
    ) -> Result<()> {
        let mut writer =
            self.begin_table(&Vec::from_iter(header.iter().map(ToString::to_string)))?;
        rows.try_for_each(|row| writer.serialize(row))?;
        Ok(writer.flush()?)
    }

    /// Writes `matrix` in either format. A table has a first column if there are `labels`, and a header if there are
    /// those or `names`.
    pub(crate) fn matrix(
        self,
        matrix: MatRef<'_, f64>,
        labels: &[String],
        names: &[String],
    ) -> Result<()> {
        if self.is_array() {
            let values = matrix.row_iter().flat_map(|row| row.iter().copied());
            return self.array(&[matrix.nrows(), matrix.ncols()], values);
        }
        let mut header = names.to_vec();
        if !labels.is_empty() {
            header.extend((names.len()..matrix.ncols()).map(|column| column.to_string()));
            // An unnamed first column is how pandas and R mark the labels of rows.
            header.insert(0, String::new());
        }
        let row = |index: usize| {
            let label = labels.get(index).map(|label| as_text(label));
            (Vec::from_iter(label), Vec::from_iter(matrix.row(index).iter()))
        };
        self.table(&header, (0..matrix.nrows()).map(row))
    }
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
