//! A file as people save it gives the result of a clean one, or an error that names the cause.

use std::process::Output;

use npyz::{Order, WriterBuilder};
use serde_json::Value;

use crate::{assert_refused, json, run};

const CLEAN: &str = "x,y\n0.5,1.25\n-2.5,3.5\n1000.5,0.75\n";

fn solve(name: &str, bytes: &[u8], flags: &str) -> Output {
    let files = [(name, bytes), ("target.csv", b"x,y\n1,2\n4,-3\n")];
    run(&files, &format!("solve {name} target.csv --epsilon 900 --json {flags}"))
}

fn result(output: Output) -> [Value; 2] {
    let report = json(output);
    [report["f"].clone(), report["g"].clone()]
}

fn npy<T: npyz::AutoSerialize>(shape: &[u64], order: Order, values: Vec<T>) -> Vec<u8> {
    let mut bytes = Vec::new();
    let options = npyz::WriteOptions::new().default_dtype().shape(shape).order(order);
    let mut writer = options.writer(&mut bytes).begin_nd().unwrap();
    writer.extend(values).unwrap();
    writer.finish().unwrap();
    bytes
}

#[test]
fn saved_forms_give_the_clean_result() {
    let want = result(solve("a.csv", CLEAN.as_bytes(), ""));
    for (text, flags) in [
        ("0.5,1.25\n-2.5,3.5\n1000.5,0.75", ""),
        ("\u{feff}X, Y\r\n\r\n0.5, 1.25\r\n,\r\n-2.5, 3.5\r\n1.0005e3, .75\r\n", ""),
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
    assert_eq!(result(solve("a.csv", b"2020,2021\n3,-4\n5,6\n", "--header yes")), want);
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
        ("", "a.csv: it holds no numbers"),
        ("x,y\n", "a.csv: it holds no numbers"),
        ("x,y\n1,2\n\n\n3,\n", "line 5, column y: the value is missing"),
        ("x,y\nNA,NA\n1,2\n", "line 2, column x: the value is missing"),
        ("1,2\n3\n", "line 2, column 2: the value is missing"),
        ("1,2\n3,4,5\n", "line 2 has 3 fields, but line 1 has 2"),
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
        ("x\n1,5\n2,25\n", "pass --decimal comma"),
        ("y,x\nm,m\n2,1\n", "lines 1 and 2 both hold text"),
        ("id,y,x\n,m,s\na,2,1\n", "lines 1 and 2 both hold text"),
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
