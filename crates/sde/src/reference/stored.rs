//! The stored form of a diffusion whose coefficients are not functions.

use sinkbridge_gaussian::Covariance;
use sinkbridge_kernels::{Error as InputError, Position};
use sinkbridge_stored::{Matrix, Vector, stored};

use super::LinearSde;

const HOLDS_FUNCTION: &str = "a diffusion with a function as a coefficient cannot be stored";

stored! {
    LinearSde = |diffusion| {
        a: Matrix = diffusion.gain.constant().ok_or(HOLDS_FUNCTION)?.as_ref(),
        b: Vector = diffusion.offset.constant().ok_or(HOLDS_FUNCTION)?.as_ref(),
        noise: Covariance = diffusion.noise.constant().ok_or(HOLDS_FUNCTION)?.clone(),
        speed_at_zero: f64 = diffusion.speed.initial,
        speed_slope: f64 = diffusion.speed.slope,
        jumps: Vec<f64> = diffusion.jumps(),
    } => {
        let rates = [speed_at_zero, speed_at_zero + speed_slope];
        InputError::check_weights("the rates", Position::of_vector(&rates))?;
        let diffusion = Self::new(noise.dimension(), a.0, b.into_column(), noise)?;
        let speed = super::Speed { initial: speed_at_zero, slope: speed_slope };
        Self { speed, ..diffusion.with_jumps(&jumps)? }
    };
}
