//! Reading arguments, and writing results as NumPy arrays.

pub(crate) mod arguments;
pub(crate) mod arrays;
pub(crate) mod columns;
pub(crate) mod labels;
