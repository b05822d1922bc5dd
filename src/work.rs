//! The work limit of an exact route.

use crate::task::checkpoint;
use crate::{Error, Result};
use std::cell::Cell;

/// A budget of steps, each about one double-precision ball operation (some 5 ns).
///
/// Steps are counted, never timed, so that an answer does not depend on the machine.
#[derive(Debug)]
pub struct Work {
    left: Cell<u64>,
    has_run_short: Cell<bool>,
}

impl Work {
    pub fn new(steps: u64) -> Self {
        Self { left: Cell::new(steps), has_run_short: Cell::new(false) }
    }

    pub fn refill(&self, steps: u64) {
        self.left.set(steps);
    }

    /// Runs `job` with at most `steps` of the budget.
    pub fn within<R>(&self, steps: u64, job: impl FnOnce() -> R) -> R {
        let held_back = self.left().saturating_sub(steps);
        self.left.set(self.left() - held_back);
        let result = job();
        self.left.set(self.left().saturating_add(held_back));
        result
    }

    pub fn left(&self) -> u64 {
        self.left.get()
    }

    /// Whether a request has ever been refused, so that some result may be needlessly wide.
    pub fn has_run_short(&self) -> bool {
        self.has_run_short.get()
    }

    /// Refuses if fewer than `steps` are left, and takes nothing.
    pub fn require(&self, steps: u64) -> Result<()> {
        checkpoint();
        if steps > self.left() {
            return Err(Error::out_of_reach("it needs more than the work limit"));
        }
        Ok(())
    }

    /// Takes `steps` from the budget. A request that is too large takes nothing.
    pub fn spend(&self, steps: u64) -> Result<()> {
        self.require(steps).inspect_err(|_| self.has_run_short.set(true))?;
        self.left.set(self.left() - steps);
        Ok(())
    }
}
