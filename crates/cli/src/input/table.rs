//! The points in the rows of a text file, without its labels and row numbers.

use anyhow::{Context, Result, bail};
use sinkbridge::faer::Mat;
use unicode_normalization::UnicodeNormalization;

use super::number::{DecimalMark, is_missing, is_number};
use super::records::Row;
use super::{Cloud, Layout, header, same_name};

/// Labels of a row that sums up the others.
pub(super) const SUM_LABELS: [&str; 5] = ["total", "totals", "grand total", "all", "sum"];
const MEAN_LABELS: [&str; 2] = ["mean", "average"];

struct Table<'a> {
    /// A name for each column, or none.
    names: Vec<&'a str>,
    rows: &'a [Row],
    width: usize,
}

pub(super) fn read(rows: &[Row], layout: &Layout) -> Result<Cloud> {
    let table = Table::new(rows, layout.header)?;
    let (mut columns, mut ignored): (Vec<usize>, _) = match layout.columns.as_slice() {
        [] => table.columns_of_numbers(),
        names => {
            let columns = names.iter().map(|name| header::column_named(&table.names, name));
            (columns.collect::<Result<_>>()?, Vec::new())
        }
    };
    let named = |name: &String| header::column_named(&table.names, name);
    let label = layout.label.as_ref().map(named).transpose()?;
    let extras: Vec<usize> = layout.extras.iter().map(named).collect::<Result<_>>()?;
    for list in [&mut columns, &mut ignored] {
        list.retain(|column| label != Some(*column) && !extras.contains(column));
    }
    let width = columns.len();
    columns.extend(extras);
    let fields =
        table.rows.iter().flat_map(|row| columns.iter().map(|&j| (row.line, row.field(j))));
    let mark = layout.decimal.map_or_else(|| DecimalMark::of(fields), Ok)?;

    let remedy = " (--columns chooses the columns to use)";
    let mut points = Mat::zeros(table.rows.len(), columns.len());
    for (i, row) in table.rows.iter().enumerate() {
        for (j, &column) in columns.iter().enumerate() {
            let place = || format!("line {}, {}", row.line, table.title(column).escape_debug());
            points[(i, j)] = mark.finite(row.field(column), remedy).with_context(place)?;
        }
    }
    let extras =
        (width..columns.len()).map(|column| points.col_as_slice(column).to_vec()).collect();
    points.truncate(table.rows.len(), width);
    let labels =
        label.into_iter().flat_map(|column| table.rows.iter().map(move |row| (row, column)));
    let labels = labels.map(|(row, column)| match row.field(column) {
        "" => {
            bail!("line {}, {}: the label is missing", row.line, table.title(column).escape_debug())
        }
        label => Ok(Vec::from_iter(label.split_whitespace()).join(" ").nfc().collect()),
    });
    let names =
        columns[..width].iter().filter_map(|&j| table.names.get(j)).map(|&name| name.to_owned());
    Ok(Cloud {
        points,
        names: names.collect(),
        lines: table.rows.iter().map(|row| row.line).collect(),
        labels: labels.collect::<Result<_>>()?,
        extras,
        ignored: ignored.iter().map(|&j| table.title(j)).collect(),
    })
}

/// Whether `field` is one of `labels`.
pub(super) fn has_label(labels: &[&str], field: &str) -> bool {
    labels.iter().any(|label| same_name(label, field.trim_end_matches(':')))
}

/// Fails if one of `rows` goes beyond the `width` that the row `model` sets.
pub(super) fn check_widths(rows: &[Row], model: &Row, width: usize) -> Result<()> {
    if let Some(row) = rows.iter().find(|row| row.extent() > width) {
        bail!("line {} has {} fields, but line {} has {width}", row.line, row.width(), model.line);
    }
    Ok(())
}

impl<'a> Table<'a> {
    fn new(rows: &'a [Row], has_header: Option<bool>) -> Result<Self> {
        let (names, rows) = header::split(rows, has_header)?;
        let table = Self { names, rows, width: rows[0].width() };
        table.check_rows()?;
        Ok(table)
    }

    fn check_rows(&self) -> Result<()> {
        check_widths(self.rows, &self.rows[0], self.width)?;
        if let [earlier @ .., last] = self.rows {
            let is_summary = |label: &&str| {
                (has_label(&SUM_LABELS, label) || has_label(&MEAN_LABELS, label))
                    && !earlier.iter().any(|row| row.filled().any(|field| field == *label))
            };
            if let Some(label) = last.filled().find(is_summary) {
                bail!("line {} is a {label:?} row, not a point; remove it", last.line);
            }
        }
        Ok(())
    }

    fn title(&self, column: usize) -> String {
        match self.names.get(column) {
            Some(name) if !name.is_empty() => format!("column {name}"),
            _ => format!("column {}", column + 1),
        }
    }

    /// The columns to use, and those of labels or row numbers. Empty ones are in neither.
    fn columns_of_numbers(&self) -> (Vec<usize>, Vec<usize>) {
        let fields = |column| self.rows.iter().map(move |row| row.field(column));
        let is_named = |column: usize| self.names.get(column).is_some_and(|name| !name.is_empty());
        // Mostly words, not amounts such as $3 or 5 %, whose loss would change the result.
        let is_label = |column| {
            let given = || fields(column).filter(|field| !is_missing(field));
            let words = given().filter(|field| field.starts_with(char::is_alphabetic));
            !given().any(is_number) && 2 * words.count() > given().count()
        };
        let index_columns = self.names.iter().take_while(|name| header::is_unnamed(name)).count();
        (0..self.width)
            .filter(|&column| is_named(column) || fields(column).any(|field| !field.is_empty()))
            .partition(|&column| column >= index_columns && !is_label(column))
    }
}
