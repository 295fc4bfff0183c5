//! The vector code of sinkbridge, behind plain slice functions. The instruction set is chosen at
//! run time, so one binary serves every CPU.
//!
//! A function that walks several slices together stops at the shortest, as `zip` does. On one CPU,
//! a result depends only on the values given, not on their alignment.
//!
//! ```
//! let mut values = [0.0, 1.0, f64::NEG_INFINITY];
//! sinkbridge_simd::exp_in_place(&mut values);
//! assert!((values[1] - std::f64::consts::E).abs() < 1e-15);
//! assert_eq!([values[0], values[2]], [1.0, 0.0]);
//! ```

mod arcs;
mod checksum;
mod cost_rows;
mod distances;
mod elementary;
mod float32_sweep;
mod lanes;
mod levels;
mod normal;
mod products;
mod selection;
mod small_system;
mod softmax;
mod sweep;
#[cfg(test)]
mod tests;
mod vectors;
mod windows;

pub use arcs::arcs_of_squared_chords;
pub use checksum::checksum;
pub use cost_rows::{
    Extent, RowMass, STORED_PEAK, difference_extent, gibbs_row, greatest_difference,
    greatest_differences, lower_envelope, store_gibbs_row,
};
pub use distances::PackedPoints;
pub use elementary::{exp_in_place, log_in_place};
pub use float32_sweep::float32_sweep;
pub use lanes::padded;
pub use levels::{add_below_tops, add_logs, exp_below_levels, raise_levels, raise_tops};
pub use normal::{NORMAL_RUN, normals_from_bits};
pub use products::Float32Vectors;
pub use selection::{Marks, widen_costs};
pub use small_system::{FEW, add_combination, few_dots, few_products, solve_few};
pub use softmax::{Softmax, SoftmaxRow};
pub use sweep::scaling_sweep;
pub use vectors::{add_scaled, add_signed, dot, l1_distance, multiply_pairs, sqrt_in_place};
pub use windows::{add_rows, add_window};
