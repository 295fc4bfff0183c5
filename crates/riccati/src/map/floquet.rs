use faer::Mat;
use faer::mat::AsMatRef;
use sinkbridge_dense::{self as dense, Factor, gram, product, scale_columns, scale_rows};

use super::RiccatiMap;
use super::mode::{Mode, Terms};
use crate::Error;
use crate::error::finite;

/// The iterates v_n of a [`RiccatiMap`] from one start v₀, in Floquet form (R4).
///
/// Each method costs the same for every number of steps, and fails only if its result overflows.
#[derive(Clone, Debug)]
pub struct Orbit<'a> {
    pub(super) map: &'a RiccatiMap,
    /// A factor Y of v₀, in the eigenbasis of ϖ.
    start: Mat<f64>,
}

impl RiccatiMap {
    /// The iterates from `start` v₀.
    ///
    /// Fails unless v₀ has the size of the map, and is symmetric and positive semi-definite.
    pub fn orbit(&self, start: impl AsMatRef<T = f64>) -> Result<Orbit<'_>, Error> {
        let start = start.as_mat_ref().as_dyn();
        dense::check_shape("v0", start, self.basis.shape())?;
        self.orbit_from_factor(Factor::new("v0", start, self.par)?.matrix())
    }

    /// The iterates from v₀ = YY', where `factor` Y has any number of columns.
    ///
    /// Fails unless Y is finite and has a row for each mode.
    pub fn orbit_from_factor(&self, factor: impl AsMatRef<T = f64>) -> Result<Orbit<'_>, Error> {
        let factor = factor.as_mat_ref().as_dyn();
        dense::check_matrix("the factor of v0", factor, (self.dimension(), factor.ncols()))?;
        Ok(Orbit { map: self, start: product(self.basis.transpose(), factor, self.par) })
    }
}

impl Orbit<'_> {
    /// The iterate v_n after n `steps`.
    pub fn iterate(&self, steps: u64) -> Result<Mat<f64>, Error> {
        finite("the iterate", gram(self.iterate_factor(steps)?, self.map.par))
    }

    /// A factor Z of v_n = ZZ'. It is wide: it has a column for each mode, and then one for each
    /// column of the factor of v₀.
    pub fn iterate_factor(&self, steps: u64) -> Result<Mat<f64>, Error> {
        let (size, par) = (self.map.dimension(), self.map.par);
        let weighted = scale_rows(&self.terms(steps, |t| t.information.sqrt()), &self.start);
        let moved = scale_rows(&self.terms(steps, |t| t.transition), &self.start);
        let memory = dense::damping(moved.as_ref(), weighted.as_ref(), par).factor;

        let from_zero = scale_columns(self.map.basis(), &self.terms(steps, |t| t.from_zero.sqrt()));
        let mut factor = Mat::zeros(size, size + memory.ncols());
        factor.get_mut(.., ..size).copy_from(from_zero);
        dense::add_product(factor.get_mut(.., size..), 1.0, self.map.basis(), &memory, par);
        finite("the iterate", factor)
    }

    /// The product Φ_n = (I − v_n)⋯(I − v₁) after n `steps`, with Φ₀ = I.
    pub fn product(&self, steps: u64) -> Result<Mat<f64>, Error> {
        let (size, par) = (self.map.dimension(), self.map.par);
        if steps == 0 {
            return Ok(Mat::identity(size, size));
        }
        // F(I + YY'H)⁻¹ = FH^-½(I + MM')⁻¹H^½ with M = H^½Y. The second form stays invertible
        // when a large singular v₀ swamps the identity. F vanishes wherever H does.
        let roots = self.terms(steps, |t| t.information.sqrt());
        let ratio =
            |t: Terms| if t.information > 0.0 { t.transition / t.information.sqrt() } else { 0.0 };
        let weighted = scale_rows(&roots, &self.start);
        let half = dense::damping(Mat::identity(size, size).as_ref(), weighted.transpose(), par);
        let inverse = gram(&half.factor, par);
        let left = scale_columns(self.map.basis(), &self.terms(steps, ratio));
        let right = scale_rows(&roots, self.map.basis.transpose());
        let left = product(&left, &inverse, par);
        finite("the product", product(&left, &right, par))
    }

    /// The deviation v_n − r = Φ_n(v₀ − r)Eⁿ after n `steps`. It keeps its digits long after v_n
    /// has rounded to r.
    pub fn deviation(&self, steps: u64) -> Result<Mat<f64>, Error> {
        let (map, par) = (self.map, self.map.par);
        let start = gram(product(map.basis(), &self.start, par), par);
        let initial = start - map.in_basis(Mode::fixed_point);
        let power = map.in_basis(|mode| mode.closed_loop_power(steps as f64));
        let left = product(self.product(steps)?, &initial, par);
        let mut deviation = product(&left, &power, par);
        dense::symmetrise(deviation.as_mut());
        finite("the deviation", deviation)
    }

    fn terms(&self, steps: u64, value: impl Fn(Terms) -> f64) -> Vec<f64> {
        self.map.for_modes(|mode| value(mode.terms(steps)))
    }
}
