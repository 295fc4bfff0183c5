//! Reading the lists of a record, each under a rule for its numbers.

use sinkbridge_kernels::{Error as InputError, Position};

use super::{DENSE_CHECKSUMS, GIVEN, MarginalNames, Record, SPARSE_CHECKSUMS};
use crate::problem::centring::Centring;
use crate::problem::marginals::Weights;
use crate::solution::plan::Checksums;
use crate::solution::unbalanced::Relaxed;
use crate::{Marginals, Penalty, Progress};

/// What each number of a list must be.
#[derive(Clone, Copy)]
pub(super) struct Rule {
    requirement: &'static str,
    holds: fn(f64) -> bool,
}

pub(super) const ANY: Rule = Rule { requirement: "anything", holds: |_| true };
const NUMBER: Rule = Rule { requirement: "a number", holds: |x| !x.is_nan() };
const FINITE: Rule = Rule { requirement: "finite", holds: f64::is_finite };
pub(super) const POSITIVE: Rule =
    Rule { requirement: "positive and finite", holds: |x| x > 0.0 && x.is_normal() };
pub(super) const NOT_NEGATIVE: Rule =
    Rule { requirement: "finite and not negative", holds: |x| x >= 0.0 && x.is_finite() };
const WHOLE: Rule = Rule { requirement: "a whole number", holds: |x| x >= 0.0 && x.fract() == 0.0 };
pub(super) const FLAG: Rule = Rule { requirement: "0 or 1", holds: |x| x == 0.0 || x == 1.0 };
/// An error is +∞ after an overflow, and NaN if it was never measured.
pub(super) const ERROR: Rule =
    Rule { requirement: "not negative", holds: |x| x >= 0.0 || x.is_nan() };
pub(super) const KNOWN_ERROR: Rule = Rule { requirement: "not negative", holds: |x| x >= 0.0 };

/// Rounding moves the total of some shares far less than this, however many they are.
const SHARES_SLACK: f64 = 1e-6;

pub(super) struct Reader<'a> {
    record: &'a Record,
    /// The rule for potentials. The last state of a failed solve may have overflowed, or never have been checked.
    pub(super) potentials: Rule,
    /// The rule for sums such as the value, which can overflow even where the potentials do not.
    pub(super) figures: Rule,
}

impl<'a> Reader<'a> {
    pub(super) fn new(record: &'a Record) -> Result<Self, InputError> {
        let lenient = Self { record, potentials: ANY, figures: ANY };
        let is_checked = lenient.number("marginal_error", ANY)?.is_finite();
        Ok(if is_checked { Self { record, potentials: FINITE, figures: NUMBER } } else { lenient })
    }

    pub(super) fn list(&self, name: &'static str, rule: Rule) -> Result<&[f64], InputError> {
        let list = self.record.get(name).ok_or(InputError::Empty { argument: name })?;
        InputError::check_values(name, Position::of_vector(list), rule.requirement, rule.holds)?;
        Ok(list)
    }

    pub(super) fn sized(
        &self,
        name: &'static str,
        length: usize,
        rule: Rule,
    ) -> Result<Vec<f64>, InputError> {
        let list = self.list(name, rule)?;
        InputError::check_size(name, "entries", list.len(), length).map(|()| list.to_vec())
    }

    pub(super) fn number(&self, name: &'static str, rule: Rule) -> Result<f64, InputError> {
        Ok(self.sized(name, 1, rule)?[0])
    }

    fn pair(&self, name: &'static str, rule: Rule) -> Result<[f64; 2], InputError> {
        self.sized(name, 2, rule).map(|pair| [pair[0], pair[1]])
    }

    fn indices(&self, name: &'static str, count: usize) -> Result<Vec<usize>, InputError> {
        let (list, valid) = (self.list(name, WHOLE)?, |index| index < count as f64);
        InputError::check_values(name, Position::of_vector(list), "the index of a point", valid)?;
        Ok(list.iter().map(|&index| index as usize).collect())
    }

    pub(super) fn history(&self) -> Result<Vec<Progress>, InputError> {
        let list = self.list("history", ERROR)?;
        InputError::check_size("history", "entries", list.len(), list.len().next_multiple_of(4))?;
        let state = |&[iterations, epsilon, stage_epsilon, marginal_error]: &[f64; 4]| {
            for (number, rule) in
                [(iterations, WHOLE), (epsilon, POSITIVE), (stage_epsilon, KNOWN_ERROR)]
            {
                InputError::check_scalar(
                    "history",
                    number,
                    rule.requirement,
                    (rule.holds)(number),
                )?;
            }
            Ok(Progress { iterations: iterations as usize, epsilon, stage_epsilon, marginal_error })
        };
        list.as_chunks().0.iter().map(state).collect()
    }

    pub(super) fn checksums(&self, sources: usize) -> Result<Option<Checksums>, InputError> {
        let is_sparse = self.record.contains_key(SPARSE_CHECKSUMS);
        let name = if is_sparse { SPARSE_CHECKSUMS } else { DENSE_CHECKSUMS };
        if !self.record.contains_key(name) {
            return Ok(None);
        }
        let rows = self.sized(name, sources, WHOLE)?.into_iter().map(|row| row as u64).collect();
        Ok(Some(Checksums { is_sparse, rows }))
    }

    pub(super) fn centring(
        &self,
        (sources, targets): (usize, usize),
    ) -> Result<Option<Centring>, InputError> {
        if self.record.contains_key("centring_offsets") {
            let mut rows = self.sized("centring_offsets", sources + targets, FINITE)?;
            let columns = rows.split_off(sources);
            return Ok(Some(Centring::Offsets([rows, columns])));
        }
        let Some(centres) = self.record.get("centres") else { return Ok(None) };
        let mut source = self.sized("centres", centres.len().next_multiple_of(2), FINITE)?;
        let target = source.split_off(source.len() / 2);
        Ok(Some(Centring::Centres([source, target])))
    }

    pub(super) fn marginals(&self, names: MarginalNames) -> Result<Marginals, InputError> {
        let [source, target, totals, source_scale, target_scale, penalty] = names;
        let (totals, [source_penalty, target_penalty]) =
            (self.pair(totals, POSITIVE)?, self.pair(penalty, NUMBER)?);
        let penalty = Penalty { source: source_penalty, target: target_penalty, relative: false };
        penalty.check()?;
        let side = |name, total, scale| {
            let shares = self.list(name, NOT_NEGATIVE)?.to_vec();
            let sum: f64 = shares.iter().sum();
            if (sum - 1.0).abs() > SHARES_SLACK {
                let position = Position::Scalar;
                return Err(InputError::Total {
                    argument: name,
                    position,
                    total: sum,
                    requirement: "1",
                });
            }
            let was_scaled = !self.list(scale, POSITIVE)?.is_empty();
            let normalized_from = was_scaled.then(|| self.number(scale, POSITIVE)).transpose()?;
            Ok(Weights { shares, total, normalized_from })
        };
        Ok(Marginals {
            source: side(source, totals[0], source_scale)?,
            target: side(target, totals[1], target_scale)?,
            penalty,
            mirrored: false,
        })
    }

    pub(super) fn relaxed(
        &self,
        (sources, targets): (usize, usize),
    ) -> Result<Relaxed, InputError> {
        let given = self.marginals(GIVEN)?;
        given.check_shape((sources, targets))?;
        let (penalty, has_penalty) = (given.penalty.source, !given.penalty.is_exact());
        InputError::check_scalar("given_penalty", penalty, "finite on a side", has_penalty)?;
        Ok(Relaxed {
            given,
            potentials: [
                self.sized("unbalanced_source_potential", sources, self.potentials)?,
                self.sized("unbalanced_target_potential", targets, self.potentials)?,
            ],
            offsets: self.pair("offsets", self.potentials)?,
            log_mass: self.number("log_mass", self.potentials)?,
            stranded: [
                self.indices("stranded_sources", sources)?,
                self.indices("stranded_targets", targets)?,
            ],
        })
    }
}
