//! Development tasks, run as `cargo xtask`.
#![expect(clippy::print_stdout, reason = "a task reports as it goes")]

mod ci;

use clap::Parser;

/// Development tasks.
#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Run every check: formatting, lints, tests and docs, in Rust and then in Python
    Ci,
}

fn main() -> anyhow::Result<()> {
    match Task::parse() {
        Task::Ci => ci::run(),
    }
}
