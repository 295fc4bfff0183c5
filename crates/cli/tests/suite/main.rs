//! Tests of the command, run as a user would run it.
#![cfg(test)]

mod bridge;
mod course;
mod files;
mod gaussian;
mod ipf;
mod solve;

use std::path::Path;
use std::process::{Command, Output};

use serde_json::Value;

/// Runs `sinkbridge` with `arguments`, in a new folder that holds `files`.
fn run(files: &[(&str, &[u8])], arguments: &str) -> Output {
    let folder = tempfile::tempdir().unwrap();
    for (name, bytes) in files {
        std::fs::write(folder.path().join(name), bytes).unwrap();
    }
    run_in(folder.path(), arguments)
}

fn run_in(folder: &Path, arguments: &str) -> Output {
    let mut command = Command::new(env!("CARGO_BIN_EXE_sinkbridge"));
    command.args(arguments.split_whitespace()).current_dir(folder).output().unwrap()
}

/// What a run that must succeed printed.
#[track_caller]
fn printed(output: Output) -> String {
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

#[track_caller]
fn json(output: Output) -> Value {
    serde_json::from_str(&printed(output)).unwrap()
}

#[track_caller]
fn assert_refused(output: Output, cause: &str) {
    let message = String::from_utf8_lossy(&output.stderr);
    assert_eq!(output.status.code(), Some(1), "{cause}: {message}");
    assert!(output.stdout.is_empty() && message.contains(cause), "{cause}: {message}");
}
