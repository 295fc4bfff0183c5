//! The points in the rows of a text file, without its labels and row numbers.

use anyhow::{Context, Result, bail, ensure};
use sinkbridge::faer::Mat;

use super::number::{DecimalMark, is_missing, is_number};
use super::records::Row;
use super::{Cloud, Layout, header, same_name};

/// Labels of a last row that sums up the others.
const SUMMARY_LABELS: [&str; 7] =
    ["total", "totals", "grand total", "all", "sum", "mean", "average"];

struct Table<'a> {
    /// A name for each column, or none.
    names: Vec<&'a str>,
    rows: &'a [Row],
    width: usize,
}

pub(super) fn read(rows: &[Row], layout: &Layout) -> Result<Cloud> {
    let table = Table::new(rows, layout.header)?;
    let (columns, ignored) = match layout.columns.as_slice() {
        [] => table.columns_of_numbers(),
        names => {
            (names.iter().map(|name| table.column_named(name)).collect::<Result<_>>()?, Vec::new())
        }
    };
    let fields =
        table.rows.iter().flat_map(|row| columns.iter().map(|&j| (row.line, row.field(j))));
    let mark = layout.decimal.map_or_else(|| DecimalMark::of(fields), Ok)?;

    let mut points = Mat::zeros(table.rows.len(), columns.len());
    for (i, row) in table.rows.iter().enumerate() {
        for (j, &column) in columns.iter().enumerate() {
            let place = || format!("line {}, {}", row.line, table.title(column).escape_debug());
            points[(i, j)] = coordinate(row.field(column), mark).with_context(place)?;
        }
    }
    let names = columns.iter().filter_map(|&j| table.names.get(j)).map(|&name| name.to_owned());
    Ok(Cloud {
        points,
        names: names.collect(),
        ignored: ignored.iter().map(|&j| table.title(j)).collect(),
    })
}

fn coordinate(field: &str, mark: DecimalMark) -> Result<f64> {
    match mark.parse(field) {
        Some(value) if value.is_finite() => Ok(value),
        _ if is_missing(field) => bail!("the value is missing ({field:?})"),
        Some(_) => bail!("{field:?} is not finite"),
        None if is_number(field) => bail!("{field:?} has another decimal mark than the rest"),
        None => bail!("{field:?} is not a number (--columns chooses the columns to use)"),
    }
}

impl<'a> Table<'a> {
    fn new(rows: &'a [Row], has_header: Option<bool>) -> Result<Self> {
        let (names, rows) = header::split(rows, has_header)?;
        let table = Self { names, rows, width: rows[0].width() };
        table.check_rows()?;
        Ok(table)
    }

    fn check_rows(&self) -> Result<()> {
        for row in self.rows {
            let (line, found, width) = (row.line, row.width(), self.width);
            let spills = (width..found).any(|column| !row.field(column).is_empty());
            ensure!(
                !spills,
                "line {line} has {found} fields, but line {} has {width}",
                self.rows[0].line
            );
        }
        if let [earlier @ .., last] = self.rows {
            let is_summary = |label: &&str| {
                SUMMARY_LABELS.iter().any(|summary| same_name(summary, label.trim_end_matches(':')))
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

    fn column_named(&self, name: &str) -> Result<usize> {
        let mut found = (0..self.names.len()).filter(|&column| same_name(self.names[column], name));
        match (found.next(), found.next()) {
            (Some(column), None) => Ok(column),
            (Some(_), Some(_)) => bail!("it has two columns named {name:?}"),
            (None, _) => bail!("it has no column named {name:?}; its names are {:?}", self.names),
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
        // pandas and R leave the index unnamed, and pandas names it so when it reads it back.
        let index =
            self.names.iter().take_while(|name| name.is_empty() || name.starts_with("Unnamed: "));
        let index_columns = index.count();
        (0..self.width)
            .filter(|&column| is_named(column) || fields(column).any(|field| !field.is_empty()))
            .partition(|&column| column >= index_columns && !is_label(column))
    }
}
