//! Iterative proportional fitting of tables with any number of axes, and raking of records.
//!
//! The fit is the table with the given margins that is closest to the seed in relative entropy: the
//! seed times one factor for each margin. So a zero of the seed stays zero.
//!
//! ```
//! use sinkbridge_sinkhorn::table::{Margin, Options, Problem};
//!
//! let rows = Margin { axes: vec![0], totals: vec![30.0, 70.0] };
//! let columns = Margin { axes: vec![1], totals: vec![60.0, 40.0] };
//! let problem = Problem::dense(&[2, 2], vec![1.0, 0.0, 1.0, 1.0], &[rows, columns])?;
//! let fit = problem.fit(&Options { integer: true, ..Options::default() })?;
//! assert_eq!(fit.table, [30.0, 0.0, 30.0, 40.0]);
//! # Ok::<(), sinkbridge_sinkhorn::table::Error>(())
//! ```
//!
//! Large tables run on the current rayon pool, with the same bits for any number of threads.

mod checks;
mod cycles;
mod error;
mod fit;
mod groups;
mod labelled;
mod problem;
mod projection;
mod rounding;
mod sweep;
mod target;
mod two_way;

pub use error::{Entries, Error, Stop};
pub use fit::{Fit, Options, Progress};
pub use labelled::{Column, LongTable};
pub use problem::{Margin, Problem};
