//! The Brownian motion that drives some paths.

use faer::{Mat, MatRef};

use crate::noise::Noise;

/// Standard Brownian motion for each coordinate of each path, drawn as far as it is asked for.
///
/// A step that is tried again, shorter, takes its part of the increment that was drawn for it. A fresh
/// draw would favour the small increments, which are rejected less often (Gaines and Lyons, 1997).
pub(super) struct Wiener {
    noise: Noise,
    shape: (usize, usize),
    /// The increments that are drawn but not used, with the next one last.
    ahead: Vec<Increment>,
}

struct Increment {
    end: f64,
    values: Mat<f64>,
}

impl Wiener {
    pub(super) fn new(noise: Noise, shape: (usize, usize)) -> Self {
        Self { noise, shape, ahead: Vec::new() }
    }

    /// The end of the next increment, if that is drawn. No step may go past it.
    pub(super) fn next_end(&self) -> Option<f64> {
        self.ahead.last().map(|increment| increment.end)
    }

    /// The increment from the present time `start` to `end`.
    pub(super) fn increment(&mut self, [start, end]: [f64; 2]) -> MatRef<'_, f64> {
        if self.next_end() != Some(end) {
            let ((rows, columns), length) = (self.shape, (end - start).abs());
            let normals =
                MatRef::from_column_major_slice(self.noise.draw(rows * columns), rows, columns);
            let values = match self.ahead.last_mut() {
                None => normals * length.sqrt(),
                // This is the Brownian bridge over the longer increment.
                Some(longer) => {
                    let share = (end - start) / (longer.end - start);
                    let part = &longer.values * share + normals * (length * (1.0 - share)).sqrt();
                    longer.values -= &part;
                    part
                }
            };
            self.ahead.push(Increment { end, values });
        }
        self.ahead[self.ahead.len() - 1].values.as_ref()
    }

    /// Moves the present to the end of the last increment that was asked for.
    pub(super) fn advance(&mut self) {
        self.ahead.pop();
    }
}
