//! Tables in long form, which are matched by the names of their columns and by their labels.

use std::collections::HashMap;

use super::problem::check_values;
use super::projection::Projection;
use super::target::{Axis, Target, describe};
use super::{Error, Problem};
use crate::labels::{find, tidy};

/// A named column of labels.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Column {
    name: String,
    /// The labels, each of which stands here once.
    labels: Vec<String>,
    /// For each row, the place of its label.
    categories: Vec<usize>,
}

impl Column {
    /// A label for each row. Labels and names are matched by [one rule](crate::labels).
    pub fn new<'a>(name: &str, rows: impl IntoIterator<Item = &'a str>) -> Self {
        let (mut labels, mut tidied) = (Vec::new(), HashMap::new());
        let mut category_of = |label: &str| {
            *tidied.entry(tidy(label)).or_insert_with_key(|label| {
                labels.push(label.clone());
                labels.len() - 1
            })
        };
        // Each spelling is tidied once, since most rows repeat an earlier one.
        let mut spelled = HashMap::new();
        let category = |label| *spelled.entry(label).or_insert_with(|| category_of(label));
        let categories = rows.into_iter().map(category).collect();
        Self { name: name.to_owned(), labels, categories }
    }

    /// Each label once, in the order of their first rows.
    pub fn labels(&self) -> &[String] {
        &self.labels
    }

    /// For each row, the place of its label among [`labels`](Self::labels).
    pub fn categories(&self) -> &[usize] {
        &self.categories
    }

    /// The labels that `other` lacks, of rows that have a positive value.
    fn missing_from(&self, other: &[String], values: &[f64]) -> Vec<String> {
        let mut counts = vec![false; self.labels.len()];
        self.categories.iter().zip(values).for_each(|(&at, &value)| counts[at] |= value > 0.0);
        let found = find(other, &self.labels);
        let is_missing = |&at: &usize| counts[at] && found[at].is_none();
        (0..counts.len()).filter(is_missing).map(|at| self.labels[at].clone()).collect()
    }

    /// The category of each row among `labels`, which begin with those of `seed`. New ones are added.
    fn categories_among(&self, seed: &Self, labels: &mut Vec<String>) -> Vec<usize> {
        // The labels that other margins have added must not put one of the seed in doubt.
        let (in_seed, in_all) = (find(&seed.labels, &self.labels), find(labels, &self.labels));
        let found = in_seed.into_iter().zip(in_all).map(|(in_seed, in_all)| in_seed.or(in_all));
        let place = |(found, label): (Option<usize>, &String)| {
            found.unwrap_or_else(|| {
                labels.push(label.clone());
                labels.len() - 1
            })
        };
        let places: Vec<usize> = found.zip(&self.labels).map(place).collect();
        self.categories.iter().map(|&category| places[category]).collect()
    }
}

/// A table with a row for each cell, record or total.
#[derive(Clone, Debug, PartialEq)]
pub struct LongTable {
    /// What errors call it, such as the name of its file.
    pub name: String,
    /// The axes of the table.
    pub columns: Vec<Column>,
    /// The value of each row.
    pub values: Vec<f64>,
}

impl LongTable {
    fn check(&self) -> Result<(), Error> {
        for (at, Column { name, categories, .. }) in self.columns.iter().enumerate() {
            let (labels, values) = (categories.len(), self.values.len());
            if labels != values {
                let fault = format!("the column {name:?} has {labels} labels for {values} values");
                return Err(Error::malformed(&self.name, fault));
            }
            if self.columns[..at].iter().any(|earlier| earlier.name == *name) {
                return Err(Error::malformed(
                    &self.name,
                    format!("two columns are named {name:?}"),
                ));
            }
        }
        check_values(&self.name, &self.values, |row| self.describe(row))
    }

    fn axes(&self) -> Vec<Axis> {
        let axis = |column: &Column| Axis {
            name: column.name.clone(),
            labels: Some(column.labels.clone()),
        };
        self.columns.iter().map(axis).collect()
    }

    fn describe(&self, row: usize) -> String {
        describe(&self.axes(), self.columns.iter().map(|column| column.categories[row]).enumerate())
    }

    /// The place of a `column` of `margin` among ours, which must have the same categories.
    fn axis_of(&self, column: &Column, margin: &Self) -> Result<usize, Error> {
        let names = Vec::from_iter(self.columns.iter().map(|column| &column.name));
        let Some(axis) = find(&names, &[&column.name])[0] else {
            let fault = format!("its column {:?} is not in {}", column.name, self.name);
            return Err(Error::malformed(&margin.name, fault));
        };
        let of_seed = &self.columns[axis];
        let only_in = [
            of_seed.missing_from(&column.labels, &self.values),
            column.missing_from(&of_seed.labels, &margin.values),
        ];
        if only_in.iter().all(Vec::is_empty) {
            return Ok(axis);
        }
        let tables = [self.name.clone(), margin.name.clone()];
        Err(Error::CategoriesDiffer { axis: column.name.clone(), tables, only_in: only_in.into() })
    }

    /// `margin` as a target for our rows. Its labels are added to `names`.
    fn target(&self, margin: &Self, names: &mut [Axis]) -> Result<Target, Error> {
        margin.check()?;
        let axes = margin.columns.iter().map(|column| self.axis_of(column, margin));
        let axes = axes.collect::<Result<Vec<_>, _>>()?;
        if let Some(at) = (0..axes.len()).find(|&at| axes[..at].contains(&axes[at])) {
            let fault = format!("two columns are named {:?}", names[axes[at]].name);
            return Err(Error::malformed(&margin.name, fault));
        }
        let recode = |(column, &axis): (&Column, &usize)| {
            column.categories_among(&self.columns[axis], names[axis].labels.get_or_insert_default())
        };
        let mut categories: Vec<_> = margin.columns.iter().zip(&axes).map(recode).collect();

        let (mut totals, mut known) = (margin.values.clone(), HashMap::new());
        for row in 0..totals.len() {
            let key: Vec<usize> = categories.iter().map(|column| column[row]).collect();
            if known.insert(key, row).is_some() {
                let fault = format!("it has two totals for {}", margin.describe(row));
                return Err(Error::malformed(&margin.name, fault));
            }
        }
        let (mut entries, mut key) = (Vec::with_capacity(self.values.len()), Vec::new());
        for (row, &value) in self.values.iter().enumerate() {
            key.clear();
            key.extend(axes.iter().map(|&axis| self.columns[axis].categories[row]));
            entries.push(match known.get(&key) {
                Some(&entry) => entry,
                // A row that is 0 stays so, and needs no total from the caller.
                None if value == 0.0 => {
                    categories
                        .iter_mut()
                        .zip(&key)
                        .for_each(|(column, &category)| column.push(category));
                    totals.push(0.0);
                    totals.len() - 1
                }
                None => {
                    let place = describe(names, axes.iter().copied().zip(key));
                    let fault = format!("it has no total for {place}, which {} has", self.name);
                    return Err(Error::malformed(&margin.name, fault));
                }
            });
        }
        let projection = Projection::of_records(entries, totals.len());
        Ok(Target { name: margin.name.clone(), axes, categories, totals, projection })
    }
}

impl Problem {
    /// A long-form table, or survey records with their weights, in memory proportional to the rows.
    ///
    /// Rows of the seed may repeat, and a combination that has none is a structural zero. Each margin has
    /// some of the columns of the seed. A category may be missing from one of the two only if its values in
    /// the other are 0. Fails otherwise, if a margin lacks a total or has one twice, or on values that
    /// [`dense`](Self::dense) refuses.
    pub fn labelled(seed: &LongTable, margins: &[LongTable]) -> Result<Self, Error> {
        seed.check()?;
        let mut axes = seed.axes();
        let targets = margins.iter().map(|margin| seed.target(margin, &mut axes));
        let targets = targets.collect::<Result<_, _>>()?;
        Self::new(seed.values.clone(), axes, targets, None)
    }
}
