//! Long sums of smooth terms from a few of them, by extrapolation over strides.
//!
//! The trapezoid sum with stride h is, by the Euler-Maclaurin formula, a series in h². The sum
//! itself is its value at h = 1, which Neville's scheme finds as in Romberg's method. The error is
//! estimated, not proved: it is four times the change that the finest stride makes.

use crate::Result;
use crate::number::{Ball, Op, Real, Rounded};

/// The most intervals into which one block is cut.
pub const FINEST: i64 = 64;

/// The sums of a term and of its envelope over `length` whole numbers from `start`.
///
/// `length` is a power of 2. `at` gives both at one number, and `total` is the envelope's whole sum.
/// No more than `bits` of either sum are needed.
pub fn sum<T: Rounded>(
    at: &mut dyn FnMut(i64) -> Result<[T; 2]>,
    start: i64,
    length: i64,
    total: &Ball,
    bits: u32,
) -> Result<[T; 2]> {
    let add = |x: [T; 2], y: [T; 2]| [x[0].add(&y[0]), x[1].add(&y[1])];
    if length <= FINEST {
        return (start + 1..start + length).try_fold(at(start)?, |sum, n| Ok(add(sum, at(n)?)));
    }
    let samples =
        (0..=FINEST).map(|k| at(start + k * (length / FINEST))).collect::<Result<Vec<_>>>()?;
    let envelopes = || samples.iter().map(|[_, envelope]| envelope.to_ball());
    let rises: Vec<bool> =
        envelopes().zip(envelopes().skip(1)).map(|(x, y)| y.exceeds(&x)).collect();
    // Only where the envelope has no peak between the samples do they show all that it has.
    let has_peak = rises.windows(2).any(|pair| pair[0] && !pair[1]);
    let share =
        (envelopes().sum::<Ball>() * Ball::float((length / FINEST) as f64) / *total).upper();
    let precision = i64::from(bits.min(T::precision()));
    let settled = [0, 1].map(|column| {
        let (value, change) = extrapolate(
            &samples.iter().map(|pair| pair[column].clone()).collect::<Vec<_>>(),
            length,
        );
        let size = samples.iter().map(|pair| pair[column].to_ball().upper()).sum::<Ball>()
            * Ball::float((length / FINEST) as f64);
        // The change is lost in rounding, or else it is in a block where the envelope is negligible.
        let is_resolved = !change.exceeds(&(size.scale2(6 - precision) + value.radius()));
        let is_slight = !has_peak && !(change * share).exceeds(&size.scale2(-precision));
        (is_resolved || is_slight || !value.is_known()).then(|| value.widen(&change.scale2(2)))
    });
    match settled {
        [Some(term), Some(envelope)] => Ok([term, envelope]),
        _ => Ok(add(
            sum(at, start, length / 2, total, bits)?,
            sum(at, start + length / 2, length / 2, total, bits)?,
        )),
    }
}

/// The sum over a block, without its last number, and how much the finest stride changed it.
fn extrapolate<T: Rounded>(samples: &[T], length: i64) -> (T, Ball) {
    let (first, last, half) = (&samples[0], &samples[FINEST as usize], T::float(0.5));
    let ends = first.add(last).mul(&half);
    let square = |level: usize| T::float((length >> level) as f64).binary(Op::Pow, &T::float(2.0));
    let (mut row, mut change): (Vec<T>, _) = (Vec::new(), Ball::UNKNOWN);
    for level in 0..=FINEST.ilog2() as usize {
        let inner = samples[..FINEST as usize].iter().step_by(FINEST as usize >> level).skip(1);
        let mut next = vec![
            inner.fold(ends.clone(), |sum, x| sum.add(x)).mul(&T::float((length >> level) as f64)),
        ];
        for (order, coarser) in row.iter().enumerate() {
            let reach = square(level)
                .sub(&T::float(1.0))
                .div(&square(level - order - 1).sub(&square(level)));
            next.push(next[order].add(&next[order].sub(coarser).mul(&reach)));
        }
        change =
            row.last().map_or(change, |before| next[level].sub(before).to_ball().mid().upper());
        row = next;
    }
    (row[row.len() - 1].add(&first.sub(last).mul(&half)), change)
}
