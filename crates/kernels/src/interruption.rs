//! A way for the owner of a thread to abandon long work on it.

use std::cell::OnceCell;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::time::Duration;

/// The time between calls of the hook, while other threads work.
const INTERVAL: Duration = Duration::from_millis(20);

/// Starts a job that uses so many threads. They must not be ones that other work waits for.
pub type Spawn = fn(usize, Box<dyn FnOnce() + Send>);

struct Hook {
    call: Box<dyn Fn()>,
    spawn: Spawn,
}

thread_local! {
    static HOOK: OnceCell<Hook> = const { OnceCell::new() };
}

/// Makes each [`interruption_point`] of this thread call `hook`, unless it has one already. Its
/// [`abandonable`] work goes to `spawn`.
///
/// The hook may leave by [`resume_unwind`], which drops the work in progress and changes no result that
/// exists. To keep the last state of a solve, cancel it through its observer instead.
pub fn set_interruption_hook(hook: impl Fn() + 'static, spawn: Spawn) {
    HOOK.with(|own| drop(own.set(Hook { call: Box::new(hook), spawn })));
}

#[inline]
fn with_hook<T>(read: impl FnOnce(&Hook) -> T) -> Option<T> {
    // A thread that is ending has no hook left.
    HOOK.try_with(|own| own.get().map(read)).ok().flatten()
}

/// Whether work on this thread can be interrupted.
pub fn has_interruption_hook() -> bool {
    with_hook(|_| ()).is_some()
}

/// Long loops call this between blocks of work. It does nothing on a thread without a hook.
#[inline]
pub fn interruption_point() {
    with_hook(|hook| (hook.call)());
}

/// Runs long `work` that uses so many `threads` and has no interruption points.
///
/// On a thread with a hook, it runs elsewhere while this one calls the hook. If that leaves, the work
/// still runs to its end, and its result is dropped.
pub fn abandonable<T: Send + 'static>(
    threads: usize,
    work: impl FnOnce() -> T + Send + 'static,
) -> T {
    let Some(spawn) = with_hook(|hook| hook.spawn) else { return work() };
    let (sender, receiver) = channel();
    spawn(threads, Box::new(move || drop(sender.send(catch_unwind(AssertUnwindSafe(work))))));
    loop {
        match receiver.recv_timeout(INTERVAL) {
            Ok(outcome) => return outcome.unwrap_or_else(|cause| resume_unwind(cause)),
            Err(RecvTimeoutError::Timeout) => interruption_point(),
            Err(dropped) => resume_unwind(Box::new(dropped)),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::thread;

    use super::*;

    const SPAWN: Spawn = |_, job| drop(thread::spawn(job));

    #[test]
    fn work_leaves_only_a_thread_with_a_hook() {
        let stays = || abandonable(1, || thread::current().id()) == thread::current().id();
        let test = thread::spawn(move || {
            let before = stays();
            set_interruption_hook(|| (), SPAWN);
            (before, stays())
        });
        assert_eq!(test.join().unwrap(), (true, false));
    }

    #[test]
    fn a_hook_can_leave_work_that_has_not_ended() {
        let (release, wait) = channel();
        let test = thread::spawn(move || {
            set_interruption_hook(|| resume_unwind(Box::new("stopped")), SPAWN);
            abandonable(1, move || wait.recv())
        });
        assert_eq!(test.join().unwrap_err().downcast_ref(), Some(&"stopped"));
        assert_eq!(release.send(()), Ok(()));
    }
}
