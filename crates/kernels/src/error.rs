use std::fmt;

/// What a caller's own function, such as a potential or a coefficient, may fail with.
pub type CallbackError = Box<dyn std::error::Error + Send + Sync>;

/// Where in an argument a value stands. Indices start at 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Position {
    /// The argument is one number.
    Scalar,
    /// An entry of a vector.
    Index(usize),
    /// The row and column of an entry of a matrix.
    Entry(usize, usize),
}

impl fmt::Display for Position {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Scalar => Ok(()),
            Self::Index(index) => write!(f, "[{index}]"),
            Self::Entry(row, column) => write!(f, "[{row}, {column}]"),
        }
    }
}

/// A bad number, vector or size, or a result that is too large. Every layer reports those so.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A number is outside its domain.
    #[error("{argument}{position} is {value:?}, but must be {requirement}")]
    Value {
        /// The name of the argument.
        argument: &'static str,
        /// Where the number stands in it.
        position: Position,
        /// The number.
        value: f64,
        /// What it must be.
        requirement: &'static str,
    },
    /// An argument has no entries.
    #[error("{argument} is empty")]
    Empty {
        /// The name of the argument.
        argument: &'static str,
    },
    /// An argument does not fit the others.
    #[error("the number of {unit} of {argument} is {found}, but must be {expected}")]
    Size {
        /// The name of the argument.
        argument: &'static str,
        /// What was counted.
        unit: &'static str,
        /// The count.
        found: usize,
        /// The count that fits.
        expected: usize,
    },
    /// Weights do not add up as they must.
    #[error("{argument}{position} sums to {total:?}, but the sum must be {requirement}")]
    Total {
        /// The name of the argument.
        argument: &'static str,
        /// The row, if the argument is a kernel.
        position: Position,
        /// The sum.
        total: f64,
        /// What it must be.
        requirement: &'static str,
    },
    /// A singular value decomposition did not converge.
    #[error("the singular values of {what} cannot be found")]
    Decomposition {
        /// The matrix.
        what: &'static str,
    },
    /// A result, or the work for one, does not fit in [memory](crate::memory).
    #[error("{what} would take about {}, which does not fit within the limit of memory", in_units(*bytes))]
    TooLarge {
        /// The result.
        what: &'static str,
        /// Its size.
        bytes: u128,
    },
}

fn in_units(bytes: u128) -> String {
    match bytes as f64 {
        bytes @ 1e9.. => format!("{:.1} GB", bytes / 1e9),
        bytes => format!("{:.0} MB", bytes / 1e6),
    }
}

impl Error {
    /// Fails with [`Error::Size`] unless `found` equals `expected`.
    pub fn check_size(
        argument: &'static str,
        unit: &'static str,
        found: usize,
        expected: usize,
    ) -> Result<(), Self> {
        if found == expected { Ok(()) } else { Err(Self::Size { argument, unit, found, expected }) }
    }

    /// Fails with [`Error::Value`] at the first of `values` that is not `valid`.
    pub fn check_values(
        argument: &'static str,
        values: impl IntoIterator<Item = (Position, f64)>,
        requirement: &'static str,
        valid: impl Fn(f64) -> bool,
    ) -> Result<(), Self> {
        match values.into_iter().find(|&(_, value)| !valid(value)) {
            Some((position, value)) => Err(Self::Value { argument, position, value, requirement }),
            None => Ok(()),
        }
    }

    /// Fails with [`Error::Value`], for an argument that is one number, unless it `is_valid`.
    pub fn check_scalar(
        argument: &'static str,
        value: f64,
        requirement: &'static str,
        is_valid: bool,
    ) -> Result<(), Self> {
        Self::check_values(argument, [(Position::Scalar, value)], requirement, |_| is_valid)
    }

    /// Fails with [`Error::Value`] at the first weight that is negative or not finite.
    pub fn check_weights(
        argument: &'static str,
        weights: impl IntoIterator<Item = (Position, f64)>,
    ) -> Result<(), Self> {
        let valid = |weight| (0.0..f64::INFINITY).contains(&weight);
        Self::check_values(argument, weights, "finite and not negative", valid)
    }

    /// Fails with [`Error::Value`] at the first logarithm of a weight that is NaN or +∞.
    pub fn check_log_weights(argument: &'static str, logs: &[f64]) -> Result<(), Self> {
        let valid = |log| log < f64::INFINITY;
        Self::check_values(argument, Position::of_vector(logs), "finite or -inf", valid)
    }

    /// Fails with [`Error::Value`] at the first cost that is NaN or −∞.
    pub fn check_costs(
        argument: &'static str,
        costs: impl IntoIterator<Item = (Position, f64)>,
    ) -> Result<(), Self> {
        let requirement = "finite, or +inf to forbid the pair";
        Self::check_values(argument, costs, requirement, |cost| cost > f64::NEG_INFINITY)
    }

    /// Fails with [`Error::Value`] unless `value` is positive, finite and has a finite inverse.
    pub fn check_positive(argument: &'static str, value: f64) -> Result<(), Self> {
        let requirement = "positive (at least 2.3e-308) and finite";
        Self::check_scalar(argument, value, requirement, value > 0.0 && value.is_normal())
    }

    /// An empty vector with room for `count` items, or [`Error::TooLarge`].
    pub fn reserve<T>(what: &'static str, count: u128) -> Result<Vec<T>, Self> {
        let bytes = count.saturating_mul(size_of::<T>() as u128);
        crate::memory::check(what, bytes)?;
        let (mut items, length) = (Vec::new(), usize::try_from(count).unwrap_or(usize::MAX));
        items.try_reserve_exact(length).map_err(|_| Self::TooLarge { what, bytes })?;
        Ok(items)
    }
}

impl Position {
    /// The entries of a vector with their positions.
    pub fn of_vector(values: &[f64]) -> impl Iterator<Item = (Self, f64)> {
        values.iter().enumerate().map(|(index, &value)| (Self::Index(index), value))
    }

    /// The entries of a matrix with their positions, row by row.
    pub fn of_matrix(matrix: faer::MatRef<'_, f64>) -> impl Iterator<Item = (Self, f64)> {
        let row = move |i| (0..matrix.ncols()).map(move |j| (Self::Entry(i, j), matrix[(i, j)]));
        (0..matrix.nrows()).flat_map(row)
    }
}
