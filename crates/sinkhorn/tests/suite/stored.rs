//! Solutions that are kept and used later.

use sinkbridge_sinkhorn::{
    Barycenter, BarycenterOptions, Error, Grid, Options, Penalty, Record, Solution, barycenter,
    solve,
};

use crate::problems::{Problem, at};

/// A balanced solution, an unbalanced one and the last state of a failed solve.
fn records() -> [Record; 3] {
    let problem = Problem::random(1, (6, 5), 1.0).with_gaps();
    let unbalanced = solve(&problem.costs(), &problem.penalised(Penalty::both(2.0)), &at(0.1));
    let short = Options { max_iterations: 1, ..at(0.01) };
    let Err(Error::NotConverged { last, .. }) =
        solve(&problem.costs(), &problem.marginals(), &short)
    else {
        panic!("one iteration is too few")
    };
    [problem.solve(&at(0.1)).unwrap(), unbalanced.unwrap(), *last].map(|own| own.to_record())
}

/// `record` with `value` as the first number of the list with this `name`.
fn with_first(record: &Record, name: &str, value: f64) -> Record {
    let mut record = record.clone();
    let list = record.get_mut(name).unwrap();
    list.resize(list.len().max(1), 0.0);
    list[0] = value;
    record
}

#[test]
fn a_record_is_refused_with_a_nan_or_without_a_list() {
    for record in records() {
        assert_eq!(Solution::from_record(&record).unwrap().to_record(), record);
        for name in record.keys() {
            assert!(Solution::from_record(&with_first(&record, name, f64::NAN)).is_err(), "{name}");
            let mut partial = record.clone();
            partial.remove(name);
            assert!(Solution::from_record(&partial).is_err(), "{name}");
        }
    }
}

#[test]
fn a_record_is_refused_with_numbers_that_no_solve_gives() {
    let [_, record, _] = records();
    for (name, value) in [
        ("totals", 0.0),
        ("given_totals", -1.0),
        ("totals", f64::INFINITY),
        ("source_shares", 2.0),
        ("given_source_scale", -1.0),
        ("penalty", 1.0),
        ("given_penalty", -1.0),
        ("target_potential", f64::INFINITY),
        ("fitted_epsilon", -1.0),
        ("marginal_error", -1.0),
        ("row_error", -1.0),
        ("log_mass", f64::INFINITY),
        ("stranded_sources", 0.5),
        ("history", 0.5),
    ] {
        assert!(Solution::from_record(&with_first(&record, name, value)).is_err(), "{name}");
    }
}

#[test]
fn the_record_of_a_barycenter_is_refused_with_a_nan() {
    let grid = Grid::new(vec![vec![0.0, 0.5, 1.0]]).unwrap();
    let inputs: [&[f64]; 2] = [&[0.5, 0.3, 0.2], &[0.1, 0.3, 0.6]];
    let record = barycenter(&grid, &inputs, &BarycenterOptions::default()).unwrap().to_record();
    assert_eq!(Barycenter::from_record(&record).unwrap().to_record(), record);
    for name in record.keys() {
        assert!(Barycenter::from_record(&with_first(&record, name, f64::NAN)).is_err(), "{name}");
    }
}
