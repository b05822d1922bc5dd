//! Numbers the distinct labels of a column.

use super::MISSING_WORDS;

use super::split::Cells;
use prefetch_index::prefetch_index;
use xxhash_rust::xxh3::xxh3_128;

/// The index of an empty cell.
pub const BLANK: u32 = 0;
/// The index of `NA` and its like. The real labels follow, in order of first appearance.
pub const MISSING: u32 = 1;

/// Each small number of a cell is below this, and is looked up directly.
const SMALL: u128 = 10_000_000;

/// The distinct labels of a column. Those that are not small numbers go by a 96-bit digest.
///
/// With a million labels the time goes on waiting for memory. So this is an open-addressed table
/// of its own, which fetches the slots of many rows at once.
pub struct Labels {
    /// The index of each small number, or 0. Pages that are never touched cost nothing.
    numbered: Vec<u32>,
    /// A digest in the upper 96 bits and an index in the lower 32, or 0 if free.
    slots: Vec<u128>,
    /// How many slots are taken.
    digested: usize,
    text: Vec<u8>,
    /// Where each label starts in `text`, and where the last ends.
    starts: Vec<usize>,
}

fn digest(label: &[u8]) -> u128 {
    (xxh3_128(label) | 1 << 32) >> 32 << 32
}

impl Labels {
    pub(super) fn new() -> Self {
        let mut labels = Self {
            numbered: vec![0; SMALL as usize],
            slots: vec![0; 64],
            digested: 1 + MISSING_WORDS.len(),
            text: b"NA".to_vec(),
            starts: vec![0, 0, 2],
        };
        labels.insert(digest(b"") | u128::from(BLANK));
        for word in MISSING_WORDS {
            labels.insert(digest(word.as_bytes()) | u128::from(MISSING));
        }
        labels
    }

    /// The number of indices in use, [`BLANK`] and [`MISSING`] among them.
    pub fn len(&self) -> usize {
        self.starts.len() - 1
    }

    pub fn bytes(&self, index: usize) -> &[u8] {
        &self.text[self.starts[index]..self.starts[index + 1]]
    }

    /// The index of each cell of column `at`.
    pub(super) fn index(&mut self, cells: &Cells, at: usize) -> Vec<u32> {
        let (cell, rows) = (cells.column(at), 0..cells.lines.len());
        let number = |row| {
            let number = cell(row).small_number().unwrap_or(0);
            prefetch_index(&self.numbered, number as usize);
            number
        };
        let numbers: Vec<u32> = rows.map(number).collect();
        let mut indices = vec![0; numbers.len()];
        // The rows still to be looked up: all but those whose number is known or repeats the one above.
        let (mut open, mut count, mut above) = (vec![0; numbers.len() + 1], 0, 0);
        for (row, &number) in (0..).zip(&numbers) {
            open[count] = row;
            count += usize::from(
                (self.numbered[number as usize] == 0) & ((number != above) | (number == 0)),
            );
            above = number;
        }
        self.reserve(count);
        let keyed = |&row: &u32| {
            let cell = cell(row as usize).trimmed();
            let key = cell.small_number().map_or_else(|| digest(cell.text()), u128::from);
            prefetch_index(&self.slots, self.home(key));
            (key, cell.text())
        };
        let keys: Vec<(u128, &[u8])> = open[..count].iter().map(keyed).collect();
        for (row, (key, label)) in open.into_iter().zip(keys) {
            indices[row as usize] = self.find(key, label);
        }
        // The number 0 stands for every other label, and has no index.
        indices
            .iter_mut()
            .zip(numbers)
            .for_each(|(index, number)| *index |= self.numbered[number as usize]);
        indices
    }

    #[inline]
    fn find(&mut self, key: u128, label: &[u8]) -> u32 {
        let new = self.len() as u32;
        let index = if key < SMALL {
            let index = &mut self.numbered[key as usize];
            if *index == 0 {
                *index = new;
            }
            *index
        } else {
            let place = self.place(key);
            if self.slots[place] == 0 {
                self.slots[place] = key | u128::from(new);
                self.digested += 1;
            }
            self.slots[place] as u32
        };
        if index == new {
            self.text.extend_from_slice(label);
            self.starts.push(self.text.len());
        }
        index
    }

    /// The upper bits decide, so that growing the table walks it in order.
    fn home(&self, key: u128) -> usize {
        ((key >> 64) as u64 >> (64 - self.slots.len().trailing_zeros())) as usize
    }

    /// The slot that holds `key`, or else the free one that should.
    fn place(&self, key: u128) -> usize {
        let mut place = self.home(key);
        while (self.slots[place] ^ key) >> 32 != 0 && self.slots[place] != 0 {
            place = (place + 1) & (self.slots.len() - 1);
        }
        place
    }

    fn insert(&mut self, entry: u128) {
        let place = self.place(entry);
        self.slots[place] = entry;
    }

    fn reserve(&mut self, more: usize) {
        let wanted = (2 * (self.digested + more)).next_power_of_two();
        if wanted > self.slots.len() {
            let old = std::mem::replace(&mut self.slots, vec![0; wanted]);
            old.into_iter().filter(|&entry| entry != 0).for_each(|entry| self.insert(entry));
        }
    }
}
