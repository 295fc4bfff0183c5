//! Development tasks, run as `cargo xtask`.
#![expect(clippy::print_stdout, reason = "a task reports as it goes")]

mod ci;
mod validate;

use clap::Parser;

/// Development tasks.
#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Run every check: formatting, lints, tests and docs, in Rust and then in Python
    Ci,
    /// Check results on published data, which the repository does not hold
    Validate {
        /// The folder of the data; see docs/performance.md
        #[arg(long, value_name = "DIR")]
        data: std::path::PathBuf,
    },
}

fn main() -> anyhow::Result<()> {
    match Task::parse() {
        Task::Ci => ci::run(),
        Task::Validate { data } => validate::run(&data),
    }
}
