//! A family of your own under the generic loops: Poisson laws on the counts 0, 1, 2, …
//!
//! In one step, each member of a population survives with some probability, and a Poisson number of
//! newcomers arrives. That takes Poisson laws to Poisson laws, and Bayes' rule gives a step of the
//! same kind, which is all that `Ipf` and `GibbsLoop` ask for. The results are checked against the
//! finite solver, on the counts below 40.
//!
//! Run it with `cargo run --example poisson_family`.
#![expect(clippy::print_stdout, reason = "an example shows its results")]

use std::convert::Infallible;
use std::error::Error;

use sinkbridge::faer::Mat;
use sinkbridge::kernels::{
    Compose, Conjugate, Correlation, FiniteJoint, MarkovKernel, Measure, Transition,
};
use sinkbridge::rand::rngs::ChaCha8Rng;
use sinkbridge::rand::{Rng, RngExt, SeedableRng};
use sinkbridge::samplers::GibbsLoop;
use sinkbridge::sinkhorn::{CostMatrix, Ipf, Marginals, Options, solve};

/// Neither marginal has more than 1e-18 of its mass from this count on.
const COUNTS: usize = 40;

/// The Poisson law with a positive mean.
#[derive(Clone, Copy, Debug)]
struct Poisson {
    mean: f64,
}

/// The kernel from x to Binomial(x, `survival`) + Poisson(`arrivals`), for positive arrivals and a
/// survival below 1.
#[derive(Clone, Copy, Debug)]
struct Turnover {
    survival: f64,
    arrivals: f64,
}

impl Measure for Poisson {
    type Error = Infallible;

    fn relative_entropy(&self, reference: &Self) -> Result<f64, Infallible> {
        let gap = (reference.mean / self.mean).ln();
        Ok(self.mean * (gap.exp_m1() - gap).max(0.0))
    }
}

impl MarkovKernel for Turnover {
    type Error = Infallible;
    type Measure = Poisson;

    fn transport(&self, source: &Poisson) -> Result<Poisson, Infallible> {
        Ok(Poisson { mean: self.survival * source.mean + self.arrivals })
    }
}

impl Conjugate for Turnover {
    /// The survivors, the dead and the newcomers are independent Poisson counts. Seen backwards, the
    /// dead arrive and the newcomers die.
    fn conjugate(&self, prior: &Poisson) -> Result<Self, Infallible> {
        let survivors = self.survival * prior.mean;
        Ok(Self {
            survival: survivors / (survivors + self.arrivals),
            arrivals: prior.mean - survivors,
        })
    }
}

impl Compose for Turnover {
    fn then(&self, next: &Self) -> Result<Self, Infallible> {
        Ok(Self {
            survival: self.survival * next.survival,
            arrivals: self.arrivals * next.survival + next.arrivals,
        })
    }
}

impl Transition for Turnover {
    type Point = usize;
    type Error = rand_distr::PoissonError;

    fn step<R: Rng + ?Sized>(&self, &count: &usize, rng: &mut R) -> Result<usize, Self::Error> {
        let survivors = (0..count).filter(|_| rng.random::<f64>() < self.survival).count();
        Ok(survivors + rng.sample(rand_distr::Poisson::new(self.arrivals)?) as usize)
    }
}

fn main() -> Result<(), Box<dyn Error>> {
    let reference = Turnover { survival: 0.7, arrivals: 0.5 };
    let (source, target) = (Poisson { mean: 4.0 }, Poisson { mean: 6.0 });

    let bridge = Ipf::new(reference, source, target).converge(1e-24, 1000)?;
    println!("After {} steps, the bridge is {:.6?}.", bridge.step, bridge.kernel);
    let plan = finite_plan(reference, source, target)?;
    let gap = (bridge.kernel.joint_probabilities(source) - &plan).norm_l1();
    println!("It is within {gap:.0e} of the plan of the finite solver.");
    assert!(gap < 1e-10);

    let gibbs = GibbsLoop::new(bridge.kernel, source)?;
    // The count is the slowest function of a loop, and decays by its survival.
    let rate = gibbs.kernel()?.survival;
    let eigenvalue = FiniteJoint::new(plan.as_ref())?.maximal_correlation()?.powi(2);
    println!(
        "Its Gibbs loop forgets at the rate {rate:.6}, and that of the plan at {eigenvalue:.6}."
    );
    assert!((rate - eigenvalue).abs() < 1e-9);

    // The loop goes out along the plan and back along its transpose.
    let arrival = target.probabilities();
    let round_trip = Mat::from_fn(COUNTS, COUNTS, |x, z| {
        (0..COUNTS).map(|y| plan[(x, y)] * plan[(z, y)] / arrival[y]).sum::<f64>()
    });
    let gap = (simulated_pairs(&gibbs, 400_000)? - round_trip).norm_l1();
    println!("The successive states of a chain are within {gap:.3} of their law under the plan.");
    assert!(gap < 0.03);
    Ok(())
}

impl Poisson {
    fn probabilities(self) -> Vec<f64> {
        let mut probabilities = vec![(-self.mean).exp(); COUNTS];
        for count in 1..COUNTS {
            probabilities[count] = probabilities[count - 1] * self.mean / count as f64;
        }
        probabilities
    }
}

impl Turnover {
    /// The law of a count from `source`, by rows, and of its successor, by columns.
    fn joint_probabilities(self, source: Poisson) -> Mat<f64> {
        let (mut joint, weights) = (Mat::zeros(COUNTS, COUNTS), source.probabilities());
        let mut row = Poisson { mean: self.arrivals }.probabilities();
        for x in 0..COUNTS {
            (0..COUNTS).for_each(|y| joint[(x, y)] = weights[x] * row[y]);
            // One more member moves the successor up by one if it survives.
            for y in (0..COUNTS).rev() {
                let below = if y > 0 { row[y - 1] } else { 0.0 };
                row[y] += self.survival * (below - row[y]);
            }
        }
        joint
    }
}

/// The bridge as a matrix, by a solver that knows nothing of the family.
fn finite_plan(
    reference: Turnover,
    source: Poisson,
    target: Poisson,
) -> Result<Mat<f64>, sinkbridge::sinkhorn::Error> {
    let costs = reference.joint_probabilities(source).map(|probability| -probability.ln());
    let costs = CostMatrix::new(costs.as_ref())?;
    let marginals = Marginals::new(&source.probabilities(), &target.probabilities())?;
    let options = Options { epsilon: Some(1.0), tolerance: 1e-12, ..Options::default() };
    solve(&costs, &marginals, &options)?.plan(&costs)?.to_dense()
}

/// How often a chain of so many `loops` goes from each count to each other.
fn simulated_pairs(gibbs: &GibbsLoop<Turnover>, loops: usize) -> Result<Mat<f64>, Box<dyn Error>> {
    let (mut shares, mut rng) = (Mat::zeros(COUNTS, COUNTS), ChaCha8Rng::seed_from_u64(0));
    let mut count = 0;
    for _ in 0..loops {
        let next = gibbs.step(&count, &mut rng)?;
        shares[(count, next)] += 1.0 / loops as f64;
        count = next;
    }
    Ok(shares)
}
