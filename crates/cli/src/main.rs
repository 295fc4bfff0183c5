//! The `sinkbridge` command: files and flags in, results out. It holds no mathematics.

mod bridge;
mod fates;
mod gaussian;
mod input;
mod ipf;
mod noise;
mod output;
mod snapshots;
mod solve;
mod solver;

use std::io::Write;
use std::process::ExitCode;

use clap::Parser;

/// Schrödinger bridges and entropic optimal transport.
#[derive(Parser)]
#[command(name = "sinkbridge", version)]
enum Command {
    Solve(solve::Arguments),
    Gaussian(gaussian::Arguments),
    Bridge(Box<bridge::Arguments>),
    Fates(Box<fates::Arguments>),
    Noise(noise::Arguments),
    Ipf(ipf::Arguments),
}

fn main() -> ExitCode {
    let result = match Command::parse() {
        Command::Solve(arguments) => solve::run(&arguments),
        Command::Gaussian(arguments) => gaussian::run(&arguments),
        Command::Bridge(arguments) => bridge::run(&arguments),
        Command::Fates(arguments) => fates::run(&arguments),
        Command::Noise(arguments) => noise::run(&arguments),
        Command::Ipf(arguments) => ipf::run(&arguments),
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
