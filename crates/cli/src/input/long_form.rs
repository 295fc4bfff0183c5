//! Text files with a header, and a row for each cell, record or total.

use std::collections::HashSet;

use anyhow::{Context, Result, bail, ensure};
use sinkbridge::sinkhorn::table::{Column, LongTable};

use super::names::tidy;
use super::number::{DecimalMark, is_number};
use super::records::{Row, Text};
use super::table::{SUM_LABELS, check_widths, has_label};
use super::{Layout, Source, header, same_name};

/// The flags that settle what a table leaves open.
#[derive(Default, clap::Args)]
pub(crate) struct Roles {
    /// The seed's column of values or starting weights [default: the only spare one of numbers]
    #[arg(long, value_name = "NAME")]
    value: Option<String>,
    /// The seed has no such column: each row is a record with the starting weight 1
    #[arg(long, conflicts_with = "value")]
    unweighted: bool,
    /// The decimal mark [default: told from each file]
    #[arg(long, value_name = "MARK")]
    decimal: Option<DecimalMark>,
}

/// A file, still as text.
pub(crate) struct Sheet {
    path: String,
    /// A name for each column, which may be empty.
    names: Vec<String>,
    rows: Vec<Row>,
    separator: u8,
}

/// What was read from one file.
pub(crate) struct Reading {
    pub(crate) table: LongTable,
    /// The names of its columns of labels.
    pub(crate) labels: Vec<String>,
    /// The name of its column of values, if it has one.
    pub(crate) value: Option<String>,
}

/// The seed as text, and what was read from it and from each margin.
pub(crate) fn read(
    seed: &Source,
    margins: &[Source],
    roles: &Roles,
) -> Result<(Sheet, Reading, Vec<Reading>)> {
    let sheet = seed.named(|| Sheet::read(seed, roles))?;
    let value =
        seed.named(|| roles.value.as_deref().map(|name| sheet.column_named(name)).transpose())?;
    let margin =
        |source: &Source| source.named(|| Sheet::read(source, roles)?.as_margin(&sheet, roles));
    let margins: Vec<Reading> = margins.iter().map(margin).collect::<Result<_>>()?;
    let reading = seed.named(|| sheet.as_seed(&margins, value, roles))?;
    Ok((sheet, reading, margins))
}

impl Roles {
    /// How to read a seed that is a matrix, with a `label` column, and its margins.
    pub(crate) fn layout(&self, label: Option<String>, header: Option<bool>) -> Layout {
        Layout { decimal: self.decimal, label, header, ..Layout::default() }
    }
}

impl Sheet {
    fn read(source: &Source, roles: &Roles) -> Result<Self> {
        let text = Text::of(source, roles.decimal)?;
        let (mut rows, separator) = (text.rows()?, text.separator);
        let at = header::place_above_labels(&rows)?;
        // Two labels that differ only there would become one.
        let is_garbled = |row: &&Row| row.filled().any(|field| field.contains('\u{fffd}'));
        if let Some(row) = rows[at..].iter().find(is_garbled) {
            bail!("line {} is not UTF-8; save the file in that encoding", row.line);
        }
        let data = rows.split_off(at + 1);
        let names = header::names_above_labels(&rows[at], &data);
        check_widths(&data, &rows[at], names.len())?;
        Ok(Self { path: source.name.clone(), names, rows: data, separator })
    }

    pub(crate) fn names(&self) -> &[String] {
        &self.names
    }

    /// Each row, with a field for each name.
    pub(crate) fn rows(&self) -> impl Iterator<Item = impl Iterator<Item = &str>> {
        self.rows.iter().map(|row| (0..self.names.len()).map(|column| row.field(column)))
    }

    fn fields(&self, column: usize) -> impl Iterator<Item = (usize, &str)> + Clone {
        self.rows.iter().map(move |row| (row.line, row.field(column)))
    }

    /// The columns that have a name, unlike the index that pandas and R write.
    fn named_columns(&self) -> impl Iterator<Item = usize> {
        (0..self.names.len()).filter(|&column| !header::is_unnamed(&self.names[column]))
    }

    fn column_named(&self, name: &str) -> Result<usize> {
        header::column_named(&self.names, name)
    }

    fn has_column(&self, name: &str) -> bool {
        self.names.iter().any(|own| same_name(own, name))
    }

    fn has_numbers(&self, column: usize) -> bool {
        self.fields(column).any(|(_, field)| is_number(field))
    }

    fn as_margin(&self, seed: &Self, roles: &Roles) -> Result<Reading> {
        let is_shared = |&column: &usize| seed.has_column(&self.names[column]);
        let is_value = |&column: &usize| {
            roles.value.as_deref().is_some_and(|value| same_name(value, &self.names[column]))
        };
        let numeric = self.named_columns().filter(|&column| self.has_numbers(column));
        let totals = numeric.max_by_key(|column| (is_value(column), !is_shared(column)));
        let totals = totals.context("it has no named column of numbers for the totals")?;
        ensure!(!is_number(&self.names[totals]), "its first row must name its columns");

        let rest = self.named_columns().filter(|&column| column != totals);
        let (axes, others): (Vec<usize>, Vec<usize>) = rest.partition(is_shared);
        // Another column is a mere note, unless it could hold the totals or is needed as an axis.
        for other in others {
            let names = [other, totals].map(|column| &self.names[column]);
            ensure!(
                !axes.is_empty() && self.has_distinct_rows(&axes),
                "its column {:?} is not among those of {}, {:?}",
                names[0],
                seed.path,
                seed.names
            );
            ensure!(
                is_value(&totals) || !self.has_numbers(other),
                "each of the columns {names:?} could hold the totals; keep one"
            );
        }
        let values = self.numbers(totals, roles)?;
        let axis = |column: usize| {
            self.check_no_sums(column, &values)?;
            let own = seed.column_named(&self.names[column]).with_context(|| seed.path.clone())?;
            Ok((column, seed.names[own].clone()))
        };
        let axes = axes.into_iter().map(axis).collect::<Result<_>>()?;
        self.reading(axes, Some(totals), values)
    }

    /// Rows of sums in every file would agree with each other, and be fitted as one more category.
    fn check_no_sums(&self, column: usize, values: &[f64]) -> Result<()> {
        let rows = self.fields(column).zip(values);
        let sums: Vec<_> = rows.filter(|((_, label), _)| has_label(&SUM_LABELS, label)).collect();
        let share = sums.iter().map(|(_, value)| *value).sum::<f64>() / values.iter().sum::<f64>();
        match sums.first() {
            Some(((line, label), _)) if (share - 0.5).abs() < 0.01 => {
                bail!("line {line} is a {label:?} row, not a category; remove it")
            }
            _ => Ok(()),
        }
    }

    fn as_seed(&self, margins: &[Reading], value: Option<usize>, roles: &Roles) -> Result<Reading> {
        let is_axis = |&column: &usize| {
            margins.iter().any(|margin| margin.labels.contains(&self.names[column]))
        };
        let (axes, others): (Vec<usize>, Vec<usize>) = self.named_columns().partition(is_axis);
        // A spare column of survey records could as well be their ages or their numbers.
        let spare: Vec<usize> = others.iter().copied().filter(|&at| self.has_numbers(at)).collect();
        let value = match (value, &spare[..]) {
            (None, &[only]) if !roles.unweighted && self.has_distinct_rows(&axes) => Some(only),
            _ => value,
        };
        let values = match value {
            Some(column) => self.numbers(column, roles)?,
            None if roles.unweighted => vec![1.0; self.rows.len()],
            None => bail!(
                "pass --value with its column of values or weights, or --unweighted if it has none; \
                 the columns that no margin uses are {:?}",
                others.iter().map(|&column| &self.names[column]).collect::<Vec<_>>()
            ),
        };
        let axes = axes.into_iter().map(|column| (column, self.names[column].clone()));
        self.reading(axes.collect(), value, values)
    }

    fn has_distinct_rows(&self, columns: &[usize]) -> bool {
        let mut seen = HashSet::new();
        let key = |row| columns.iter().map(|&column| Row::field(row, column)).collect::<Vec<_>>();
        self.rows.iter().all(|row| seen.insert(key(row)))
    }

    fn place(&self, line: usize, column: usize) -> String {
        format!("line {line}, column {}", self.names[column].escape_debug())
    }

    fn numbers(&self, column: usize, roles: &Roles) -> Result<Vec<f64>> {
        let mark = match roles.decimal {
            Some(mark) => mark,
            None if self.separator == b',' => DecimalMark::of(self.fields(column))?,
            None => DecimalMark::of_counts(self.fields(column))?,
        };
        let number = |(line, field): (usize, &str)| {
            let value = mark.finite(field, "").and_then(|value| {
                ensure!(value >= 0.0, "{field:?} is negative");
                Ok(value)
            });
            value.with_context(|| self.place(line, column))
        };
        self.fields(column).map(number).collect()
    }

    /// Each of `axes` is a column, with the name that the seed gives it.
    fn reading(
        &self,
        axes: Vec<(usize, String)>,
        value: Option<usize>,
        values: Vec<f64>,
    ) -> Result<Reading> {
        let labels = |(column, name): &(usize, String)| {
            if let Some((line, _)) = self.fields(*column).find(|(_, label)| label.is_empty()) {
                bail!("{}: the label is missing", self.place(line, *column));
            }
            let labels = Vec::from_iter(self.fields(*column).map(|(_, label)| tidy(label)));
            Ok(Column::new(name, labels.iter().map(String::as_str)))
        };
        let columns = axes.iter().map(labels).collect::<Result<_>>()?;
        Ok(Reading {
            table: LongTable { name: self.path.clone(), columns, values },
            labels: axes.into_iter().map(|(_, name)| name).collect(),
            value: value.map(|column| self.names[column].clone()),
        })
    }
}
