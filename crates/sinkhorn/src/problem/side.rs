use std::fmt;
use std::ops::{Index, IndexMut};

/// One of the two marginals. It indexes any pair of things, such as `[a, b][side]`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    /// The rows of the plan, with weights a.
    Source,
    /// The columns of the plan, with weights b.
    Target,
}

impl Side {
    /// The two sides, in the order of a pair.
    pub const BOTH: [Self; 2] = [Self::Source, Self::Target];

    /// The opposite side.
    pub fn other(self) -> Self {
        if self == Self::Source { Self::Target } else { Self::Source }
    }
}

impl<T> Index<Side> for [T; 2] {
    type Output = T;

    fn index(&self, side: Side) -> &T {
        &self[side as usize]
    }
}

impl<T> IndexMut<Side> for [T; 2] {
    fn index_mut(&mut self, side: Side) -> &mut T {
        &mut self[side as usize]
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
