use faer::{Mat, MatRef, Scale};
use sinkbridge_dense::{
    Lu, add_product, add_symmetric_product, product, symmetric_product, symmetrise,
};

use super::frame::Frame;
use super::problem::Problem;
use super::wide::Wide;
use crate::Time;
use crate::doubling::{Coefficients, MOST_DOUBLINGS};

/// The equation written about a guess X₀. The difference Y = X − X₀ solves
/// Y = E'(I + YG)⁻¹YE + residual in discrete time, and E'Y + YE − YGY + residual = 0 in continuous
/// time, with G = BW⁻¹B'.
#[derive(Clone, Debug)]
pub(super) struct Expansion {
    /// The guess X₀.
    pub(super) guess: Mat<f64>,
    /// The gain K of X₀.
    pub(super) gain: Mat<f64>,
    /// The closed loop E = A − BK.
    pub(super) closed_loop: Mat<f64>,
    pub(super) residual: Mat<f64>,
    /// The sum of the norms of the terms of the residual.
    pub(super) term_size: f64,
    /// The weight W, which is R + B'X₀B in discrete time and R in continuous time.
    weight: Lu,
    /// The frame in which Y is solved for, if not that of the problem.
    pub(super) frame: Option<Frame>,
}

impl Problem {
    /// The expansion about `guess`. `None` if W is singular, or on overflow.
    pub(super) fn expand(&self, guess: Mat<f64>) -> Option<Expansion> {
        let par = self.par;
        let mut coupling = product(self.b.transpose(), &guess, par);
        let mut weight = self.r.clone();
        if self.time == Time::Discrete {
            add_symmetric_product(&mut weight, coupling.as_ref(), self.b.as_ref(), par);
            coupling = product(&coupling, &self.a, par);
        }
        coupling += self.s.transpose();
        let weight = Lu::new(weight, par)?;
        let gain = weight.solve(coupling.as_ref(), par);
        let mut closed_loop = self.a.clone();
        add_product(closed_loop.as_mut(), -1.0, &self.b, &gain, par);

        // Written with the closed loop, the residual feels an error in the gain only to second
        // order. It is the symmetric part of motion + Q + K'(RK − 2S').
        let (mut residual, mut term_size) = self.motion(guess.as_ref(), closed_loop.as_ref());
        let mut input_cost = self.s.transpose() * Scale(-2.0);
        add_product(input_cost.as_mut(), 1.0, &self.r, &gain, par);
        let effort = product(gain.transpose(), &input_cost, par);
        term_size += effort.norm_l2() + self.q.norm_l2();
        residual += effort;
        residual += &self.q;
        symmetrise(residual.as_mut());
        let finite = term_size.is_finite() && residual.is_all_finite();
        finite.then_some(Expansion {
            guess,
            gain,
            closed_loop,
            residual,
            term_size,
            weight,
            frame: None,
        })
    }

    /// E'XE − X in discrete time and 2XE in continuous time, and the sum of the norms of its terms.
    fn motion(&self, guess: MatRef<'_, f64>, closed_loop: MatRef<'_, f64>) -> (Mat<f64>, f64) {
        let guess_size = guess.norm_l2();
        if guess_size == 0.0 {
            return (guess.to_owned(), 0.0);
        }
        let half = product(guess, closed_loop, self.par);
        match self.time {
            Time::Discrete => {
                let mut moved = symmetric_product(closed_loop.transpose(), &half, self.par);
                let size = moved.norm_l2() + guess_size;
                moved -= guess;
                (moved, size)
            }
            Time::Continuous => (&half * Scale(2.0), 2.0 * half.norm_l2()),
        }
    }

    /// Recomputes the residual and the gain of `expansion` with extra digits, and gives it a frame.
    /// When X is ill-conditioned, the plain residual is mostly rounding error.
    pub(super) fn with_extra_digits(&self, mut expansion: Expansion) -> Expansion {
        let par = self.par;
        let [a, b, q, r, s, guess, gain] =
            [&self.a, &self.b, &self.q, &self.r, &self.s, &expansion.guess, &expansion.gain]
                .map(|matrix| Wide::new(matrix.as_ref()));
        let closed_loop = a.minus(&b.times(&gain, par));
        let half = guess.times(&closed_loop, par);
        let (motion, coupling) = match self.time {
            Time::Discrete => (closed_loop.transposed().times(&half, par).minus(&guess), &half),
            Time::Continuous => (half.plus(&half.transposed()), &guess),
        };
        let input_cost = r.times(&gain, par).minus(&s.transposed());
        let cost = gain.transposed().times(&input_cost, par).minus(&s.times(&gain, par)).plus(&q);

        // This is the gradient of the cost with respect to the gain, which is 0 but for rounding.
        let slope = input_cost.minus(&b.transposed().times(coupling, par)).rounded;
        let excess = expansion.weight.solve(slope.as_ref(), par);
        expansion.residual = motion.plus(&cost).rounded;
        add_product(expansion.residual.as_mut(), -1.0, slope.transpose(), &excess, par);
        symmetrise(expansion.residual.as_mut());
        expansion.closed_loop = closed_loop.rounded;
        add_product(expansion.closed_loop.as_mut(), 1.0, &self.b, &excess, par);
        expansion.gain -= excess;
        expansion.frame = Frame::new(expansion.guess.as_ref(), par);
        expansion
    }

    /// The expansion about the guess of `current` plus the Y that doubling finds.
    pub(super) fn correct(&self, current: &Expansion) -> Option<Expansion> {
        let map = self.correction_map(current, current.residual.as_ref())?;
        let limit = map.limit(MOST_DOUBLINGS, self.par)?;
        let mut corrected = match &current.frame {
            Some(frame) => frame.original_cost(limit.as_ref()),
            None => limit,
        };
        corrected += &current.guess;
        self.expand(corrected)
    }

    /// The map whose stabilising fixed point is Y, if the residual of `expansion` were `residual`.
    pub(super) fn correction_map(
        &self,
        expansion: &Expansion,
        residual: MatRef<'_, f64>,
    ) -> Option<Coefficients> {
        let (closed_loop, b) = (expansion.closed_loop.as_ref(), self.b.as_ref());
        let assemble = |closed_loop: MatRef<'_, f64>, b: MatRef<'_, f64>, noise| {
            let weighted = expansion.weight.solve(b.transpose(), self.par);
            // Unlike mirroring, averaging keeps the errors of an ill-conditioned W along B.
            let mut information = product(b, &weighted, self.par);
            symmetrise(information.as_mut());
            Coefficients { transition: closed_loop.transpose().to_owned(), information, noise }
        };
        let coefficients = match &expansion.frame {
            Some(frame) => assemble(
                frame.dynamics(closed_loop).as_ref(),
                frame.input(b).as_ref(),
                frame.cost(residual),
            ),
            None => assemble(closed_loop, b, residual.to_owned()),
        };
        match self.time {
            Time::Discrete => Some(coefficients),
            Time::Continuous => coefficients.discretised(self.pole, self.par),
        }
    }
}
