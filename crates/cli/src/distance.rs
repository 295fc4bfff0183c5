//! `sinkbridge distance`.

use std::path::PathBuf;

use anyhow::{Result, anyhow};
use serde_json::json;
use sinkbridge::faer::Mat;
use sinkbridge::sinkhorn::{
    Error, Ground, Options, Sample, pairwise_distances, pairwise_divergences, shared_epsilon,
};

use crate::input::{self, name_of};
use crate::output::{self, NUMBERS, figure};

/// Find the exact Wasserstein distance, or the Sinkhorn divergence, between each two of some clouds.
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  \
    sinkbridge distance before.csv after.csv\n  \
    sinkbridge distance patients/*.csv --divergence --output matrix.csv\n  \
    sinkbridge distance 2023.csv 2024.csv --columns lat,lon --metric great_circle -p 1")]
pub(crate) struct Arguments {
    /// Two or more files of points, of any sizes. The weights of each are scaled to the total 1
    #[arg(value_name = "SAMPLE", required = true, num_args = 2..)]
    files: Vec<PathBuf>,
    /// The power p of the distance W_p, from 1 to 16
    #[arg(short, long, value_name = "P", default_value_t = 2.0)]
    power: f64,
    /// The distance between two points: euclidean, l1, or great_circle (kilometres between latitudes and longitudes)
    #[arg(long, value_name = "NAME", default_value = "euclidean")]
    metric: String,
    /// Find Sinkhorn divergences for the distances to the power p, and take no root
    #[arg(long)]
    divergence: bool,
    /// The regularisation that the divergences share [default: the median of the defaults between some pairs]
    #[arg(long, value_name = "E", requires = "divergence")]
    epsilon: Option<f64>,
    /// Write the matrix to this .csv, .tsv or .npy file
    #[arg(long, value_name = "FILE")]
    output: Option<PathBuf>,
    #[command(flatten)]
    layout: input::Layout,
}

pub(crate) fn run(arguments: &Arguments, json: bool) -> Result<()> {
    let Arguments { files, power, output, layout, .. } = arguments;
    output::check_destinations(files, &[(output.as_ref(), NUMBERS)])?;
    let clouds = input::read_all(files, layout)?;
    let ground = Ground::named(&arguments.metric, *power, input::column_names(&clouds))?;
    let samples = Vec::from_iter(
        clouds
            .iter()
            .map(|cloud| Sample { points: cloud.points(), weights: cloud.weights.as_deref() }),
    );
    let names = Vec::from_iter(files.iter().map(|file| name_of(file)));
    let (matrix, epsilon) = compare(&samples, &ground, arguments).map_err(|error| match error {
        Error::Samples { indices: [x, y], cause } => {
            anyhow!("with {} as x, and {} as y: {cause}", names[x], names[y])
        }
        error => error.into(),
    })?;
    if let Some(path) = output {
        output::write_file(path, |sink| sink.matrix(matrix.as_ref(), &names, &names))?;
    }

    let (rows, read) = (
        output::rows(matrix.as_ref()),
        Vec::from_iter(clouds.iter().map(|cloud| cloud.describe())),
    );
    let title = if arguments.divergence { "divergence" } else { "distance" };
    let origin = if arguments.epsilon.is_some() { "" } else { " (default)" };
    let summary = [
        (
            "samples",
            output::lines(names.iter().zip(&read).map(|(name, read)| format!("{name}: {read}"))),
        ),
        ("power", power.to_string()),
        ("epsilon", if arguments.divergence { figure(epsilon) + origin } else { String::new() }),
        (title, if rows.len() == 2 { figure(rows[0][1]) } else { output::table(&rows) }),
    ];
    let report = json!({ "kind": title, "power": power, "epsilon": epsilon, "matrix": rows, "files": names, "samples": read });
    output::print(json, &report, &summary)
}

/// The matrix, and its ε.
fn compare(
    samples: &[Sample<'_>],
    ground: &Ground,
    arguments: &Arguments,
) -> Result<(Mat<f64>, f64), Error> {
    if !arguments.divergence {
        return Ok((pairwise_distances(samples, ground)?, 0.0));
    }
    let epsilon = arguments.epsilon.map_or_else(|| shared_epsilon(samples, ground), Ok)?;
    Ok((
        pairwise_divergences(
            samples,
            ground,
            &Options { epsilon: Some(epsilon), ..Options::default() },
        )?,
        epsilon,
    ))
}
