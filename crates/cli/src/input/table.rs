//! Finding the points in the rows of a text file: past titles, the header, labels and row numbers.

use anyhow::{Context, Result, bail, ensure};
use sinkbridge::faer::Mat;

use super::number::{DecimalMark, is_missing, is_number};
use super::records::Row;
use super::{Cloud, Layout, same_name};

/// Labels of a last row that sums up the others.
const SUMMARY_LABELS: [&str; 5] = ["total", "grand total", "sum", "mean", "average"];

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
        let has_values =
            |row: &Row| row.filled().any(|field| is_number(field) || is_missing(field));
        let is_comment = |row: &Row| row.field(0).split(' ').next() == Some("#");
        let first = rows.iter().position(|row| has_values(row) && !is_comment(row));
        let first = first.context("it holds no numbers")?;
        let width = rows[first..].iter().map(Row::width).max().unwrap_or(0);

        let (above, rest) = rows.split_at(first);
        // A title fills the first cell alone. Over a single column, it passes for the name.
        let is_title =
            |row: &Row| width > 1 && row.filled().count() == 1 && !row.field(0).is_empty();
        let named = above.last().filter(|row| !is_title(row));
        let first_is_header = match has_header {
            Some(has_header) => has_header && named.is_none(),
            None => named.is_none() && is_header_of_numbers(rest)?,
        };
        let (header, rows) =
            if first_is_header { (rest.first(), &rest[1..]) } else { (named, rest) };
        let width = rows.first().context("it holds no points")?.width();
        let table = Self { names: names(header, &rows[0])?, rows, width };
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
        let is_summary =
            |row: &&Row| SUMMARY_LABELS.iter().any(|label| same_name(label, row.field(0)));
        if let Some(row) = self.rows.last().filter(is_summary) {
            bail!("line {} is a {:?} row, not a point; remove it", row.line, row.field(0));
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
        let is_index =
            |column: usize| column == 0 && matches!(self.names.first(), Some(&("" | "Unnamed: 0")));
        (0..self.width)
            .filter(|&column| is_named(column) || fields(column).any(|field| !field.is_empty()))
            .partition(|&column| !is_index(column) && !is_label(column))
    }
}

/// A name for each field of `first`, the first row of data, or none if there is no `header`.
fn names<'a>(header: Option<&'a Row>, first: &Row) -> Result<Vec<&'a str>> {
    let Some(header) = header else { return Ok(Vec::new()) };
    let mut names: Vec<&str> = (0..header.width()).map(|column| header.field(column)).collect();
    // NumPy writes a header as a comment.
    let is_comment = names[0].starts_with('#');
    names[0] = names[0].trim_start_matches('#').trim_start();
    let used = (0..first.width())
        .rfind(|&column| !first.field(column).is_empty())
        .map_or(0, |last| last + 1);
    if is_comment && names[0].is_empty() && names.len() > used {
        names.remove(0);
    }
    let named = names.iter().rposition(|name| !name.is_empty()).map_or(0, |last| last + 1);
    if is_comment && named != used {
        return Ok(Vec::new());
    }
    // R's write.table gives its row names no field in the header.
    if names.len() + 1 == used && (first.field(0) == "1" || !is_number(first.field(0))) {
        names.insert(0, "");
    }
    ensure!(
        names.len() >= used && named <= first.width(),
        "line {} has {} names, but line {} has {used} values",
        header.line,
        named,
        first.line
    );
    names.resize(first.width(), "");
    Ok(names)
}

/// Whether the first of `rows`, which holds numbers, is a header all the same.
fn is_header_of_numbers(rows: &[Row]) -> Result<bool> {
    let [first, second, ..] = rows else { return Ok(false) };
    let is_name = |field: &str| !is_number(field) && !is_missing(field);
    // pandas names columns 0, 1, 2 and so on, after any index.
    let start = usize::from(!is_number(first.field(0)));
    let counts = first.width() > start
        && (start..first.width()).all(|j| first.field(j) == (j - start).to_string());
    let is_whole = |field: &str| field.parse::<i64>().is_ok();
    if counts
        && (first.field(0).is_empty() || rows[1..].iter().all(|row| !row.filled().any(is_whole)))
    {
        return Ok(true);
    }
    let name_over_number =
        (0..first.width()).any(|j| is_name(first.field(j)) && is_number(second.field(j)));
    ensure!(
        !(name_over_number || counts && first.width() > start + 2),
        "line {} could be a header or a point; pass --header yes or --header no",
        first.line
    );
    Ok(false)
}
