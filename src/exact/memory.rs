//! What an engine remembers, alone and together with the other models of a run.
//!
//! No answer may depend on which model came first. So a shared result costs its work at every use,
//! and nothing is shared whose cost depends on what one engine happens to remember.

use super::Rigour;
use crate::Result;
use crate::lang::{Expr, digest};
use crate::model::Shared;
use crate::work::Work;
use foldhash::HashMap;
use std::cell::{Cell, RefCell};
use std::hash::Hash;

pub struct Memory {
    rigour: Rigour,
    shared: Shared,
    plans: RefCell<HashMap<u128, Expr>>,
    /// How often the engine's own memory has been used.
    own_uses: Cell<u64>,
}

impl Memory {
    pub fn new(rigour: Rigour, shared: &Shared) -> Self {
        Self { rigour, shared: shared.clone(), plans: RefCell::default(), own_uses: Cell::new(0) }
    }

    /// The result of `compute`, which `key` alone determines.
    pub fn share<V: Clone + Send + 'static>(
        &self,
        work: &Work,
        key: impl Hash,
        compute: impl FnOnce() -> Result<V>,
    ) -> Result<V> {
        let (key, before) = (digest(&(self.rigour, key)), work.left());
        if let Some((value, cost)) = self.shared.get(key).filter(|&(_, cost)| cost <= before) {
            return work.spend(cost).map(|()| value);
        }
        let own_uses = self.own_uses.get();
        let value = compute()?;
        if self.own_uses.get() == own_uses && !work.has_run_short() {
            self.shared.insert(key, value.clone(), before - work.left());
        }
        Ok(value)
    }

    /// The plan that `key` names, made once. It is kept here unless `plan` could share it.
    pub fn remember(
        &self,
        work: &Work,
        key: impl Hash,
        plan: impl FnOnce() -> Result<Expr>,
    ) -> Result<Expr> {
        let (key, own_uses) = (digest(&key), self.own_uses.get());
        if let Some(known) = self.plans.borrow().get(&key) {
            self.use_own();
            return Ok(known.clone());
        }
        let plan = plan()?;
        if self.own_uses.get() != own_uses || work.has_run_short() {
            self.plans.borrow_mut().insert(key, plan.clone());
        }
        Ok(plan)
    }

    /// Notes a use of this engine's own memory, which keeps what is being worked out from being shared.
    pub fn use_own(&self) {
        self.own_uses.set(self.own_uses.get() + 1);
    }
}
