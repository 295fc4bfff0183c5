use crate::Error;

/// The Riccati map along one eigenvector of ϖ, with eigenvalue 1/s².
///
/// Each quantity has a small relative error for every s ≥ 0: none is computed as a difference.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Mode {
    singular_value: f64,
    fixed_point: f64,
    correlation: f64,
}

/// The diagonal entries of the Floquet form R4 for one mode, after n steps.
#[derive(Clone, Copy, Debug)]
pub(super) struct Terms {
    /// The iterate z_n from 0.
    pub(super) from_zero: f64,
    /// The transition F_n.
    pub(super) transition: f64,
    /// The information H_n.
    pub(super) information: f64,
}

impl Mode {
    /// The mode with the `singular_value` s. Fails unless that is finite and not negative.
    pub fn new(singular_value: f64) -> Result<Self, Error> {
        if (0.0..f64::INFINITY).contains(&singular_value) {
            Ok(Self::unchecked(singular_value))
        } else {
            Err(Error::scalar("a singular value", singular_value, "finite and not negative"))
        }
    }

    pub(super) fn unchecked(singular_value: f64) -> Self {
        let inverse = 0.5 + singular_value.hypot(0.5);
        Self { singular_value, fixed_point: inverse.recip(), correlation: singular_value / inverse }
    }

    /// The singular value s of Γ. It is 0 where ϖ has an infinite eigenvalue.
    pub fn singular_value(self) -> f64 {
        self.singular_value
    }

    /// The eigenvalue r of the fixed point, in (0, 1].
    pub fn fixed_point(self) -> f64 {
        self.fixed_point
    }

    /// The canonical correlation c = sr.
    pub fn correlation(self) -> f64 {
        self.correlation
    }

    /// The eigenvalue E = 1 − r = c² of the closed loop.
    pub fn closed_loop(self) -> f64 {
        self.correlation * self.correlation
    }

    /// log E, accurate even where E rounds to 1. It is −∞ for s = 0.
    pub fn log_closed_loop(self) -> f64 {
        if self.fixed_point < 0.5 {
            (-self.fixed_point).ln_1p()
        } else {
            2.0 * self.correlation.ln()
        }
    }

    /// E to the power `exponent`, with 0⁰ = 1.
    pub(super) fn closed_loop_power(self, exponent: f64) -> f64 {
        if exponent == 0.0 { 1.0 } else { (exponent * self.log_closed_loop()).exp() }
    }

    pub(super) fn terms(self, steps: u64) -> Terms {
        if steps == 0 {
            return Terms { from_zero: 0.0, transition: 1.0, information: 0.0 };
        }
        let (closed_loop, log_power) = (self.closed_loop(), steps as f64 * self.log_closed_loop());
        let power = log_power.exp();
        let denominator = 1.0 + power * power * closed_loop;
        let progress = -(2.0 * log_power).exp_m1() / denominator;
        Terms {
            from_zero: self.fixed_point * progress,
            transition: power * (1.0 + closed_loop) / denominator,
            information: closed_loop * progress / self.fixed_point,
        }
    }
}
