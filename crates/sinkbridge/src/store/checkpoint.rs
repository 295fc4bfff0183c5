//! Saving the state of a solve, so that it can go on after a kill.

use std::io::{self, BufReader, Write};
use std::ops::ControlFlow;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use atomic_write_file::AtomicWriteFile;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::Xxh3;

use crate::Error;
use crate::sinkhorn::{Costs, Marginals, Options, Progress, Solution, Solver, Start};

const VERSION: u32 = 1;

/// A file in which a solve keeps its state. `docs/transport.md` gives the format.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Checkpoint {
    /// The file, which need not exist.
    pub path: PathBuf,
    /// The least time between two saves. The first iteration and the last are always saved.
    pub interval: Duration,
}

/// Why a checkpoint could not be used. Its file is left as it was.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum CheckpointError {
    /// From the file system.
    #[error(transparent)]
    Io(#[from] io::Error),
    /// The file holds something else.
    #[error("it is damaged, or is another kind of file ({0}); remove it, or choose another name")]
    Damaged(String),
    /// A later release wrote it.
    #[error(
        "it has format version {0}, and this release reads up to {VERSION}; upgrade sinkbridge"
    )]
    Newer(u32),
    /// The fingerprints differ.
    #[error(
        "it belongs to another problem: the costs, weights, penalties or epsilon differ; \
         remove it, or choose another name"
    )]
    OtherProblem,
}

#[derive(Deserialize)]
struct Version {
    sinkbridge_checkpoint: u32,
}

#[derive(Serialize, Deserialize)]
struct State {
    sinkbridge_checkpoint: u32,
    fingerprint: String,
    #[serde(flatten)]
    start: Start,
}

impl Checkpoint {
    /// The interval that the command line and Python use unless they are given one.
    pub const INTERVAL: Duration = Duration::from_secs(30);

    /// As [`solve`](crate::solve), going on from the saved state if there is one, in place of any start in
    /// `options`. The result is checked as always, so no checkpoint can make it wrong.
    ///
    /// Fails as the solve does, or with [`Error::Checkpoint`] if the file is not of this problem or cannot be
    /// written.
    pub fn solve(
        &self,
        costs: &dyn Costs,
        marginals: &Marginals,
        options: &Options,
    ) -> Result<Solution, Error> {
        self.solve_observed(costs, marginals, options, |_| ControlFlow::Continue(()))
    }

    /// As [`solve`](Self::solve), calling `observer` after each iteration. It cancels by returning `Break`.
    pub fn solve_observed(
        &self,
        costs: &dyn Costs,
        marginals: &Marginals,
        options: &Options,
        mut observer: impl FnMut(&Progress) -> ControlFlow<()>,
    ) -> Result<Solution, Error> {
        let failure = |cause| Error::Checkpoint { path: self.path.clone(), cause };
        let fingerprint = fingerprint(costs, marginals, options.epsilon);
        let saved = self.read(&fingerprint, costs.shape().1).map_err(failure)?;
        let mut solver =
            Solver::new(Options { start: saved.or_else(|| options.start.clone()), ..*options });

        let (mut written, mut saved_at) = (Ok(()), None::<(Instant, usize)>);
        let result = solver.solve_observed(costs, marginals, |progress, start| {
            let is_due = |(time, iterations): (Instant, usize)| {
                time.elapsed() >= self.interval && progress.iterations > iterations
            };
            if let Some(start) = start.filter(|_| written.is_ok() && saved_at.is_none_or(is_due)) {
                written = self.write(&fingerprint, start);
                saved_at = Some((Instant::now(), progress.iterations));
            }
            if written.is_ok() { observer(progress) } else { ControlFlow::Break(()) }
        });
        let write_last =
            |()| solver.start().map_or(Ok(()), |start| self.write(&fingerprint, start));
        written.and_then(write_last).map_err(|error| failure(error.into()))?;
        Ok(result?)
    }

    fn read(&self, fingerprint: &str, targets: usize) -> Result<Option<Start>, CheckpointError> {
        if !self.path.try_exists()? && !self.path.is_symlink() {
            return Ok(None);
        }
        if !self.path.is_file() {
            return Err(CheckpointError::Damaged("it is no regular file".to_owned()));
        }
        // The version is read alone, since a later one may hold anything else.
        let Version { sinkbridge_checkpoint: version } = self.parse()?;
        if version > VERSION {
            return Err(CheckpointError::Newer(version));
        }
        let state: State = self.parse()?;
        if state.fingerprint != fingerprint {
            return Err(CheckpointError::OtherProblem);
        }
        if state.start.target_potential().len() != targets || state.start.fitted_epsilon().is_none()
        {
            return Err(CheckpointError::Damaged("its state does not fit its problem".to_owned()));
        }
        Ok(Some(state.start))
    }

    fn parse<T: serde::de::DeserializeOwned>(&self) -> Result<T, CheckpointError> {
        let file = BufReader::new(std::fs::File::open(&self.path)?);
        serde_json::from_reader(file).map_err(|error| match error.is_io() {
            true => CheckpointError::Io(error.into()),
            false => CheckpointError::Damaged(error.to_string()),
        })
    }

    fn write(&self, fingerprint: &str, start: &Start) -> io::Result<()> {
        // A start must be finite, and any finite value is a valid one.
        let finite = |&value: &f64| if value.is_finite() { value } else { 0.0 };
        let epsilon = start.fitted_epsilon().ok_or(io::ErrorKind::InvalidInput)?;
        let start =
            Start::from_parts(start.target_potential().iter().map(finite).collect(), epsilon);
        let state =
            State { sinkbridge_checkpoint: VERSION, fingerprint: fingerprint.to_owned(), start };
        // A link would itself be replaced, by a file with the permissions of a link.
        let mut file =
            AtomicWriteFile::open(self.path.canonicalize().as_ref().unwrap_or(&self.path))?;
        file.write_all(&serde_json::to_vec(&state)?)?;
        file.commit()
    }
}

/// Stored files depend on each step of this, so a change needs a new format version.
fn fingerprint(costs: &dyn Costs, marginals: &Marginals, epsilon: Option<f64>) -> String {
    let (mut hash, mut bytes) = (Xxh3::new(), Vec::new());
    let mut add = |numbers: &[f64]| {
        hash.update(&(numbers.len() as u64).to_le_bytes());
        for run in numbers.chunks(1 << 12) {
            bytes.clear();
            bytes.extend(run.iter().flat_map(|number| number.to_le_bytes()));
            hash.update(&bytes);
        }
    };
    let penalty = marginals.penalty();
    add(epsilon.as_slice());
    add(&[penalty.source, penalty.target, f64::from(penalty.relative)]);
    add(&marginals.totals());
    add(marginals.source_shares());
    add(marginals.target_shares());
    costs.visit_definition(&mut add);
    format!("{:032x}", hash.digest128())
}
