//! The proximal sampler beside nuts-rs: the least effective sample size for each second on one thread,
//! with the warm-up counted. Both have their default settings, 4 chains of 1,000 draws and one density.
//!
//! `cargo bench --bench samplers -- FOLDER` adds the German credit data of that folder.
#![expect(clippy::print_stdout, clippy::unwrap_used, reason = "a benchmark reports, or stops")]

use std::collections::HashMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Instant;

use nuts_rs::{
    Chain, CpuLogpFunc, CpuMath, CpuMathError, DiagNutsSettings, HasDims, LogpError,
    LowRankNutsSettings, Settings,
};
use rand::rngs::ChaCha8Rng;
use rand::{RngExt, SeedableRng};
use sinkbridge::faer::{Mat, MatRef};
use sinkbridge::samplers::{ChainOptions, Mixing, proximal};
use sinkbridge_golden::Logistic;

const CHAINS: usize = 4;
const DRAWS: usize = 1000;
const SEEDS: u64 = 5;

#[derive(Clone, Copy)]
struct Target<'a> {
    potential: &'a (dyn Fn(&[f64], &mut [f64]) -> f64 + Sync),
    dimension: usize,
}

#[derive(Debug, thiserror::Error)]
enum Never {}

impl LogpError for Never {
    fn is_recoverable(&self) -> bool {
        false
    }
}

impl HasDims for Target<'_> {
    fn dim_sizes(&self) -> HashMap<String, u64> {
        HashMap::from([("unconstrained_parameter".to_owned(), self.dimension as u64)])
    }
}

impl CpuLogpFunc for Target<'_> {
    type LogpError = Never;
    type ExpandedVector = Vec<f64>;
    type FlowParameters = ();

    fn dim(&self) -> usize {
        self.dimension
    }

    fn logp(&mut self, point: &[f64], gradient: &mut [f64]) -> Result<f64, Never> {
        let value = (self.potential)(point, gradient);
        gradient.iter_mut().for_each(|slope| *slope = -*slope);
        Ok(-value)
    }

    fn expand_vector<R: rand::Rng + ?Sized>(
        &mut self,
        _: &mut R,
        point: &[f64],
    ) -> Result<Vec<f64>, CpuMathError> {
        Ok(point.to_vec())
    }
}

/// The draws of each chain in turn.
type Sampler = fn(Target<'_>, &[f64], &mut ChaCha8Rng) -> Mat<f64>;

fn ours(target: Target<'_>, start: &[f64], rng: &mut ChaCha8Rng) -> Mat<f64> {
    let options = ChainOptions { threaded: false, ..ChainOptions::default() };
    let start = MatRef::from_row_major_slice(start, 1, start.len());
    proximal(&target.potential, start, None, options, rng).unwrap().pooled().to_owned()
}

fn nuts<S: Settings + Default>(
    target: Target<'_>,
    start: &[f64],
    rng: &mut ChaCha8Rng,
) -> Mat<f64> {
    let (settings, mut values) = (S::default(), Vec::new());
    for index in 0..CHAINS {
        let mut chain = settings.new_chain(index as u64, CpuMath::new(target), rng).unwrap();
        chain.set_position(start).unwrap();
        let draws = std::iter::repeat_with(|| chain.draw().unwrap().0);
        values.extend(draws.skip(settings.hint_num_tune()).take(DRAWS).flatten());
    }
    MatRef::from_row_major_slice(&values, CHAINS * DRAWS, target.dimension).to_owned()
}

fn race(name: &str, dimension: usize, potential: impl Fn(&[f64], &mut [f64]) -> f64 + Sync) {
    let calls = AtomicU64::new(0);
    let counted = |point: &[f64], gradient: &mut [f64]| {
        calls.fetch_add(1, Ordering::Relaxed);
        potential(point, gradient)
    };
    let samplers: [(&str, Sampler); 3] = [
        ("sinkbridge", ours),
        ("nuts-rs, diagonal", nuts::<DiagNutsSettings>),
        ("nuts-rs, low rank", nuts::<LowRankNutsSettings>),
    ];
    // In 200 dimensions the warm-up of the last takes minutes.
    let samplers = &samplers[..if dimension > 100 { 2 } else { 3 }];
    let mut rates = [const { [Vec::new(), Vec::new()] }; 3];
    for seed in 0..SEEDS {
        for ((_, sampler), [per_second, per_call]) in samplers.iter().zip(&mut rates) {
            let mut rng = ChaCha8Rng::seed_from_u64(seed);
            let start: Vec<f64> = (0..dimension).map(|_| rng.random_range(-1.0..1.0)).collect();
            let clock = Instant::now();
            let draws = sampler(Target { potential: &counted, dimension }, &start, &mut rng);
            let seconds = clock.elapsed().as_secs_f64();
            let size = Mixing::of(draws.as_ref(), CHAINS).least_effective_size();
            per_second.push(size / seconds);
            per_call.push(size / calls.swap(0, Ordering::Relaxed) as f64);
        }
    }
    println!("{name}, d = {dimension}: the median of {SEEDS} seeds");
    for ((sampler, _), rates) in samplers.iter().zip(rates) {
        let [per_second, per_call] = rates
            .map(|mut rates| *rates.select_nth_unstable_by(SEEDS as usize / 2, f64::total_cmp).1);
        println!(
            "  {sampler:18} {per_second:8.0} effective draws a second, {per_call:.3} an evaluation"
        );
    }
}

#[expect(
    clippy::disallowed_methods,
    reason = "nuts-rs uses the global setting, and the race is on one thread"
)]
fn main() {
    sinkbridge::faer::set_global_parallelism(sinkbridge::faer::Par::Seq);
    if let Some(folder) = std::env::args().skip(1).find(|argument| !argument.starts_with('-')) {
        let model = Logistic::german_credit(folder.as_ref()).unwrap();
        race("German credit", model.dimension(), |point, gradient| {
            model.potential(point, gradient)
        });
    }

    race("logarithms of exponential variables", 10, |point, gradient| {
        gradient.iter_mut().zip(point).for_each(|(slope, x)| *slope = x.exp() - 1.0);
        gradient.iter().zip(point).map(|(slope, x)| slope - x).sum()
    });

    let mut rng = ChaCha8Rng::seed_from_u64(0);
    let counts: Vec<f64> = (0..200)
        .map(|k| (rng.random::<f64>() * (4.0 + 3.0 * (f64::from(k) / 12.0).sin())).floor())
        .collect();
    race("log-rates of Poisson counts, under an autoregressive prior", 200, |point, gradient| {
        let mut value = 0.0;
        for (k, (x, count)) in point.iter().zip(&counts).enumerate() {
            let (rate, pull) = (x.exp(), if k > 0 { 0.95 * point[k - 1] } else { 0.0 });
            let precision = if k > 0 { 10.0 } else { 1.0 };
            value += rate - count * x + precision * (x - pull).powi(2) / 2.0;
            gradient[k] = rate - count + precision * (x - pull);
            if k > 0 {
                gradient[k - 1] -= 0.95 * precision * (x - pull);
            }
        }
        value
    });
}
