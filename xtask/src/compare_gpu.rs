//! The race on a GPU. It packs a release build of the module with its scripts, so that the machine with the GPU needs no Rust.

use std::path::Path;

use anyhow::Result;

use crate::tools::{Environment, command, execute};

/// The folder that is packed, both under `target/` and in the home folder on the host.
const FOLDER: &str = "sinkbridge-gpu-race";

pub(crate) fn run(root: &Path, host: Option<&str>, arguments: &[String]) -> Result<()> {
    let (target, packed) = (root.join("target"), root.join("target").join(FOLDER));
    let install = "-m pip install --quiet --no-deps --upgrade . --target";
    let environment = Environment::new(root, "target/compare")?;
    execute(environment.python(install, &root.join("crates/python")).arg(&packed))?;
    for file in ["contest.py", "peers.py", "requirements.txt"] {
        std::fs::copy(root.join("benches/gpu").join(file), packed.join(file))?;
    }
    let race = format!("-u -B {FOLDER}/contest.py");
    let Some(host) = host else {
        return execute(command("python3", &race, &target).args(arguments));
    };
    execute(command("scp", "-q -r", &target).arg(FOLDER).arg(format!("{host}:")))?;
    execute(command("ssh", host, &target).arg(format!("python3 {race}")).args(arguments))
}
