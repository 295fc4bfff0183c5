use crate::{assert_refused, folder_with, json, run, run_in, text};

const ENDS: [(&str, &[u8]); 2] = [("a.csv", b"node,people\nhome,8\n"), ("b.csv", b",0\n=work,8\n")];

fn with_edges(edges: &[u8]) -> [(&str, &[u8]); 3] {
    [("e.csv", edges), ENDS[0], ENDS[1]]
}

#[test]
fn the_two_roads_share_the_crowd_by_their_chances() {
    let folder = folder_with(&with_edges(
        b"from,to,lanes\nhome,park,3\nhome,bridge,1\npark,=work,3\n=work,bridge,1\n",
    ));
    let arguments = "graph e.csv a.csv b.csv --steps 2 --weights lanes --marginals m.csv --output p.csv --paths 3 --json";
    // The walk takes the park with the chance 3/8 × 1/4, and the bridge with 1/8 × 1/4.
    assert!(
        (json(run_in(folder.path(), arguments))["entropy"].as_f64().unwrap() - 8f64.ln()).abs()
            < 1e-12
    );
    let marginals = text(&folder, "m.csv");
    let at_park: f64 = marginals
        .lines()
        .find(|line| line.starts_with("park"))
        .unwrap()
        .split(',')
        .nth(2)
        .unwrap()
        .parse()
        .unwrap();
    assert!((at_park - 6.0).abs() < 1e-12, "{marginals}");
    let paths = text(&folder, "p.csv");
    assert!(
        paths.starts_with("path,step,node\n0,0,home\n") && paths.ends_with("2,2,'=work\n"),
        "{paths}"
    );
}

#[test]
fn doubtful_lists_and_late_mass_are_refused() {
    let refused = |edges, flags, cause| {
        assert_refused(run(&with_edges(edges), &format!("graph e.csv a.csv b.csv {flags}")), cause)
    };
    refused(b"from,to,km\nhome,park,3\npark,=work,3\n", "--steps 2", "--columns FROM,TO");
    refused(b"home,park\npark,=work\n", "--steps 2", "--header no");
    refused(b"from,to\nhome,park\npark,=work\n", "--steps 1", "such as [\"home\"]");
    refused(b"from,to\nhome,park\n=work,park\n", "--steps 9 --directed", "cannot arrive in time");
    refused(b"from,to\nhome,park\n", "--steps 2", "\"=work\" is on no edge");
}

#[test]
fn plain_lists_of_numbers_give_the_same_bridge() {
    let entropy = |edges: &[u8], source: &[u8], flags: &str| {
        let files = [("e.txt", edges), ("a.csv", source), ("b.csv", b"node,mass\n3,1\n")];
        json(run(&files, &format!("graph e.txt a.csv b.csv --steps 2 --json {flags}")))["entropy"]
            .as_f64()
            .unwrap()
    };
    let want = -(0.5f64 * 0.4).ln();
    assert!((entropy(b"1 2 0.5\n2 3 2\n", b"1,1\n", "--weights 3") - want).abs() < 1e-12);
    assert!(
        (entropy(b"u,v,w\n1.0,2,0.5\n2.0,3,2\n", b"mass,node\n1,1\n0,7\n", "--weights w") - want)
            .abs()
            < 1e-12
    );
}
