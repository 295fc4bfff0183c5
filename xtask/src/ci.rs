//! Every check. It needs Rust and Python 3.10 or later, and installs the rest under `target/`.

use std::path::Path;

use anyhow::Result;

use crate::tools::{Environment, command, execute};

pub(crate) fn run(root: &Path, torch: bool) -> Result<()> {
    crate::layers::check(root)?;
    check_rust(root)?;
    crate::reproduce::run(root, true)?;
    check_python(root, torch)?;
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
    cargo(
        "test --locked --workspace --exclude sinkbridge-python --exclude xtask --features sinkbridge-cli/gpu",
    )?;
    cargo("doc --locked --workspace --no-deps")
}

fn check_python(root: &Path, torch: bool) -> Result<()> {
    let package = root.join("crates/python");
    let environment = Environment::new(root, "target/venv")?;
    // The dev profile is optimised, and shares its build with the tests.
    let python = |arguments| {
        execute(
            environment
                .python(arguments, &package)
                .env("MATURIN_PEP517_ARGS", "--profile dev --locked"),
        )
    };
    python("-m pip install --quiet --requirement requirements-dev.txt")?;
    if torch {
        python("-m pip install --quiet --requirement requirements-torch.txt")?;
    }
    python("-m pip install --quiet --no-build-isolation --no-deps --force-reinstall .")?;
    python("-m ruff format --check . ../../benches")?;
    python("-m ruff check . ../../benches")?;
    python("-m mypy")?;
    python(
        "-m mypy.stubtest --mypy-config-file pyproject.toml --allowlist stubtest-allowlist.txt --ignore-unused-allowlist sinkbridge",
    )?;
    python(if torch { "-m pytest --quiet --torch" } else { "-m pytest --quiet" })
}
