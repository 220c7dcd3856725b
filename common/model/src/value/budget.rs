//! The limit on the time and memory of one evaluation. It counts work, not time, so every machine agrees.

use std::cell::Cell;

/// Why an evaluation failed, in words for the application's author.
pub(super) type Outcome<T> = Result<T, String>;

pub(super) const MAX_STEPS: usize = 5_000_000;
/// What it costs to store or copy one element of a list or map. Visiting one costs a single step.
pub(super) const ELEMENT: usize = 4;
/// What an entry of a map in a result costs besides. A map of one entry takes some hundreds of bytes.
pub(super) const ENTRY: usize = 8;
const BYTES_PER_STEP: usize = 8;

thread_local! {
    /// What is left of the [`with_allowance`] that is running. `None` once an evaluation has needed more.
    static ALLOWANCE: Cell<Option<usize>> = const { Cell::new(Some(usize::MAX)) };
}

/// Runs work that has no effect but its result, in less memory than the limit on expressions would let it take.
/// `None` if one evaluation, with the values that those before it gave, needed more than this many steps.
pub fn with_allowance<T>(steps: usize, work: impl FnOnce() -> T) -> Option<T> {
    struct Restore(Option<usize>);
    impl Drop for Restore {
        fn drop(&mut self) {
            ALLOWANCE.set(self.0);
        }
    }
    let _restore = Restore(ALLOWANCE.replace(Some(steps)));
    let result = work();
    ALLOWANCE.get().map(|_| result)
}

/// The steps that are left. Once they run out they stay out, so `||` cannot swallow the error.
pub(super) struct Budget(Cell<Option<usize>>);

impl Budget {
    pub fn new(steps: usize) -> Self {
        Self(Cell::new(Some(steps)))
    }

    /// Runs one evaluation, which gives its value and the steps that making that value took.
    pub fn run<T>(limit: usize, evaluate: impl FnOnce(&Self) -> Outcome<(T, usize)>) -> Outcome<(T, usize)> {
        let allowed = ALLOWANCE.get().unwrap_or(0);
        let budget = Self::new(limit.min(allowed));
        let result = evaluate(&budget);
        let has_overrun = budget.0.get().is_none() && allowed < limit;
        let kept = result.as_ref().map_or(0, |(_, steps)| *steps);
        ALLOWANCE.set(allowed.checked_sub(kept).filter(|_| !has_overrun));
        budget.spend(0).and(result)
    }

    pub fn left(&self) -> usize {
        self.0.get().unwrap_or(0)
    }

    pub fn spend(&self, steps: usize) -> Outcome<()> {
        self.0.set(self.0.get().and_then(|left| left.checked_sub(steps)));
        if self.0.get().is_some() { Ok(()) } else { Err(exhausted()) }
    }

    pub fn spend_bytes(&self, bytes: usize) -> Outcome<()> {
        self.spend(bytes / BYTES_PER_STEP)
    }
}

#[cold]
fn exhausted() -> String {
    format!("it needs more than the limit of {MAX_STEPS} steps: avoid loops inside loops, or use an action")
}
