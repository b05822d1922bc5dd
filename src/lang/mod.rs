//! The expression language: from text to checked expressions.

mod brackets;
mod build;
mod derive;
mod digest;
mod display;
mod expansion;
mod expr;
mod law;
mod linear;
mod names;
mod polynomial;
mod resolve;
mod root;
mod statistics;
mod step;
mod symbol;
mod syntax;
mod tape;
mod vars;

pub use brackets::in_order;
pub use digest::digest;
pub use expansion::{Expansion, LeafRule, Monomial, Poly};
pub use expr::{Efficiency, Expr, Head};
pub use law::{
    Any, Continuous, Counting, Law, Map, Moments, Powers, Range, compare, cumulants_from_moments,
    moments_from_cumulants, order, parts_of,
};
pub use linear::eliminate;
pub use names::{Names, PRELUDE, RESERVED, translation};
pub use polynomial::{Polynomial, PowerProduct};
pub use resolve::{Frame, Resolver, Scope, name_of};
pub use root::{Bound, Root};
pub use step::{
    Enumeration, FiniteSum, Function, Groups, Integral, Inverted, Lattice, LineIntegral, Moment,
    Ratio, Series, Site, Step, Strip, Summand,
};
pub use symbol::{Symbol, Symbols};
pub use syntax::{Form, Syntax, parse, parse_law};
pub use tape::Tape;
pub use vars::{Var, Vars, intern};
