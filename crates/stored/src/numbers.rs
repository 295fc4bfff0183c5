//! Numbers, vectors and matrices whose entries may be infinite or NaN, as entropies and log-weights often are.
//!
//! JSON has no such numbers and would write `null`, which does not read back.

use faer::{Col, ColRef, Mat, MatRef};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

/// A number that human-readable formats write as `"inf"`, `"-inf"` or `"NaN"` unless it is finite.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub struct ExtendedReal(pub f64);

impl From<f64> for ExtendedReal {
    fn from(number: f64) -> Self {
        Self(number)
    }
}

impl Serialize for ExtendedReal {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if self.0.is_finite() || !serializer.is_human_readable() {
            serializer.serialize_f64(self.0)
        } else {
            serializer.collect_str(&self.0)
        }
    }
}

impl<'de> Deserialize<'de> for ExtendedReal {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        #[derive(Deserialize)]
        #[serde(untagged)]
        enum Written {
            Number(f64),
            Text(String),
        }

        if !deserializer.is_human_readable() {
            return f64::deserialize(deserializer).map(Self);
        }
        match Written::deserialize(deserializer)? {
            Written::Number(number) => Ok(Self(number)),
            Written::Text(text) => text.parse().map(Self).map_err(de::Error::custom),
        }
    }
}

/// A vector, stored as a list of [`ExtendedReal`] numbers.
#[derive(Clone, Debug)]
pub struct Vector(pub Vec<f64>);

impl Vector {
    /// The entries as a column.
    pub fn into_column(self) -> Col<f64> {
        self.0.into_iter().collect()
    }
}

impl From<&Vec<f64>> for Vector {
    fn from(entries: &Vec<f64>) -> Self {
        Self(entries.clone())
    }
}

impl From<ColRef<'_, f64>> for Vector {
    fn from(column: ColRef<'_, f64>) -> Self {
        Self(column.iter().copied().collect())
    }
}

impl Serialize for Vector {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.0.iter().copied().map(ExtendedReal))
    }
}

impl<'de> Deserialize<'de> for Vector {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let entries = Vec::<ExtendedReal>::deserialize(deserializer)?;
        Ok(Self(entries.into_iter().map(|entry| entry.0).collect()))
    }
}

/// A matrix, stored as the list of its rows.
#[derive(Clone, Debug)]
pub struct Matrix(pub Mat<f64>);

impl From<MatRef<'_, f64>> for Matrix {
    fn from(matrix: MatRef<'_, f64>) -> Self {
        Self(matrix.to_owned())
    }
}

impl Serialize for Matrix {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.0.row_iter().map(|row| Vector::from(row.transpose())))
    }
}

impl<'de> Deserialize<'de> for Matrix {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let rows = Vec::<Vector>::deserialize(deserializer)?;
        let columns = rows.first().map_or(0, |row| row.0.len());
        if rows.iter().any(|row| row.0.len() != columns) {
            return Err(de::Error::custom("the rows of a matrix differ in length"));
        }
        Ok(Self(Mat::from_fn(rows.len(), columns, |i, j| rows[i].0[j])))
    }
}
