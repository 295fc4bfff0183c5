//! `sinkbridge gaussian`.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use sinkbridge::dense::threads_for;
use sinkbridge::faer::Par;
use sinkbridge::gaussian::{Bridge, Gaussian, GaussianKernel};
use sinkbridge::kernels::{ExtendedReal, memory};
use sinkbridge::{GaussianModel, KernelModel};

use crate::input::model::Model;
use crate::input::{self, Kind, Source};
use crate::output::{self, figure, rows, table};

/// Find the bridge between two Gaussian laws in closed form, with its cost and its rate.
#[derive(clap::Args)]
// clap puts no flags in the group of a struct that flattens another, so those of the layout are listed here.
#[command(mut_group("Layout", |flags| flags.args(["columns", "weights", "label", "by_position"]).requires("target")))]
#[command(mut_group("Dialect", |flags| flags.requires("target")))]
#[command(
    after_help = "Examples:\n  sinkbridge gaussian model.toml\n  sinkbridge gaussian day2.csv day4.csv --tau 0.5"
)]
pub(crate) struct Arguments {
    /// A TOML model with m, sigma, m_bar, sigma_bar, alpha, beta and tau; or the source points to fit
    #[arg(value_name = "MODEL|SOURCE")]
    first: PathBuf,
    /// The target points to fit: a .csv, .tsv or .npy file with a point in each row
    target: Option<PathBuf>,
    /// The variance of the reference's noise, where no model gives it [default: 1]
    #[arg(long, value_name = "T")]
    tau: Option<f64>,
    #[command(flatten)]
    layout: input::Layout,
}

fn kernel_fields(kernel: &GaussianKernel) -> Value {
    let alpha = Vec::from_iter(kernel.offset().iter());
    json!({ "alpha": alpha, "beta": rows(kernel.gain()), "tau": rows(kernel.noise().matrix()) })
}

pub(crate) fn run(arguments: &Arguments, json: bool) -> Result<()> {
    let (first, tau) = (&arguments.first, arguments.tau);
    let ((source, target, reference), files) = match &arguments.target {
        None => {
            let source = Source::open(first)?;
            (read_model(&source, first, tau).context(source.name)?, None)
        }
        Some(second) => {
            let clouds = input::read_pair(first, second, &arguments.layout)?;
            let [source, target] = clouds
                .each_ref()
                .map(|cloud| Gaussian::fit(cloud.points(), cloud.weights.as_deref()));
            let reference = GaussianKernel::brownian(clouds[0].dimension, tau.unwrap_or(1.0))?;
            ((source?, target?, reference), Some(clouds.map(|cloud| cloud.describe())))
        }
    };
    let size = source.dimension().max(target.dimension());
    let threads = threads_for(size, size, Par::rayon(0));
    memory::budget("the bridge", 0, threads.degree(), 0)?;
    let bridge = Bridge::new(&source, &target, &reference, threads)?;
    let (entropy, information, rate) =
        (bridge.entropy()?, bridge.mutual_information()?, bridge.rate()?);
    let kernel = bridge.kernel();
    let report = json!({
        "entropy": ExtendedReal(entropy),
        "mutual_information": information,
        "rate": rate,
        "kernel": kernel_fields(kernel),
        "reverse": kernel_fields(&bridge.reverse_kernel()?),
        "cross": rows(bridge.cross_covariance()?.as_ref()),
        "source": source,
        "target": target,
        "reference": kernel_fields(&reference),
        "files": files,
    });
    let mut lines = Vec::new();
    if let Some([source, target]) = &files {
        let noise = format!("Brownian, with tau = {}", reference.noise().matrix()[(0, 0)]);
        lines.extend([("source", source.to_string()), ("target", target.to_string())]);
        lines.push(("reference", noise));
    }
    lines.extend([
        ("entropic cost", figure(entropy)),
        ("mutual information", figure(information)),
        ("Sinkhorn's rate", figure(rate)),
        ("bridge", "y = alpha + beta x + noise of covariance tau".to_owned()),
        ("  alpha", table(&rows(kernel.offset().transpose().as_mat()))),
        ("  beta", table(&rows(kernel.gain()))),
        ("  tau", table(&rows(kernel.noise().matrix()))),
    ]);
    output::print(json, &report, &lines)
}

fn read_model(
    source: &Source,
    path: &Path,
    tau: Option<f64>,
) -> Result<(Gaussian, Gaussian, GaussianKernel)> {
    let is_points = source.kind != Kind::Text
        || ["csv", "tsv"].iter().any(|known| input::has_extension(path, known));
    ensure!(!is_points, "a file of points needs a second one, the target");
    let model = Model::read(source, &["m", "sigma", "m_bar", "sigma_bar", "alpha", "beta", "tau"])?;
    ensure!(tau.is_none() || !model.has("tau"), "it gives tau, and so does --tau");
    let model = GaussianModel {
        m: model.vector("m", Some(0.0))?,
        sigma: model.matrix("sigma", None)?,
        m_bar: model.vector("m_bar", Some(0.0))?,
        sigma_bar: model.matrix("sigma_bar", None)?,
        reference: KernelModel {
            alpha: model.vector("alpha", Some(0.0))?,
            beta: model.matrix("beta", Some(1.0))?,
            tau: model.matrix("tau", tau.or(Some(1.0)))?,
        },
    };
    Ok(model.build()?)
}
