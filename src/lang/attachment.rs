//! Data of any type, as a leaf of an expression.

use super::{Expr, Head, digest};
use std::any::Any;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

/// Equality and hash go by the digest of the data.
#[derive(Clone, Debug)]
pub struct Attachment {
    digest: u128,
    data: Arc<dyn Any + Send + Sync>,
}

impl Expr {
    pub fn attach(data: impl Hash + Any + Send + Sync) -> Self {
        Self::new(Head::Attachment(Attachment { digest: digest(&data), data: Arc::new(data) }), [])
    }

    /// The data, if this is an attachment of that type.
    pub fn attachment<T: Any>(&self) -> Option<&T> {
        let Head::Attachment(attachment) = self.head() else { return None };
        attachment.data.downcast_ref()
    }
}

impl PartialEq for Attachment {
    fn eq(&self, other: &Self) -> bool {
        self.digest == other.digest
    }
}

impl Eq for Attachment {}

impl Hash for Attachment {
    fn hash<H: Hasher>(&self, state: &mut H) {
        state.write_u128(self.digest);
    }
}
