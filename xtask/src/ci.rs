//! Every check. It needs Rust and Python 3.10 or later, and installs the rest under `target/`.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

pub(crate) fn run(root: &Path) -> Result<()> {
    check_rust(root)?;
    crate::reproduce::run(root, true)?;
    check_python(root)?;
    println!("All checks passed.");
    Ok(())
}

fn check_rust(root: &Path) -> Result<()> {
    let cargo = |arguments| {
        let mut cargo = command(env!("CARGO"), arguments, root);
        execute(cargo.env("RUSTDOCFLAGS", "-D warnings").env("INSTA_UPDATE", "no"))
    };
    cargo("fmt --all --check")?;
    cargo("clippy --locked --workspace --all-targets -- -D warnings")?;
    cargo("test --locked --workspace --exclude sinkbridge-python --exclude xtask")?;
    cargo("doc --locked --workspace --no-deps")
}

fn check_python(root: &Path) -> Result<()> {
    let package = root.join("crates/python");
    let tools = virtual_environment(root)?;
    let inherited = std::env::var_os("PATH").unwrap_or_default();
    let path =
        std::env::join_paths([tools.clone()].into_iter().chain(std::env::split_paths(&inherited)))?;
    let python = |arguments| {
        let mut python = command(tools.join("python"), arguments, &package);
        // The dev profile is optimised, and shares its build with the tests.
        execute(python.env("PATH", &path).env("MATURIN_PEP517_ARGS", "--profile dev --locked"))
    };
    python("-m pip install --quiet --requirement requirements-dev.txt")?;
    python("-m pip install --quiet --no-build-isolation --no-deps --force-reinstall .")?;
    python("-m ruff format --check . ../../benches")?;
    python("-m ruff check . ../../benches")?;
    python("-m mypy")?;
    python("-m mypy.stubtest sinkbridge")?;
    python("-m pytest --quiet")
}

/// Makes the environment, and returns the folder of its programs.
fn virtual_environment(root: &Path) -> Result<PathBuf> {
    let (python, programs) = if cfg!(windows) { ("python", "Scripts") } else { ("python3", "bin") };
    execute(&mut command(python, "-m venv target/venv", root))?;
    Ok(root.join("target/venv").join(programs))
}

fn command(program: impl AsRef<OsStr>, arguments: &str, folder: &Path) -> Command {
    let mut command = Command::new(program);
    command.args(arguments.split(' ')).current_dir(folder);
    command
}

fn execute(command: &mut Command) -> Result<()> {
    let words = [command.get_program()].into_iter().chain(command.get_args());
    let line = words.map(OsStr::to_string_lossy).collect::<Vec<_>>().join(" ");
    println!("$ {line}");
    let status = command.status().with_context(|| format!("cannot start `{line}`"))?;
    ensure!(status.success(), "`{line}` failed: {status}");
    Ok(())
}
