//! Time courses in which one type rests, and another moves fast and multiplies.

use sinkbridge::faer::{Mat, MatRef, Scale, mat};
use sinkbridge::sinkhorn::Penalty;
use sinkbridge::{BridgeOptions, Growth, TimeCourse, WeightedPaths};
use sinkbridge_golden::branching::{Branching, normals};
use sinkbridge_golden::{assert_close, assert_refused_for, rng};

use crate::courses::at;

const TIMES: [f64; 5] = [0.0, 1.0, 2.0, 3.0, 4.0];
const RESTING: usize = 100;
const MOVING: [usize; 5] = [100, 121, 164, 244, 383];
const CENTRES: [[f64; 2]; 5] = [[2.0, 0.2], [1.45, 1.05], [0.8, 1.7], [0.5, 2.0], [0.45, 2.05]];
const ON_SOURCES: Penalty = Penalty { source: 1.0, target: f64::INFINITY, relative: true };

fn clouds() -> Vec<Mat<f64>> {
    let rng = &mut rng();
    let cloud = |(moving, centre): (&usize, &[f64; 2])| {
        let noise = normals(RESTING + moving, 2, rng);
        let place =
            |i, k| if i < RESTING { 0.05 * noise[(i, k)] } else { centre[k] + 0.1 * noise[(i, k)] };
        Mat::from_fn(noise.nrows(), 2, place)
    };
    MOVING.iter().zip(&CENTRES).map(cloud).collect()
}

fn types(day: usize) -> Vec<usize> {
    (0..RESTING + MOVING[day]).map(|cell| usize::from(cell >= RESTING)).collect()
}

fn true_rate(day: usize) -> f64 {
    (MOVING[day + 1] as f64 / MOVING[day] as f64).ln()
}

fn true_rates(day: usize) -> Vec<f64> {
    types(day).iter().map(|&moves| moves as f64 * true_rate(day)).collect()
}

fn sizes() -> Vec<f64> {
    MOVING.iter().map(|moving| (RESTING + moving) as f64).collect()
}

fn with_true_rates() -> TimeCourse {
    let rates = Vec::from_iter((0..4).map(true_rates));
    let growth =
        Growth { rates: rates.iter().map(|rates| Some(&rates[..])).collect(), ..<_>::default() };
    TimeCourse::new(&at(&TIMES, &clouds()), Some(&growth), &<_>::default()).unwrap()
}

/// The mean rate of the moving cells less that of the resting.
fn advantage(course: &TimeCourse, day: usize) -> f64 {
    let rates = course.growth_rates(TIMES[day]).unwrap();
    let mean = |rates: &[f64]| rates.iter().sum::<f64>() / rates.len() as f64;
    mean(&rates[RESTING..]) - mean(&rates[..RESTING])
}

#[test]
fn given_rates_are_honoured_and_known_sizes_make_them_absolute() {
    let course = with_true_rates();
    let table = course.transitions([&types(0), &types(4)], [0.0, 4.0]).unwrap();
    assert!(table[(0, 0)] > 0.97 && table[(1, 1)] > 0.97, "{table:?}");
    let descendants = course.push(Mat::ones(200, 1).as_ref(), [0.0, 4.0]).unwrap();
    assert_close(descendants.col_as_slice(0), &[200.0 / 483.0; 483], 1e-3, "descendants");
    assert_refused_for(course.clone().with_sizes(vec![1.0, 2.0, 0.0, 1.0, 1.0]), "the sizes");
    let course = course.with_sizes(sizes()).unwrap();
    for (day, &time) in TIMES[..4].iter().enumerate() {
        assert_close(&course.growth_rates(time).unwrap(), &true_rates(day), 1e-9, "rates");
    }
}

#[test]
fn fast_movement_does_not_pass_for_death() {
    let (clouds, mut chosen) = (clouds(), Growth::default());
    let estimate = chosen.choose_penalty(&at(&TIMES, &clouds)).unwrap();
    assert_eq!(chosen.penalty, Penalty { source: estimate.factor, ..ON_SOURCES });
    for growth in [Growth { penalty: ON_SOURCES, ..<_>::default() }, chosen] {
        let course = TimeCourse::new(&at(&TIMES, &clouds), Some(&growth), &<_>::default()).unwrap();
        let found = Vec::from_iter((0..4).map(|day| advantage(&course, day)));
        assert_close(&found, &Vec::from_iter((0..4).map(true_rate)), 0.03, "rates");
        assert!(course.transitions([&types(0), &types(4)], [0.0, 4.0]).unwrap()[(0, 0)] > 0.97);
    }
}

/// One type travels most of the way to another. Under the usual penalty it dies, and the other multiplies in its place.
#[test]
fn a_held_out_time_that_shows_the_travellers_raises_the_penalty() {
    let rng = &mut rng();
    let clouds = [6.0, 3.5, 1.0].map(|place| {
        Mat::from_fn(200, 1, |cell, _| if cell < 150 { 0.0 } else { place })
            + normals(200, 1, rng) * Scale(0.1)
    });
    let (snapshots, mut chosen) = (at(&[0.0, 1.0, 2.0], &clouds), Growth::default());
    let estimate = chosen.choose_penalty(&snapshots).unwrap();
    assert!(estimate.factor >= estimate.range[0] && estimate.range[0] > 1.0, "{estimate}");
    let [usual, raised] =
        [Growth { penalty: ON_SOURCES, ..<_>::default() }, chosen].map(|growth| {
            let course = TimeCourse::new(&snapshots, Some(&growth), &<_>::default()).unwrap();
            course.growth_rates(1.0).unwrap()[150..].iter().sum::<f64>() / 50.0
        });
    assert!(usual < -1.0 && raised > usual / 2.0, "{usual}, {raised}");
}

/// Snapshots of two types with a unit deviation, which are `apart` along the first axis and both move along it at this
/// `speed`. The first has 100 cells, and the second has each of these `counts` in turn.
fn two_types(dimension: usize, apart: f64, speed: f64, counts: &[usize]) -> Vec<Mat<f64>> {
    let rng = &mut rng();
    let cloud = |(day, count): (usize, &usize)| {
        let mut cells = normals(RESTING + count, dimension, rng);
        for (cell, x) in cells.col_mut(0).iter_mut().enumerate() {
            *x += speed * day as f64 + if cell < RESTING { 0.0 } else { apart };
        }
        cells
    };
    counts.iter().enumerate().map(cloud).collect()
}

fn estimated(clouds: &[Mat<f64>]) -> TimeCourse {
    let (snapshots, mut growth) = (at(&TIMES[..clouds.len()], clouds), Growth::default());
    growth.choose_penalty(&snapshots).unwrap();
    TimeCourse::new(&snapshots, Some(&growth), &<_>::default()).unwrap()
}

#[test]
fn an_estimate_finds_all_the_growth_of_a_type_even_if_the_types_move_in_line() {
    for (dimension, speed) in [(30, 0.0), (30, -2.0), (10, 2.0), (2, -2.0)] {
        let course = estimated(&two_types(dimension, 8.0, speed, &[50, 100, 200]));
        let found = [0, 1].map(|day| advantage(&course, day));
        assert_close(&found, &[2f64.ln(); 2], 0.05, "rates");
        let [first, last] =
            [150, 300].map(|cells| Vec::from_iter((0..cells).map(|i| usize::from(i >= RESTING))));
        let table = course.transitions([&first, &last], [0.0, 2.0]).unwrap();
        assert!(table[(0, 0)] > 0.95, "{dimension} dimensions at the speed {speed}: {table:?}");
    }
}

#[test]
fn an_estimate_finds_no_growth_where_there_is_none() {
    for (dimension, apart, speed) in [(2, 0.0, 2.0), (30, 0.0, 2.0), (10, 8.0, 4.0), (30, 8.0, 0.0)]
    {
        let course = estimated(&two_types(dimension, apart, speed, &[100; 3]));
        for time in [0.0, 1.0] {
            assert_close(&course.growth_rates(time).unwrap(), &[0.0; 200], 0.05, "rates");
        }
    }
}

#[test]
fn an_outlier_among_the_descendants_does_not_drag_its_type_along() {
    let mut clouds = two_types(3, 8.0, 0.0, &[100, 200]);
    clouds[1].row_mut(0).fill(-1e4);
    assert_close(&[advantage(&estimated(&clouds), 0)], &[2f64.ln()], 0.05, "the rate");
}

fn moving_share(states: MatRef<'_, f64>, weights: impl Fn(usize) -> f64) -> f64 {
    (0..states.nrows()).filter(|&path| states.row(path).norm_l2() > 0.7).map(weights).sum()
}

#[test]
fn the_weights_of_paths_give_the_population_at_every_time() {
    let (course, times) =
        (with_true_rates().with_sizes(sizes()).unwrap(), [1.0, 1.5, 3.0, 3.25, 4.0]);
    let WeightedPaths { paths, weights } =
        course.weighted_paths(&times, 20_000, &mut rng()).unwrap();
    for (column, &time) in times.iter().enumerate() {
        let day = (time as usize).min(3);
        let moving = MOVING[day] as f64 * (true_rate(day) * (time - TIMES[day])).exp();
        let found = moving_share(paths.at(column).unwrap(), |path| weights[(path, column)]);
        let total = weights.col(column).sum();
        assert_close(&[found / moving, total / (moving + 100.0)], &[1.0, 1.0], 0.03, "members");
    }
    let histories = course.sample_paths(&[0.0, 4.0], 20_000, &mut rng()).unwrap();
    let shares = [0, 1].map(|time| moving_share(histories.at(time).unwrap(), |_| 1.0 / 20_000.0));
    assert_close(&shares, &[383.0 / 483.0; 2], 0.015, "histories");

    let starts = mat![[0.0, 0.0], [1.1, 1.4]];
    let later = course.sample_paths_after(1.5, starts.as_ref(), &[1.5, 4.0], &mut rng()).unwrap();
    assert_eq!(later.at(0).unwrap(), starts);
    assert_eq!(moving_share(later.at(1).unwrap(), |path| path as f64 + 1.0), 2.0);
    assert_refused_for(course.sample_paths_after(2.0, starts.as_ref(), &[1.5], &mut rng()), "1.5");
}

#[test]
fn an_outlier_has_a_fate() {
    let rng = &mut rng();
    let mut clouds = [(); 3].map(|()| normals(100, 2, rng));
    clouds[..2].iter_mut().for_each(|cloud| cloud.row_mut(0).fill(60.0));
    let types = Vec::from_iter(clouds[2].col(0).iter().map(|&x| usize::from(x > 0.0)));
    for (penalty, markov) in [(Penalty::EXACT, false), (ON_SOURCES, false), (ON_SOURCES, true)] {
        let growth = Growth { rates: vec![Some(&[0.0; 100]); 2], penalty, ..<_>::default() };
        let course = TimeCourse::new(
            &at(&[0.0, 1.0, 2.0], &clouds),
            Some(&growth),
            &BridgeOptions::default(),
        );
        let fates = course.unwrap().with_markov(markov).fates(&types, [0.0, 2.0]).unwrap();
        assert_close(&[fates.row(0).sum(), fates.sum()], &[1.0, 100.0], 1e-9, "fates");
        let agree =
            (1..100).filter(|&i| (fates[(i, 1)] > 0.5) == (clouds[0][(i, 0)] > 0.0)).count();
        assert!(agree > 80, "{agree}");
    }
}

#[test]
fn a_type_that_dies_on_the_way_is_no_ancestor() {
    let rng = &mut rng();
    let clouds = [150, 150, 100, 100].map(|cells| {
        Mat::from_fn(cells, 1, |cell, _| 10.0 * (cell / 50) as f64) + normals(cells, 1, rng)
    });
    let rates = Vec::from_iter((0..150).map(|cell| if cell < 100 { 0.0 } else { -30.0 }));
    let growth = Growth { rates: vec![None, Some(&rates)], ..<_>::default() };
    let course =
        TimeCourse::new(&at(&TIMES[..4], &clouds), Some(&growth), &<_>::default()).unwrap();
    let ancestors = course.pull(Mat::ones(100, 1).as_ref(), [0.0, 3.0]).unwrap();
    let by_type = [0, 50, 100].map(|first| ancestors.subrows(first, 50).sum());
    assert_close(&by_type, &[50.0, 50.0, 0.0], 0.5, "ancestors");

    let [first, last] = [150, 100].map(|cells| Vec::from_iter((0..cells).map(|cell| cell / 50)));
    let table = course.transitions([&first, &last], [0.0, 3.0]).unwrap();
    assert!(table[(0, 0)] > 0.99 && table[(1, 1)] > 0.99 && table[(2, 1)].is_nan(), "{table:?}");
    let populations = course.populations(&first, 0.0).unwrap();
    assert!(course.push(populations.subcols(0, 2), [0.0, 3.0]).is_ok());
    let doomed = course.push(populations.subcols(2, 1), [0.0, 3.0]);
    assert!(matches!(doomed, Err(sinkbridge::Error::NoLineage)));
}

#[test]
fn a_type_of_three_cells_can_die_out() {
    let clouds = two_types(10, 12.0, 0.0, &[3, 3, 0]);
    let rates = Vec::from_iter((0..103).map(|cell| if cell < RESTING { 0.0 } else { -30.0 }));
    let growth = Growth { rates: vec![None, Some(&rates)], ..<_>::default() };
    let course = TimeCourse::new(&at(&TIMES[..3], &clouds), Some(&growth), &<_>::default());
    let ancestors = course.unwrap().pull(Mat::ones(RESTING, 1), [0.0, 2.0]).unwrap();
    assert_close(&[ancestors.subrows(RESTING, 3).sum()], &[0.0], 0.1, "ancestors");
}

/// The course of these `clouds`, in which the cells of one `snapshot` die if `dies` says so of their row.
fn with_deaths(
    times: &[f64],
    clouds: &[Mat<f64>],
    snapshot: usize,
    dies: impl Fn(usize) -> bool,
) -> TimeCourse {
    let deaths = Vec::from_iter((0..300).map(|cell| if dies(cell) { -100.0 } else { 0.0 }));
    let rates = (0..times.len()).map(|index| (index == snapshot).then_some(&deaths[..])).collect();
    let growth = Growth { rates, ..<_>::default() };
    TimeCourse::new(&at(times, clouds), Some(&growth), &<_>::default()).unwrap()
}

#[test]
fn death_at_random_does_not_blur_the_fates() {
    let truth = Branching::new(30).course(11, 300, 0);
    for one_in in [20, 2] {
        let course = with_deaths(&truth.times, &truth.clouds, 5, |cell| cell % one_in == 0);
        let error = truth.error(&course.fates(&truth.wells, [0.0, 4.0]).unwrap());
        assert!(error < 0.1, "one in {one_in}: {error}");
    }
}

/// Death that has no regard for place leaves the living cells of the first snapshot as equal ancestors.
#[test]
fn death_at_random_at_every_snapshot_does_not_pick_the_ancestors() {
    let truth = Branching::new(30).course(21, 300, 2);
    let deaths = Vec::from_iter((0..300).map(|cell| if cell < 60 { -500.0 } else { 0.0 }));
    let growth = Growth { rates: vec![Some(&deaths[..]); 20], ..<_>::default() };
    let course = TimeCourse::new(&at(&truth.times, &truth.clouds), Some(&growth), &<_>::default());
    let ancestors = course.unwrap().pull(Mat::full(300, 1, 1.0 / 300.0), [0.0, 4.0]).unwrap();
    let gap = |(cell, found): (usize, &f64)| (found - f64::from(cell >= 60) / 240.0).abs();
    let total_variation = ancestors.col(0).iter().enumerate().map(gap).sum::<f64>() / 2.0;
    assert!(total_variation < 0.07, "{total_variation}");
}

#[test]
fn if_one_branch_dies_the_ancestors_are_the_cells_that_were_bound_for_the_other() {
    let mut truth = Branching::new(30).course(11, 300, 1);
    // The wells mirror each other, so this draws the later snapshots from the lower one.
    for cloud in &mut truth.clouds[8..] {
        cloud.col_mut(0).iter_mut().for_each(|x| *x = -x.abs());
    }
    let course =
        with_deaths(&truth.times, &truth.clouds, 7, |cell| truth.clouds[7][(cell, 0)] > 0.0);
    let survivors: f64 = truth.chances.iter().map(|upper| 1.0 - upper).sum();
    let ancestors = course.pull(Mat::full(300, 1, survivors / 300.0), [0.0, 4.0]).unwrap();
    let gaps = truth.chances.iter().zip(ancestors.col(0).iter());
    let error = gaps.map(|(upper, found)| (1.0 - upper - found).abs()).sum::<f64>() / 300.0;
    assert!(error < 0.1, "{error}");
}

/// The second case has more cells than the samples on which the growth is smoothed.
#[test]
fn the_front_of_a_moving_type_grows_no_faster_than_its_back() {
    for (dimension, cells, speed) in [(2, 150, 2.0), (10, 400, 4.0)] {
        // One type rests. The other is far to its side, moves along the first axis, and grows by half.
        let rng = &mut rng();
        let clouds = [(0.0, cells), (speed, cells * 3 / 2)].map(|(shift, moving)| {
            let centre = |cell, axis: usize| {
                if cell < cells { 0.0 } else { [shift, 14.0, 0.0][axis.min(2)] }
            };
            Mat::from_fn(cells + moving, dimension, centre)
                + normals(cells + moving, dimension, rng)
        });
        let (snapshots, mut estimated) = (at(&TIMES[..2], &clouds), Growth::default());
        estimated.choose_penalty(&snapshots).unwrap();
        let plain = Growth { smoothed: false, ..estimated.clone() };
        let [plain, smoothed] = [plain, estimated].map(|growth| {
            let course = TimeCourse::new(&snapshots, Some(&growth), &<_>::default()).unwrap();
            let rates = course.with_sizes(vec![2.0, 2.5]).unwrap().growth_rates(0.0).unwrap();
            let truth = |cell: usize| if cell < cells { 0.0 } else { 1.5f64.ln() };
            rates
                .iter()
                .enumerate()
                .map(|(cell, rate)| (rate - truth(cell)).abs())
                .fold(0.0, f64::max)
        });
        assert!(smoothed < 0.05 && plain > 0.1, "{dimension} dimensions: {smoothed}, {plain}");
    }
}

#[test]
fn smoothing_lets_an_outlier_die_and_takes_copies_and_single_cells() {
    let rng = &mut rng();
    let mut with_outlier = [(); 2].map(|()| normals(600, 2, rng));
    with_outlier[0].row_mut(0).fill(60.0);
    let copies = [mat![[0.0], [0.0], [9.0], [9.0]], mat![[0.0], [9.0], [9.0], [9.0]]];
    let [with_outlier, copies, single] =
        [with_outlier, copies, [mat![[0.0]], mat![[1.0]]]].map(|clouds| {
            let (snapshots, mut growth) = (at(&TIMES[..2], &clouds), Growth::default());
            growth.choose_penalty(&snapshots).unwrap();
            let course = TimeCourse::new(&snapshots, Some(&growth), &<_>::default()).unwrap();
            course.growth_rates(0.0).unwrap()
        });
    assert!(with_outlier[0] < -10.0 && with_outlier[1..].iter().all(|rate| rate.abs() < 0.5));
    assert!(copies[0] < -0.3 && copies[3] > 0.2, "{copies:?}");
    assert_close(&single, &[0.0], 1e-9, "the rate of a single cell");
}

#[test]
fn copies_of_a_cell_with_unlike_rates_share_their_growth() {
    let (clouds, rates) = (
        [mat![[0.0], [0.0], [5.0], [5.0]], mat![[0.0], [0.0], [0.0], [5.0]]],
        [0.0, 5f64.ln(), 0.0, 0.0],
    );
    let growth = Growth { rates: vec![Some(&rates)], ..<_>::default() };
    let course =
        TimeCourse::new(&at(&TIMES[..2], &clouds), Some(&growth), &<_>::default()).unwrap();
    let WeightedPaths { paths, weights } =
        course.weighted_paths(&[1.0], 20_000, &mut rng()).unwrap();
    let far = moving_share(paths.at(0).unwrap(), |path| weights[(path, 0)]);
    assert_close(&[far], &[0.25], 0.015, "the share of the cells at 5");
}
