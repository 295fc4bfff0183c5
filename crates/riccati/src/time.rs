/// Whether a system moves in steps or continuously.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Time {
    /// x ↦ Ax, which is stable when every eigenvalue is inside the unit circle.
    Discrete,
    /// dx/dt = Ax, which is stable when every eigenvalue is left of the imaginary axis.
    Continuous,
}

impl Time {
    /// The name of the boundary of the stable eigenvalues.
    pub(crate) fn boundary(self) -> &'static str {
        match self {
            Self::Discrete => "unit circle",
            Self::Continuous => "imaginary axis",
        }
    }
}
