//! Results as named lists of numbers, which outlive any change to their types.
//!
//! Users store these, so a name never changes its meaning.

use std::collections::BTreeMap;

use sinkbridge_kernels::{Error as InputError, Position};

use crate::marginals::Weights;
use crate::relaxed::Relaxed;
use crate::{Barycenter, Error, Marginals, Penalty, Progress, Solution};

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

impl Solution {
    /// All that [`from_record`](Self::from_record) needs. The costs are not part of it.
    pub fn to_record(&self) -> Record {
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
                ("marginal_error", vec![self.marginal_error]),
                ("row_error", vec![self.row_error]),
                ("history", flattened(&self.history)),
            ],
        );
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
        record
    }

    /// The solution that gave `record`. Fails if a list is missing or does not fit the others.
    pub fn from_record(record: &Record) -> Result<Self, Error> {
        let reader = Reader(record);
        let marginals = reader.marginals(PLAN)?;
        let shape = marginals.shape();
        let relaxed = record.contains_key("log_mass").then(|| reader.relaxed(shape)).transpose()?;
        Ok(Self {
            marginals,
            source_potential: reader.sized("source_potential", shape.0)?,
            target_potential: reader.sized("target_potential", shape.1)?,
            relaxed: relaxed.map(Box::new),
            epsilon: reader.positive("epsilon")?,
            fitted_epsilon: reader.number("fitted_epsilon")?,
            value: reader.number("value")?,
            transport_cost: reader.number("transport_cost")?,
            marginal_error: reader.number("marginal_error")?,
            row_error: reader.number("row_error")?,
            history: reader.history()?,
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
                ("marginal_error", vec![self.marginal_error]),
                ("potentials", self.state.clone()),
                ("history", flattened(&self.history)),
            ],
        );
        record
    }

    /// The barycenter that gave `record`. Fails if a list is missing or has the wrong length.
    pub fn from_record(record: &Record) -> Result<Self, Error> {
        let reader = Reader(record);
        Ok(Self {
            histogram: reader.list("histogram")?.to_vec(),
            epsilon: reader.positive("epsilon")?,
            fitted_epsilon: reader.positive("fitted_epsilon")?,
            debiased: reader.number("debiased")? != 0.0,
            marginal_error: reader.number("marginal_error")?,
            state: reader.list("potentials")?.to_vec(),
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

struct Reader<'a>(&'a Record);

impl Reader<'_> {
    fn list(&self, name: &'static str) -> Result<&[f64], InputError> {
        self.0.get(name).map(Vec::as_slice).ok_or(InputError::Empty { argument: name })
    }

    fn sized(&self, name: &'static str, length: usize) -> Result<Vec<f64>, InputError> {
        let list = self.list(name)?;
        InputError::check_size(name, "entries", list.len(), length).map(|()| list.to_vec())
    }

    fn number(&self, name: &'static str) -> Result<f64, InputError> {
        Ok(self.sized(name, 1)?[0])
    }

    fn positive(&self, name: &'static str) -> Result<f64, InputError> {
        let number = self.number(name)?;
        InputError::check_positive(name, number).map(|()| number)
    }

    fn pair(&self, name: &'static str) -> Result<[f64; 2], InputError> {
        self.sized(name, 2).map(|pair| [pair[0], pair[1]])
    }

    fn indices(&self, name: &'static str, count: usize) -> Result<Vec<usize>, InputError> {
        let (list, valid) = (self.list(name)?, |index| (0.0..count as f64).contains(&index));
        InputError::check_values(name, Position::of_vector(list), "the index of a point", valid)?;
        Ok(list.iter().map(|&index| index as usize).collect())
    }

    fn history(&self) -> Result<Vec<Progress>, InputError> {
        let state = |&[iterations, epsilon, stage_epsilon, marginal_error]: &[f64; 4]| Progress {
            iterations: iterations as usize,
            epsilon,
            stage_epsilon,
            marginal_error,
        };
        Ok(self.list("history")?.as_chunks().0.iter().map(state).collect())
    }

    fn marginals(&self, names: MarginalNames) -> Result<Marginals, InputError> {
        let [source, target, totals, source_scale, target_scale, penalty] = names;
        let (totals, penalty) = (self.pair(totals)?, self.pair(penalty)?);
        let side = |name, total, scale| {
            let shares = self.list(name)?.to_vec();
            // Only as a check: it would round the shares again.
            Weights::new(name, &shares)?;
            Ok(Weights { shares, total, normalized_from: self.list(scale)?.first().copied() })
        };
        Ok(Marginals {
            source: side(source, totals[0], source_scale)?,
            target: side(target, totals[1], target_scale)?,
            penalty: Penalty { source: penalty[0], target: penalty[1], relative: false },
            mirrored: false,
        })
    }

    fn relaxed(&self, (sources, targets): (usize, usize)) -> Result<Relaxed, InputError> {
        let given = self.marginals(GIVEN)?;
        given.check_shape((sources, targets))?;
        Ok(Relaxed {
            given,
            potentials: [
                self.sized("unbalanced_source_potential", sources)?,
                self.sized("unbalanced_target_potential", targets)?,
            ],
            offsets: self.pair("offsets")?,
            log_mass: self.number("log_mass")?,
            stranded: [
                self.indices("stranded_sources", sources)?,
                self.indices("stranded_targets", targets)?,
            ],
        })
    }
}
