//! The race against the peers, which it installs under `target/` with a release build of the module.

use std::path::Path;

use anyhow::Result;

use crate::tools::{Environment, execute};

pub(crate) fn run(root: &Path, data: Option<&Path>, patterns: &[String]) -> Result<()> {
    let (environment, race) =
        (Environment::new(root, "target/compare")?, root.join("benches/race"));
    execute(
        &mut environment.python("-m pip install --quiet --requirement requirements.txt", &race),
    )?;
    execute(&mut environment.python(
        "-m pip install --quiet --no-deps --force-reinstall .",
        &root.join("crates/python"),
    ))?;
    execute(&mut environment.python("-B agreement.py", &race))?;
    let mut python = environment.python("-B race.py", &race);
    python.args(patterns);
    if let Some(data) = data {
        python.arg("--data").arg(std::path::absolute(data)?);
    }
    execute(&mut python)
}
