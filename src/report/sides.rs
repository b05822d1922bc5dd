//! The plot of a claim: its formula against the truth, with the counterexample ringed.

use super::values::point;
use super::{Axis, Cell, Mark, Plot, Row, Table};
use crate::{Estimate, Judgement};

/// Sides that differ by less than this share of a plot's height get a plot of their difference.
const CLOSE: f64 = 0.05;

/// The two sides at each place on an axis, and at the counterexample.
struct Sides {
    axis: Axis,
    /// What follows a plot's title, such as ` by p, at q = 1`.
    by: String,
    points: Vec<(f64, [Estimate; 2])>,
    ring: Option<(f64, [Estimate; 2])>,
}

/// Both sides along a searched name, or else a listed one, or else model by model. What is not on
/// the axis is as in the counterexample, or in the first model. An almost-sure claim has no plot.
pub fn plots(judgement: &Judgement) -> Option<Vec<Plot>> {
    let (cells, sides): (Vec<_>, Vec<_>) = (judgement.cases.iter())
        .filter_map(|case| Some((&case.cell, case.readings.first()?.sides.as_ref()?)))
        .unzip();
    let refuting = judgement.counterexample.as_ref();
    let cell = refuting.map_or(*cells.first()?, |c| &c.cell);
    let (texts, home) = (judgement.sides(cell)?, Row::of_cell(cell));
    let models: Table = cells.iter().map(|cell| Row::of_cell(cell)).collect();
    let is_free = |name: &&String| {
        judgement.claim.ranges().any(|(searched, _)| searched == *name)
            || models.rows.iter().any(|row| row.get(name) != home.get(name))
    };
    let mut free: Vec<&String> = models.columns.iter().filter(is_free).collect();
    let listed = |name: &&String| {
        let is_alike = |row: &Row| free.iter().all(|x| x == name || row.get(x) == home.get(x));
        let line = models.rows.iter().zip(&sides).filter(|(row, _)| is_alike(row));
        let points = line.map(|(row, &sides)| Some((row.number(name)?, sides.clone())));
        Some((name.to_string(), points.collect::<Option<Vec<_>>>()?))
    };
    let lines = free.iter().filter_map(listed).chain(judgement.curve(cell));
    let longest = lines.filter(|line| line.1.len() > 2).max_by_key(|line| line.1.len());
    let ringed = refuting.and_then(|c| c.sides.clone());
    let sides = if let Some((name, mut points)) = longest {
        let ring = home.number(&name).zip(ringed);
        points.splice(..0, ring.clone());
        points.sort_by(|p, q| p.0.total_cmp(&q.0));
        points.dedup_by_key(|(x, _)| *x);
        free.retain(|own| **own != name && home.get(own) != &Cell::Empty);
        let by = format!(
            " by {name}{}{}",
            if free.is_empty() { "" } else { ", at " },
            home.label(&free)
        );
        Sides { axis: Axis::suiting(&name, points.iter().map(|(x, _)| *x)), by, points, ring }
    } else {
        // The first models, or those that end with the counterexample.
        let index = cells.iter().position(|own| *own == cell)?;
        let first = (index + 1).saturating_sub(Plot::MOST_ROWS);
        let rows = first..cells.len().min(first + Plot::MOST_ROWS);
        let label =
            |i: usize| if free.is_empty() { cell.to_string() } else { models.rows[i].label(&free) };
        let (shown, all) = (rows.len(), judgement.cases.len());
        Sides {
            axis: Axis::categories("", rows.clone().map(label).collect()),
            by: if shown < all { format!(", in {shown} of {all} models") } else { String::new() },
            points: rows.map(|i| ((i - first) as f64, sides[i].clone())).collect(),
            ring: ringed.map(|sides| ((index - first) as f64, sides)),
        }
    };
    Some([sides.both(&texts)].into_iter().chain(sides.difference()).collect())
}

impl Sides {
    fn marks(&self) -> [Mark; 2] {
        let line = if self.points.len() > 30 { Mark::Line } else { Mark::Joined };
        if self.axis.categories.is_empty() { [line, Mark::Dashes] } else { [Mark::Dots; 2] }
    }

    fn zero(&self) -> impl Iterator<Item = (f64, f64)> {
        self.points.iter().map(|(x, _)| (*x, 0.0))
    }

    /// Without a counterexample the scale reaches 0, so that it does not magnify a difference that is allowed.
    fn both(&self, [left, right]: &[String; 2]) -> Plot {
        let side = |i: usize| self.points.iter().map(move |(x, sides)| point(*x, &sides[i]));
        let value = Axis::suiting("value", side(0).chain(side(1)).map(|p| p.y));
        let has_bars = side(0).chain(side(1)).any(|p| p.interval.is_some());
        let bars = if has_bars { ", with 95% intervals" } else { "" };
        let rings =
            self.ring.iter().flat_map(|(x, sides)| sides.iter().map(|side| (*x, side.value)));
        Plot::new(format!("Both sides{}{bars}", self.by), self.axis.clone(), value)
            .series(format!("left: {left}"), self.marks()[0], side(0))
            .series(format!("right: {right}"), self.marks()[1], side(1))
            .series("", Mark::Dashes, self.zero().filter(|_| self.ring.is_none()))
            .series("counterexample", Mark::Ring, rings)
    }

    /// Left minus right, if that is clearly there, but too small to see beside the sides.
    fn difference(&self) -> Option<Plot> {
        let gap = |(x, [left, right]): &(f64, [Estimate; 2])| (*x, left.value - right.value);
        let noise = |side: &Estimate| 4.0 * side.error + f64::EPSILON * side.value.abs();
        let clear = self.points.iter().filter(|p| gap(p).1.abs() > p.1.iter().map(noise).sum());
        let widest = clear.map(|p| gap(p).1.abs()).reduce(f64::max)?;
        let values = || self.points.iter().flat_map(|(_, sides)| sides).map(|side| side.value);
        let height = values().reduce(f64::max)? - values().reduce(f64::min)?;
        let plot =
            Plot::new(format!("The difference{}", self.by), self.axis.clone(), "left − right")
                .series("", self.marks()[0], self.points.iter().map(gap))
                .series("", Mark::Dashes, self.zero())
                .series("counterexample", Mark::Ring, self.ring.iter().map(gap));
        (widest < CLOSE * height).then_some(plot)
    }
}
