//! Snapshots, from a file for each or from one table.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use sinkbridge::Snapshot;

use crate::input::{self, Cloud, Description};

#[derive(clap::Args)]
#[group(id = "input")]
pub(crate) struct Flags {
    /// A .csv, .tsv or .npy file of points for each time, in order; or one table with a time column
    #[arg(value_name = "SNAPSHOT", required = true)]
    pub(crate) files: Vec<PathBuf>,
    /// The time of each file [default: 0,1,2,…]
    #[arg(long, value_name = "TIMES", value_delimiter = ',', allow_hyphen_values = true)]
    times: Vec<f64>,
    /// The name of the column of times, in one table that holds all the snapshots
    #[arg(long, value_name = "NAME", conflicts_with = "times")]
    time_column: Option<String>,
    #[command(flatten)]
    layout: input::Layout,
}

impl Flags {
    /// The times, and a cloud for each, with the columns of `extras` set aside.
    pub(crate) fn read(&self, extras: Vec<String>) -> Result<(Vec<f64>, Vec<Cloud>)> {
        let (files, times, mut layout) = (&self.files, &self.times, self.layout.clone());
        layout.extras = extras;
        if let Some(name) = &self.time_column {
            ensure!(
                files.len() == 1,
                "--time-column takes one table, but {} were given",
                files.len()
            );
            let (times, clouds) = input::read_by_time(&files[0], name, &layout)?;
            ensure!(
                times.len() > 1,
                "the column {name:?} holds one time only, but a bridge needs two"
            );
            return Ok((times, clouds));
        }
        ensure!(files.len() > 1, "give two or more files, or one table and its --time-column");
        ensure!(
            times.is_empty() || times.len() == files.len(),
            "there are {} times for {} files",
            times.len(),
            files.len()
        );
        let times = if times.is_empty() {
            (0..files.len()).map(|index| index as f64).collect()
        } else {
            times.clone()
        };
        Ok((times, input::read_all(files, &layout)?))
    }
}

pub(crate) fn of<'a>(times: &[f64], clouds: &'a [Cloud]) -> Vec<Snapshot<'a>> {
    let snapshot = |(&time, cloud): (&f64, &'a Cloud)| Snapshot {
        time,
        points: cloud.points(),
        weights: cloud.weights.as_deref(),
    };
    times.iter().zip(clouds).map(snapshot).collect()
}

/// A line for what was read at each time.
pub(crate) fn summary(times: &[f64], clouds: &[Description]) -> String {
    let lines = times.iter().zip(clouds).map(|(time, cloud)| format!("t = {time}: {cloud}"));
    Vec::from_iter(lines).join("\n")
}
