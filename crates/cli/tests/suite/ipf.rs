use std::process::Output;

use sinkbridge_golden::{assert_close, number, numbers};

use crate::{assert_refused, folder_with, json, printed, run, run_in, run_on_samples, text};

const SEED: &str = "from,to,trips\nA,X,1\nB,X,1\nB,Y,1\n";
const ROWS: &str = "from,trips\nA,3000\nB,7000\n";
const COLUMNS: &str = "to,trips\nX,6000\nY,4000\n";
/// The only table with those margins and no trips from A to Y.
const FITTED: [f64; 3] = [3000.0, 3000.0, 4000.0];

fn fit(seed: &str, rows: &str, columns: &str, flags: &str) -> Output {
    let files = [("seed.csv", seed), ("rows.csv", rows), ("columns.csv", columns)];
    let files = files.map(|(name, text)| (name, text.as_bytes()));
    run(&files, &format!("ipf seed.csv rows.csv columns.csv {flags}"))
}

#[track_caller]
fn assert_fits(seed: &str, rows: &str, flags: &str) {
    let report = json(fit(seed, rows, COLUMNS, &format!("--json --tol 1e-12 {flags}")));
    assert_close(&numbers(&report["table"]), &FITTED, 1e-6, &format!("{seed}{rows}"));
}

#[test]
fn the_result_is_the_seed_with_one_more_column() {
    let table = printed(fit(SEED, ROWS, COLUMNS, "--integer"));
    assert_eq!(table, "from,to,trips,fitted\nA,X,1,3000\nB,X,1,3000\nB,Y,1,4000\n");
    let again = printed(fit(&table, ROWS, COLUMNS, "--integer --value fitted"));
    assert!(again.starts_with("from,to,trips,fitted,refitted\nA,X,1,3000,3000\n"), "{again}");
}

#[test]
fn the_samples_keep_their_odds_ratios() {
    let report = json(run_on_samples("ipf trips.csv origins.csv destinations.csv --json"));
    let x = numbers(&report["table"]);
    assert_close(&[x[0] + x[3], x[6] + x[7]], &[2600.0, 3100.0], 0.02, "margins");
    let odds = 1250.0 * 3420.0 / (2140.0 * 980.0);
    assert_close(&[x[0] * x[4] / (x[1] * x[3])], &[odds], 1e-12, "odds");
    assert!(number(&report["marginal_error"]) <= 1e-6);
    assert_eq!(report["seed"]["value_column"], "trips");
}

#[test]
fn records_are_raked_but_their_weights_are_never_guessed() {
    let records = "id,from,to\n1,A,X\n2,B,X\n3,B,Y\n6,B,Y\n";
    assert_refused(fit(records, ROWS, COLUMNS, ""), "--unweighted");
    for (flags, shares) in [("--unweighted", [0.5, 0.5]), ("--value ID", [1.0 / 3.0, 2.0 / 3.0])] {
        let report = json(fit(records, ROWS, COLUMNS, &format!("--json {flags}")));
        let want = [3000.0, 3000.0, 4000.0 * shares[0], 4000.0 * shares[1]];
        assert_close(&numbers(&report["table"]), &want, 0.02, flags);
    }
}

#[test]
fn labels_stay_text_in_a_file_that_replaces_no_input() {
    let folder = folder_with(&[
        ("seed.csv", b"zone,=x,n\n007,-1.5,1\n7,@a,1\n=1+1,-b,1\n"),
        ("zones.csv", b"zone,n\n7,20\n=1+1,30\n007,10\n"),
    ]);
    let command = |to| run_in(folder.path(), &format!("ipf seed.csv zones.csv --value n {to}"));
    assert!(printed(command("--output out.tsv")).contains("3 rows of \"n\" by [\"zone\"]"));
    assert_eq!(
        text(&folder, "out.tsv"),
        "zone\t'=x\tn\tfitted\n007\t-1.5\t1\t10\n7\t'@a\t1\t20\n'=1+1\t'-b\t1\t30\n"
    );
    assert_refused(command("--output zones.csv"), "already an input");
    assert_refused(command("--output out.xlsx"), "must end in .csv or .tsv");
}

#[test]
fn files_are_read_as_programs_and_people_write_them() {
    for rows in [
        "\u{feff}Trips by origin\r\n\r\nFrom;Total\r\nB;7.000,0\r\nA;3.000,0\r\n",
        "total\tfrom\t\n3 000\tA\t\n7 000\t B \t\n",
        ",from,total\n0,A,3e3\n1,B,7e3\n2,C,0\n",
        "\"from\" \"total\"\n\"1\" \"A\" 3000\n\"2\" \"B\" 7000\n",
        "from,total,note\nA,3000,revised\nB,7000,\n",
        "FROM,total\nb,7000\na,3000\n",
        "# from,total\nA,3000\nB,7000\n",
    ] {
        assert_fits(SEED, rows, "");
    }
    assert_fits(SEED, "from;total\nA;3.000\nB;7.000\n", "--decimal comma");
    assert_fits(
        "from,to,n,note\ne\u{301},X,1,\nB,X,1,new\nB,Y,1,\n",
        "from,n\né,3000\nB,7000\n",
        "",
    );
    assert_fits(&SEED.replace('B', "B\u{a0}b"), &ROWS.replace('B', "B  b"), "");
    assert_fits("from,to,n\n1,X,1\n2,X,1\n2,Y,1\n", "from,n\n1,3000\n2,7000\n", "");
}

#[test]
fn faults_in_a_file_are_named() {
    for (rows, cause) in [
        ("from;n\nA;3.000\nB;7.000\n", "line 2: the point in \"3.000\" could mark"),
        ("from,n\nA,3000\nB,\n", "rows.csv: line 3, column n: the value is missing"),
        ("from,n\nA,3000\nB,-1\n", "line 3, column n: \"-1\" is negative"),
        ("from,n\nA,3000\n,7000\n", "line 3, column from: the label is missing"),
        ("from,n\nA,3000\nB,7,000\n", "line 3 has 3 fields"),
        ("from,n\nA,3000\nB,7000\nTotal,10000\n", "line 4 is a \"Total\" row"),
        ("from,n\nA,3000\nA,1\nB,6999\n", "two totals for from \"A\""),
        (
            "from,n\nA,3000\nC,7000\n",
            "seed.csv has \"B\", which rows.csv lacks; rows.csv has \"C\"",
        ),
        ("zone,n\nA,3000\nB,7000\n", "its column \"zone\" is not among those of seed.csv"),
        ("from,n,share\nA,3000,30\nB,7000,70\n", "could hold the totals"),
        ("A,3000\nB,7000\n", "its first row must name its columns"),
        ("from,n\n", "it needs rows of data below its header"),
        ("", "rows.csv: it is empty"),
    ] {
        assert_refused(fit(SEED, rows, COLUMNS, ""), cause);
    }
}

#[test]
fn a_row_named_all_is_a_category_on_request() {
    let (seed, rows) = ("from,to,n\nALL,X,1\nB,Y,1\n", "from,n\nB,50\nALL,50\n");
    let columns = "to,n\nX,50\nY,50\n";
    assert_refused(fit(seed, rows, columns, ""), "pass --keep-totals");
    assert_eq!(
        numbers(&json(fit(seed, rows, columns, "--keep-totals --integer --json"))["table"]),
        [50.0; 2]
    );
}

#[test]
fn the_column_of_values_is_named_beside_a_printed_table() {
    let output = fit("id,from,to\n1,A,X\n2,B,X\n3,B,Y\n", ROWS, COLUMNS, "");
    let summary = String::from_utf8_lossy(&output.stderr);
    assert!(summary.contains("seed: 3 rows of \"id\" by [\"from\", \"to\"]"), "{summary}");
}

#[test]
fn only_a_fit_that_has_the_margins_succeeds() {
    let shares = "to,share\nX,0.6\nY,0.4\n";
    assert_refused(fit(SEED, ROWS, shares, ""), "rows.csv sums to 10000 and columns.csv to 1;");
    let rescaled = json(fit(SEED, ROWS, shares, "--rescale --json"));
    assert_close(&numbers(&rescaled["table"]), &FITTED, 0.02, "rescaled");

    assert_refused(fit(SEED, ROWS, COLUMNS, "--max-iter 1"), "the worst margin is");
    assert_refused(fit(SEED, ROWS, "to,n\nX,2000\nY,8000\n", ""), "infeasible");
    let joint = "from,to,n\nA,X,4000\nB,X,2000\nB,Y,4000\n";
    assert_refused(fit(SEED, ROWS, joint, ""), "rows.csv and columns.csv disagree");
}
