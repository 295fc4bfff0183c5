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
    let [mut agreement, mut contest] =
        ["-B exact_agreement.py", "-B race.py"].map(|script| environment.python(script, &race));
    contest.args(patterns);
    for python in [&mut agreement, &mut contest] {
        if let Some(data) = &data {
            python.arg("--data").arg(std::path::absolute(data)?);
        }
        execute(python)?;
    }
    Ok(())
}
