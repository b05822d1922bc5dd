//! The expression language: from text to checked expressions.

mod attachment;
mod brackets;
mod build;
mod derive;
mod digest;
mod display;
mod expr;
mod names;
mod resolve;
mod syntax;
mod tape;
mod vars;

pub use derive::steps;
pub use digest::digest;
pub use expr::{Efficiency, Expr, Head};
pub use names::Names;
pub use resolve::{Frame, Resolver, Scope};
pub use syntax::{Form, Syntax, parse};
pub use tape::Tape;
pub use vars::{Var, Vars};
