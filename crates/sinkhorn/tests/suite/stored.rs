//! Solutions that are kept and used later.

use faer::{Mat, mat};
use rand::rngs::ChaCha8Rng;
use rand::{RngExt, SeedableRng};
use sinkbridge_kernels::Coupling;
use sinkbridge_sinkhorn::{
    Barycenter, BarycenterOptions, CostMatrix, Costs, Error, Grid, Marginals, Options, Penalty,
    Record, Solution, barycenter, solve,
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
            // The records of the first release have no checksums.
            assert_eq!(
                Solution::from_record(&partial).is_ok(),
                name == "dense_checksums",
                "{name}"
            );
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

/// Whether each way of reading `costs` finds that they are not those of `solution`.
fn refusals(solution: &Solution, costs: &dyn Costs) -> [bool; 8] {
    let (plan, (sources, targets)) = (solution.plan(costs).unwrap(), costs.shape());
    let rng = &mut ChaCha8Rng::seed_from_u64(0);
    [
        plan.check_costs().err(),
        plan.to_dense().err(),
        plan.apply(Mat::ones(targets, 1).as_ref()).err(),
        plan.apply_transpose(Mat::ones(sources, 1).as_ref()).err(),
        plan.largest(1).err(),
        plan.sample_partners(rng).err(),
        plan.sample_pairs(2000, rng).err(),
        solution.plain_rate(costs).err(),
    ]
    .map(|error| matches!(error, Some(Error::CostsChanged)))
}

#[test]
fn a_change_that_keeps_every_sum_is_seen() {
    let [before, after] = [mat![[0.0, 1.0], [1.0, 0.0]], mat![[1.0, 0.0], [0.0, 1.0]]];
    let [before, after] = [&before, &after].map(|cost| CostMatrix::new(cost.as_ref()).unwrap());
    let solution = solve(&before, &Marginals::uniform(2, 2).unwrap(), &at(0.1)).unwrap();
    for solution in [Solution::from_record(&solution.to_record()).unwrap(), solution] {
        assert_eq!(refusals(&solution, &before), [false; 8]);
        assert_eq!(refusals(&solution, &after), [true; 8]);
        assert!(matches!(solution.plan(&after).unwrap().rounded(), Err(Error::CostsChanged)));
    }
}

#[test]
fn the_least_change_to_any_cost_is_seen() {
    let rng = &mut ChaCha8Rng::seed_from_u64(0);
    for seed in 0..20 {
        let shape = (rng.random_range(1..8), rng.random_range(1..70));
        let mut problem = Problem::random(seed, shape, 1.0);
        let dense = problem.solve(&at(0.1)).unwrap();
        let sparse = solve(&problem.sparse(), &problem.marginals(), &at(0.1)).unwrap();
        assert_eq!(refusals(&sparse, &problem.sparse()), [false; 8]);

        let cost = &mut problem.cost[(rng.random_range(0..shape.0), rng.random_range(0..shape.1))];
        *cost = cost.next_up();
        assert_eq!(refusals(&dense, &problem.costs()), [true; 8]);
        assert_eq!(refusals(&sparse, &problem.sparse()), [true; 8]);
    }
}

#[test]
fn rows_of_zeros_and_ones_all_have_different_checksums() {
    // Such rows are the hard case: they differ only in a few high bits, and have many equal sums.
    for stride in [1, 8, 256] {
        let checksum = |pattern: usize| {
            let mut row = vec![0.0; 12 * stride];
            (0..12).for_each(|bit| row[bit * stride] = ((pattern >> bit) & 1) as f64);
            sinkbridge_simd::checksum(0, &row)
        };
        assert_eq!(
            std::collections::HashSet::<u64>::from_iter((0..4096).map(checksum)).len(),
            4096
        );
    }
}
