//! The shell and TOML samples of the README and `docs/`.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::program;

const SAMPLES: &str = "crates/cli/samples";
/// How the README calls the command before it is installed.
const FROM_SOURCE: &str = "cargo run --release -p sinkbridge-cli --";

fn files_in(folder: PathBuf) -> impl Iterator<Item = PathBuf> {
    folder.read_dir().unwrap().map(|entry| entry.unwrap().path())
}

/// The samples of a page, in order, as one script.
fn script(page: &str) -> String {
    let page = page.replace(FROM_SOURCE, "sinkbridge");
    let only_builds = |code: &str| {
        code.lines().all(|line| line.starts_with("cargo ") || line.starts_with("pip "))
    };
    let mut script = String::new();
    for block in page.split("\n```").skip(1).step_by(2) {
        match block.split_once('\n').unwrap() {
            ("sh", code) if !only_builds(code) => script += &format!("{code}\n"),
            ("toml", code) => {
                let name = code.lines().next().unwrap().strip_prefix("# ");
                let name = name.expect("a TOML sample starts with a comment that names its file");
                assert!(page.matches(name).count() > 1, "no command reads {name}");
                script += &format!("cat > {name} <<'END'\n{code}\nEND\n");
            }
            _ => {}
        }
    }
    script
}

#[test]
fn the_samples_of_each_page_run() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
    let pages = files_in(root.join("docs")).filter(|path| path.extension() == Some("md".as_ref()));
    let mut calls = 0;
    for page in pages.chain([root.join("README.md")]) {
        let folder = tempfile::tempdir().unwrap();
        let samples = folder.path().join(SAMPLES);
        fs::create_dir_all(&samples).unwrap();
        for file in files_in(root.join(SAMPLES)) {
            fs::copy(&file, samples.join(file.file_name().unwrap())).unwrap();
        }
        let script = script(&fs::read_to_string(&page).unwrap());
        calls += script.matches("sinkbridge ").count();
        let output = Command::new("bash")
            .args(["-euxo", "pipefail", "-c"])
            .arg(format!("sinkbridge() {{ \"$PROGRAM\" \"$@\"; }}\n{script}"))
            .env("PROGRAM", program())
            .current_dir(&folder)
            .output()
            .unwrap();
        let trace = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.success(), "{}:\n{trace}", page.display());
    }
    assert!(calls > 0, "no sample was found");
}
