//! Frequency tables: how many units were counted 0, 1, 2, ... times.

use super::Row;
use super::table::{NumberKind, ParsedRows, Table};
use crate::{Error, Result};
use std::collections::BTreeMap;

/// The highest count at which an open class may start.
const MOST_OPEN: u64 = 1000;

/// How many units (policies, species) have each count.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Counts {
    /// The counts that occur, with their frequencies.
    pub(super) closed: BTreeMap<u64, f64>,
    /// The count from which all are lumped together, with their frequency.
    pub(super) open: Option<(u64, f64)>,
    /// Whether the count 0 is listed, if only with a frequency of 0. If not, such units go unseen.
    pub(super) lists_zero: bool,
    pub(super) missing: u64,
}

impl Counts {
    /// Reads a row for each unit or, with a column of frequencies, for each count. The last count
    /// may be open, as in `25+`.
    pub fn read(table: Table, count: &str, frequency: Option<&str>) -> Result<Self> {
        let mut columns = vec![(count, NumberKind::Count)];
        columns.extend(frequency.map(|name| (name, NumberKind::Whole)));
        let mut counts = Self::default();
        table.read(&[], &columns, |block| {
            (0..block.places.len()).try_for_each(|row| counts.add_row(block, row, &columns))
        })?;
        Ok(counts)
    }

    /// Adds a row of the `columns` of counts and, perhaps, of frequencies.
    pub(super) fn add_row(
        &mut self,
        block: &ParsedRows,
        row: usize,
        columns: &[(&str, NumberKind)],
    ) -> Result<()> {
        let (k, place) = (block.numbers[0][row], block.places[row]);
        let units = block.numbers.get(1).map_or(1.0, |column| column[row]);
        if k.is_nan() {
            self.missing += units as u64;
            return Ok(());
        }
        if units.is_nan() {
            let error = place.error(columns[1].0, "the frequency is missing");
            return Err(error.cure("write 0 if no unit has this count"));
        }
        let added = self.add(k.abs() as u64, units, k < 0.0);
        added.map_err(|error| error.within(format!("{place}, column `{}`", columns[0].0)))
    }

    /// Adds `units` whose count is `start` or more, which must exceed every other count.
    pub fn with_open_class(mut self, start: u64, units: u64) -> Result<Self> {
        self.add(start, units as f64, true).map(|()| self)
    }

    pub(super) fn add(&mut self, k: u64, units: f64, is_open: bool) -> Result<()> {
        self.lists_zero |= k == 0;
        if units == 0.0 {
            return Ok(());
        }
        let overlap = |start: u64, other: String| {
            let error = Error::input(format!("the open class {start}+ overlaps {other}"));
            Err(error.cure("only the highest count may be open"))
        };
        match (is_open, &mut self.open) {
            (false, _) => *self.closed.entry(k).or_default() += units,
            (true, Some((start, lumped))) if *start == k => *lumped += units,
            (true, Some((start, _))) => return overlap(*start, format!("the class {k}+")),
            (true, None) if (1..=MOST_OPEN).contains(&k) => self.open = Some((k, units)),
            (true, None) => {
                let message = format!("an open class starts from 1 to {MOST_OPEN}, not at {k}");
                return Err(Error::input(message).cure("lump the counts from a lower one"));
            }
        }
        match (self.open, self.closed.last_key_value()) {
            (Some((start, _)), Some((&top, _))) if top >= start => {
                overlap(start, format!("the count {top}"))
            }
            _ => Ok(()),
        }
    }

    /// The counts that are known exactly, with their frequencies.
    pub(super) fn iter(&self) -> impl Iterator<Item = (f64, f64)> + Clone {
        self.closed.iter().map(|(&k, &units)| (k as f64, units))
    }

    /// The number of units whose count is known to be `k`.
    pub(super) fn at(&self, k: u64) -> f64 {
        self.closed.get(&k).copied().unwrap_or(0.0)
    }

    pub(super) fn units(&self) -> f64 {
        self.closed.values().sum::<f64>() + self.open.map_or(0.0, |(_, units)| units)
    }

    /// The sum of the counts, with those of the open class at their least.
    pub(super) fn least_total(&self) -> f64 {
        let open = self.open.map(|(start, units)| (start as f64, units));
        self.iter().chain(open).map(|(k, units)| k * units).sum()
    }

    /// Says so, if the open class hides a count up to `k`.
    pub(super) fn known_to(&self, k: u64) -> Result<(), String> {
        match self.open.filter(|&(start, _)| start <= k) {
            Some((start, _)) => Err(format!("the open class {start}+ hides counts that it needs")),
            None => Ok(()),
        }
    }

    pub(super) fn missing_row(&self) -> Option<Row> {
        Row::tally("missing", self.missing, "units whose count is missing, left out")
    }
}

/// Collects pairs of a count and its frequency.
impl FromIterator<(u64, u64)> for Counts {
    fn from_iter<I: IntoIterator<Item = (u64, u64)>>(pairs: I) -> Self {
        let mut counts = Self::default();
        for (k, units) in pairs {
            counts.add(k, units as f64, false).expect("there is no open class to overlap");
        }
        counts
    }
}
