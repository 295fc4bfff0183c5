use rand::rngs::ChaCha8Rng;
use rand::{Rng, RngExt, SeedableRng};
use sinkbridge_simd::{NORMAL_RUN, normals_from_bits};

/// A stream of standard normal numbers.
pub(crate) struct Noise {
    rng: ChaCha8Rng,
    bits: Vec<[u64; NORMAL_RUN]>,
    normals: Vec<[f64; NORMAL_RUN]>,
}

/// The seed of many streams, drawn once, so that threads cannot change a draw.
#[derive(Clone, Copy)]
pub(crate) struct Seed([u8; 32]);

impl Seed {
    pub(crate) fn draw<R: Rng + ?Sized>(rng: &mut R) -> Self {
        Self(rng.random())
    }

    pub(crate) fn stream(self, index: usize) -> Noise {
        let mut rng = ChaCha8Rng::from_seed(self.0);
        rng.set_stream(index as u64);
        Noise { rng, bits: Vec::new(), normals: Vec::new() }
    }
}

impl Noise {
    pub(crate) fn draw(&mut self, count: usize) -> &[f64] {
        let runs = count.div_ceil(NORMAL_RUN);
        self.bits.resize(runs, [0; NORMAL_RUN]);
        self.normals.resize(runs, [0.0; NORMAL_RUN]);
        self.rng.fill(self.bits.as_flattened_mut());
        normals_from_bits(&self.bits, &mut self.normals);
        &self.normals.as_flattened()[..count]
    }
}
