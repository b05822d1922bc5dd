//! What an engine remembers, alone and together with the other models of a run.
//!
//! No answer may depend on which model came first. So a shared result costs its work at every use,
//! and nothing is shared whose cost depends on what one engine happens to remember.

use super::Exact;
use crate::Result;
use crate::lang::{Expr, Vars, digest};
use std::hash::Hash;

/// What planning has worked out.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Task {
    Lower,
    Defined,
    Marginal(Vars),
    Prior,
    Column,
}

impl Exact<'_> {
    /// The result of `compute`, which `key` alone determines.
    pub(super) fn share<V: Clone + Send + 'static>(
        &self,
        key: impl Hash,
        compute: impl FnOnce() -> Result<V>,
    ) -> Result<V> {
        let (key, before) = (digest(&(self.rigour, key)), self.work.left());
        if let Some((value, work)) = self.model.shared.get(key).filter(|&(_, work)| work <= before)
        {
            return self.work.spend(work).map(|()| value);
        }
        let own_uses = self.own_uses.get();
        let value = compute()?;
        if self.own_uses.get() == own_uses && !self.work.has_run_short() {
            self.model.shared.insert(key, value.clone(), before - self.work.left());
        }
        Ok(value)
    }

    /// [`Self::share`] for a plan about one subject, which is the same for every m.
    pub(super) fn share_plan<V: Clone + Send + 'static>(
        &self,
        task: Task,
        lowered: &Expr,
        plan: impl FnOnce() -> Result<V>,
    ) -> Result<V> {
        let m = lowered.has(Vars::SAMPLE).then_some(self.model.m);
        self.share((self.subject, m, task, lowered.digest()), plan)
    }

    /// The plan for `task`, made once.
    pub(super) fn remember(
        &self,
        task: Task,
        e: &Expr,
        plan: impl FnOnce() -> Result<Expr>,
    ) -> Result<Expr> {
        let (key, own_uses) = ((task, e.clone()), self.own_uses.get());
        if let Some(known) = self.plans.borrow().get(&key) {
            self.use_own_memory();
            return Ok(known.clone());
        }
        let plan = || self.work.spend(1000).and_then(|()| plan());
        let plan = match task {
            Task::Lower | Task::Defined => {
                self.use_own_memory();
                plan()
            }
            _ => self.share_plan(task, e, plan),
        }?;
        if self.own_uses.get() != own_uses || self.work.has_run_short() {
            self.plans.borrow_mut().insert(key, plan.clone());
        }
        Ok(plan)
    }

    /// Notes a use of this engine's own memory, which keeps what is being worked out from being shared.
    pub(super) fn use_own_memory(&self) {
        self.own_uses.set(self.own_uses.get() + 1);
    }
}
