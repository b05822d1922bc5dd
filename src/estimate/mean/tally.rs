//! Reads the rows of a table into subjects.

use super::subjects::{Group, SubjectSums, Subjects};
use crate::Result;
use crate::estimate::table::{BLANK, Labels, MISSING, NumberKind, ParsedRows, Table};
use foldhash::HashMap;

/// Where a table keeps its observations. `subject` lists the columns that together name a subject.
/// The rows of one subject are pooled, and without such columns each row is a subject.
#[derive(Clone, Debug)]
#[expect(missing_docs, reason = "each field names a column, as its variant says")]
pub enum Layout {
    /// A row for each observation `value`.
    Observations { subject: Vec<String>, value: String },
    /// Binary data, with a `total` of successes in `size` trials.
    Totals { subject: Vec<String>, size: String, total: String },
    /// The `mean` and standard deviation `sd`, with divisor `size` − 1, of `size` observations.
    Summaries { subject: Vec<String>, size: String, mean: String, sd: String },
}

impl Subjects {
    /// Reads rows in any order, in memory that grows with the subjects alone. The column `by`
    /// sorts them into groups.
    pub fn read(table: Table, layout: &Layout, by: Option<&str>) -> Result<Self> {
        use NumberKind::{Real, Whole};
        let (ids, numbers): (_, Vec<(&str, NumberKind)>) = match layout {
            Layout::Observations { subject, value } => (subject, vec![(value, Real)]),
            Layout::Totals { subject, size, total } => {
                (subject, vec![(size, Whole), (total, Whole)])
            }
            Layout::Summaries { subject, size, mean, sd } => {
                (subject, vec![(size, Whole), (mean, Real), (sd, Real)])
            }
        };
        let names: Vec<&str> = ids.iter().map(String::as_str).chain(by).collect();
        let is_binary = !matches!(layout, Layout::Summaries { .. });
        let (mut tally, literal) = (Tally { ids, is_binary, ..Tally::default() }, table.literal);
        let labels = table.read(&names, &numbers, |block| tally.add(block, layout))?;
        labels.iter().take(if literal { 0 } else { ids.len() }).try_for_each(Labels::check_ids)?;
        tally.finish(labels.get(ids.len()))
    }
}

/// Numbers the distinct pairs of indices, as labels are numbered.
#[derive(Default)]
struct Pairs(HashMap<(u32, u32), u32>);

impl Pairs {
    fn index(&mut self, pair: (u32, u32)) -> u32 {
        let new = MISSING + 1 + self.0.len() as u32;
        *self.0.entry(pair).or_insert(new)
    }
}

/// The state of reading.
#[derive(Default)]
struct Tally<'a> {
    ids: &'a [String],
    /// Joins each further column of an id to those before it.
    joined: Pairs,
    /// An id and a group make a subject. Without groups, an id is one.
    members: Pairs,
    subjects: Vec<SubjectSums>,
    rows: u32,
    missing: HashMap<u32, u64>,
    is_binary: bool,
}

impl Tally<'_> {
    fn add(&mut self, block: &ParsedRows, layout: &Layout) -> Result<()> {
        let (ids, groups) = (&block.labels[..self.ids.len()], block.labels.get(self.ids.len()));
        let group = |row: usize| groups.map_or(0, |groups| groups[row].max(MISSING));
        let unnamed = || (self.rows + MISSING + 1..).take(block.places.len()).collect();
        let mut indices = ids.first().cloned().unwrap_or_else(unnamed);
        self.rows = self.rows.wrapping_add(block.places.len() as u32);
        for column in ids.iter().skip(1) {
            for (id, &part) in indices.iter_mut().zip(column) {
                let least = part.min(*id);
                *id = if least > MISSING { self.joined.index((*id, part)) } else { least };
            }
        }
        if groups.is_some() {
            let named = indices.iter_mut().enumerate().filter(|(_, id)| **id > MISSING);
            named.for_each(|(row, id)| *id = self.members.index((*id, group(row))));
        }
        let highest = indices.iter().fold(MISSING, |most, &index| most.max(index)) as usize;
        self.subjects.resize(self.subjects.len().max(highest + 1), SubjectSums::default());

        let (firsts, lasts) = (&block.numbers[0], &block.numbers[block.numbers.len().min(2) - 1]);
        for (row, (index, (&x, &y))) in
            indices.into_iter().zip(firsts.iter().zip(lasts)).enumerate()
        {
            let error = |column: &str, message: String| block.places[row].error(column, message);
            let (subject, is_missing) = (&mut self.subjects[index as usize], (x + y).is_nan());
            match layout {
                _ if index == BLANK && !is_missing => {
                    let at = ids.iter().position(|column| column[row] == BLANK).unwrap_or(0);
                    return Err(error(&self.ids[at], "the subject is blank".into())
                        .cure("name the subject on every row, or write NA to leave the row out"));
                }
                _ if index <= MISSING || is_missing => {
                    *self.missing.entry(group(row)).or_default() += 1;
                }
                Layout::Observations { .. } => {
                    subject.observe(1.0, x, 0.0);
                    self.is_binary &= (x == 0.0) | (x == 1.0);
                }
                Layout::Totals { total, .. } if y > x => {
                    return Err(error(total, format!("the total {y} exceeds the size {x}"))
                        .cure("a total counts the 1s of binary data; give other data as observations, or as means and standard deviations"));
                }
                Layout::Totals { .. } => subject.count(x, y),
                Layout::Summaries { sd: column, .. } => {
                    let sd = if x > 1.0 { block.numbers[2][row] } else { 0.0 };
                    if sd.is_nan() || sd < 0.0 {
                        let found = if sd.is_nan() { "missing".into() } else { sd.to_string() };
                        let message = format!("the standard deviation of {x} values is {found}");
                        return Err(error(column, message).cure("supply one that is 0 or more"));
                    }
                    subject.observe(x, y, (x - 1.0) * sd * sd);
                }
            }
        }
        Ok(())
    }

    fn finish(mut self, labels: Option<&Labels>) -> Result<Subjects> {
        let missing = |at: usize| self.missing.get(&(at as u32)).copied().unwrap_or(0);
        let Some(labels) = labels else {
            self.subjects.drain(..=MISSING as usize);
            let groups = vec![Group::new(None, self.subjects, Vec::new(), missing(0))];
            return Ok(Subjects { groups, is_binary: self.is_binary });
        };
        let mut members = vec![Vec::new(); labels.len()];
        self.members
            .0
            .into_iter()
            .for_each(|((id, group), at)| members[group as usize].push((id, at)));
        let mut groups = Vec::new();
        for (at, name) in labels.groups()? {
            members[at].sort_unstable();
            let subject = |&(_, index): &(u32, u32)| self.subjects[index as usize];
            let subjects: Vec<SubjectSums> = members[at].iter().map(subject).collect();
            let observed = members[at].iter().filter(|member| subject(member).size > 0.0);
            let ids = observed.map(|&(id, _)| id).filter(|_| !self.ids.is_empty()).collect();
            if !subjects.is_empty() || missing(at) > 0 {
                groups.push(Group::new(Some(name), subjects, ids, missing(at)));
            }
        }
        Ok(Subjects { groups, is_binary: self.is_binary })
    }
}
