//! The natural size of a quantity that may cancel to 0.

use crate::lang::{Expr, Head};
use crate::number::Op;
use foldhash::HashMap;

/// The square of the size that `e` would have if nothing in it cancelled.
///
/// A sum has the size of its terms, an expectation the root mean square of what it averages, a
/// covariance the product of two standard deviations, and a limit its asymptotic one.
pub fn natural_square(e: &Expr) -> Expr {
    Squares { known: HashMap::default(), is_for_rounding: false }.of(e)
}

/// The square of the size to which the rounding error of a simulated `e` is proportional.
///
/// It is the natural size, but for a covariance. That is summed about the means, so an error δ in
/// each x moves it by at most δ SD[y], however large the mean of y.
pub fn rounding_square(e: &Expr) -> Expr {
    Squares { known: HashMap::default(), is_for_rounding: true }.of(e)
}

struct Squares {
    known: HashMap<Expr, Expr>,
    is_for_rounding: bool,
}

impl Squares {
    fn of(&mut self, e: &Expr) -> Expr {
        if let Some(known) = self.known.get(e) {
            return known.clone();
        }
        let acov = |x: &Expr| Expr::new(Head::ACov, [x.clone(), x.clone()]);
        let square = match (e.head(), e.args()) {
            (Head::Op(Op::Add | Op::Sub | Op::Min | Op::Max), [x, y]) => self.of(x) + self.of(y),
            (Head::Op(Op::Neg | Op::Abs), [x]) => self.of(x),
            (Head::Op(Op::Mul), [x, y]) => self.of(x) * self.of(y),
            (Head::Op(Op::Div), [x, y]) => self.of(x) / y.pow(2),
            (Head::Op(Op::Sqrt), [x]) => self.of(x).sqrt(),
            (Head::Op(Op::Pow), [x, k]) if k.as_integer() > Some(0) => self.of(x).pow(k),
            (Head::Op(Op::Log | Op::Log1p | Op::Lgamma | Op::Qnorm), _) => e.pow(2) + 1,
            (Head::Op(Op::If), [c, x, y]) => c.if_else(self.of(x), self.of(y)),
            (Head::Expect, [x]) => self.of(x).expect(),
            (Head::Given, [x, event, keys @ ..]) => self.of(x).given(event, keys),
            (Head::Cov, [x, y]) if self.is_for_rounding => {
                self.of(x).expect() * y.cov(y) + self.of(y).expect() * x.cov(x)
            }
            (Head::Cov, [x, y]) if x == y => self.of(x).expect().pow(2),
            (Head::Cov, [x, y]) => x.cov(x) * y.cov(y),
            (Head::Limit, [x]) => e.pow(2) + acov(x),
            (Head::ACov, [x, y]) if x == y => {
                Expr::add_all(x.terms().iter().map(|(_, term)| acov(term))).pow(2)
            }
            (Head::ACov, [x, y]) => acov(x) * acov(y),
            _ => e.pow(2),
        };
        self.known.insert(e.clone(), square.clone());
        square
    }
}
