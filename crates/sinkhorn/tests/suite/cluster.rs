//! Blocks that are reached through bytes, against the dense formulas and the solver of one machine.

use std::sync::Mutex;

use faer::Mat;
use serde::Serialize;
use serde::de::DeserializeOwned;
use sinkbridge_golden::{assert_close, entries};
use sinkbridge_sinkhorn::cluster::{Block, Cluster, Reply, Request, Shared, WorkerError, Workers};
use sinkbridge_sinkhorn::{
    BarycenterOptions, Costs, Error, Marginals, Metric, MetricClouds, Options, Penalty, Side,
    Solution, Start, barycenter, divergence, solve,
};

use crate::costs::{dense, metrics};
use crate::problems::{INF, Problem, at, clouds};

struct Wire {
    blocks: Vec<Block>,
    log: Mutex<Log>,
}

struct Log {
    requests_left: usize,
    shared: Vec<u8>,
    /// The bytes of each request, with any that were shared anew, and those of its reply.
    traffic: Vec<[usize; 2]>,
}

impl Wire {
    /// With a block from each of `starts`, and a stored kernel in every other one.
    fn new(costs: &MetricClouds, starts: &[usize]) -> Self {
        let (x, sources) = (costs.cloud(Side::Source), costs.shape().0);
        let block = |(index, (&first, &end)): (usize, (&usize, &usize))| {
            let part = costs.for_new_points(x.subrows(first, end - first), Side::Target);
            Block::new(part.unwrap(), first, sources, (index % 2) << 30).unwrap()
        };
        let blocks = starts
            .iter()
            .zip(starts[1..].iter().chain([&sources]))
            .enumerate()
            .map(block)
            .collect();
        let log = Log { requests_left: usize::MAX, shared: Vec::new(), traffic: Vec::new() };
        Self { blocks, log: log.into() }
    }
}

fn carried<T: Serialize + DeserializeOwned>(message: &T) -> (T, Vec<u8>) {
    let bytes = postcard::to_stdvec(message).unwrap();
    (postcard::from_bytes(&bytes).unwrap(), bytes)
}

impl Workers for &Wire {
    fn ask(&self, shared: &Shared, request: &Request) -> Result<Reply, WorkerError> {
        let ((shared, held), (request, sent)) = (carried(shared), carried(request));
        let replies = self.blocks.iter().map(|block| block.answer(&shared, &request));
        let merged = replies.reduce(|first, later| first?.merge(carried(&later?).0)).unwrap()?;
        let mut log = self.log.lock().unwrap();
        log.requests_left = log.requests_left.checked_sub(1).ok_or("lost")?;
        let anew = if held == log.shared { 0 } else { held.len() };
        log.traffic.push([sent.len() + anew, carried(&merged).1.len()]);
        log.shared = held;
        Ok(merged)
    }
}

fn solve_on(
    wire: &Wire,
    costs: &MetricClouds,
    marginals: &Marginals,
    options: &Options,
) -> Result<Solution, Error> {
    solve(&Cluster::new(costs, wire), marginals, options)
}

/// The conditional means of `values` on `side`, from two blocks of the `costs` towards that side.
fn means_on(
    costs: &MetricClouds,
    solution: &Solution,
    side: Side,
    values: faer::MatRef<'_, f64>,
) -> Result<Mat<f64>, Error> {
    let wire = Wire::new(costs, &[0, 2]);
    let means = solution.conditional(side).means(&Cluster::new(costs, &wire), values);
    assert_eq!(wire.log.lock().unwrap().traffic.len(), 1);
    means
}

fn problem(shape: (usize, usize), dimension: usize, metric: Metric) -> (MetricClouds, Problem) {
    let [x, y] = clouds(1, shape, dimension);
    let costs = MetricClouds::new(x.as_ref(), y.as_ref(), metric).unwrap();
    let problem = Problem { cost: dense(&costs), ..Problem::random(2, shape, 1.0) };
    (costs, problem)
}

const PENALTIES: [Penalty; 4] = [
    Penalty::EXACT,
    Penalty::both(0.5),
    Penalty { source: INF, target: 2.0, relative: false },
    Penalty { source: 1.0, target: INF, relative: true },
];

#[test]
fn solutions_products_and_maps_are_those_of_one_machine() {
    for (metric, penalty) in
        metrics().into_iter().flat_map(|metric| PENALTIES.map(|own| (metric.clone(), own)))
    {
        let (costs, mut problem) = problem((41, 33), 3, metric);
        // The first block has no weight at all.
        problem.empty_the_first(5, 7.0);
        let (marginals, options) =
            (problem.penalised(penalty), Options { tolerance: 1e-12, ..at(0.02) });
        let wire = Wire::new(&costs, &[0, 2, 4, 5, 6, 30]);
        let found = solve_on(&wire, &costs, &marginals, &options).unwrap();
        let local = solve(&costs, &marginals, &options).unwrap();
        problem.assert_optimal(&found, 1e-11);
        assert_close(found.source_potential(), local.source_potential(), 1e-8, "f");
        assert_close(found.target_potential(), local.target_potential(), 1e-8, "g");
        let figures = |own: &Solution| [own.value(), own.transport_cost(), own.mass()];
        assert_close(&figures(&found), &figures(&local), 1e-10, "figures");

        let (cluster, plan) = (Cluster::new(&costs, &wire), problem.plan(&found));
        let check = |found: Result<Mat<f64>, Error>, expected: Mat<f64>, what| {
            assert_close(
                &entries(found.unwrap().as_ref()),
                &entries(expected.as_ref()),
                1e-11,
                what,
            );
        };
        let values = clouds(3, (41, 33), 6);
        check(found.plan(&cluster).unwrap().apply(values[1].as_ref()), &plan * &values[1], "Pv");
        check(
            found.plan(&cluster).unwrap().apply_transpose(values[0].as_ref()),
            plan.transpose() * &values[0],
            "P'u",
        );
        let [new, _] = clouds(4, (3, 1), 3);
        for side in [Side::Source, Side::Target] {
            for points in [None, Some(new.as_ref())] {
                let to = costs
                    .for_new_points(points.unwrap_or(costs.cloud(side.other())), side)
                    .unwrap();
                let (law, values) = (found.conditional(side), values[side as usize].as_ref());
                check(means_on(&to, &found, side, costs.cloud(side)), law.map(&to).unwrap(), "map");
                check(
                    means_on(&to, &found, side, values),
                    law.means(&to, values).unwrap(),
                    "means",
                );
            }
        }
    }
}

#[test]
fn divergences_and_barycenters_are_those_of_one_machine() {
    let (across, problem) = problem((700, 700), 3, Metric::Euclidean);
    let [source, target] = Side::BOTH.map(|side| across.within(side).unwrap());
    let costs = [&across, &source, &target];
    let wires = costs.map(|costs| Wire::new(costs, &[0, 100, 300]));
    let clusters = [0, 1, 2].map(|at| Cluster::new(costs[at], &wires[at]));
    let [found, local] =
        [clusters.each_ref().map(|each| each as &dyn Costs), costs.map(|each| each as _)].map(
            |costs| {
                let options =
                    BarycenterOptions { epsilon: Some(0.3), debias: Some(false), ..<_>::default() };
                let mean = barycenter(costs[1], &[&problem.a, &problem.b], &options).unwrap();
                [
                    vec![divergence(costs, &problem.marginals(), &at(0.1)).unwrap().value()],
                    mean.histogram,
                ]
                .concat()
            },
        );
    assert_close(&found, &local, 1e-6, "a divergence and a barycenter");
    assert!(wires.iter().all(|wire| wire.log.lock().unwrap().traffic.len() > 3));
}

#[test]
fn hard_and_large_problems_take_about_the_iterations_of_one_machine() {
    // Newton steps; a coarse level; and costs in f32.
    for (shape, dimension, epsilon) in
        [((120, 100), 2, Some(2e-4)), ((2500, 2000), 2, None), ((1600, 700), 12, None)]
    {
        let (costs, problem) = problem(shape, dimension, Metric::default());
        let (marginals, options) = (problem.marginals(), Options { epsilon, ..Options::default() });
        let wire = Wire::new(&costs, &[0, shape.0 / 3]);
        let found = solve_on(&wire, &costs, &marginals, &options).unwrap();
        let local = solve(&costs, &marginals, &options).unwrap();
        assert_eq!(found.epsilon(), local.epsilon());
        assert!(problem.marginal_error(&found) <= 1e-6);
        assert!(found.iterations() <= local.iterations() * 3 / 2 + 2, "{shape:?}");
    }
}

#[test]
fn an_iteration_sends_one_vector_and_gets_one_back() {
    let (costs, problem) = problem((400, 300), 20, Metric::default());
    for penalty in PENALTIES {
        let wire = Wire::new(&costs, &[0, 150]);
        let found =
            solve_on(&wire, &costs, &problem.penalised(penalty), &Options::default()).unwrap();
        let traffic = wire.log.into_inner().unwrap().traffic;
        let is_one_vector = |bytes: &usize| (8 * 300..8 * 300 + 100).contains(bytes);
        let plain = traffic.iter().filter(|both| both.iter().all(is_one_vector)).count();
        // The survey, the first pass and the check also move the weights.
        assert!(
            found.iterations() > 6 && plain + 1 >= found.iterations() && traffic.len() <= plain + 3
        );
    }
}

#[test]
fn the_state_after_a_loss_resumes() {
    let (costs, problem) = problem((60, 50), 4, Metric::default());
    for penalty in PENALTIES {
        let (marginals, wire) = (problem.penalised(penalty), Wire::new(&costs, &[0, 20]));
        let cold = solve_on(&wire, &costs, &marginals, &at(0.01)).unwrap();
        let lose = |requests_left, start| {
            wire.log.lock().unwrap().requests_left = requests_left;
            match solve_on(&wire, &costs, &marginals, &Options { start, ..at(0.01) }) {
                Err(Error::Geometry { last, .. }) => last,
                other => panic!("{other:?}"),
            }
        };
        assert!(lose(1, None).is_none());
        let last = lose(cold.iterations() - 3, None).unwrap();
        assert!(last.marginal_error().is_nan() && last.plan(&costs).is_err());
        assert!(last.plain_rate(&costs).is_err());
        let start = Some(Start::from(&*last));
        assert_eq!(lose(0, start.clone()).map(|kept| Start::from(&*kept)), start);
        let resumed = solve(&costs, &marginals, &Options { start, ..at(0.01) }).unwrap();
        problem.assert_optimal(&resumed, 1e-6);
        assert!(resumed.iterations() < cold.iterations());
    }
}

#[test]
fn blocks_that_miss_repeat_or_misorder_rows_are_refused() {
    let (costs, problem) = problem((30, 20), 2, Metric::default());
    let blocks = || Wire::new(&costs, &[0, 10, 20]).blocks;
    let changes: [fn(&mut Vec<Block>, Block); 4] = [
        |own, _| drop(own.pop()),
        |own, _| drop(own.remove(0)),
        |own, _| own.swap(0, 1),
        |own, last| own.push(last),
    ];
    for change in changes {
        let mut wire = Wire::new(&costs, &[0, 10, 20]);
        change(&mut wire.blocks, blocks().pop().unwrap());
        let error = solve_on(&wire, &costs, &problem.marginals(), &at(0.1)).unwrap_err();
        assert!(error.to_string().contains("each row once and in order"), "{error}");
    }
    assert!(Block::new(costs, 1, 30, 0).is_err());
}

#[test]
fn a_block_may_be_very_light() {
    let (costs, mut problem) = problem((20, 10), 2, Metric::default());
    problem.a[..10].fill(1e-300);
    let (marginals, wire) = (problem.penalised(Penalty::both(1.0)), Wire::new(&costs, &[0, 5, 10]));
    problem.assert_optimal(&solve_on(&wire, &costs, &marginals, &at(0.01)).unwrap(), 1e-6);
}

#[test]
fn clouds_far_apart_are_centred_on_the_blocks_too() {
    let [x, y] = crate::well_posed::lattice_clouds(1, (30, 20), 2);
    let (marginals, shift) = (Marginals::uniform(30, 20).unwrap(), 2f64.powi(26));
    let [near, far] = [0.0, shift].map(|shift| {
        let costs = MetricClouds::new(x.as_ref(), y.map(|y| y + shift).as_ref(), Metric::default())
            .unwrap();
        let wire = Wire::new(&costs, &[0, 7, 19]);
        let cluster = Cluster::new(&costs, &wire);
        let solution =
            solve(&cluster, &marginals, &Options { tolerance: 1e-11, ..at(0.01) }).unwrap();
        let [back, forth] = [Side::Source, Side::Target].map(|side| {
            let towards = costs.for_new_points(costs.cloud(side.other()), side).unwrap();
            means_on(&towards, &solution, side, costs.cloud(side)).unwrap()
        });
        let product = solution.plan(&cluster).unwrap().apply(&y).unwrap() * 30.0;
        [back, forth.map(|y| y - shift), product].map(|found| entries(found.as_ref())).concat()
    });
    assert_close(&far, &near, 1e-7, "maps and a product");
}
