use sinkbridge_golden::{assert_close, number, numbers};

use crate::{array, assert_refused, folder_with, json, printed, run, run_in, text};

const FILES: [(&str, &[u8]); 4] = [
    ("a.csv", b"=x,<y>\n0,0\n1,0\n"),
    ("b.csv", b"<y>,=x\n4,0\n4,1\n"),
    ("all.csv", b"=x,Day,<y>,type\n0,4,4,T\n0,2,0,B\n1,4,4,T\n1,2,0,B\n"),
    ("ou.toml", b"a = -0.5\nnoise = [[0.3, 0], [0, 0.3]]\n"),
];

#[test]
fn files_a_table_flags_and_toml_agree() {
    let report = |arguments| json(run(&FILES, &format!("bridge {arguments} --json")));
    let [files, table] =
        ["a.csv b.csv --times 2,4 --epsilon 1", "all.csv --time-column day --noise 0.25"]
            .map(report);
    for report in [&files, &table] {
        assert_eq!(numbers(&report["times"]), [2.0, 4.0]);
        let got = [&report["noise"], &report["legs"][0]["transport_cost"]].map(number);
        assert_close(&got, &[0.25, 16.268_941_42], 1e-8, "report");
    }
    let [flags, toml] =
        ["a.csv b.csv --noise 0.3 --ornstein-uhlenbeck 0.5", "a.csv b.csv --reference ou.toml"]
            .map(report);
    assert_close(&[number(&flags["entropy"])], &[number(&toml["entropy"])], 1e-12, "entropy");
    let [kinetic, brownian] =
        ["a.csv b.csv --noise 0.3 --kinetic 0", "a.csv b.csv --noise 0.3"].map(report);
    assert!(kinetic["legs"] != brownian["legs"] && kinetic["legs"] != flags["legs"]);
}

#[test]
fn paths_clouds_and_a_picture_are_written_with_names_as_text() {
    let folder = folder_with(&FILES);
    let bridge =
        |flags| printed(run_in(folder.path(), &format!("bridge a.csv b.csv --noise 0.04 {flags}")));

    assert!(
        bridge("--output mid.csv --at 0.5 --paths 4000 --plot p.svg").contains("static entropy")
    );
    let table = text(&folder, "mid.csv");
    assert!(table.starts_with("path,time,'=x,<y>\n0,0.5,"), "{table}");
    let heights: Vec<f64> = table
        .lines()
        .skip(1)
        .map(|line| line.rsplit(',').next().unwrap().parse().unwrap())
        .collect();
    let variance = heights.iter().map(|y| (y - 2.0).powi(2)).sum::<f64>() / 4000.0;
    assert_close(&[variance], &[0.01], 0.001, "variance");
    let picture = text(&folder, "p.svg");
    assert!(picture.contains("&lt;y&gt;") && picture.contains("t = 1") && !picture.contains("<y>"));

    bridge("--output paths.npy --paths 3");
    let (shape, values) = array(&folder, "paths.npy");
    assert_eq!(shape, [3, 11, 2]);
    assert_eq!([values[1], values[21]], [0.0, 4.0]);

    assert_refused(
        run_in(folder.path(), "bridge a.csv b.csv --output mid.csv --at 7"),
        "outside the span",
    );
    assert_refused(
        run_in(folder.path(), "bridge a.csv b.csv --output ./b.csv"),
        "already an input",
    );
    assert_eq!((text(&folder, "mid.csv"), text(&folder, "b.csv").as_bytes()), (table, FILES[1].1));
}

#[test]
fn bad_requests_are_named() {
    for (arguments, cause) in [
        ("a.csv", "two or more files"),
        ("a.csv b.csv --times 1,2,3", "3 times for 2 files"),
        ("a.csv b.csv --times -1,-2", "out of order: -2 follows -1"),
        ("all.csv --time-column hour", "no column named \"hour\"; its names are [\""),
        ("a.csv --time-column <y>", "one time only"),
        ("a.csv b.csv --noise -1", "noise"),
        ("a.csv b.csv --columns =x --reference ou.toml", "ou.toml: noise is 2 x 2"),
        ("a.csv b.csv --output paths.xlsx", "must end in"),
        ("a.csv b.csv --plot p.png", "must end in .svg"),
        ("a.csv b.csv --plot none/p.svg", "none/p.svg"),
    ] {
        assert_refused(run(&FILES, &format!("bridge {arguments}")), cause);
    }
}

#[test]
fn paths_take_their_names_from_any_snapshot() {
    let folder = folder_with(&[("a.csv", b"0.5,2\n3,1\n"), ("b.csv", b"u,v\n1,2\n4,3\n")]);
    printed(run_in(folder.path(), "bridge a.csv b.csv --paths 1 --output out.csv"));
    assert!(text(&folder, "out.csv").starts_with("path,time,u,v\n"));
}

#[test]
fn an_interpolation_has_no_noise() {
    let folder = folder_with(&[("a.csv", b"x\n0\n"), ("b.csv", b"x\n2\n")]);
    let flags = "--shape covariance --noise-factor 2 --interpolate --at 0.5 --paths 1";
    printed(run_in(folder.path(), &format!("bridge a.csv b.csv {flags} --output out.csv")));
    let middle: f64 = text(&folder, "out.csv").trim().rsplit(',').next().unwrap().parse().unwrap();
    assert_close(&[middle], &[1.0], 1e-12, "middle");
}
