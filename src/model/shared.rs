//! Plans and integrals, shared by the models of one run, whose grid repeats their parts.

use foldhash::HashMap;
use std::any::Any;
use std::sync::{Arc, Mutex};

const MOST_KEPT: usize = 1 << 16;

/// A result, and the work that it took.
type Costed = (Box<dyn Any + Send>, u64);

/// Results, each by the digest of all that determines it.
#[derive(Clone, Debug, Default)]
pub struct Shared(Arc<Mutex<HashMap<u128, Costed>>>);

impl Shared {
    pub fn get<V: Clone + 'static>(&self, key: u128) -> Option<(V, u64)> {
        let kept = self.0.lock().ok()?;
        let (value, work) = kept.get(&key)?;
        Some((value.downcast_ref::<V>()?.clone(), *work))
    }

    pub fn insert<V: Send + 'static>(&self, key: u128, value: V, work: u64) {
        if let Ok(mut kept) = self.0.lock() {
            if kept.len() == MOST_KEPT {
                kept.clear();
            }
            kept.insert(key, (Box::new(value), work));
        }
    }
}
