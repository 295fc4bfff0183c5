//! The one policy for memory. A failed allocation ends the process, so a large one is checked first.
//!
//! There are two kinds of limit. The machine and the cgroups of the process grant any allocation, and kill the
//! process when it uses too much, so their limit is read, once. A `ulimit` refuses the allocation itself, so it is
//! found by asking for the memory.

use std::hint::black_box;
use std::io;
use std::sync::atomic::{AtomicU64, Ordering};

use memmap2::MmapOptions;
use sysinfo::{Process, ProcessRefreshKind, ProcessesToUpdate, System};

use crate::Error;

/// Smaller allocations are not checked, since asking would take longer than filling them.
const UNCHECKED_BYTES: u128 = 1 << 20;
/// Each check leaves so many bytes for the small allocations that follow it.
const SLACK_BYTES: u64 = 32 << 20;
/// The address space that a thread needs to start. glibc maps 128 MiB to make its heap, and without a heap spends a
/// page on each allocation.
const THREAD_BYTES: usize = 160 << 20;
/// A thread that multiplies matrices sets aside twice the size of the last cache, which is about this much. It uses
/// little of it, so only a `ulimit` counts it.
const PRODUCT_BYTES: u64 = 64 << 20;
/// A computed result is held about so many times at once: as it is formed, and in the caller's layout.
const COPIES: u128 = 4;
/// The bookkeeping and alignment of an allocation take about as much room as this many numbers.
const OBJECT_NUMBERS: usize = 8;
/// A request for at most one part in so many of the limit is not worth reading what the process holds.
const SMALL_PARTS: u64 = 64;

/// A budget of so many bytes is modest: it is the least default, and is granted without a look at other processes.
pub const MODEST_BYTES: usize = 1 << 30;
/// The default budget is one part in so many of the limit, which leaves room for the caller's data and for other processes.
const BUDGET_PARTS: u64 = 4;

/// Fails with [`Error::TooLarge`] unless there is room for `what`, which takes so many `bytes`.
pub fn check(what: &'static str, bytes: u128) -> Result<(), Error> {
    let wanted = u64::try_from(bytes).unwrap_or(u64::MAX).saturating_add(SLACK_BYTES);
    let fits = || within_limit(wanted) == wanted && (can_map(wanted) || can_allocate(wanted));
    if bytes < UNCHECKED_BYTES || fits() { Ok(()) } else { Err(Error::TooLarge { what, bytes }) }
}

/// As [`check`], for an array of 8-byte numbers with this `shape`, and the few copies that work on it takes.
pub fn check_with_copies(what: &'static str, shape: &[usize]) -> Result<(), Error> {
    check(what, shape.iter().fold(8 * COPIES, |bytes, &side| bytes.saturating_mul(side as u128)))
}

/// As [`check_with_copies`], for a list of `count` small objects that each hold so many `numbers`.
pub fn check_objects(what: &'static str, count: usize, numbers: usize) -> Result<(), Error> {
    check_with_copies(what, &[count, numbers.saturating_add(OBJECT_NUMBERS)])
}

/// The bytes that work should want for speed alone: a quarter of the limit, but at least [`MODEST_BYTES`].
pub fn default_budget() -> usize {
    let known = Some(limit()).filter(|&limit| limit < u64::MAX);
    known
        .and_then(|limit| usize::try_from(limit / BUDGET_PARTS).ok())
        .unwrap_or(0)
        .max(MODEST_BYTES)
}

/// The bytes that work may spend on speed alone, as on a stored kernel: the `wanted` ones, but at most half of what
/// is left.
///
/// Fails unless there is room for the `needed` bytes of the work itself, and for so many `threads` to multiply matrices.
pub fn budget(
    what: &'static str,
    needed: usize,
    threads: usize,
    wanted: usize,
) -> Result<usize, Error> {
    check(what, needed as u128)?;
    let needed = needed as u64 + SLACK_BYTES;
    let addresses = needed + threads as u64 * PRODUCT_BYTES;
    if !(can_map(addresses) || can_allocate(addresses)) {
        return Err(Error::TooLarge { what, bytes: addresses.into() });
    }
    let twice = (wanted as u64).saturating_mul(2);
    let mut bytes = within_limit(twice.saturating_add(needed)).saturating_sub(needed) / 2;
    if bytes > MODEST_BYTES as u64 {
        bytes = bytes.min(free().saturating_sub(needed) / 2).max(MODEST_BYTES as u64);
    }
    // A vector that grows takes twice the address space of what it holds.
    while bytes > 0 && !can_map(bytes.saturating_mul(4).saturating_add(addresses)) {
        bytes /= 2;
    }
    Ok(bytes as usize)
}

/// Runs `job` on a new thread. Fails if there is no room for one, which could otherwise abort as it starts.
pub fn spawn(job: impl FnOnce() + Send + 'static) -> io::Result<()> {
    MmapOptions::new().len(THREAD_BYTES).no_reserve_swap().map_anon()?;
    let (started, wait) = std::sync::mpsc::channel::<()>();
    std::thread::Builder::new().spawn(move || {
        drop(started);
        job();
    })?;
    // Once the channel closes, the thread has taken its room, so the check for the next one sees what is left.
    let _ = wait.recv();
    Ok(())
}

/// Whether the caps of `ulimit` leave so many `bytes`.
fn can_map(bytes: u64) -> bool {
    usize::try_from(bytes)
        .is_ok_and(|bytes| MmapOptions::new().len(bytes).no_reserve_swap().map_anon().is_ok())
}

/// Whether the allocator grants `bytes`. It may have set them aside already, where the system would map no more.
fn can_allocate(bytes: u64) -> bool {
    let mut block = Vec::<u8>::new();
    let is_granted =
        usize::try_from(bytes).is_ok_and(|bytes| block.try_reserve_exact(bytes).is_ok());
    // The compiler would otherwise remove an allocation that is never used.
    black_box(&block);
    is_granted
}

/// As many of the `wanted` bytes as the limit leaves, beside what the process holds.
fn within_limit(wanted: u64) -> u64 {
    let limit = limit();
    if wanted <= limit / SMALL_PARTS {
        return wanted;
    }
    wanted.min(limit.saturating_sub(of_this_process(|process| Some(process.memory())).unwrap_or(0)))
}

/// The least of the memory and swap of the machine, and the caps of the cgroups around this process.
fn limit() -> u64 {
    // The limit is 0 until it is first read. It is atomic, since a lock would stay taken in a child of `fork`.
    static LIMIT: AtomicU64 = AtomicU64::new(0);

    if LIMIT.load(Ordering::Relaxed) == 0 {
        let machine = of_the_machine(|system| system.total_memory() + system.total_swap());
        let cgroups = of_this_process(|process| Some(process.cgroup_limits()?.total_memory));
        let least = machine.into_iter().chain(cgroups).filter(|&bytes| bytes > 0).min();
        LIMIT.store(least.unwrap_or(u64::MAX), Ordering::Relaxed);
    }
    LIMIT.load(Ordering::Relaxed)
}

/// The bytes that no process uses now, on the machine and in the cgroups around this one. Swap does not count.
fn free() -> u64 {
    let in_cgroups = of_this_process(|process| {
        process.cgroup_limits().map(|limits| limits.total_memory.saturating_sub(limits.rss))
    });
    of_the_machine(System::available_memory).into_iter().chain(in_cgroups).min().unwrap_or(0)
}

/// What `read` takes from the memory of the machine, if the system tells.
fn of_the_machine(read: impl FnOnce(&System) -> u64) -> Option<u64> {
    let mut system = System::new().ok()?;
    system.refresh_memory();
    Some(read(&system))
}

/// What `read` takes from this process, if the system tells.
fn of_this_process(read: impl FnOnce(&Process) -> Option<u64>) -> Option<u64> {
    let (mut system, id) = (System::new().ok()?, sysinfo::get_current_pid().ok()?);
    let memory = ProcessRefreshKind::nothing().without_tasks().with_memory();
    system.refresh_processes_specifics(ProcessesToUpdate::Some(&[id]), false, memory);
    read(system.process(id)?)
}
