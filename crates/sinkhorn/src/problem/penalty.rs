use sinkbridge_kernels::{Error as InputError, Position};

/// The penalties ρ of unbalanced transport, on KL(P1 | a) and KL(P'1 | b). +∞ keeps that side exact.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Penalty {
    /// The penalty on the marginal of the sources.
    pub source: f64,
    /// The penalty on the marginal of the targets.
    pub target: f64,
    /// Whether they are in units of the median cost, not of cost.
    pub relative: bool,
}

impl Penalty {
    /// Balanced transport.
    pub const EXACT: Self = Self::both(f64::INFINITY);

    /// The same `penalty` on each side, in units of cost.
    pub const fn both(penalty: f64) -> Self {
        Self { source: penalty, target: penalty, relative: false }
    }

    pub(crate) fn is_exact(&self) -> bool {
        self.source == f64::INFINITY && self.target == f64::INFINITY
    }

    pub(crate) fn sides(&self) -> [f64; 2] {
        [self.source, self.target]
    }

    /// The tilt 1/(ρ + ε) of each side.
    pub(crate) fn tilts(&self, epsilon: f64) -> [f64; 2] {
        self.sides().map(|penalty| (penalty + epsilon).recip())
    }

    /// The damping ρ/(ρ + ε) of each side.
    pub(crate) fn dampings(&self, epsilon: f64) -> [f64; 2] {
        self.sides().map(|penalty| (1.0 + epsilon / penalty).recip())
    }

    pub(crate) fn check(&self) -> Result<(), InputError> {
        let (values, valid) = (self.sides(), |penalty: f64| penalty >= f64::MIN_POSITIVE);
        let requirement = "positive, or +inf to keep that side exact";
        InputError::check_values(
            "the penalty rho",
            Position::of_vector(&values),
            requirement,
            valid,
        )
    }
}
