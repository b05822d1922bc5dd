//! Polynomials, which one Gauss-Legendre rule integrates with no error but rounding.

use super::{Closed, Input, Univariate, gauss};
use crate::Result;
use crate::number::{Op, Rounded};
use crate::work::Work;

/// The integral of `f` from 0 to 1, if by its form it is a polynomial of low degree.
pub fn integrate_polynomial<T: Rounded>(f: &Univariate<T>, work: &Work) -> Result<Option<T>> {
    let Some((degree, mut f)) = degree(f).and_then(|degree| Some((degree, Closed::new(f)?))) else {
        return Ok(None);
    };
    let points = gauss::kept(degree as usize / 2 + 1);
    work.spend(points as u64 * f.value_cost())?;
    Ok(Some(gauss::sum(&mut f, [T::float(0.0), T::float(1.0)], points)).filter(T::is_known))
}

fn degree<T: Rounded>(f: &Univariate<T>) -> Option<u64> {
    let of_input = |input: &Input<T>| match input {
        Input::Constant(_) => Some(0),
        Input::Variable => Some(1),
        Input::Nested(_) => None,
    };
    let mut degrees: Vec<u64> = f.inputs.iter().map(of_input).collect::<Option<_>>()?;
    for &(op, [x, y, _]) in &f.tape.steps {
        let degree = match (op, f.inputs.get(y)) {
            (Op::Neg | Op::Add | Op::Sub, _) => degrees[x].max(degrees[y]),
            (Op::Mul, _) => degrees[x] + degrees[y],
            (Op::Div, Some(Input::Constant(_))) => degrees[x],
            (Op::Pow, Some(Input::Constant(power))) => {
                degrees[x].checked_mul(power.to_integer()?.try_into().ok()?)?
            }
            _ => return None,
        };
        degrees.push(Some(degree).filter(|&degree| degree < 2 * gauss::most_points::<T>() as u64)?);
    }
    Some(degrees[f.tape.outputs[0]])
}
