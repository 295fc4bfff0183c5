//! Checks that stored parts of a bridge or a time course belong together.

use crate::Error;
use crate::gaussian::GaussianKernel;
use crate::kernels::{Error as InputError, Position};
use crate::sinkhorn::{Marginals, PointClouds, Side, Solution};
use crate::snapshots::whitening::Whitening;

/// Stored parts fit a reference if they agree with it to this share. A transition is computed again when they are
/// put together, perhaps on another machine, and a bridge asks only six digits of τ⁻¹.
const AGREEMENT: f64 = 1e-6;
/// The share of its size by which rounding and the integration of a transition may move a whitened coordinate.
const COORDINATE_ERROR: f64 = 1e-9;

/// Fails unless two computations of the whitened points of a leg agree.
pub(crate) fn check_whitened(computed: &PointClouds, stored: &PointClouds) -> Result<(), Error> {
    let agree = |side| {
        let (computed, stored) = (computed.cloud(side), stored.cloud(side));
        let ranges = computed.col_iter().filter_map(|axis| Some(axis.max()? - axis.min()?));
        let allowed =
            AGREEMENT * ranges.fold(0.0, f64::max) + COORDINATE_ERROR * computed.norm_max();
        computed.shape() == stored.shape() && (computed - stored).norm_max() <= allowed
    };
    let complaint = "the costs of a leg are not those of its points under the reference";
    if agree(Side::Source) && agree(Side::Target) {
        Ok(())
    } else {
        Err(Error::PartsDiffer(complaint))
    }
}

/// Fails unless `solution` was found for the `whitened` points, at the ε that the `transition` implies.
pub(crate) fn check_solution(
    solution: &Solution,
    whitened: &PointClouds,
    transition: &GaussianKernel,
) -> Result<(), Error> {
    solution.plan(whitened)?.check_costs()?;
    if (solution.epsilon() / Whitening::new(transition).epsilon() - 1.0).abs() > AGREEMENT {
        return Err(Error::PartsDiffer(
            "a leg was solved for another noise than the reference has",
        ));
    }
    Ok(())
}

/// Fails with this `complaint` unless two lists of shares agree.
pub(crate) fn check_shares(
    first: &[f64],
    second: &[f64],
    complaint: &'static str,
) -> Result<(), Error> {
    let agree = |(x, y): (&f64, &f64)| (x - y).abs() <= AGREEMENT * x.min(*y) + f64::MIN_POSITIVE;
    let are_equal = first.len() == second.len() && first.iter().zip(second).all(agree);
    if are_equal { Ok(()) } else { Err(Error::PartsDiffer(complaint)) }
}

/// Fails unless a leg of a time course can join snapshots with the shares `earlier` and `later`. Growth changes the
/// weights of its sources, but gives none to a point that had none.
pub(crate) fn check_ends(solution: &Solution, earlier: &[f64], later: &[f64]) -> Result<(), Error> {
    let (given, complaint) =
        (solution.given(), "a leg was solved for other weights than its snapshots have");
    InputError::check_size("a snapshot", "shares", earlier.len(), given.shape().0)?;
    InputError::check_weights("the shares", Position::of_vector(earlier))?;
    let total: f64 = earlier.iter().sum();
    InputError::check_scalar(
        "the total of the shares",
        total,
        "1",
        (total - 1.0).abs() <= AGREEMENT,
    )?;
    if earlier.iter().zip(given.source_shares()).any(|(&share, &grown)| share == 0.0 && grown > 0.0)
    {
        return Err(Error::PartsDiffer(complaint));
    }
    check_shares(later, given.target_shares(), complaint)
}

/// Fails unless `solution` was found for these `marginals`.
pub(crate) fn check_marginals(solution: &Solution, marginals: &Marginals) -> Result<(), Error> {
    let (given, complaint) = (solution.given(), "a leg was solved for other weights than it has");
    check_shares(given.source_shares(), marginals.source_shares(), complaint)?;
    check_shares(given.target_shares(), marginals.target_shares(), complaint)?;
    let (wanted, found) = (marginals.penalty(), given.penalty());
    // A solution has a relative penalty in units of cost, so only its exact sides can be compared.
    let agree = |wanted_side: f64, found_side: f64| {
        wanted_side == found_side || (wanted.relative && wanted_side.max(found_side).is_finite())
    };
    if agree(wanted.source, found.source) && agree(wanted.target, found.target) {
        Ok(())
    } else {
        Err(Error::PartsDiffer("a leg was solved with another penalty than it has"))
    }
}
