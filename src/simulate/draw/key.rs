//! What a run's streams are derived from: the seed and the model, as canonical bytes.
//!
//! The bytes name each law and give each parameter's value at a fixed subject, to single precision.
//! So they depend on neither the spelling of the model nor the way in which it is stored. Two models
//! with the same bytes merely share their streams.

use crate::lang::{Continuous, Counting, Expr, Head, Law};
use crate::model::Model;
use xxhash_rust::xxh3::xxh3_128;

pub fn key(seed: u64, model: &Model) -> u128 {
    let mut bytes = [seed.to_le_bytes(), model.m.to_le_bytes()].concat();
    for variable in &model.variables {
        variable.law.leaves().into_iter().for_each(|leaf| bytes.extend(name(leaf).bytes()));
        let parameters = variable.law.parameters();
        let listed =
            parameters.iter().chain(&variable.copies).chain(model.design.values(variable.var));
        listed.for_each(|e| bytes.extend(value(e)));
        bytes.push(b';');
    }
    if !model.design.columns.is_empty() {
        model.design.strata.iter().for_each(|stratum| bytes.extend(stratum.subjects.to_le_bytes()));
    }
    bytes.extend(value(&model.given));
    xxh3_128(&bytes)
}

/// The value where the variable at place i is 1 / (i + 3), and anything else that varies is 1/2.
fn value(e: &Expr) -> [u8; 4] {
    let x: f64 = e.evaluate(|leaf| match leaf.head() {
        Head::Var(var) if let Some(place) = var.place() => 1.0 / (place + 3) as f64,
        _ => 0.5,
    });
    if x.is_nan() { [0xff; 4] } else { (x as f32 + 0.0).to_le_bytes() }
}

fn name(law: &Law) -> &'static str {
    match law {
        Law::Continuous(Continuous::Uniform { .. }) => "uniform",
        Law::Continuous(Continuous::Beta { .. }) => "beta",
        Law::Continuous(Continuous::Gamma { .. }) => "gamma",
        Law::Continuous(Continuous::InverseGamma { .. }) => "inverse_gamma",
        Law::Continuous(Continuous::Normal { .. }) => "normal",
        Law::Continuous(Continuous::Lognormal { .. }) => "lognormal",
        Law::Continuous(Continuous::Student { .. }) => "t",
        Law::Continuous(Continuous::Logistic { .. }) => "logistic",
        Law::Continuous(Continuous::Laplace { .. }) => "laplace",
        Law::Continuous(Continuous::Weibull { .. }) => "weibull",
        Law::Continuous(Continuous::Typed { .. }) => "density",
        Law::Counting(Counting::Uniform { .. }) => "uniform_int",
        Law::Counting(Counting::Poisson { .. }) => "poisson",
        Law::Counting(Counting::Binomial { .. }) => "binomial",
        Law::Counting(Counting::NegBinomial { .. }) => "negbinomial",
        Law::Counting(Counting::Hypergeometric { .. }) => "hypergeometric",
        Law::Counting(Counting::Typed { .. }) => "mass",
        Law::Point(_) => "point",
        _ => "",
    }
}
