//! The files that a solve writes.

use std::io::Write;
use std::num::NonZeroUsize;
use std::path::PathBuf;

use anyhow::{Result, bail, ensure};
use sinkbridge::sinkhorn::{Options, Side, Solution};

use super::picture::draw;
use super::problem::{Ground, Problem};
use crate::input::{Axis, check_room};
use crate::output::{self, Format, as_text, coordinate_names, table_writer, write_array};

#[derive(clap::Args)]
#[group(id = "results")]
#[command(next_help_heading = "Results (.csv, .tsv or .npy)")]
pub(super) struct Flags {
    /// Write the plan, with a row for each source
    #[arg(long, value_name = "FILE")]
    plan: Option<PathBuf>,
    /// Write only the K largest entries of each row of the plan, as source, target and mass
    #[arg(long, value_name = "K", requires = "plan")]
    largest: Option<NonZeroUsize>,
    /// Write the potential f of each source, then g of each target
    #[arg(long, value_name = "FILE")]
    potentials: Option<PathBuf>,
    /// Write where each source goes on average
    #[arg(long, value_name = "FILE")]
    map: Option<PathBuf>,
    /// Draw the coupling and the convergence in this SVG file
    #[arg(long, value_name = "FILE")]
    plot: Option<PathBuf>,
}

impl Flags {
    fn tables(&self) -> impl Iterator<Item = &PathBuf> {
        [&self.plan, &self.potentials, &self.map].into_iter().flatten()
    }

    pub(super) fn files(&self) -> impl Iterator<Item = &PathBuf> {
        self.tables().chain(&self.plot)
    }

    pub(super) fn check_extensions(&self) -> Result<()> {
        self.tables().try_for_each(|path| Format::of(path).map(drop))?;
        self.plot.iter().try_for_each(|path| output::check_extension(path, &["svg"]))
    }

    /// Refuses what cannot be written before any time is spent on the solve.
    pub(super) fn check(&self, problem: &Problem, memory: usize) -> Result<()> {
        let (sources, targets) = problem.marginals.shape();
        let (entries, size, remedy) = match self.largest {
            _ if self.plan.is_none() => return Ok(()),
            Some(count) => (targets.min(count.get()), 48, "lower --largest"),
            None => (targets, 8, "write the largest entries of each row with --largest K"),
        };
        let bytes = sources.saturating_mul(entries).saturating_mul(size);
        let limit = memory.max(Options::default().memory);
        ensure!(
            bytes <= limit,
            "the plan would take {bytes} bytes, and the limit is {limit}; {remedy}, or raise --memory"
        );
        check_room("the plan", bytes, remedy)
    }

    pub(super) fn write(
        &self,
        problem: &Problem,
        solution: &Solution,
        tolerance: f64,
    ) -> Result<()> {
        let [sources, targets] = problem.sides.each_ref().map(|side| &side.axis);
        let write = |path: &Option<PathBuf>,
                     write: &dyn Fn(&mut dyn Write, Format) -> Result<()>| {
            path.iter().try_for_each(|path| {
                output::write_file(path, |file| write(file, Format::of(path)?))
            })
        };
        problem.with_costs(|costs| {
            let plan = solution.plan(costs)?;
            write(&self.potentials, &|file, format| {
                write_potentials(file, format, problem, solution)
            })?;
            write(&self.plan, &|file, format| match self.largest {
                Some(count) => write_entries(file, format, problem, &plan.largest(count.get())?),
                None => format.write_matrix(
                    file,
                    plan.to_dense()?.as_ref(),
                    &sources.labels,
                    &targets.labels,
                ),
            })?;
            write(&self.map, &|file, format| {
                let law = solution.conditional(Side::Target);
                let (mapped, names) = match &problem.ground {
                    Ground::Clouds(clouds, names) => (law.map(clouds)?, &names[..]),
                    Ground::Grid(grid) => (law.means(grid, grid.points().as_ref())?, &[][..]),
                    Ground::Matrix(_) | Ground::Pairs(_) => {
                        bail!("a cost matrix has no points to map")
                    }
                };
                let names = coordinate_names(names, mapped.ncols());
                format.write_matrix(file, mapped.as_ref(), &sources.labels, &names)
            })?;
            self.plot
                .iter()
                .try_for_each(|path| draw(path, &problem.ground, costs, solution, tolerance))
        })
    }
}

/// The label of a member, or else its number from 0.
fn name(side: &Axis, index: usize) -> String {
    side.labels.get(index).map_or_else(|| index.to_string(), |label| as_text(label))
}

fn write_potentials(
    file: &mut dyn Write,
    format: Format,
    problem: &Problem,
    solution: &Solution,
) -> Result<()> {
    let potentials = [solution.source_potential(), solution.target_potential()];
    let Format::Table(separator) = format else {
        let both = potentials.concat();
        return write_array(file, &[both.len()], both);
    };
    let mut writer = table_writer(file, separator);
    writer.write_record(["side", "label", "potential"])?;
    for ((title, side), potential) in
        ["source", "target"].iter().zip(problem.sides.iter().map(|side| &side.axis)).zip(potentials)
    {
        for (index, value) in potential.iter().enumerate() {
            writer.serialize((title, name(side, index), value))?;
        }
    }
    Ok(writer.flush()?)
}

fn write_entries(
    file: &mut dyn Write,
    format: Format,
    problem: &Problem,
    entries: &[(usize, usize, f64)],
) -> Result<()> {
    let Format::Table(separator) = format else {
        let values = entries.iter().flat_map(|&(i, j, mass)| [i as f64, j as f64, mass]);
        return write_array(file, &[entries.len(), 3], values);
    };
    let ([sources, targets], mut writer) =
        (problem.sides.each_ref().map(|side| &side.axis), table_writer(file, separator));
    // Labels may repeat, as types do, so the numbers stand beside them.
    let labelled = Vec::from_iter(
        [("source_label", sources), ("target_label", targets)]
            .into_iter()
            .enumerate()
            .filter(|(_, (_, side))| !side.labels.is_empty()),
    );
    writer.write_record(
        ["source", "target", "mass"]
            .into_iter()
            .chain(labelled.iter().map(|(_, (title, _))| *title)),
    )?;
    for &(i, j, mass) in entries {
        let labels = labelled.iter().map(|&(at, (_, side))| name(side, [i, j][at]));
        writer.serialize((i, j, mass, Vec::from_iter(labels)))?;
    }
    Ok(writer.flush()?)
}
