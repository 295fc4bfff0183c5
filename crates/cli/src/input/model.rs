//! Models in TOML.

use anyhow::{Context, Result, anyhow, bail, ensure};
use sinkbridge::Shorthand;
use sinkbridge::faer::{Col, Mat};
use toml::Value;

use super::{Source, check_room};

/// The keys of a file, each a number, a list of numbers or a list of rows.
pub(crate) struct Model(toml::Table);

impl Model {
    /// Reads `source`, which may have no other keys than `known`.
    pub(crate) fn read(source: &Source, known: &[&str]) -> Result<Self> {
        let mut text = String::new();
        for part in super::text::parts(source)? {
            text += &part?.text;
            // The parser holds each number as a value of its own, with its place in the text.
            let bytes = 200 * text.len();
            check_room("reading it", bytes, "give points to fit in place of large matrices")?;
        }
        let table: toml::Table = text.parse().map_err(|error: toml::de::Error| {
            match error.message().contains("recursion") {
                true => anyhow!(
                    "it nests more than 80 levels deep; a matrix needs two: [[1, 0], [0, 1]]"
                ),
                false => error.into(),
            }
        })?;
        if let Some(key) = table.keys().find(|key| !known.contains(&key.as_str())) {
            bail!("the key {key:?} is unknown; the keys are {}", known.join(", "));
        }
        Ok(Self(table))
    }

    pub(crate) fn has(&self, key: &str) -> bool {
        self.0.contains_key(key)
    }

    pub(crate) fn vector(&self, key: &str, default: Option<f64>) -> Result<Shorthand<Col<f64>>> {
        self.shorthand(key, default, |entries| entries.iter().map(number).collect())
    }

    pub(crate) fn matrix(&self, key: &str, default: Option<f64>) -> Result<Shorthand<Mat<f64>>> {
        self.shorthand(key, default, |rows| {
            let row = |row: &Value| {
                row.as_array().context("a matrix is a list of rows")?.iter().map(number).collect()
            };
            let rows: Vec<Vec<f64>> = rows.iter().map(row).collect::<Result<_>>()?;
            let columns = rows.first().map_or(0, Vec::len);
            ensure!(rows.iter().all(|row| row.len() == columns), "its rows differ in length");
            Ok(Mat::from_fn(rows.len(), columns, |i, j| rows[i][j]))
        })
    }

    fn shorthand<T>(
        &self,
        key: &str,
        default: Option<f64>,
        full: impl FnOnce(&[Value]) -> Result<T>,
    ) -> Result<Shorthand<T>> {
        match self.0.get(key) {
            None => default.map(Shorthand::Scalar).context("it is missing"),
            Some(Value::Array(entries)) => full(entries).map(Shorthand::Full),
            Some(value) => number(value).map(Shorthand::Scalar),
        }
        .with_context(|| key.to_owned())
    }
}

fn number(value: &Value) -> Result<f64> {
    match *value {
        Value::Float(number) => Ok(number),
        Value::Integer(number) => Ok(number as f64),
        _ => bail!("{value} is not a number"),
    }
}
