//! The `sinkbridge` command: files and flags in, results out. It holds no mathematics.

mod bridge;
mod choose_noise;
mod fates;
mod gaussian;
mod input;
mod ipf;
mod output;
mod plot;
mod recolour;
mod snapshots;
mod solve;
mod solver;
mod unbalanced;

use std::io::Write;
use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::{CommandFactory, Parser};
use clap_complete::Shell;

/// With the system allocator, faults on fresh pages take a third of the time of reading a large table.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Schrödinger bridges and entropic optimal transport.
#[derive(Parser)]
#[command(name = "sinkbridge", version)]
enum Command {
    Solve(Box<solve::Arguments>),
    Gaussian(gaussian::Arguments),
    Bridge(Box<bridge::Arguments>),
    Fates(Box<fates::Arguments>),
    ChooseNoise(choose_noise::Arguments),
    Ipf(ipf::Arguments),
    Recolour(recolour::Arguments),
    /// Print the script that completes commands and flags in a shell.
    #[command(after_help = "Example:\n  source <(sinkbridge completions bash)")]
    Completions {
        /// The shell
        shell: Shell,
    },
}

fn main() -> ExitCode {
    let result = match Command::parse() {
        Command::Solve(arguments) => solve::run(&arguments),
        Command::Gaussian(arguments) => gaussian::run(&arguments),
        Command::Bridge(arguments) => bridge::run(&arguments),
        Command::Fates(arguments) => fates::run(&arguments),
        Command::ChooseNoise(arguments) => choose_noise::run(&arguments),
        Command::Ipf(arguments) => ipf::run(&arguments),
        Command::Recolour(arguments) => recolour::run(&arguments),
        Command::Completions { shell } => print_completions(shell),
    };
    result.map_or_else(
        |error| {
            // If standard error is closed, the exit status is all that can be said.
            let _ = writeln!(std::io::stderr(), "error: {error:#}");
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}

fn print_completions(shell: Shell) -> Result<()> {
    // The generator panics if it cannot write, as to a closed pipe.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Command::command(), "sinkbridge", &mut script);
    std::io::stdout().write_all(&script).context("cannot write the result")
}
