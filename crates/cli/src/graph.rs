//! `sinkbridge graph`.

use std::path::PathBuf;

use anyhow::{Result, anyhow};
use rand::SeedableRng;
use rand::rngs::ChaCha8Rng;
use serde_json::json;
use sinkbridge::faer::Mat;
use sinkbridge::sinkhorn::chain::{Chain, ChainBridge, Links};
use sinkbridge::sinkhorn::{Error, Options, Totals};

use crate::input::{Dialect, Edges, Source, check_room};
use crate::output::{self, NUMBERS, TABLE, as_text, error_beside, figure};
use crate::solver;

/// An error names at most so many nodes.
const NAMED_NODES: usize = 5;

/// Find the most likely way for a random walk on a graph to carry one distribution to another.
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  sinkbridge graph roads.csv morning.csv evening.csv --steps 30 --marginals crowd.csv"
)]
pub(crate) struct Arguments {
    /// A table with the two nodes of an edge in each row
    edges: PathBuf,
    /// A table with a node and its mass at the start in each row; other nodes have none
    source: PathBuf,
    /// A table with a node and its mass at the end in each row
    target: PathBuf,
    /// The number of steps of the walk
    #[arg(long, value_name = "N")]
    steps: usize,
    /// The two columns of nodes, by their names, or without a header by their numbers from 1 [default: the only two]
    #[arg(long, value_name = "FROM,TO", value_delimiter = ',')]
    columns: Vec<String>,
    /// The column of weights, in proportion to which the walk takes the edges; so not of lengths [default: equal weights]
    #[arg(long, value_name = "NAME")]
    weights: Option<String>,
    /// Each edge leads only from its first node to its second [default: both ways]
    #[arg(long)]
    directed: bool,
    /// The chance that the walk stays at its node in a step
    #[arg(long, value_name = "P", default_value_t = Links::STAY)]
    stay: f64,
    /// Scale the masses of each side to the total 1 [default: the totals must be equal]
    #[arg(long)]
    normalize: bool,
    /// The bound on the L1 error of the two marginals
    #[arg(long, value_name = "T", default_value_t = Options::default().tolerance)]
    tol: f64,
    /// The most iterations to make
    #[arg(long, value_name = "N", default_value_t = Options::default().max_iterations)]
    max_iter: usize,
    /// Write the mass at each node after each step to this .csv, .tsv or .npy file
    #[arg(long, value_name = "FILE")]
    marginals: Option<PathBuf>,
    /// Write exact paths, as path, step and node, to this .csv or .tsv file
    #[arg(long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// The number of those paths
    #[arg(long, value_name = "N", default_value_t = 100, requires = "output")]
    paths: usize,
    /// The seed of the paths
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    #[command(flatten)]
    dialect: Dialect,
}

pub(crate) fn run(arguments: &Arguments, json: bool) -> Result<()> {
    let Arguments { edges, source, target, steps, dialect, tol, .. } = arguments;
    output::check_destinations(
        [edges, source, target],
        &[(arguments.marginals.as_ref(), NUMBERS), (arguments.output.as_ref(), TABLE)],
    )?;
    let graph = Edges::read(
        &Source::open(edges)?,
        *dialect,
        &arguments.columns,
        arguments.weights.as_ref(),
    )?;
    let (a, b) = (
        graph.read_masses(&Source::open(source)?, *dialect)?,
        graph.read_masses(&Source::open(target)?, *dialect)?,
    );
    let nodes = &graph.nodes.labels;

    let walk =
        Links::walk(nodes.len(), graph.edges.iter().copied(), arguments.directed, arguments.stay)?;
    let totals = if arguments.normalize { Totals::Normalize } else { Totals::EQUAL };
    let options =
        Options { tolerance: *tol, max_iterations: arguments.max_iter, ..Options::default() };
    let bridge = {
        let (chain, bar) = (Chain::repeated(walk, *steps, &[])?, solver::bar(1, *tol)?);
        ChainBridge::new_observed(
            chain,
            &[(0.0, &a), (*steps as f64, &b)],
            totals,
            &options,
            |progress| bar(0, progress),
        )
    };
    let bridge = bridge.map_err(|error| in_words(error, nodes))?;
    write(arguments, &bridge, nodes)?;

    let summary = [
        (
            "graph",
            format!(
                "{} nodes, {} edges; columns: {}",
                nodes.len(),
                graph.edges.len(),
                graph.columns.join(", ")
            ),
        ),
        ("steps", steps.to_string()),
        ("entropy", figure(bridge.entropy())),
        ("marginal error", error_beside(bridge.marginal_error(), *tol)),
    ];
    let report = json!({
        "kind": "graph", "nodes": nodes.len(), "edges": graph.edges.len(), "columns": graph.columns, "steps": steps,
        "entropy": bridge.entropy(), "marginal_error": bridge.marginal_error(), "iterations": bridge.iterations(),
    });
    output::print(json, &report, &summary)
}

/// The `error`, with the flags that mend it, and with the labels of the `nodes` in place of their indices.
fn in_words(error: Error, nodes: &[String]) -> anyhow::Error {
    let cause = if let Error::Unreachable { cause, .. } = &error { cause } else { &error };
    match cause {
        Error::TotalsDiffer { .. } => anyhow!("{error} with --normalize"),
        Error::Infeasible { side, points, mass, capacity, .. } => {
            let names = Vec::from_iter(points.iter().take(NAMED_NODES).map(|&node| &nodes[node]));
            anyhow!(
                "some mass cannot arrive in time: {} of the {side} nodes, such as {names:?}, have the mass {}, but the other side has only {} \
                 within their reach; allow more --steps, add edges, or let the walk --stay",
                points.len(),
                figure(*mass),
                figure(*capacity)
            )
        }
        _ => error.into(),
    }
}

fn write(arguments: &Arguments, bridge: &ChainBridge, nodes: &[String]) -> Result<()> {
    let times = Vec::from_iter((0..=arguments.steps).map(|step| step as f64));
    if let Some(path) = &arguments.marginals {
        check_room(
            "the marginals",
            size_of::<f64>() * nodes.len() * times.len(),
            "take fewer steps",
        )?;
        let mut masses = Mat::zeros(nodes.len(), times.len());
        for (step, &time) in times.iter().enumerate() {
            masses.col_as_slice_mut(step).copy_from_slice(&bridge.marginal(time)?);
        }
        let names = Vec::from_iter(times.iter().map(|step| format!("step {step}")));
        output::write_file(path, |sink| sink.matrix(masses.as_ref(), nodes, &names))?;
    }
    if let Some(path) = &arguments.output {
        let states = bridge.sample_paths(
            &times,
            arguments.paths,
            &mut ChaCha8Rng::seed_from_u64(arguments.seed),
        )?;
        let rows = states
            .iter()
            .enumerate()
            .map(|(at, &node)| (at / times.len(), at % times.len(), as_text(&nodes[node])));
        output::write_file(path, |sink| sink.table(&["path", "step", "node"], rows))?;
    }
    Ok(())
}
