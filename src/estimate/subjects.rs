//! Repeated observations, reduced to a few sums for each subject.

use super::columns::Number;
use super::sample::Sample;
use super::table::{BLANK, Block, Kind, Labels, MISSING, Table, bad_cell};
use crate::number::Op;
use crate::{Error, Result};
use foldhash::HashMap;
use prefetch_index::prefetch_index;
use rayon::prelude::*;
use std::hint::select_unpredictable;

const MOST_GROUPS: usize = 10_000;
/// How many rows early a subject is fetched from memory.
const AHEAD: usize = 48;

/// Where a table keeps its observations.
#[derive(Clone, Debug)]
pub enum Layout {
    /// A row for each observation.
    Observations {
        /// The column that names the subject.
        subject: String,
        /// The column of values.
        value: String,
    },
    /// Binary data, with a row for each subject.
    Totals {
        /// The column of numbers of trials.
        size: String,
        /// The column of numbers of successes.
        total: String,
        /// A column that names the subject, whose rows are then added up.
        subject: Option<String>,
    },
}

/// The values that the data take, which decide the shape of intervals.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Scale {
    #[default]
    Binary,
    Count,
    Continuous,
}

impl Scale {
    fn of(x: f64) -> Self {
        let is_count = (x >= 0.0) & (x == x as i64 as f64);
        if !is_count {
            Self::Continuous
        } else if x > 1.0 {
            Self::Count
        } else {
            Self::Binary
        }
    }
}

/// The sums of a subject's observations, taken about the first so that an offset cannot cancel.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Subject {
    pub size: f64,
    origin: f64,
    sum: f64,
    squares: f64,
}

impl Subject {
    #[inline]
    fn observe(&mut self, x: f64) {
        let origin =
            select_unpredictable(self.size.to_bits() == 0, x.to_bits(), self.origin.to_bits());
        self.origin = f64::from_bits(origin);
        let change = x - self.origin;
        self.size += 1.0;
        self.sum += change;
        self.squares += change * change;
    }

    pub fn mean(&self) -> f64 {
        (self.size * self.origin + self.sum) / self.size
    }
}

#[derive(Clone, Debug, Default)]
pub(super) struct Group {
    pub name: Option<String>,
    /// Those that have observations.
    pub subjects: Vec<Subject>,
    pub empty: u64,
    /// Rows without a value or a subject.
    pub missing: u64,
}

impl Group {
    /// The sample, with `offset` taken from every observation.
    pub fn sample<A: Number>(&self, offset: f64) -> Sample<A> {
        /// Subjects that are alike share a row, until this many differ.
        const MOST_SOUGHT: usize = 1 << 15;
        let values = |&Subject { size, origin, sum, squares }: &Subject| {
            let total =
                A::from(origin - offset).with(Op::Mul, size.into()).with(Op::Add, sum.into());
            let variance = (squares * size - sum * sum).max(0.0) / (size * (size - 1.0));
            [size.into(), total, variance.into()]
        };
        let (mut columns, mut copies) = ([const { Vec::new() }; 3], Vec::new());
        let (mut rows, mut subjects) = (HashMap::default(), self.subjects.iter());
        while rows.len() < MOST_SOUGHT
            && let Some(values) = subjects.next().map(values)
        {
            let key = values.map(A::parts).map(|(high, low)| [high.to_bits(), low.to_bits()]);
            let row = *rows.entry(key).or_insert(copies.len());
            if row == copies.len() {
                copies.push(0.0);
                columns.iter_mut().zip(values).for_each(|(column, value)| column.push(value));
            }
            copies[row] += 1.0;
        }
        let rest = || subjects.as_slice().par_iter().with_min_len(MOST_SOUGHT);
        for (at, column) in columns.iter_mut().enumerate() {
            column.par_extend(rest().map(|subject| values(subject)[at]));
        }
        copies.par_extend(rest().map(|_| 1.0));
        Sample::new(columns, copies)
    }
}

/// Subjects with repeated observations, perhaps in groups.
#[derive(Clone, Debug)]
pub struct Subjects {
    pub(super) groups: Vec<Group>,
    pub(super) scale: Scale,
    /// Whether some id occurs in two groups.
    pub(super) share_ids: bool,
}

impl Subjects {
    /// Reads rows in any order, in memory that grows with the subjects alone. The column `by`
    /// sorts them into groups.
    pub fn read(table: Table, layout: &Layout, by: Option<&str>) -> Result<Self> {
        let (subject, numbers) = match layout {
            Layout::Observations { subject, value } => {
                (Some(subject), vec![(&value[..], Kind::Real)])
            }
            Layout::Totals { size, total, subject } => {
                (subject.as_ref(), vec![(&size[..], Kind::Whole), (&total[..], Kind::Whole)])
            }
        };
        let subject = subject.map(String::as_str);
        let names: Vec<&str> = subject.into_iter().chain(by).collect();
        let mut tally = Tally { subject, by, ..Tally::default() };
        let suspect = subject.filter(|_| !table.literal);
        let labels = table.read(&names, &numbers, |block| tally.add(block, layout))?;
        if let Some(name) = suspect {
            labels[0].check_ids().map_err(|e| e.within(format!("column `{name}`")))?;
        }
        tally.finish(by.and(labels.last()))
    }
}

/// Collects each subject's observations, of which NaN is a missing one.
impl<S: IntoIterator<Item = f64>> FromIterator<S> for Subjects {
    fn from_iter<I: IntoIterator<Item = S>>(subjects: I) -> Self {
        let (mut group, mut scale) = (Group::default(), Scale::Binary);
        for values in subjects {
            let mut subject = Subject::default();
            for x in values {
                if x.is_nan() {
                    group.missing += 1;
                } else {
                    subject.observe(x);
                    scale = scale.max(Scale::of(x));
                }
            }
            group.empty += u64::from(subject.size == 0.0);
            group.subjects.extend((subject.size > 0.0).then_some(subject));
        }
        Self { groups: vec![group], scale, share_ids: false }
    }
}

/// The state of reading.
#[derive(Default)]
struct Tally<'a> {
    subject: Option<&'a str>,
    by: Option<&'a str>,
    /// The first two places are those of [`BLANK`] and [`MISSING`]. Without groups, a place is an id.
    subjects: Vec<Subject>,
    groups: Membership,
    /// The rows so far, each of which is a subject if no column names them.
    unnamed: u32,
    missing: HashMap<u32, u64>,
    scale: Scale,
}

/// The place of rows that are left out.
const UNUSED: u32 = BLANK;

/// The places of subjects in groups, where one id may stand for a subject in each.
#[derive(Default)]
struct Membership {
    /// The group of each subject.
    homes: Vec<u32>,
    /// By id, the first group that has the id, and the place of its subject.
    firsts: Vec<(u32, u32)>,
    /// By id and group, the others.
    namesakes: HashMap<(u32, u32), u32>,
}

impl Membership {
    /// Ids must first appear in order.
    #[inline]
    fn place(&mut self, id: u32, group: u32) -> u32 {
        let mut admit = || {
            self.homes.push(group);
            MISSING + self.homes.len() as u32
        };
        match self.firsts.get((id - MISSING - 1) as usize) {
            Some(&(home, place)) if home == group => place,
            Some(_) => *self.namesakes.entry((id, group)).or_insert_with(admit),
            None => self.firsts.push_mut((group, admit())).1,
        }
    }
}

impl Tally<'_> {
    fn add(&mut self, block: &Block, layout: &Layout) -> Result<()> {
        let (firsts, lasts) = (&block.numbers[0], &block.numbers[block.numbers.len() - 1]);
        let places = self.place(block, layout)?;
        for (row, (&place, (&first, &last))) in
            places.iter().zip(firsts.iter().zip(lasts)).enumerate()
        {
            // A subject may lie across two lines of the cache.
            let coming = places.get(row + AHEAD).map_or(0, |&place| place as usize);
            (coming..coming + 2).for_each(|place| prefetch_index(&self.subjects, place));
            let subject = &mut self.subjects[place as usize];
            match layout {
                Layout::Observations { .. } => subject.observe(first),
                Layout::Totals { .. } => {
                    subject.size += first;
                    subject.sum += last;
                    subject.squares += last;
                }
            }
        }
        if self.scale != Scale::Continuous && matches!(layout, Layout::Observations { .. }) {
            let used = firsts.iter().zip(places).filter(|(_, place)| *place != UNUSED);
            self.scale = used.map(|(&x, _)| Scale::of(x)).fold(self.scale, Scale::max);
        }
        Ok(())
    }

    /// Each row's place among the subjects.
    fn place(&mut self, block: &Block, layout: &Layout) -> Result<Vec<u32>> {
        let (firsts, lasts) = (&block.numbers[0], &block.numbers[block.numbers.len() - 1]);
        let groups = self.by.and(block.labels.last());
        let next = self.unnamed + MISSING + 1;
        let mut places = match self.subject {
            Some(_) => block.labels[0].clone(),
            None => (next..).take(block.lines.len()).collect(),
        };
        self.unnamed = self.unnamed.wrapping_add(block.lines.len() as u32);
        let mut highest = MISSING;
        for (row, (place, (&first, &last))) in
            places.iter_mut().zip(firsts.iter().zip(lasts)).enumerate()
        {
            let (id, group) = (*place, groups.map_or(0, |groups| groups[row].max(MISSING)));
            if groups.is_some() && id > MISSING {
                let coming = block.labels[0].get(row + AHEAD).map_or(0, |&id| id as usize);
                prefetch_index(&self.groups.firsts, coming);
                *place = self.groups.place(id, group);
            }
            highest = highest.max(*place);
            if id > MISSING && last <= first {
                continue;
            }
            let (line, is_missing) = (block.lines[row], first.is_nan() || last.is_nan());
            if let Some(name) = self.subject.filter(|_| id == BLANK && !is_missing) {
                return Err(bad_cell(line, name, "the subject is blank")
                    .cure("name the subject on every row, or write NA to leave the row out"));
            }
            if let Layout::Totals { total, .. } = layout
                && id > MISSING
                && !is_missing
            {
                return Err(bad_cell(line, total, format!("the total {last} exceeds the size {first}"))
                    .cure("--total counts the 1s of binary data; give other data a row for each observation"));
            }
            *self.missing.entry(group).or_default() += 1;
            *place = UNUSED;
        }
        self.subjects.resize(self.subjects.len().max(highest as usize + 1), Subject::default());
        Ok(places)
    }

    fn finish(mut self, labels: Option<&Labels>) -> Result<Subjects> {
        let count = labels.map_or(1, Labels::len);
        let column = format!("column `{}`", self.by.unwrap_or_default());
        if count > MOST_GROUPS + 2 {
            let error = Error::input(format!("there are more than {MOST_GROUPS} groups"));
            return Err(error.within(column).cure("group by a column with fewer values"));
        }
        let mut groups = vec![Group::default(); count];
        let share_ids = !self.groups.namesakes.is_empty();
        self.subjects.drain(..=MISSING as usize);
        if labels.is_none() {
            groups[0].subjects = self.subjects;
        } else {
            for (group, subject) in self.groups.homes.into_iter().zip(self.subjects) {
                groups[group as usize].subjects.push(subject);
            }
        }
        for (at, group) in groups.iter_mut().enumerate() {
            let all = group.subjects.len();
            group.subjects.retain(|subject| subject.size > 0.0);
            group.empty = (all - group.subjects.len()) as u64;
            group.missing = self.missing.get(&(at as u32)).copied().unwrap_or(0);
            let name =
                labels.map(|labels| String::from_utf8(labels.bytes(at).to_vec())).transpose();
            group.name = name.map_err(|e| {
                let name = String::from_utf8_lossy(e.as_bytes());
                let error = Error::input(format!("the group `{name}` is not in UTF-8"));
                error.within(&column).cure("save the file as CSV in UTF-8")
            })?;
        }
        groups.retain(|group| group.subjects.len() as u64 + group.empty + group.missing > 0);
        // Numbers in order, then words, then the rows that have no group.
        let key = |group: &Group| {
            let name = group.name.as_deref().unwrap_or_default();
            (name == "NA", name.parse().ok().filter(|x: &f64| !x.is_nan()).unwrap_or(f64::INFINITY))
        };
        groups.sort_by(|x, y| x.name.cmp(&y.name));
        groups.sort_by(|x, y| key(x).partial_cmp(&key(y)).unwrap_or(std::cmp::Ordering::Equal));
        Ok(Subjects { groups, scale: self.scale, share_ids })
    }
}
