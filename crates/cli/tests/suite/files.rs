//! A file as people save it gives the result of a clean one, or an error that names the cause.

use std::process::Output;

use npyz::Order;
use sinkbridge_golden::{assert_close, numbers};

use crate::{assert_refused, json, npy, run};

const CLEAN: &str = "x,y\n0.5,1.25\n-2.5,3.5\n1000.5,0.75\n";

fn solve(name: &str, bytes: &[u8], flags: &str) -> Output {
    let files = [(name, bytes), ("target.csv", b"x,y\n1,2\n4,-3\n")];
    run(&files, &format!("solve {name} target.csv --epsilon 900 --json {flags}"))
}

fn result(output: Output) -> [Vec<f64>; 2] {
    let report = json(output);
    ["f", "g"].map(|key| numbers(&report[key]))
}

#[test]
fn saved_forms_give_the_clean_result() {
    let want = result(solve("a.csv", CLEAN.as_bytes(), ""));
    for (text, flags) in [
        ("0.5,1.25\n-2.5,3.5\n1000.5,0.75", ""),
        (
            "\u{feff}X, Y\r\n\r\n0.5, 1.25\r\n,\r\n-2.5, 3.5\r\n1.0005e3, .75\r\n",
            "--skip-empty-rows",
        ),
        ("x,y,note\n0.5,1.25,\n-2.5,3.5,\n1000.5,0.75,\n", ""),
        ("u,v\n0.5,1.25\n-2.5,3.5\n1000.5,0.75\n", "--by-position"),
        (",2020,2019\na,0.5,1.25\nb,-2.5,3.5\nc,1000.5,0.75\n", "--by-position"),
        ("n,x,y\nAML,0.5,1.25\nCML,-2.5,3.5\nALL,1000.5,0.75\n", "--keep-totals"),
        ("Cells of day 2\nx y\n0.5 1.25\n-2.5 3.5\n1000.5 0.75\n", ""),
        ("x\ty\r0.5\t1.25\r-2.5\t3.5\r1000.5\t0.75\r", ""),
        ("Cells, day 2;\n;\nx;y\n0,5;1,25\n−2,5;3,5\n1.000,5;0,75\n", ""),
        ("\"x\",\"y\",\n\"0.5\",\"1.25\",\n\"-2.5\",\"3.5\",\n\"1,000.5\",\"0.75\",\n", ""),
        ("# x y\n0.5   1.25\n -2.5 3.5\n1000.5 0.75\n", ""),
        ("y,x\n1.25,0.5\n3.5,-2.5\n0.75,1000.5\n", ""),
        (",x,y\n0,0.5,1.25\n1,-2.5,3.5\n2,1000.5,0.75\n", ""),
        (",0,1\n0,0.5,1.25\n1,-2.5,3.5\n2,1000.5,0.75\n", ""),
        ("0,1\n0.5,1.25\n-2.5,3.5\n1000.5,0.75\n", "--header yes"),
        (",Unnamed: 0,x,y\n0,0,0.5,1.25\n1,1,-2.5,3.5\n2,2,1000.5,0.75\n", ""),
        ("gene,x,y\nA|1;a,0.5,1.25\nB|2;b,-2.5,3.5\nC|3;c,1000.5,0.75\n", ""),
        ("\"x\" \"y\"\n\"7\" 0.5 1.25\n\"2\" -2.5 3.5\n\"3\" 1000.5 0.75\n", ""),
        ("x,type,y\n0.5,\"T, naive\",1.25\n-2.5,,3.5\n1000.5,B2,0.75\n", ""),
        ("id,x,y\n7,0.5,1.25\n8,-2.5,3.5\n9,1000.5,0.75\n", "--columns X,y"),
        ("x;y\n0,500;1,250\n-2,500;3,500\n1000,500;0,750\n", "--decimal comma"),
    ] {
        assert_eq!(result(solve("a.csv", text.as_bytes(), flags)), want, "{text:?}");
    }

    let utf16 = "\u{feff}".encode_utf16().chain(CLEAN.encode_utf16()).flat_map(u16::to_le_bytes);
    assert_eq!(result(solve("a.tsv", &utf16.collect::<Vec<_>>(), "")), want);
    let halves = [0.5, 1.25, -2.5, 3.5, 1000.5, 0.75].map(npyz::half::f16::from_f32).to_vec();
    assert_eq!(result(solve("a.npy", &npy(&[3, 2], Order::C, halves), "")), want);
    let by_rows = npy(&[3, 2], Order::C, vec![0.5f32, 1.25, -2.5, 3.5, 1000.5, 0.75]);
    let by_columns = npy(&[3, 2], Order::Fortran, vec![0.5, -2.5, 1000.5, 1.25, 3.5, 0.75]);
    assert_eq!(
        [by_rows, by_columns].map(|bytes| result(solve("a.npy", &bytes, ""))),
        [want.clone(), want]
    );
}

#[test]
fn integers_and_a_header_of_numbers() {
    let want = result(solve("a.csv", b"3,-4\n5,6\n", ""));
    assert_eq!(result(solve("a.npy", &npy(&[2, 2], Order::C, vec![3i16, -4, 5, 6]), "")), want);
    assert_eq!(
        result(solve("a.csv", b"2020,2021\n3,-4\n5,6\n", "--header yes --by-position")),
        want
    );
}

#[test]
fn one_column_with_decimal_commas() {
    let files: [(_, &[u8]); 1] = [("a.csv", b"x\n1,5\n2,25\n")];
    let report = json(run(&files, "solve a.csv a.csv --decimal comma --epsilon 1e9 --json"));
    assert!((report["transport_cost"].as_f64().unwrap() - 0.75 * 0.75 / 2.0).abs() < 1e-9);
}

#[test]
fn faults_and_ambiguities_are_named() {
    for (text, cause) in [
        ("", "a.csv: it is empty"),
        ("x,y\n", "a.csv: it needs rows of data below its header"),
        ("x,y\n1,2\n\n\n3,\n", "line 5, column y: the value is missing"),
        ("x,y\nNA,NA\n1,2\n", "line 2, column x: the value is missing"),
        ("n,x,y\na,,\nb,1,2\n", "line 2, column x: the value is missing"),
        ("1,2\n3\n", "line 2, column 2: the value is missing"),
        ("1,2\n3,4,5\n", "line 2 has 3 fields, but the table has 2"),
        (
            "x,y\n1,2\n,\n3,4\n",
            "line 3: all values are missing; fill them, or pass --skip-empty-rows",
        ),
        ("x,y\n,\n3,4\n", "line 2: all values are missing"),
        ("x,y\n3,4\n,\n", "line 3: all values are missing"),
        ("x\n3\n\"\"\n4\n", "line 3: all values are missing"),
        (
            "x;y\n950;800\n1.250;2.500\n",
            "line 3: the point in \"1.250\" could mark decimals or thousands",
        ),
        ("land,2020,2019\na,1000,2000\nb,3000,4000\n", "line 1 could be a header or a point"),
        ("1,2\nx,y,z\n3,4,5\n", "line 2 has 3 fields"),
        ("u,v\n1,2\n", "--by-position"),
        ("2020,2019\n1,2\n3,4\n", "line 1 could be a header or a point"),
        ("n,x,y\na,1,2\nALL,1,2\n", "pass --keep-totals"),
        ("x,y\n1,inf\n", "line 2, column y: \"inf\" is not finite"),
        ("x,y\n1,2\n3,four\n", "line 3, column y: \"four\" is not a number"),
        ("x,y\n#DIV/0!,2\n3,4\n", "line 2, column x: \"#DIV/0!\" is not a number"),
        ("x,y,z\n1,2,$3\n", "column z: \"$3\" is not a number"),
        ("x;y\n1,234;2\n", "could mark decimals or thousands"),
        ("x;y\n1,5;2.5\n", "another decimal mark"),
        ("x,2\n1,2\n3,4\n", "line 1 could be a header or a point"),
        ("n,x,y\na,1,2\nTotal,1,2\n", "line 3 is a \"Total\" row"),
        ("0,1\n0.5,20\n", "line 1 could be a header or a point"),
        ("0\n0.25\n0.5\n", "line 1 could be a header or a point"),
        ("land,2019,2020\na,0.1,0.2\n", "line 1 could be a header or a point"),
        ("x\n1,5\n2,25\n", "or --decimal comma if they are one number"),
        ("y,x\nm,m\n2,1\n", "line 2, column y: \"m\" is not a number"),
        ("id,y,x\n,m,s\na,2,1\n", "line 2, column y: \"m\" is not a number"),
        ("x,y,n\n1,2,\"a\n3,4,b\n", "line 2: a quote is never closed"),
        ("x,y,n\n1,2,a\n1,2,Totals:\n", "line 3 is a \"Totals:\" row"),
        ("x,z\n1,2\n", "some names match and some do not"),
        ("1,2,3\n", "both need the same number"),
    ] {
        assert_refused(solve("a.csv", text.as_bytes(), ""), cause);
    }
    assert_refused(run(&[], "solve none.csv none.csv"), "none.csv: ");

    let whole = npy(&[2, 2], Order::C, vec![1.0, 2.0, f64::NAN, 4.0]);
    assert_refused(solve("a.npy", &whole, ""), "a.npy: the entry [1, 0] is NaN");
    assert_refused(solve("a.npy", &whole[..whole.len() - 3], ""), "cut short");
    assert_refused(
        solve("a.npy", &npy(&[1, 1, 2], Order::C, vec![0.0; 2]), ""),
        "shape is [1, 1, 2]",
    );
    assert_refused(solve("a.npy", CLEAN.as_bytes(), ""), "not a .npy file");
}

#[test]
fn a_weight_counts_as_so_many_copies_in_every_command() {
    let files: [(_, &[u8]); 4] = [
        ("a.csv", b"x,n,type,y\n0,2,s,1\n1,1,s,0\n3,1,t,2\n"),
        ("b.csv", b"N;Y;X;Type\n1;2;2;s\n2;0;1;t\n1;5;4;t\n"),
        ("aa.csv", b"x,y,type\n0,1,s\n0,1,s\n1,0,s\n3,2,t\n"),
        ("bb.csv", b"x,y,type\n2,2,s\n1,0,t\n1,0,t\n4,5,t\n"),
    ];
    for (command, key) in [
        ("solve --epsilon 2 --normalize --tol 1e-12", "/transport_cost"),
        ("gaussian", "/entropy"),
        ("bridge --noise 1 --tol 1e-12", "/legs/0/value"),
        ("fates --noise 1 --label type --tol 1e-12", "/transitions"),
    ] {
        let [weighted, copied] = ["a.csv b.csv --weights n", "aa.csv bb.csv"]
            .map(|given| json(run(&files, &format!("{command} {given} --json"))))
            .map(|report| numbers(&serde_json::json!([report.pointer(key)])));
        assert_close(&weighted, &copied, 1e-9, command);
    }
    let summary = crate::printed(run(&files, "solve a.csv b.csv --weights n"));
    assert!(summary.contains("x, y; weights: n; labels: type"), "{summary}");
    assert_refused(
        solve("a.csv", b"x,y\n1,2\n1,-2\n", "--weights y"),
        "line 3, column y: \"-2\" is negative",
    );
    assert_refused(run(&files, "solve a.csv b.csv --weights x"), "with --normalize");
}

#[test]
fn weights_and_margins_follow_the_labels_of_a_matrix() {
    let (matrix, clean) = (b",p,q,r\nu,1,2,inf\nv,3,1,2\n", b"1,2,inf\n3,1,2\n");
    let solve = |costs: &[u8], a: &[u8], b: &[u8], flags: &str| {
        let command =
            "solve --cost-matrix c --source-weights a --target-weights b --epsilon 1 --json";
        run(&[("c", costs), ("a", a), ("b", b)], &format!("{command} {flags}"))
    };
    let want = result(solve(clean, b"2\n4\n", b"1,2,3\n", ""));
    let (costs, b) =
        (vec![1.0, 3.0, 2.0, 1.0, f64::INFINITY, 2.0], npy(&[3], Order::C, vec![1u8, 2, 3]));
    for got in [
        solve(matrix, b"name,w\nV,4\nu,2\n", b"r;p;q\n3;1;2\n", ""),
        solve(&npy(&[2, 3], Order::Fortran, costs), b",0\n0,2\n1,4\n", &b, ""),
        solve(
            b"id,7,8,9\n10,1,2,inf\n20,3,1,2\n",
            b"id,w\n20,4\n10,2\n",
            b"id,w\n9,3\n8,2\n7,1\n",
            "--label id --header yes",
        ),
    ] {
        assert_eq!(result(got), want);
    }
    assert_refused(solve(matrix, b"n,w\nu,2\nw,4\n", &b, ""), "a: its labels differ");
    assert_refused(solve(matrix, b"n,w\np,2\nq,4\n", &b, ""), "are none of those");
    assert_refused(solve(matrix, b"2\n3\n1\n", &b, ""), "a: its shape is [3], but must be [2]");
    assert_refused(
        solve(b"id,p,q,r\n1,1,2,3\n2,1,2,3\n3,1,2,3\n", b"2\n4\n", &b, ""),
        "labels or values",
    );
    assert_refused(
        solve(b",p,q,Total\nu,1,2,3\nv,3,1,4\n", b"2\n4\n", &b, ""),
        "sums up the others",
    );

    // A seed of rank one is fitted by the product of its margins.
    let files: [(_, &[u8]); 3] =
        [("s", b",p,q\nu,1,1\n=v,1,1\n"), ("a", b"n,t\n=v,6\nu,2\n"), ("b", b"n,t\nq,2\np,6\n")];
    assert_eq!(crate::printed(run(&files, "ipf s a b --matrix")), ",p,q\nu,1.5,0.5\n'=v,4.5,1.5\n");
}

#[test]
fn a_table_of_three_axes_in_either_order() {
    let faces = npy(&[3, 2], Order::Fortran, vec![2, 4, 6, 8, 10, 12]);
    let seed = npy(&[2, 2, 3], Order::Fortran, (0..12).map(|cell| 1 + cell / 2 % 2 * 2).collect());
    let folder = crate::folder_with(&[("s.npy", &seed), ("m.npy", &faces)]);
    crate::printed(crate::run_in(folder.path(), "ipf s.npy m.npy --axes 2,0 --output f.npy"));
    let want = vec![0.5, 1.0, 1.5, 1.5, 3.0, 4.5, 2.0, 2.5, 3.0, 6.0, 7.5, 9.0];
    assert_eq!(crate::array(&folder, "f.npy"), (vec![2, 2, 3], want));
    assert_refused(crate::run_in(folder.path(), "ipf s.npy m.npy --json"), "give --axes once");
}

#[test]
fn a_long_file_keeps_its_lines_and_its_quotes() {
    let note = format!("\"a{}\"", "\r\n7,7,7".repeat(100_000));
    let rows = |count| "1,2,b\r\n\r\n".repeat(count);
    let report =
        json(solve("a.csv", format!("x,y,n\r\n{}3,4,{note}\r\n5,6,c", rows(200)).as_bytes(), ""));
    assert_eq!(report["source"]["points"], 202);
    let faulty = format!("x,y,n\r\n{}3,,c\r\n{}4,,c", rows(100_000), rows(100_000));
    assert_refused(solve("a.csv", faulty.as_bytes(), ""), "line 200002, column y");
}

#[test]
fn no_name_or_row_number_is_taken_for_a_cost() {
    let solve = |costs: &[u8], flags: &str| {
        run(&[("c", costs)], &format!("solve --cost-matrix c --json {flags}"))
    };
    let want = result(solve(b"1,5,9\n4,2,7\n", ""));
    assert_eq!(result(solve(b",30,10,0.5\nA,1,5,9\nB,4,2,7\n", "")), want);
    let pivot = b"origin,101,102,103\nA,1,5,9\nB,4,2,7\n";
    assert_eq!(result(solve(pivot, "--header yes")), want);
    for (costs, cause) in [
        (&pivot[..], "could be a header or a row"),
        (b"id,A,B\n1,1,5\n2,4,2\n3,1,1\n", "labels or values"),
        (b"101,102,205\n0,500,900\n500,0,300\n900,300,0\n", "could be a header or a row"),
        (b"205,101,102\n1,5,9\n4,2,7\n", "could be a header or a row"),
        (b"zone,a,b,c\n205,0,500,900\n101,500,0,300\n102,900,300,0\n", "labels or values"),
        (b"zone,a,b,c\n205,1,5,9\n101,4,2,7\n", "labels or values"),
        (b"from,to,cost\n7,3,1.5\n9,4,2\n5,3,2\n", "a matrix or a list of pairs"),
        (b",A,B,C\nu,1,5,\nv,4,2,\n", "line 2, column C: the value is missing"),
        ("é,\n\u{feff}".as_bytes(), "no rows of data"),
        (b"A,B\n$3,4\n$6,1\n", "line 2, column A"),
        (b",A,B\nM\xfcller,3,4\nM\xf6ller,6,1\n", "not UTF-8"),
        (&npy(&[2, 2], Order::C, vec![0.0, 1.0, f64::NAN, 2.0]), "c: the entry [1, 0] is NaN"),
    ] {
        assert_refused(solve(costs, ""), cause);
    }
}

#[test]
fn weights_follow_the_index_of_a_frame() {
    let solve = |points: &[u8], weights: &[u8]| {
        run(
            &[("p", points), ("q", b"x\n0\n3\n"), ("w", weights)],
            "solve p q --source-weights w --json",
        )
    };
    let want = result(solve(b"x\n5\n0\n1\n", b"0.7\n0.1\n0.2\n"));
    assert_eq!(
        result(solve(b",name,x\n2,C,5\n0,A,0\n1,B,1\n", b",w\n0,0.1\n1,0.2\n2,0.7\n")),
        want
    );
    assert_eq!(result(solve(b",x\n0,5\n1,0\n2,1\n", b",w\n1,0.1\n2,0.2\n0,0.7\n")), want);
    assert_refused(solve(b"x\n5\n0\n1\n", b",w\n1,0.1\n2,0.2\n0,0.7\n"), "numbered out of order");
    assert_refused(
        solve(b",x\n0,5\n1,0\n2,1\n", b",w\n1.0,0.1\n2.0,0.2\n0.0,0.7\n"),
        "numbered out of order",
    );
    assert_refused(solve(b"x\n5\n0\n", b"w\n2\n-1\n"), "w: line 3, column w: \"-1\" is negative");
}

#[test]
fn a_header_of_years_and_margins_with_or_without_one() {
    let files: [(_, &[u8]); 3] = [
        ("s", b"age,2019,2020\nlow,1,1\nhigh,1,1\n"),
        ("a", b"2\n6\n"),
        ("b", b"year,n\n2020,2\n2019,6\n"),
    ];
    let fitted = crate::printed(run(&files, "ipf s a b --matrix --header yes"));
    assert_eq!(fitted, ",2019,2020\nlow,1.5,0.5\nhigh,4.5,1.5\n");
}

#[test]
fn a_long_file_is_read_as_one_table() {
    // Enough for the file to be read in parts.
    const ROWS: usize = 200_000;

    let rows = |row: &dyn Fn(usize) -> String| String::from_iter((0..ROWS).map(row));
    let text = "Title\n\n,x,w,n\n".to_owned() + &rows(&|i| format!("{i},{i}.5,{},p{i}\n", i % 3));
    let total = (0..ROWS).map(|i| i % 3).sum::<usize>() as f64;
    let cost = (0..ROWS).map(|i| (i as f64 + 0.5).powi(2) * (i % 3) as f64).sum::<f64>() / total;
    let european = text.replace(',', ";").replace('.', ",").replace('\n', "\r\n");
    for text in [text.replace('\n', "\r"), european, text] {
        let folder = crate::folder_with(&[("a", text.as_bytes()), ("b", b"x,w\n0,1\n")]);
        let report = json(crate::run_in(
            folder.path(),
            "solve a b --weights w --normalize --epsilon 1e9 --plan p.csv --json",
        ));
        assert!((report["transport_cost"].as_f64().unwrap() / cost - 1.0).abs() < 1e-12);
        let plan = crate::text(&folder, "p.csv");
        let labels = plan.lines().skip(1).map(|line| line.split(',').next().unwrap());
        assert!(labels.eq((0..ROWS).map(|i| format!("p{i}"))));
    }

    // Only the last row shows that the points group thousands, or that a column holds numbers.
    let grouped = "x;y\n".to_owned() + &rows(&|_| "1.000;0\n".to_owned()) + "1000,0;0\n";
    let report = json(run(&[("a", grouped.as_bytes())], "gaussian a a --json"));
    assert_eq!(report["source"]["mean"][0], 1000.0);
    let mixed = "x,y,n\n".to_owned() + &rows(&|_| "1,2,word\n".to_owned()) + "1,2,3\n";
    assert_refused(solve("a.csv", mixed.as_bytes(), ""), "line 200002, column n: a number stands");
}

#[test]
fn names_in_another_encoding_are_refused() {
    let files: [(_, &[u8]); 2] =
        [("a", b"L\xe4nge,H\xf6he\n1,20\n2,30\n"), ("b", "Höhe,Länge\n20,1\n30,2\n".as_bytes())];
    assert_refused(run(&files, "solve a b"), "a: line 1 is not UTF-8");
}

#[test]
fn one_column_from_r_has_its_row_names() {
    let mean = |text: &str, flags: &str| {
        let report = json(run(&[("a", text.as_bytes())], &format!("gaussian a a --json {flags}")));
        numbers(&report["source"]["mean"])
    };
    assert_eq!(mean("\"x\"\n\"1\" 0.5\n\"2\" 2.5\n", ""), [1.5]);
    assert_eq!(mean("\"x\"\n\"7\"\t1\n\"3\"\t2\n", ""), [1.5]);
    assert_eq!(mean("x\n1 0.5\n2 2.5\n", "--header yes"), [1.5]);
}

#[test]
fn a_summary_names_every_column_of_data() {
    let names = Vec::from_iter((0..50).map(|at| format!("pc{at}")));
    let text = format!("{},n_counts\n{}7\n", names.join(","), "0.5,".repeat(50));
    let summary = crate::printed(run(&[("a", text.as_bytes())], "solve a a --epsilon 1"));
    assert!(summary.contains(&format!("{}, n_counts", names.join(", "))), "{summary}");

    let files: [(_, &[u8]); 2] = [("c", b",p,q\nu,1,2\nv,3,1\n"), ("w", b"n,load\nu,0.5\nv,0.5\n")];
    let summary = crate::printed(run(&files, "solve --cost-matrix c --source-weights w"));
    assert!(summary.contains("weights: load") && summary.contains("2 points: p, q"), "{summary}");
}

#[test]
fn a_long_table_lists_the_pairs_that_are_allowed() {
    let solve = |costs: &str, a: &str, flags: &str| {
        let command = format!(
            "solve --cost-matrix c --source-weights a --epsilon 1 --tol 1e-12 --json {flags}"
        );
        run(&[("c", costs.as_bytes()), ("a", a.as_bytes())], &command)
    };
    // The plan is ¼ from A to X, ¼ from B to X and ½ from B to Y, which nothing else reaches.
    let cost = |output| numbers(&serde_json::json!([json(output)["transport_cost"]]));
    let (words, ids) =
        ("from,to,cost\nA,X,1\nB,X,2\nB,Y,4\n", "from,to,cost\n1,1,4\n0,0,1\n1,0,2\n");
    let (labelled, bare) = ("from,w\nb,0.75\na,0.25\n", "0.25\n0.75\n");
    let wide = "from,to,km,cost\nA,X,9,1\nB,X,9,2\nB,Y,9,4\n";
    for output in [
        solve(words, labelled, ""),
        solve(ids, bare, "--pairs yes"),
        solve(wide, labelled, "--columns from,to,cost"),
    ] {
        assert_close(&cost(output), &[2.75], 1e-9, "cost");
    }
    assert_refused(solve(ids, bare, ""), "pass --pairs no, or --pairs yes");
    assert_refused(solve(wide, labelled, ""), "--columns SOURCE,TARGET,COST");
    assert_refused(solve(words, bare, ""), "it needs the labels");
    assert_refused(
        solve(&format!("{words}A,X,3\n"), labelled, ""),
        "two costs from \"A\" to \"X\"",
    );
}
