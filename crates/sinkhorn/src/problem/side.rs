use std::fmt;

/// One of the two marginals.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    /// The rows of the plan, with weights a.
    Source,
    /// The columns of the plan, with weights b.
    Target,
}

impl Side {
    /// The opposite side.
    pub fn other(self) -> Self {
        if self == Self::Source { Self::Target } else { Self::Source }
    }
}

impl fmt::Display for Side {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Source => "source (row)",
            Self::Target => "target (column)",
        })
    }
}
