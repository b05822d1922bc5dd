//! The bound for counts of bounded size, from the masses of the total at the largest size.
//!
//! A smaller subject is a largest one with some observations hidden, so its masses follow by
//! thinning. The equation for the score at the largest size K then has a condition number of at
//! most 1 / P(N = K), whatever the prior.

use super::bound::average_variances;
use super::linear::{Fetch, dot, rounding, solve_one, total, unit, whole};
use super::setting::Experiment;
use super::span::Span;
use super::table::{beyond, column, masses};
use super::variance::Quadratic;
use crate::Result;
use crate::lang::{Expr, Var};
use crate::model::Family;
use crate::number::{Op, Real};
use crate::work::Work;

/// One size. Its lists run over the totals 0, 1, 2, …
pub struct SizeRow<T> {
    /// The chance of this size, given that the size is positive.
    pub share: T,
    /// The factor of the mass of a total that does not depend on `a`.
    pub ways: Vec<T>,
    /// The same for the observations that this size has beyond the one below.
    pub step: Vec<T>,
    /// The mass of a total divided by its `ways`, on the event that the total at the largest size
    /// is in the table.
    pub reduced: Vec<T>,
    /// `Ybar - mu`.
    pub deviation: Vec<T>,
    /// The variance of `Ybar`.
    variance: T,
    /// The `ways` of the observations that the largest size has beyond this one.
    hidden: Vec<T>,
}

/// The sizes in increasing order.
///
/// A *change* is a perturbation of the `reduced` masses at the largest size.
pub struct ThinningTable<'a, T> {
    pub rows: Vec<SizeRow<T>>,
    pub work: &'a Work,
    /// The chance of a positive size.
    seen: T,
    /// Whether the table holds every total.
    is_whole: bool,
}

impl<'a, T: Fetch> ThinningTable<'a, T> {
    /// Tabulates the totals at the largest size, and thins them to every smaller one.
    pub fn new(setting: &Experiment<'a>) -> Result<Self> {
        let (family, largest) = (setting.model.family(), setting.largest());
        let mean: T = setting.value(&Expr::from(Var::A).expect())?;
        let (shares, variances) = (setting.shares::<T>()?, average_variances::<T>(setting)?);
        let masses: Vec<T> = masses(setting, mean.to_f64(), variances[shares.len() - 1].to_f64())?;
        let curvature: T = setting.value(&Quadratic::about(family, 0.into())?.curvature)?;
        let ways = |n: usize| {
            let last = if *family == Family::Bernoulli { n } else { masses.len() - 1 };
            let mut ways: Vec<T> = vec![whole(1)];
            for y in 0..last {
                let factor = curvature.mul(&whole(y)).add(&whole(n)).div(&whole(y + 1));
                ways.push(ways[y].mul(&factor));
            }
            ways
        };
        let seen = total(shares.iter().cloned());
        let below = [0].iter().chain(&setting.sizes);
        let row = |((&n, &below), (share, variance)): ((&usize, &usize), (T, T))| {
            let (ways, step, hidden) = (ways(n), ways(n - below), ways(largest - n));
            let deviation = |y| whole::<T>(y).div(&whole(n)).sub(&mean);
            let (share, deviation) = (share.div(&seen), (0..ways.len()).map(deviation).collect());
            SizeRow { share, ways, step, reduced: Vec::new(), deviation, variance, hidden }
        };
        let rows = setting.sizes.iter().zip(below).zip(shares.into_iter().zip(variances));
        let (rows, work) = (rows.map(row).collect(), &setting.engine.work);
        let mut table = Self { rows, work, seen, is_whole: *family == Family::Bernoulli };
        let reduced = table.thin(quotients(&masses, &table.top().ways))?;
        table.rows.iter_mut().zip(reduced).for_each(|(row, reduced)| row.reduced = reduced);
        Ok(table)
    }

    /// The largest size.
    pub fn top(&self) -> &SizeRow<T> {
        &self.rows[self.rows.len() - 1]
    }

    /// What a change at the largest size is at every size.
    fn thin(&self, change: Vec<T>) -> Result<Vec<Vec<T>>> {
        let mut changes = vec![change];
        for pair in self.rows.windows(2).rev() {
            let (above, step) = (&changes[changes.len() - 1], &pair[1].step);
            self.charge(above, step)?;
            changes.push((0..pair[0].ways.len()).map(|y| dot(step, &above[y..])).collect());
        }
        changes.reverse();
        Ok(changes)
    }

    /// The mean over sizes of `values`, given the total at the largest size, times that total's
    /// `ways`. Values that are not listed are 0.
    fn lift(&self, values: &[Vec<T>]) -> Result<Vec<T>> {
        let mut below: Vec<T> = Vec::new();
        for (row, values) in self.rows.iter().zip(values) {
            self.charge(&below, &row.step)?;
            let at = |z: usize| {
                let from = (z + 1).saturating_sub(row.step.len());
                let lifted = (from..below.len().min(z + 1)).map(|y| below[y].mul(&row.step[z - y]));
                let own = values.get(z).map(|value| value.mul(&row.ways[z]).mul(&row.share));
                total(lifted.chain(own))
            };
            below = (0..row.ways.len()).map(at).collect();
        }
        Ok(below)
    }

    fn charge(&self, list: &[T], step: &[T]) -> Result<()> {
        let cost = list.iter().map(T::cost).max().unwrap_or(0);
        self.work.spend((list.len() * step.len().min(list.len())) as u64 * cost)
    }

    /// The slope of `mu` along each coordinate of a change.
    fn slopes(&self) -> Vec<T> {
        products(&self.top().ways, &self.top().deviation)
    }

    /// The least favourable change, by elimination: exact in fractions, and otherwise approximate.
    pub fn eliminate(&self) -> Result<Vec<T>> {
        let order = self.top().ways.len();
        // Refuses at once what would run out of work part way.
        self.work.require((order.pow(3) as u64).saturating_mul(self.seen.cost()))?;
        let column = |k| self.lift(&self.information(&unit(order, k))?.0);
        let information = (0..order).map(column).collect::<Result<_>>()?;
        solve_one(information, self.slopes(), &rounding(self.work))
    }

    /// The bound itself, in exact arithmetic on a whole table.
    pub fn least_variance(&self) -> Result<T> {
        Ok(dot(&self.slopes(), &self.eliminate()?).div(&self.seen))
    }

    /// The score of a change at every size and total, and the mean of its square.
    fn information(&self, change: &[T]) -> Result<(Vec<Vec<T>>, T)> {
        let changes = self.thin(change.to_vec())?;
        let scores: Vec<Vec<T>> =
            changes.iter().zip(&self.rows).map(|(x, row)| quotients(x, &row.reduced)).collect();
        let parts = self.rows.iter().zip(changes.iter().zip(&scores));
        let sum = total(parts.map(|(row, (x, s))| row.share.mul(&dot(&products(&row.ways, x), s))));
        Ok((scores, sum))
    }

    /// At least E[E[`tilt` | Y, N]²], for a function of `a` with mean 0: `a` is taken to be seen
    /// where the size is not listed or the total is beyond the table.
    pub fn most_information(&self, setting: &Experiment, tilt: &Expr) -> Result<T> {
        let (top, square) = (self.top(), tilt.pow(2));
        let means = (0..top.ways.len()).map(column(setting, tilt)?).collect::<Result<Vec<T>>>()?;
        let (_, within) = self.information(&quotients(&means, &top.ways))?;
        let whole: T = setting.value(&square.expect())?;
        let beyond: T = setting.value(&(square * beyond(setting, means.len())).expect())?;
        let unlisted: T = setting.value(&Expr::from(0).less(Var::N).expect())?;
        Ok(within.add(&beyond).mul(&self.seen).add(&unlisted.sub(&self.seen).mul(&whole)))
    }

    /// The two sides that `change` gives. They hold for any change, and meet at the best one.
    pub fn span(&self, change: &[T]) -> Result<Span> {
        let (scores, information) = self.information(change)?;
        let (top, beyond) = (self.top(), |x: T| if self.is_whole { whole(0) } else { most(&x) });
        let masses = products(&top.ways, &top.reduced);
        let squares = products(&top.deviation, &top.deviation);
        let rest = top.variance.sub(&dot(&masses, &squares));
        // Beyond the table the score is `Ybar - mu`, and is taken to be seen at every size.
        let lower = dot(&self.slopes(), change).mul(&whole(2)).sub(&information);
        let lower = if self.is_whole { lower } else { lower.add(&rest) };
        let upper =
            self.variance(&scores, beyond(whole::<T>(1).sub(&total(masses))), beyond(rest))?;
        Span::between(&lower.div(&self.seen), &upper.div(&self.seen))
    }

    /// At least the variance of an unbiased estimator: `Ybar`, corrected towards `scores` at the
    /// smaller sizes, and at the largest by whatever cancels those corrections on average.
    ///
    /// The totals beyond the table have at most the chance `tail`, and add at most `rest` to the
    /// variance of `Ybar`.
    fn variance(&self, scores: &[Vec<T>], tail: T, rest: T) -> Result<T> {
        let (top, mut corrections) = (self.top(), Vec::new());
        let (mut sum, mut leak) = (Vec::new(), whole::<T>(0));
        let gain = |row: &SizeRow<T>, correction: &[T]| -> Vec<T> {
            let gain = |(b, g): (&T, &T)| b.mul(&g.add(g).add(b));
            correction.iter().zip(&row.deviation).map(gain).collect()
        };
        let share_of = |row: &SizeRow<T>, gains: &[T]| {
            row.share.mul(&dot(&products(&row.ways, &row.reduced), gains).add(&row.variance))
        };
        for (row, scores) in self.rows.iter().zip(scores).take(self.rows.len() - 1) {
            let (kept, reach) = self.trusted(row, &tail);
            let correction = scores[..kept].iter().zip(&row.deviation);
            let correction: Vec<T> = correction.map(|(s, g)| s.sub(g).unary(Op::Near)).collect();
            let (gains, weight) = (gain(row, &correction), row.share.mul(&reach));
            sum.extend([share_of(row, &gains), weight.mul(&tail).mul(&largest(&gains))]);
            leak = leak.add(&weight.mul(&largest(&correction)).div(&top.share));
            corrections.push(correction);
        }
        corrections.push(Vec::new());
        let cancelling = quotients(&self.lift(&corrections)?, &top.ways);
        let cancelling: Vec<T> =
            cancelling.iter().map(|x| x.div(&top.share).unary(Op::Neg)).collect();
        let cross = tail.mul(&rest).unary(Op::Sqrt).mul(&whole(2));
        sum.push(share_of(top, &gain(top, &cancelling)));
        sum.push(top.share.mul(&leak).mul(&cross.add(&leak.mul(&tail))));
        Ok(total(sum))
    }

    /// How many of a row's totals the table describes well, and a bound on the chance that a
    /// subject beyond the table shows one of them.
    fn trusted(&self, row: &SizeRow<T>, tail: &T) -> (usize, T) {
        if self.is_whole {
            return (row.ways.len(), whole(0));
        }
        let last = row.ways.len() - 1;
        let (mut reach, mut trusted) = (whole::<T>(0), (0, whole(0)));
        for (y, (ways, reduced)) in row.ways.iter().zip(&row.reduced).enumerate() {
            reach = reach.add(&ways.mul(&row.hidden[last - y]).div(&self.top().ways[last]));
            if 10.0 * reach.mul(tail).to_f64() < ways.mul(reduced).to_f64() {
                trusted = (y + 1, reach.clone());
            }
        }
        trusted
    }
}

fn products<T: Real>(x: &[T], y: &[T]) -> Vec<T> {
    x.iter().zip(y).map(|(x, y)| x.mul(y)).collect()
}

fn quotients<T: Real>(x: &[T], y: &[T]) -> Vec<T> {
    x.iter().zip(y).map(|(x, y)| x.div(y)).collect()
}

/// A number, not negative, that is at least `x`.
fn most<T: Real>(x: &T) -> T {
    x.bounds().map_or_else(|| x.clone(), |(_, upper)| T::ratio(&upper.max(0.into())))
}

/// The largest magnitude in a list.
fn largest<T: Real>(list: &[T]) -> T {
    list.iter().fold(whole(0), |most: T, x| most.binary(Op::Max, &x.unary(Op::Abs)))
}
