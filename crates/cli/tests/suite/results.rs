//! The files that `solve` writes, against the closed form for two points a side.

use sinkbridge_golden::assert_close;

use crate::{array, folder_with, printed, run_in, text};

/// At ε = 1, each point of {0, 1} keeps this share of its mass.
const KEPT: f64 = 0.731_058_578_630;
const POTENTIAL: f64 = 0.379_885_493 / 2.0;

fn written(flags: &str) -> tempfile::TempDir {
    let folder = folder_with(&[
        ("a.csv", b"name,<x>&\n=A1,0\nb,1\nc,0\nd,1\n"),
        ("b.csv", b"<x>&,kind\n0,low\n1,high\n"),
    ]);
    printed(run_in(folder.path(), &format!("solve a.csv b.csv --epsilon 1 {flags}")));
    folder
}

/// The text without its fractions, and those.
fn split(table: &str) -> (String, Vec<f64>) {
    let fraction = |field: &str| field.parse().ok().filter(|_| field.contains('.'));
    let fields = || table.split([',', '\t', '\n']);
    (
        Vec::from_iter(fields().filter(|field| fraction(field).is_none())).join(" "),
        fields().filter_map(fraction).collect(),
    )
}

#[test]
fn tables_have_labels_and_arrays_have_the_same_numbers() {
    let plan = [KEPT, 1.0 - KEPT, 1.0 - KEPT, KEPT].map(|share| share / 4.0).repeat(2);
    for (flag, words, shape, want) in [
        ("--plan", " low high '=A1 b c d ", vec![4, 2], plan),
        ("--map", " <x>& '=A1 b c d ", vec![4, 1], [1.0 - KEPT, KEPT].repeat(2)),
        (
            "--potentials",
            "side label potential source '=A1 source b source c source d target low target high ",
            vec![6],
            vec![POTENTIAL; 6],
        ),
    ] {
        let (table, values) = (
            split(&text(&written(&format!("{flag} o.tsv")), "o.tsv")),
            array(&written(&format!("{flag} o.npy")), "o.npy"),
        );
        assert_eq!((table.0.as_str(), values.0), (words, shape));
        assert_eq!(table.1, values.1);
        assert_close(&values.1, &want, 1e-8, flag);
    }
}

#[test]
fn the_largest_entries_name_both_ends() {
    let (words, masses) = split(&text(&written("--plan o.csv --largest 1"), "o.csv"));
    assert_eq!(
        words,
        "source target mass source_label target_label 0 0 '=A1 low 1 1 b high 2 0 c low 3 1 d high "
    );
    assert_close(&masses, &[KEPT / 4.0; 4], 1e-8, "masses");
    let (shape, values) = array(&written("--plan o.npy --largest 1"), "o.npy");
    assert_eq!((shape, &values[9..]), (vec![4, 3], &[3.0, 1.0, masses[3]][..]));
}

#[test]
fn a_plot_has_both_panels_and_keeps_names_as_text() {
    let picture = text(&written("--plot o.svg"), "o.svg");
    // The second singular value of the plan is 2·KEPT − 1.
    let rate = format!("plain rate {:.4}", (2.0 * KEPT - 1.0).powi(2));
    for part in ["&lt;x&gt;&amp;", "sampled pairs", "marginal error", &rate] {
        assert!(picture.contains(part), "{part}");
    }
}

#[test]
fn labelled_rows_have_a_header_above_them_and_must_be_legible() {
    let folder =
        folder_with(&[("a", b"n,x\np,0\n"), ("b", b"0.5\n"), ("c", b"n,x\nM\xfcller,0\n")]);
    printed(run_in(folder.path(), "solve a b --plan o.csv"));
    assert_eq!(text(&folder, "o.csv"), ",0\np,1.0\n");
    crate::assert_refused(run_in(folder.path(), "solve c b --plan o.csv"), "not UTF-8");
}
