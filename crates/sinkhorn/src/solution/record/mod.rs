//! Results as named lists of numbers, which outlive any change to their types.
//!
//! Users store these, so a name never changes its meaning.

mod reader;

use std::collections::BTreeMap;

use reader::{ANY, ERROR, FLAG, KNOWN_ERROR, NOT_NEGATIVE, POSITIVE, Reader};
use sinkbridge_kernels::Error as InputError;

use crate::problem::centring::{CentredSolution, Centring};
use crate::solution::plan::Checksums;
use crate::{Barycenter, Error, Marginals, Progress, Solution};

/// A result as lists of numbers by name. A later release reads the record of an earlier one.
pub type Record = BTreeMap<String, Vec<f64>>;

/// The names of the shares of two marginals, their totals, any totals before normalising, and ρ.
type MarginalNames = [&'static str; 6];

/// Those of the plan, which has the mass 1 if it is unbalanced.
const PLAN: MarginalNames =
    ["source_shares", "target_shares", "totals", "source_scale", "target_scale", "penalty"];
/// Those of an unbalanced problem.
const GIVEN: MarginalNames = [
    "given_source_shares",
    "given_target_shares",
    "given_totals",
    "given_source_scale",
    "given_target_scale",
    "given_penalty",
];

/// A record has at most one of these two lists.
const DENSE_CHECKSUMS: &str = "dense_checksums";
const SPARSE_CHECKSUMS: &str = "sparse_checksums";

impl Solution {
    /// All that [`from_record`](Self::from_record) needs. The costs are not part of it.
    pub fn to_record(&self) -> Record {
        // An overflow can leave NaN, which a record keeps for a state that was never checked.
        let overflowed = self.marginal_error.is_nan() && !self.row_error.is_nan();
        let marginal_error = if overflowed { f64::INFINITY } else { self.marginal_error };
        let mut record = Record::new();
        write_marginals(&mut record, PLAN, &self.marginals);
        write(
            &mut record,
            [
                ("source_potential", self.source_potential.clone()),
                ("target_potential", self.target_potential.clone()),
                ("epsilon", vec![self.epsilon]),
                ("fitted_epsilon", vec![self.fitted_epsilon]),
                ("value", vec![self.value]),
                ("transport_cost", vec![self.transport_cost]),
                ("marginal_error", vec![marginal_error]),
                ("row_error", vec![self.row_error]),
                ("history", flattened(&self.history)),
            ],
        );
        if let Some(Checksums { is_sparse, rows }) = &self.checksums {
            let name = if *is_sparse { SPARSE_CHECKSUMS } else { DENSE_CHECKSUMS };
            write(&mut record, [(name, rows.iter().map(|&row| row as f64).collect())]);
        }
        if let Some(relaxed) = &self.relaxed {
            let numbers = |points: &[usize]| points.iter().map(|&point| point as f64).collect();
            write_marginals(&mut record, GIVEN, &relaxed.given);
            write(
                &mut record,
                [
                    ("unbalanced_source_potential", relaxed.potentials[0].clone()),
                    ("unbalanced_target_potential", relaxed.potentials[1].clone()),
                    ("offsets", relaxed.offsets.into()),
                    ("log_mass", vec![relaxed.log_mass]),
                    ("stranded_sources", numbers(&relaxed.stranded[0])),
                    ("stranded_targets", numbers(&relaxed.stranded[1])),
                ],
            );
        }
        if let Some(CentredSolution { centring, solution }) = self.centred.as_deref() {
            write(
                &mut record,
                [
                    match centring {
                        Centring::Centres(centres) => ("centres", centres.concat()),
                        Centring::Offsets(offsets) => ("centring_offsets", offsets.concat()),
                    },
                    ("centred_source_potential", solution.source_potential.clone()),
                    ("centred_target_potential", solution.target_potential.clone()),
                    ("centred_value", vec![solution.value]),
                    ("centred_transport_cost", vec![solution.transport_cost]),
                ],
            );
        }
        record
    }

    /// The solution that gave `record`. Fails if a list is missing, does not fit the others, or holds a number that
    /// no solve could have given.
    pub fn from_record(record: &Record) -> Result<Self, Error> {
        let reader = Reader::new(record)?;
        let marginals = reader.marginals(PLAN)?;
        let (sources, targets) = marginals.shape();
        let penalty = marginals.penalty.source.min(marginals.penalty.target);
        InputError::check_scalar("penalty", penalty, "+inf", marginals.penalty.is_exact())?;
        let is_relaxed = record.contains_key("log_mass") || record.contains_key("given_totals");
        let relaxed = is_relaxed.then(|| reader.relaxed((sources, targets))).transpose()?;
        let solution = Self {
            marginals,
            source_potential: reader.sized("source_potential", sources, reader.potentials)?,
            target_potential: reader.sized("target_potential", targets, reader.potentials)?,
            relaxed: relaxed.map(Box::new),
            centred: None,
            epsilon: reader.number("epsilon", POSITIVE)?,
            fitted_epsilon: reader.number("fitted_epsilon", NOT_NEGATIVE)?,
            value: reader.number("value", reader.figures)?,
            transport_cost: reader.number("transport_cost", reader.figures)?,
            marginal_error: reader.number("marginal_error", ANY)?,
            row_error: reader.number("row_error", ERROR)?,
            history: reader.history()?,
            checksums: reader.checksums(sources)?,
        };
        // A state that was never checked has neither error, and every other state has both.
        let Self { marginal_error, row_error, .. } = solution;
        let fits =
            if row_error.is_nan() { !marginal_error.is_finite() } else { marginal_error >= 0.0 };
        let requirement = "not negative, and known just if row_error is";
        InputError::check_scalar("marginal_error", marginal_error, requirement, fits)?;
        let Some(centring) = reader.centring((sources, targets))? else { return Ok(solution) };
        let centred = Self {
            source_potential: reader.sized(
                "centred_source_potential",
                sources,
                reader.potentials,
            )?,
            target_potential: reader.sized(
                "centred_target_potential",
                targets,
                reader.potentials,
            )?,
            value: reader.number("centred_value", reader.figures)?,
            transport_cost: reader.number("centred_transport_cost", reader.figures)?,
            ..solution.clone()
        };
        Ok(Self {
            centred: Some(Box::new(CentredSolution { centring, solution: centred })),
            ..solution
        })
    }
}

impl Barycenter {
    /// All that [`from_record`](Self::from_record) needs.
    pub fn to_record(&self) -> Record {
        let mut record = Record::new();
        write(
            &mut record,
            [
                ("histogram", self.histogram.clone()),
                ("epsilon", vec![self.epsilon]),
                ("fitted_epsilon", vec![self.fitted_epsilon]),
                ("debiased", vec![self.debiased.into()]),
                // The minimum turns the NaN of an overflow into +∞.
                ("marginal_error", vec![self.marginal_error.min(f64::INFINITY)]),
                ("potentials", self.state.clone()),
                ("history", flattened(&self.history)),
            ],
        );
        record
    }

    /// The barycenter that gave `record`. Fails as [`Solution::from_record`] does.
    pub fn from_record(record: &Record) -> Result<Self, Error> {
        let reader = Reader::new(record)?;
        let marginal_error = reader.number("marginal_error", KNOWN_ERROR)?;
        let masses = if marginal_error.is_finite() { NOT_NEGATIVE } else { ANY };
        Ok(Self {
            histogram: reader.list("histogram", masses)?.to_vec(),
            epsilon: reader.number("epsilon", POSITIVE)?,
            fitted_epsilon: reader.number("fitted_epsilon", POSITIVE)?,
            debiased: reader.number("debiased", FLAG)? == 1.0,
            marginal_error,
            state: reader.list("potentials", reader.figures)?.to_vec(),
            history: reader.history()?,
        })
    }
}

fn write(record: &mut Record, lists: impl IntoIterator<Item = (&'static str, Vec<f64>)>) {
    record.extend(lists.into_iter().map(|(name, list)| (name.into(), list)));
}

fn write_marginals(record: &mut Record, names: MarginalNames, marginals: &Marginals) {
    let Marginals { source, target, penalty, .. } = marginals;
    let lists = [
        source.shares.clone(),
        target.shares.clone(),
        vec![source.total, target.total],
        Vec::from_iter(source.normalized_from),
        Vec::from_iter(target.normalized_from),
        penalty.sides().into(),
    ];
    write(record, names.into_iter().zip(lists));
}

fn flattened(history: &[Progress]) -> Vec<f64> {
    let numbers =
        |at: &Progress| [at.iterations as f64, at.epsilon, at.stage_epsilon, at.marginal_error];
    history.iter().flat_map(numbers).collect()
}
