//! The arithmetics in which expressions are evaluated.

mod ball;
mod big_ball;
mod decimal;
mod double_double;
mod float;
mod gamma;
mod incomplete;
mod interval;
mod laws;
mod normal;
mod op;
mod power;
mod quantile;
mod rational;
mod real;
mod rules;
mod tail_bound;
mod taylor_model;
mod truth;

pub use ball::Ball;
pub use big_ball::BigBall;
pub use decimal::decimal;
pub use double_double::DoubleDouble;
pub use float::apply_f64;
pub use interval::Interval;
pub use laws::density;
pub use op::Op;
pub use rational::{Rational, common_denominator};
pub use real::{Algebra, Real, Rounded};
pub use tail_bound::{Course, Envelope, TailBound};
pub use taylor_model::{Disc, TaylorModel};
pub use truth::Truth;

#[cfg(test)]
mod tests;
