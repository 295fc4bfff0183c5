//! Each shader against the CPU. Without an adapter these tests say that they are skipped, unless
//! `SINKBRIDGE_REQUIRE_GPU` is set.
#![expect(clippy::unwrap_used, clippy::panic, reason = "a helper of the tests may panic too")]

mod failures;
mod passes;
mod problems;
mod products;
mod solves;
