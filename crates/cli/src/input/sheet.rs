//! A text table, as every command reads it: the names of its columns, and passes over its rows.
//!
//! Rows are never stored. Each pass splits the text again, on all threads, and keeps only what it takes.

use anyhow::{Context, Result, bail, ensure};
use rayon::prelude::*;
use sinkbridge::sinkhorn::labels::{self, tidy};

use super::number::{DecimalMark, fault, is_missing, is_number};
use super::rows::{Part, Row, count};
use super::separator::{SAMPLE_ROWS, separator};
use super::source::{check_room, reserve};
use super::{Dialect, header};

/// The parts of a file that are parsed at once. Their numbers are held twice until they are joined, so they are few.
const PARTS_AT_ONCE: usize = 16;
const REMEDY: &str = "save it as .npy, or use a part of it";

/// What the numbers of a table are.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Values {
    Points,
    /// A matrix, in which +∞ forbids a pair.
    Costs,
    /// A matrix with no negative number.
    Masses,
    /// A mass for each row of another file, whose column of labels it need not have.
    List,
    /// A mass for each combination of labels.
    LongForm,
}

impl Values {
    pub(super) fn is_matrix(self) -> bool {
        matches!(self, Self::Costs | Self::Masses)
    }
}

pub(crate) struct Sheet<'a> {
    /// A name for each column, which may be empty; or none, if the table has no header.
    pub(crate) names: Vec<String>,
    pub(super) width: usize,
    /// The first rows of data, which settle what each column holds. There is at least one.
    pub(super) sample: Vec<Row>,
    pub(super) dialect: Dialect,
    pub(super) kind: Values,
    /// The text below the header, whole and in parts.
    body: Part<'a>,
    parts: Vec<Part<'a>>,
}

impl<'a> Sheet<'a> {
    pub(super) fn new(text: &'a str, dialect: Dialect, kind: Values) -> Result<Self> {
        let whole = Part { text, first_line: 1, separator: separator(text, dialect.decimal) };
        let mut sample = whole.head(SAMPLE_ROWS)?;
        sample.retain(|row| row.extent() > 0);
        let top = header::top(&sample, &dialect, kind, count(text.trim_end(), b'\n') + 1)?;
        let body = whole.starting_at(top.first_line);
        sample.retain(|row| row.line >= top.first_line);
        let first = sample.first().context("it has no rows of data")?;
        let width = if top.names.is_empty() { first.width() } else { top.names.len() };
        Ok(Self { names: top.names, width, sample, dialect, kind, body, parts: body.split() })
    }

    /// As [`Part::find`], for the rows of data, which must fit the table.
    fn find_in<T>(
        &self,
        part: Part<'_>,
        mut look: impl FnMut(&Row) -> Result<Option<T>>,
    ) -> Result<Option<T>> {
        part.find(|row| match row.extent() {
            0 if self.dialect.skip_empty_rows => Ok(None),
            // pandas writes a row of NaN as a spreadsheet writes an empty one.
            0 => bail!(
                "line {}: all values are missing; fill them, or pass --skip-empty-rows",
                row.line
            ),
            extent if extent > self.width => {
                bail!("line {} has {extent} fields, but the table has {}", row.line, self.width)
            }
            _ => look(row),
        })
    }

    /// What `look` returns for the first row for which it returns anything.
    pub(super) fn find<T: Send>(
        &self,
        look: impl Fn(&Row) -> Option<T> + Sync,
    ) -> Result<Option<T>> {
        let search = |part: &Part<'_>| self.find_in(*part, |row| Ok(look(row))).transpose();
        self.parts.par_iter().find_map_first(search).transpose()
    }

    /// Shows each row in turn to `take`.
    pub(crate) fn for_each(&self, mut take: impl FnMut(&Row) -> Result<()>) -> Result<()> {
        self.find_in(self.body, |row| take(row).map(|()| None::<()>)).map(drop)
    }

    /// What `take` adds for each row in turn, which is at most `per_row` items.
    fn collect<T: Send>(
        &self,
        per_row: usize,
        take: impl Fn(&Row, &mut Vec<T>) -> Result<()> + Sync,
    ) -> Result<Vec<T>> {
        let mut all = reserve("reading it", self.most_rows() * per_row as u128, REMEDY)?;
        let read = |part: &Part<'_>| {
            let mut items = Vec::with_capacity((count(part.text, b'\n') + 1) * per_row);
            self.find_in(*part, |row| take(row, &mut items).map(|()| None::<()>)).map(|_| items)
        };
        for parts in self.parts.chunks(PARTS_AT_ONCE) {
            for items in parts.par_iter().map(read).collect::<Vec<_>>() {
                all.extend(items?);
            }
        }
        Ok(all)
    }

    /// What `value` gives for each row.
    pub(super) fn each_row<T: Send>(&self, value: impl Fn(&Row) -> T + Sync) -> Result<Vec<T>> {
        self.collect(1, |row, values| {
            values.push(value(row));
            Ok(())
        })
    }

    fn most_rows(&self) -> u128 {
        count(self.body.text, b'\n') as u128 + 1
    }

    pub(super) fn last_row(&self) -> Result<Row> {
        for part in self.parts.iter().rev() {
            let mut last = None;
            part.find(|row| {
                if row.extent() > 0 {
                    last = Some(row.clone());
                }
                Ok(None::<()>)
            })?;
            if let Some(row) = last {
                return Ok(row);
            }
        }
        bail!("it has no rows")
    }

    /// The label of each row. If they are `required`, none may be empty.
    pub(super) fn labels(&self, column: usize, required: bool) -> Result<Vec<String>> {
        // Each label is an allocation of its own, of at least 8 bytes.
        let bytes = self.most_rows() * (size_of::<String>() as u128 + 8);
        check_room("its labels", bytes + self.body.text.len() as u128, REMEDY)?;
        self.collect(1, |row, labels| {
            let label = tidy(row.field(column));
            ensure!(
                !(required && label.is_empty()),
                "{}: the label is missing",
                self.place(row, column)
            );
            labels.push(label);
            Ok(())
        })
    }

    /// The numbers in `columns`, row by row, which must be of this `kind`. The columns of `texts`,
    /// whose first rows showed no number, must have none further down.
    pub(super) fn numbers(
        &self,
        columns: &[usize],
        texts: &[usize],
        mark: DecimalMark,
        kind: Values,
    ) -> Result<Vec<f64>> {
        let may_be_negative = matches!(kind, Values::Points | Values::Costs);
        let remedy = match self.kind {
            Values::LongForm => "",
            _ => " (--columns chooses the columns to use, and --label one of labels)",
        };
        let number = |field: &str| match mark.parse(field) {
            Some(value) if value < 0.0 && !may_be_negative => bail!("{field:?} is negative"),
            Some(value) if value.is_finite() => Ok(value),
            Some(f64::INFINITY) if kind == Values::Costs => Ok(f64::INFINITY),
            _ => Err(fault(field, remedy)),
        };
        self.collect(columns.len(), |row, values| {
            for &column in columns {
                values.push(number(row.field(column)).with_context(|| self.place(row, column))?);
            }
            let is_value = |&&at: &&usize| is_number(row.field(at)) && !is_missing(row.field(at));
            if let Some(&column) = texts.iter().find(is_value) {
                bail!("{}: a number stands in a column of text{remedy}", self.place(row, column));
            }
            Ok(())
        })
    }

    /// The decimal mark of the first number in `columns` that can be read in one way only.
    pub(super) fn decimal_mark(&self, columns: &[usize]) -> Result<DecimalMark> {
        if let Some(mark) = self.dialect.decimal {
            return Ok(mark);
        }
        // Programs that put commas between fields write a decimal point, and quote any other comma.
        let has_commas_between = self.body.separator == b',' && self.width > 1;
        let doubts = if has_commas_between { ['"'; 2] } else { ['.', ','] };
        if !doubts.iter().any(|&sign| self.body.text.contains(sign)) {
            return Ok(DecimalMark::Point);
        }
        let telling = |row: &Row| columns.iter().find_map(|&at| DecimalMark::of(row.field(at)));
        if let Some(mark) = self.find(telling)? {
            return Ok(mark);
        }
        let doubtful = self.find(|row| {
            let mut fields = columns.iter().map(|&column| row.field(column));
            let is_doubtful = |field: &&str| {
                (field.contains(',') || field.contains('.') && !has_commas_between)
                    && DecimalMark::Point.parse(field).is_some()
            };
            fields.find(is_doubtful).map(|field| (row.line, field.to_owned()))
        })?;
        let Some((line, field)) = doubtful else { return Ok(DecimalMark::Point) };
        bail!(
            "line {line}: the {} in {field:?} could mark decimals or thousands; \
             pass --decimal point or --decimal comma",
            if field.contains(',') { "comma" } else { "point" }
        )
    }

    /// The fields of `column` in the sample.
    pub(super) fn sampled(&self, column: usize) -> impl Iterator<Item = &str> + Clone {
        self.sample.iter().map(move |row| row.field(column))
    }

    pub(super) fn column_named(&self, name: &str) -> Result<usize> {
        match labels::find(&self.names, &[name])[0] {
            Some(column) => Ok(column),
            None if self.has_column(name) => bail!("it has two columns named {name:?}"),
            None => bail!("it has no column named {name:?}; its names are {:?}", self.names),
        }
    }

    pub(crate) fn has_column(&self, name: &str) -> bool {
        self.names.iter().any(|own| labels::same(own, name))
    }

    /// Whether `column` has a name. pandas and R give the index none, and pandas calls it
    /// `Unnamed: 0` once it has read it back.
    pub(super) fn is_named(&self, column: usize) -> bool {
        self.names
            .get(column)
            .is_some_and(|name| !name.is_empty() && !name.starts_with("Unnamed: "))
    }

    /// The name of `column`, or else its number from 1.
    pub(super) fn name(&self, column: usize) -> String {
        let name = self.names.get(column).filter(|name| !name.is_empty());
        name.cloned().unwrap_or_else(|| format!("column {}", column + 1))
    }

    pub(super) fn place(&self, row: &Row, column: usize) -> String {
        let name = self.name(column);
        format!("line {}, column {}", row.line, name.trim_start_matches("column ").escape_debug())
    }
}
