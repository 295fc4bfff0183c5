/// A matrix that cannot be used, by name, and why.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{matrix} {fault}")]
pub struct MatrixError {
    /// The name of the matrix.
    pub matrix: &'static str,
    /// What is wrong with it.
    pub fault: Fault,
}

/// What is wrong with a matrix. Positions are (row, column), and start at 0.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum Fault {
    /// It has no entries.
    #[error("is empty")]
    Empty,
    /// It does not fit the other arguments.
    #[error("is {} x {}, but must be {} x {}", found.0, found.1, expected.0, expected.1)]
    Shape {
        /// Its numbers of rows and columns.
        found: (usize, usize),
        /// The numbers that fit.
        expected: (usize, usize),
    },
    /// An entry is NaN or infinite.
    #[error("has {value:?} at [{}, {}], but must be finite", position.0, position.1)]
    NotFinite {
        /// Where the entry stands.
        position: (usize, usize),
        /// The entry.
        value: f64,
    },
    /// An entry differs from its mirror image by more than rounding.
    #[error(
        "is not symmetric: it has {value:?} at [{row}, {column}], but {mirror:?} at [{column}, {row}]",
        row = position.0,
        column = position.1
    )]
    NotSymmetric {
        /// Where the entry stands.
        position: (usize, usize),
        /// The entry.
        value: f64,
        /// The entry across the diagonal.
        mirror: f64,
    },
    /// One entry rules out that it is positive semi-definite: a negative one on the diagonal, or
    /// one off it that exceeds the geometric mean of its two diagonal entries.
    #[error(
        "is not positive semi-definite: it has {value:?} at [{}, {}], which must be {requirement}",
        position.0,
        position.1
    )]
    IndefiniteEntry {
        /// Where the entry stands.
        position: (usize, usize),
        /// The entry.
        value: f64,
        /// What it must be.
        requirement: &'static str,
    },
    /// It has an eigenvalue that is negative by more than rounding.
    #[error(
        "is not positive semi-definite: scaled to a unit diagonal, it has the eigenvalue {eigenvalue:?}"
    )]
    Indefinite {
        /// The least eigenvalue, once the matrix is scaled to a unit diagonal.
        eigenvalue: f64,
    },
    /// It is positive semi-definite, but must be definite.
    #[error("is singular to working precision, but must be positive definite")]
    NotDefinite,
    /// It must be invertible.
    #[error("is singular, but must be invertible")]
    Singular,
    /// Its columns must be orthonormal.
    #[error("is not orthogonal: the products of its columns are off by up to {deviation:?}")]
    NotOrthogonal {
        /// The largest entry of |U'U − I|.
        deviation: f64,
    },
    /// The iteration for its eigenvalues or singular values did not converge.
    #[error("could not be decomposed: the iteration for its spectrum did not converge")]
    NoConvergence,
}

impl Fault {
    /// This fault, found in the matrix of that name.
    pub fn of(self, matrix: &'static str) -> MatrixError {
        MatrixError { matrix, fault: self }
    }
}
