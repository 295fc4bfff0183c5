//! The shaders, which are put together from the WGSL files beside this one.

use std::borrow::Cow;

/// A tile has so many rows, and so many columns. A product takes so many values at a time.
pub(crate) const TILE: usize = 64;

/// A type of number on the device.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Float {
    Single,
    Double,
}

impl Float {
    pub(crate) fn bytes(self) -> usize {
        if self == Self::Single { size_of::<f32>() } else { size_of::<f64>() }
    }

    /// The number that stands for an infinity, which WGSL does not promise. `NEVER` in the shaders is its negative.
    pub(crate) fn huge(self) -> f64 {
        if self == Self::Single { 1e30 } else { 1e300 }
    }

    pub(crate) fn encode(self, values: &[f64]) -> Cow<'_, [u8]> {
        match self {
            Self::Single => values.iter().flat_map(|&value| (value as f32).to_ne_bytes()).collect(),
            Self::Double => bytemuck::cast_slice(values).into(),
        }
    }

    pub(crate) fn decode(self, bytes: &[u8]) -> Vec<f64> {
        match self {
            Self::Single => {
                bytes.as_chunks().0.iter().map(|&bytes| f32::from_ne_bytes(bytes).into()).collect()
            }
            Self::Double => {
                bytes.as_chunks().0.iter().map(|&bytes| f64::from_ne_bytes(bytes)).collect()
            }
        }
    }
}

/// How a shader finds the cost of the points x and y. `tile.wgsl` has the same numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Form {
    /// The cost is ⟨x, y⟩, which takes half the arithmetic of a square.
    Product = 0,
    /// The cost is |x − y|².
    Square = 1,
    /// The cost is |x − y|.
    Root = 2,
    /// The cost is Σ |x_k − y_k|.
    Absolute = 3,
    /// The cost is read from a matrix.
    Matrix = 4,
}

/// What a shader sums along each row.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Task {
    /// The shader sums the entries of the kernel.
    LogSums,
    /// The shader sums the entries of the kernel times some values of the columns.
    Products,
    /// The shader sums the entries of the kernel times the gradient of the cost.
    Gradients,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Shader {
    pub(crate) task: Task,
    pub(crate) form: Form,
    pub(crate) float: Float,
}

impl Shader {
    pub(crate) fn source(self) -> String {
        let (form, finds_gradient) = (self.form as u8, self.task == Task::Gradients);
        let choices = format!("const FORM = {form};\nconst FINDS_GRADIENT = {finds_gradient};\n");
        let arithmetic = match self.float {
            Float::Single => include_str!("single.wgsl"),
            Float::Double => include_str!("double.wgsl"),
        };
        let main = match self.task {
            Task::LogSums => include_str!("sums.wgsl"),
            Task::Products | Task::Gradients => include_str!("products.wgsl"),
        };
        [arithmetic, &choices, include_str!("tile.wgsl"), main].concat()
    }
}
