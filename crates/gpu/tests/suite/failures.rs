//! What is refused, and what is left when a device fails.

use std::ops::ControlFlow;

use sinkbridge_gpu::sinkhorn::{
    Backend, CostMatrix, Costs, Error as SolveError, Grid, Iterate, Marginals, OnDevice, Options,
    PointClouds, Side, Start, solve, solve_observed,
};
use sinkbridge_gpu::{Error, Gpu};

use crate::problems::{cloud, devices, gpu, matrix};

fn cause(error: &SolveError) -> &Error {
    let SolveError::Geometry { cause, .. } = error else { panic!("{error}") };
    cause.downcast_ref().unwrap()
}

#[test]
fn an_adapter_is_chosen_by_its_index_or_its_name() {
    let Some(first) = gpu() else { return };
    let names = Gpu::adapters().unwrap();
    for choice in ["0", &names[0][1..8].to_uppercase()] {
        assert_eq!(Gpu::open(Some(choice)).unwrap().name(), first.name());
    }
    for choice in ["15", "no such card"] {
        let message = Gpu::open(Some(choice)).unwrap_err().to_string();
        assert!(
            message.contains(choice) && message.contains(&format!("0: {}", names[0])),
            "{message}"
        );
    }
}

#[test]
fn a_lost_device_leaves_a_state_that_resumes() {
    let Some(gpu) = gpu().map(|_| Gpu::open(None).unwrap()) else { return };
    let costs = PointClouds::new(cloud(1, 90, 2, 0.0), cloud(2, 70, 2, 0.5)).unwrap();
    let (marginals, options) = (Marginals::uniform(90, 70).unwrap(), Options::default());
    let error =
        solve_observed(&costs.clone().on(&gpu.clone().into()), &marginals, &options, |state| {
            if state.marginal_error < 1e-4 && state.stage_epsilon == state.epsilon {
                gpu.close();
            }
            ControlFlow::Continue(())
        });
    let error = error.err().unwrap();
    assert!(matches!(cause(&error), Error::Lost(_)) && gpu.is_lost(), "{error}");

    let SolveError::Geometry { last: Some(last), .. } = error else { panic!("no last state") };
    let resumed =
        solve(&costs, &marginals, &Options { start: Some(Start::from(&*last)), ..options });
    assert!(resumed.unwrap().history()[0].marginal_error < 1e-4);
}

#[test]
fn a_matrix_that_cannot_fit_is_refused_before_it_is_read() {
    struct Huge;

    impl Costs for Huge {
        fn shape(&self) -> (usize, usize) {
            (2_000_000, 2_000_000)
        }

        fn visit_rows(&self, _: &[usize], _: &mut dyn FnMut(usize, &[f64])) {
            panic!("the rows were read");
        }
    }

    let Some(gpu) = gpu() else { return };
    let weights = vec![5e-7; 2_000_000];
    let error = gpu.over_rows(&Huge).pass(Iterate::new(1.0, [&weights; 2], &weights)).unwrap_err();
    assert!(matches!(cause(&error), Error::OutOfMemory), "{error}");

    let small = PointClouds::new(cloud(1, 9, 2, 0.0), cloud(2, 7, 2, 0.5)).unwrap().on(&gpu.into());
    assert!(solve(&small, &Marginals::uniform(9, 7).unwrap(), &Options::default()).is_ok());
}

#[test]
fn costs_too_large_for_f32_are_solved_in_f64_or_refused() {
    let Some(gpu) = gpu() else { return };
    let entries = cloud(3, 30, 40, 3e6);
    let (costs, marginals) =
        (CostMatrix::new(&entries).unwrap(), Marginals::uniform(30, 40).unwrap());
    let on = |gpu: Gpu| {
        solve(&OnDevice::new(costs, &gpu.into()).unwrap(), &marginals, &Options::default())
    };
    let error = on(gpu.clone().without_float64()).err().unwrap();
    assert!(matches!(cause(&error), Error::NeedsFloat64 { .. }), "{error}");
    if !gpu.name().contains("on the CPU") {
        let expected = solve(&costs, &marginals, &Options::default()).unwrap().value();
        assert!((on(gpu).unwrap().value() - expected).abs() < 1e-6);
    }
}

#[test]
fn bad_costs_are_refused_as_on_the_cpu() {
    let marginals = Marginals::uniform(9, 8).unwrap();
    let valid = matrix(4, (9, 8), 0.0);
    let solution =
        solve(&CostMatrix::new(&valid).unwrap(), &marginals, &Options::default()).unwrap();
    let mut entries = valid.clone();
    entries[(5, 2)] = f64::NAN;
    let costs = CostMatrix::new(&entries).unwrap();
    let messages = |costs: &dyn Costs| {
        let means = solution.conditional(Side::Target).means(costs, cloud(5, 8, 1, 0.0));
        [solve(costs, &marginals, &Options::default()).err(), means.err()]
            .map(|error| error.unwrap().to_string())
    };
    for device in devices() {
        assert_eq!(messages(&OnDevice::new(costs, &device).unwrap()), messages(&costs));
        assert!(matches!(
            OnDevice::new(Grid::unit(&[3, 3]).unwrap(), &device),
            Err(SolveError::Unsupported(_))
        ));
    }
}
