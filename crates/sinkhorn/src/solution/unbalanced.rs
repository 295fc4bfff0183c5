//! From the balanced plan between tilted weights to the unbalanced solution that it stands for.

use crate::driver::rounding::{magnitude, rounding_bound};
use crate::{Marginals, Solution};

/// What an unbalanced solution has beyond its plan of mass 1.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Relaxed {
    pub(crate) given: Marginals,
    /// The potentials f and g. Each is its damping times the balanced potential, plus its offset.
    pub(crate) potentials: [Vec<f64>; 2],
    pub(crate) offsets: [f64; 2],
    /// The logarithm of the mass of the plan, since the mass itself can underflow.
    pub(crate) log_mass: f64,
    /// The points on each side that have no partner.
    pub(crate) stranded: [Vec<usize>; 2],
}

impl Relaxed {
    /// Makes `solution` that of the `given` problem, of which the `solved` one lacks the points that cannot
    /// move. Its potentials have these soft `means`, and together this mean `size`.
    pub(crate) fn attach(
        solution: &mut Solution,
        [given, solved]: [&Marginals; 2],
        means: [f64; 2],
        size: f64,
    ) {
        let (epsilon, penalties) = (solution.epsilon, given.penalty.sides());
        let totals = [solved.source.total, solved.target.total];
        let (logs, cost) = (totals.map(f64::ln), means[0] + means[1]);
        // The logarithm of the mass over each total. The stiffer side may be exact.
        let (stiff, soft) = if penalties[0] >= penalties[1] { (0, 1) } else { (1, 0) };
        let (mut gains, mut offsets) = ([0.0; 2], [0.0; 2]);
        // A huge penalty would magnify the rounding of totals that are meant to be equal.
        let lead = Some(logs[soft] - logs[stiff])
            .filter(|lead| lead.abs() > 4.0 * f64::EPSILON)
            .unwrap_or(0.0);
        gains[stiff] = (penalties[soft] * lead + epsilon * logs[soft] - cost)
            / (penalties[0] + penalties[1] + epsilon);
        gains[soft] = gains[stiff] - lead;
        offsets[soft] = -penalties[soft] * gains[soft];
        offsets[stiff] = epsilon * (gains[stiff] - logs[soft]) + cost - offsets[soft];
        let log_mass = gains[stiff] + logs[stiff];

        let given_totals = [given.source.total, given.target.total];
        let term = |side: usize| match penalties[side] {
            f64::INFINITY => totals[side] * offsets[side],
            penalty => {
                penalty * (given_totals[side] - totals[side] - totals[side] * gains[side].exp_m1())
            }
        };
        let product = totals[0] * totals[1];
        let entropy = given_totals[0] * given_totals[1]
            - product
            - product * (gains[stiff] - logs[soft]).exp_m1();
        solution.value = term(0) + term(1) + epsilon * entropy;
        solution.transport_cost *= log_mass.exp();

        let dampings = given.penalty.dampings(epsilon);
        let offsets = [0, 1].map(|side| offsets[side] - dampings[side] * means[side]);
        let (mut potentials, mut stranded): ([Vec<f64>; 2], [Vec<usize>; 2]) = <_>::default();
        for (side, balanced) in
            [&mut solution.source_potential, &mut solution.target_potential].into_iter().enumerate()
        {
            stranded[side] =
                (0..balanced.len()).filter(|&point| balanced[point].is_nan()).collect();
            potentials[side] =
                balanced.iter().map(|value| dampings[side] * value + offsets[side]).collect();
            stranded[side]
                .iter()
                .for_each(|&point| (balanced[point], potentials[side][point]) = (0.0, 0.0));
        }
        let Marginals { source, target, .. } = &mut solution.marginals;
        (source.total, target.total) = (1.0, 1.0);
        let returned =
            magnitude(&source.shares, &potentials[0]) + magnitude(&target.shares, &potentials[1]);
        let rounding =
            rounding_bound(size + returned + offsets[0].abs() + offsets[1].abs(), epsilon)
                + 4.0 * f64::EPSILON * (log_mass.abs() + logs[0].abs() + logs[1].abs());
        solution.row_error += rounding;
        solution.marginal_error +=
            if solution.value.is_finite() { rounding } else { f64::INFINITY };
        solution.relaxed =
            Some(Box::new(Self { given: given.clone(), potentials, offsets, log_mass, stranded }));
    }
}
