use crate::marginals::Weights;
use crate::{Costs, Error, Marginals, Plan, Potentials};

/// The potentials f and g of the plan P_ij = a_i b_j exp((f_i + g_j − C_ij)/ε), and its figures.
///
/// It does not hold the costs, so it takes linear memory and outlives them.
#[derive(Clone, Debug, PartialEq)]
pub struct Solution {
    pub(crate) marginals: Marginals,
    pub(crate) source_potential: Vec<f64>,
    pub(crate) target_potential: Vec<f64>,
    pub(crate) epsilon: f64,
    /// The ε that the solve had come down to. It is above `epsilon` only in a failed solve.
    pub(crate) fitted_epsilon: f64,
    pub(crate) value: f64,
    pub(crate) transport_cost: f64,
    pub(crate) marginal_error: f64,
    /// A bound on the part of `marginal_error` that is due to the rows.
    pub(crate) row_error: f64,
    pub(crate) iterations: usize,
}

impl Solution {
    /// The potential f, in units of cost, with ⟨a, f⟩ = ⟨b, g⟩. At a zero weight it is the soft
    /// minimum over the allowed pairs, or 0 if there is none.
    pub fn source_potential(&self) -> &[f64] {
        &self.source_potential
    }

    /// The potential g; see [`source_potential`](Self::source_potential).
    pub fn target_potential(&self) -> &[f64] {
        &self.target_potential
    }

    /// The regularisation ε, whether given or chosen.
    pub fn epsilon(&self) -> f64 {
        self.epsilon
    }

    /// The regularised cost ⟨P, C⟩ + ε·KL(P | a⊗b) of S8. For a total mass M it is M times that of
    /// the normalised weights. It is evaluated by the dual, whose error is of second order.
    pub fn value(&self) -> f64 {
        self.value
    }

    /// ⟨P, C⟩.
    pub fn transport_cost(&self) -> f64 {
        self.transport_cost
    }

    /// (|P1 − a|₁ + |P'1 − b|₁) / total mass, for these potentials and the true `f64` costs.
    pub fn marginal_error(&self) -> f64 {
        self.marginal_error
    }

    /// The iterations made, each one pass over the pairs.
    pub fn iterations(&self) -> usize {
        self.iterations
    }

    /// The plan, for the `costs` that were solved. Nothing is formed until it is asked for.
    pub fn plan<'a, C: Costs + ?Sized>(&'a self, costs: &'a C) -> Result<Plan<'a, C>, Error> {
        self.marginals.check_shape(costs.shape())?;
        Ok(Plan::new(self, costs))
    }

    /// The potentials U and V of S2, with P_ij = exp(−U_i − C_ij/ε − V_j).
    pub fn bridge_potentials(&self) -> Potentials {
        let side = |weights: &Weights, potential: &[f64]| {
            let entry = |(share, value): (&f64, &f64)| {
                if *share > 0.0 {
                    -share.ln() - weights.total.ln() - value / self.epsilon
                } else {
                    f64::INFINITY
                }
            };
            weights.shares.iter().zip(potential).map(entry).collect()
        };
        Potentials {
            source: side(&self.marginals.source, &self.source_potential),
            target: side(&self.marginals.target, &self.target_potential),
        }
    }
}
