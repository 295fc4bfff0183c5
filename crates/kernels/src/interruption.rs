//! A way for the owner of a thread to stop long work on it.

use std::cell::OnceCell;

thread_local! {
    static HOOK: OnceCell<Box<dyn Fn()>> = const { OnceCell::new() };
}

/// Makes each [`interruption_point`] of this thread call `hook`, unless the thread has a hook already.
///
/// The hook may leave by [`std::panic::resume_unwind`], which drops the work in progress and changes no
/// result that exists. To keep the last state of a solve, cancel it through its observer instead.
pub fn set_interruption_hook(hook: impl Fn() + 'static) {
    HOOK.with(|slot| drop(slot.set(Box::new(hook))));
}

/// Long loops call this between blocks of work. It does nothing on a thread without a hook.
#[inline]
pub fn interruption_point() {
    // The access fails on a thread that is ending, which has no hook left.
    let _ = HOOK.try_with(|slot| slot.get().map(|hook| hook()));
}
