//! Gauss-Legendre rules with proved nodes and weights, and the bound on their error.

use super::Closed;
use crate::number::{Ball, Disc, Rounded};
use dashu_base::{BitTest, UnsignedAbs};
use dashu_int::{IBig, UBig};
use dashu_ratio::RBig;
use foldhash::HashMap;
use std::any::{Any, TypeId};
use std::cell::RefCell;
use std::rc::Rc;

/// The positive nodes of a rule on [−1, 1] with an even number of them, and their weights.
pub type GaussRule<T> = Vec<(T, T)>;

/// The log of a bound on the error of the `n`-point rule on a panel of width 1, whose `disc` is
/// `stretch` times as wide.
///
/// The disc holds the Bernstein ellipse with ρ = s + √(s² − 1), so on [−1, 1] the error is at most
/// 64M / (15(ρ² − 1)ρ²ⁿ⁻²): Trefethen, Approximation Theory and Approximation Practice, 19.3,
/// where the rule has n + 1 ≥ 2 points.
pub fn log_error(disc: &Disc, stretch: f64, n: usize) -> f64 {
    let rho = stretch + (stretch * stretch - 1.0).sqrt();
    // 2.14 is half of 64/15, rounded up: the panel is half as wide as [−1, 1].
    let log = libm::log(2.14 / (rho * rho - 1.0)) - (2 * n - 2) as f64 * libm::log(rho);
    // A leak adds a second error. Twice the larger bounds their sum, and 0.7 exceeds log 2.
    let log = if disc.leak > 0.0 { log.max(libm::log(4.01 * disc.leak)) + 0.7 } else { log };
    (disc.log_most + log).next_up()
}

/// The fewest points, among the sizes that are kept, at which [`log_error`] is at most `target`.
pub fn points<T: Rounded>(disc: &Disc, stretch: f64, target: f64) -> Option<usize> {
    let [two, three] = [2, 3].map(|n| log_error(&Disc { leak: 0.0, ..*disc }, stretch, n));
    let needed = 2.0 + ((two + 0.7 - target) / (two - three)).max(0.0);
    let most = most_points::<T>();
    let n = kept((libm::ceil(needed) as usize).min(most + 1));
    (n <= most && log_error(disc, stretch, n) <= target).then_some(n)
}

/// The size past which two panels do better than one.
pub fn most_points<T: Rounded>() -> usize {
    (T::precision() as usize * 5 / 8).min(256)
}

/// The least size of at least `n` among the rules that are kept.
pub fn kept(n: usize) -> usize {
    n.next_multiple_of((n.next_power_of_two() / 8).max(2))
}

/// The `n`-point sum from `lo` to `hi`. Its radius holds rounding, but not the error of the rule.
pub fn sum<T: Rounded>(f: &mut Closed<T>, [lo, hi]: [T; 2], n: usize) -> T {
    let half = T::float(0.5);
    let (centre, radius) = (lo.add(&hi).mul(&half), hi.sub(&lo).mul(&half));
    let mut sum = T::float(0.0);
    for (node, weight) in rule::<T>(n).iter() {
        let offset = radius.mul(node);
        let left = f.value(centre.sub(&offset)).clone();
        sum = sum.add(&left.add(f.value(centre.add(&offset))).mul(weight));
    }
    sum.mul(&radius)
}

/// The rule with `n` points, for even `n`, computed once for each thread.
pub fn rule<T: Rounded>(n: usize) -> Rc<GaussRule<T>> {
    type Rules = HashMap<(TypeId, u32, usize), Rc<dyn Any>>;
    thread_local! {
        static RULES: RefCell<Rules> = RefCell::default();
    }
    RULES.with_borrow_mut(|rules| {
        let compute = || Rc::new((0..n / 2).map(|i| node::<T>(n, i)).collect::<GaussRule<T>>());
        let kept = rules.entry((TypeId::of::<T>(), T::precision(), n)).or_insert_with(|| compute());
        kept.clone().downcast().unwrap_or_else(|_| compute())
    })
}

/// Pₙ(x) and Pₙ₋₁(x) in fixed point, each within 3ⁿ units for |x| ≤ 1.
fn legendre(n: usize, x: &IBig, bits: usize) -> (IBig, IBig) {
    (1..n).fold((x.clone(), IBig::ONE << bits), |(last, before), k| {
        ((((x * &last) >> bits) * (2 * k + 1) - before * k) / (k + 1), last)
    })
}

/// The node that is `i`th from the right, and its weight 2(1 − x²)/(nPₙ₋₁(x))², by Newton's method.
///
/// A polynomial has a root within n|P/P′| of any point, and |P′| ≥ 1 here, so |P| ≤ ε puts a root
/// within δ = nε. It is the right one, since the roots' angles lie one each in the disjoint ranges
/// (i + ½, i + 1)·π/(n + ½) (Bruns's inequality). By Markov's inequality,
/// moving by δ changes the weight by a fraction below 8n³δ.
fn node<T: Rounded>(n: usize, i: usize) -> (T, T) {
    let sure = T::precision() as usize + 56;
    let bits = sure + 2 * n + 8;
    let (spacing, size) = (std::f64::consts::PI / (n as f64 + 0.5), n as f64);
    let guess =
        (1.0 - (size - 1.0) / (8.0 * size * size * size)) * libm::cos((i as f64 + 0.75) * spacing);
    let mut x = IBig::from((guess * 2f64.powi(60)) as i64) << (bits - 60);
    for _ in 0..40 {
        let (value, before) = legendre(n, &x, bits);
        let gap = (IBig::ONE << bits) - ((&x * &x) >> bits);
        let slope = (&before - ((&x * &value) >> bits)) * n;
        if (&value).unsigned_abs().bit_len() >= bits - sure {
            x -= value * gap / slope;
            continue;
        }
        let node = T::ratio(&RBig::from_parts(x, UBig::ONE << bits));
        let weight = T::ratio(&RBig::from_parts(gap << (bits + 1), (before * n).sqr()));
        let place = libm::acos(node.to_f64()) / spacing - i as f64;
        if slope.unsigned_abs().bit_len() > bits && (0.6..0.9).contains(&place) {
            let error = Ball::new(8.0 * size.powi(4), 0.0).scale2(-(sure as i64));
            return (node.widen(&error), weight.widen(&(error * weight.to_ball())));
        }
        break;
    }
    (T::from_ball(&Ball::UNKNOWN), T::from_ball(&Ball::UNKNOWN))
}
