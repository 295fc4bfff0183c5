//! The numbers in the rows of a text file, without its labels and row numbers.

use anyhow::{Context, Result, bail, ensure};
use rayon::prelude::*;
use sinkbridge::faer::{Mat, MatRef};

use super::cloud::Roles;
use super::names::{are_positions, tidy};
use super::number::{DecimalMark, is_missing, is_number};
use super::plain::{Form, Role};
use super::records::Row;
use super::{Cloud, Layout, check_legible, check_room, header, same_name};

/// Labels of a row that sums up the others.
pub(super) const SUM_LABELS: [&str; 5] = ["total", "totals", "grand total", "all", "sum"];
const MEAN_LABELS: [&str; 2] = ["mean", "average"];

struct Table<'a> {
    /// A name for each column, or none.
    names: Vec<&'a str>,
    rows: &'a [Row],
    width: usize,
    premise: Option<header::Premise>,
}

/// What the numbers of a table are.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Values {
    Points,
    /// In these two matrices, the columns stand for things as the rows do. A cost may be +∞.
    Costs,
    Masses,
    /// One for each row of another file, whose column of labels it need not have.
    List,
}

impl Values {
    fn is_matrix(self) -> bool {
        matches!(self, Self::Costs | Self::Masses)
    }
}

pub(super) fn read(rows: &[Row], layout: &Layout, kind: Values) -> Result<Cloud> {
    let table = Table::new(rows, layout.header, kind)?;
    let named = |name: &String| header::column_named(&table.names, name);
    let (mut columns, mut ignored) = table.columns_of_numbers(kind);
    if !layout.columns.is_empty() {
        columns = layout.columns.iter().map(named).collect::<Result<_>>()?;
    }
    let label = match layout.label.as_ref().map(named) {
        Some(Err(_)) if kind == Values::List => None,
        label => label.transpose()?,
    };
    let extras: Vec<usize> = layout.extras.iter().map(named).collect::<Result<_>>()?;
    let weight = layout.weights.as_ref().map(named).transpose()?;
    let has_role =
        |column: &usize| [label, weight].contains(&Some(*column)) || extras.contains(column);
    columns.retain(|column| !has_role(column));
    ignored.retain(|column| !has_role(column) && !columns.contains(column));
    ensure!(!columns.is_empty(), "it has no column of numbers to use");
    let is_empty = |&&column: &&usize| table.rows.iter().all(|row| row.field(column).is_empty());
    if let Some(&column) = columns.iter().find(is_empty).filter(|_| table.rows.len() > 1) {
        let title = table.title(column);
        bail!("its {} is empty; remove it, or leave it out with --columns", title.escape_debug());
    }
    // Words tell more than the row numbers of pandas or R.
    let has_words = |&&column: &&usize| !is_number(table.rows[0].field(column));
    let shown = label.or(ignored.iter().find(has_words).or(ignored.first()).copied());
    ignored.retain(|&column| Some(column) != shown);
    if kind.is_matrix() && layout.columns.is_empty() {
        table.check_matrix(&columns, shown.is_some())?;
    }

    let used = Vec::from_iter(columns.iter().chain(&extras).chain(&weight).copied());
    let fields = table.rows.iter().flat_map(|row| used.iter().map(|&j| (row.line, row.field(j))));
    check_room(
        "its numbers",
        16 * table.rows.len() as u128 * used.len() as u128,
        "use a part of it",
    )?;
    let mark = layout.decimal.map_or_else(|| DecimalMark::of(fields), Ok)?;
    let values = table.numbers(&used, mark, kind)?;
    let values = MatRef::from_row_major_slice(&values, table.rows.len(), used.len());
    let mut others = (columns.len()..used.len()).map(|at| values.col(at).iter().copied().collect());
    let extras = others.by_ref().take(extras.len()).collect();
    let weights: Option<Vec<f64>> = others.next();
    if let Some((column, weights)) = weight.zip(weights.as_ref())
        && let Some(at) = weights.iter().position(|&weight| weight < 0.0)
    {
        bail!("{}: the weight is negative", table.place(&table.rows[at], column));
    }
    if let Some(column) = label
        && let Some(row) = table.rows.iter().find(|row| row.field(column).is_empty())
    {
        bail!("{}: the label is missing", table.place(row, column));
    }
    let labels = |column| table.rows.par_iter().map(|row| tidy(row.field(column))).collect();
    let is_index = |&&column: &&usize| {
        layout.keeps_index
            && table.names.get(column).is_some_and(|name| header::is_unnamed(name))
            && !are_positions(table.rows.iter().map(|row| row.field(column)))
    };
    let (index, labels): (Vec<_>, Vec<_>) = (
        ignored.first().filter(is_index).copied().map(labels).unwrap_or_default(),
        shown.map(labels).unwrap_or_default(),
    );
    check_legible(labels.iter().filter(|_| label.is_some()))?;
    // A column of words may hold NaN too.
    let is_value = |field: &str| is_number(field) && !is_missing(field);
    let has_numbers = |column| table.rows.iter().any(|row| is_value(row.field(column)));
    let unused = |column| if has_numbers(column) { Role::Any } else { Role::Empty };
    let mut roles = Vec::from_iter((0..table.width).map(unused));
    for &column in ignored.iter().chain(&shown) {
        roles[column] = if column < table.index_columns() { Role::RowName } else { Role::Word };
    }
    label.iter().for_each(|&column| roles[column] = Role::Filled);
    used.iter().enumerate().for_each(|(place, &column)| roles[column] = Role::Number(place));
    // A column that is named for two roles is left to this reader.
    let is_single = used.iter().enumerate().all(|(place, &column)| {
        Some(column) != label && matches!(roles[column], Role::Number(own) if own == place)
    });
    // So is a first column without a name that is chosen all the same, since it may have to hold row names.
    let is_chosen = table.names.first() == Some(&"") && (label == Some(0) || used.contains(&0));
    let form = Form { roles, label: shown, mark, premise: table.premise };
    let form = (is_single && !is_chosen).then_some(form);
    Ok(Cloud {
        points: Mat::from_fn(table.rows.len(), columns.len(), |i, j| values[(i, j)]),
        names: columns.iter().filter_map(|&j| table.names.get(j)).map(|name| tidy(name)).collect(),
        lines: table.rows.iter().map(|row| row.line).collect(),
        labels,
        index,
        extras,
        weights,
        roles: Roles {
            form,
            weight_column: weight.map(|column| table.name(column)),
            label_column: shown.map(|column| table.name(column)),
            ignored_columns: ignored.iter().map(|&column| table.name(column)).collect(),
        },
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
    fn new(rows: &'a [Row], has_header: Option<bool>, kind: Values) -> Result<Self> {
        let (names, rows, premise) = header::split(rows, has_header, kind.is_matrix())?;
        let table = Self { names, rows, width: rows[0].width(), premise };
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

    /// A column of sums or of row numbers would pass for one more column of the matrix.
    fn check_matrix(&self, columns: &[usize], has_labels: bool) -> Result<()> {
        let name = |column: usize| self.names.get(column).copied().unwrap_or_default();
        let (first, last) = (columns[0], columns[columns.len() - 1]);
        ensure!(
            columns.len() == 1 || !has_label(&SUM_LABELS, name(last)),
            "its column {:?} sums up the others; remove it",
            name(last)
        );
        let numbers: Option<Vec<i64>> =
            self.rows.iter().map(|row| row.field(first).parse().ok()).collect();
        let rises = numbers.is_some_and(|numbers| numbers.is_sorted_by(|low, high| low < high));
        let counts =
            self.rows.len() > 1 && are_positions(self.rows.iter().map(|row| row.field(first)));
        let stands_apart = columns.len() == self.rows.len() + 1
            || !is_number(name(first)) && is_number(name(last));
        ensure!(
            has_labels || name(first).is_empty() || !(counts || rises && stands_apart),
            "its column {:?} could hold labels or values; pass it to --label, or list the columns with --columns",
            name(first)
        );
        Ok(())
    }

    /// Those in `columns`, row by row.
    fn numbers(&self, columns: &[usize], mark: DecimalMark, kind: Values) -> Result<Vec<f64>> {
        let fill = |(values, row): (&mut [f64], &Row)| {
            for (value, &column) in values.iter_mut().zip(columns) {
                let field = row.field(column);
                let parsed = match mark.finite(
                    field,
                    " (--columns chooses the columns to use, and --label one of labels)",
                ) {
                    Err(_) if kind == Values::Costs && mark.parse(field) == Some(f64::INFINITY) => {
                        Ok(f64::INFINITY)
                    }
                    Ok(mass) if mass < 0.0 && matches!(kind, Values::Masses | Values::List) => {
                        Err(anyhow::anyhow!("{field:?} is negative"))
                    }
                    parsed => parsed,
                };
                *value = parsed.with_context(|| self.place(row, column))?;
            }
            anyhow::Ok(())
        };
        let mut values = vec![0.0; self.rows.len() * columns.len()];
        let rows = values.par_chunks_mut(columns.len()).zip(self.rows);
        rows.find_map_first(|row| fill(row).err()).map_or(Ok(values), Err)
    }

    fn place(&self, row: &Row, column: usize) -> String {
        format!("line {}, {}", row.line, self.title(column).escape_debug())
    }

    /// The number of those at the start that have no name.
    fn index_columns(&self) -> usize {
        self.names.iter().take_while(|name| header::is_unnamed(name)).count()
    }

    /// Its name, or else its title.
    fn name(&self, column: usize) -> String {
        self.names
            .get(column)
            .filter(|name| !name.is_empty())
            .map_or_else(|| self.title(column), ToString::to_string)
    }

    fn title(&self, column: usize) -> String {
        match self.names.get(column) {
            Some(name) if !name.is_empty() => format!("column {name}"),
            _ => format!("column {}", column + 1),
        }
    }

    /// The columns to use, and those of labels or row numbers. Empty ones are in neither.
    fn columns_of_numbers(&self, kind: Values) -> (Vec<usize>, Vec<usize>) {
        let fields = |column| self.rows.par_iter().map(move |row| row.field(column));
        let is_named = |column: usize| self.names.get(column).is_some_and(|name| !name.is_empty());
        // Mostly words, not amounts such as $3 or 5 %, whose loss would change the result.
        let is_label = |column| {
            let votes = fields(column).filter(|field| !is_missing(field)).map(|field| {
                (!is_number(field))
                    .then(|| if field.starts_with(char::is_alphabetic) { 1 } else { -1 })
            });
            // The first of a list may also hold such labels as 18-64.
            let is_first = column == 0 && self.width == 2 && kind == Values::List;
            votes
                .try_reduce(|| 0i64, |x, y| Some(x + y))
                .is_some_and(|majority| is_first || majority > 0)
        };
        (0..self.width)
            .filter(|&column| is_named(column) || fields(column).any(|field| !field.is_empty()))
            .partition(|&column| column >= self.index_columns() && !is_label(column))
    }
}
