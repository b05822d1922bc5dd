//! One cell, and the short numbers in it, which are read eight bytes at a time.

/// Each byte of a word.
const EACH: u64 = u64::MAX / 255;

/// A cell, and the text that follows it, which is at least eight bytes.
#[derive(Clone, Copy)]
pub struct Cell<'a> {
    pub rest: &'a [u8],
    pub length: usize,
}

impl<'a> Cell<'a> {
    #[inline]
    pub fn text(self) -> &'a [u8] {
        &self.rest[..self.length]
    }

    /// Without spaces at its ends.
    #[inline]
    pub fn trimmed(self) -> Self {
        let text = self.text().trim_ascii_start();
        Self { rest: &self.rest[self.length - text.len()..], length: text.trim_ascii_end().len() }
    }

    #[inline]
    fn word(self) -> u64 {
        self.rest.first_chunk().copied().map_or(0, u64::from_le_bytes)
    }

    /// Its value, if it is up to seven digits, of which the first is not 0.
    #[inline]
    pub fn small_number(self) -> Option<u32> {
        let word = self.word();
        (self.length < 8 && word as u8 != b'0').then(|| digits(word, self.length))?
    }

    /// The nearest double, if it is up to eight bytes like `-12.345`.
    #[inline(always)]
    pub fn short_decimal(self) -> Option<f64> {
        const POWERS: [f64; 8] = [1.0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7];
        if let (1, digit @ b'0'..=b'9') = (self.length, self.word() as u8) {
            return Some(f64::from(digit - b'0'));
        }
        let signs = usize::from(self.word() as u8 == b'-');
        let word = self.word() >> (8 * signs);
        let length = self.length.checked_sub(signs).filter(|_| self.length <= 8)?;
        let others = word ^ (EACH * u64::from(b'.'));
        let point =
            (others.wrapping_sub(EACH) & !others & (EACH << 7)).trailing_zeros() as usize / 8;
        let before = 1_u64.unbounded_shl(8 * point as u32).wrapping_sub(1);
        let whole =
            digits(word & before | word >> 8 & !before, length - usize::from(point < length))?;
        // Both are exact, so the quotient is rounded once.
        let size = f64::from(whole) / POWERS[length.saturating_sub(point + 1)];
        Some(f64::from_bits(size.to_bits() | (signs as u64) << 63))
    }
}

/// The number that the first `length` bytes of `word` spell, for a length up to 8.
#[inline]
fn digits(word: u64, length: usize) -> Option<u32> {
    let x = (word ^ (EACH * u64::from(b'0'))).checked_shl(64 - 8 * length as u32)?;
    if (x | x.wrapping_add(EACH * (128 - 10))) & (EACH << 7) != 0 {
        return None;
    }
    let pairs = (x * 10 + (x >> 8)) & 0x00ff_00ff_00ff_00ff;
    let fours = (pairs * 100 + (pairs >> 16)) & 0x0000_ffff_0000_ffff;
    Some((fours.wrapping_mul(10_000) + (fours >> 32)) as u32)
}

#[cfg(test)]
mod tests {
    use super::*;
    use rand::{RngExt, SeedableRng};

    #[test]
    fn short_numbers_are_read_as_the_standard_library_reads_them() {
        const BYTES: &[u8] = b"0123456789012345678901234567890123456789....--+e/:, \xae\xb5";
        let (mut random, mut read) = (rand_pcg::Pcg64::seed_from_u64(1), 0);
        for _ in 0..300_000 {
            let rest: [u8; 18] = std::array::from_fn(|_| BYTES[random.random_range(..BYTES.len())]);
            let cell = Cell { rest: &rest, length: random.random_range(0..=10) };
            let text = String::from_utf8_lossy(&rest[..cell.length]);
            let is_short = text.len() <= 8 && !text.contains(['e', '+']);
            let decimal = text.parse::<f64>().ok().filter(|_| is_short);
            assert_eq!(cell.short_decimal().map(f64::to_bits), decimal.map(f64::to_bits), "{text}");
            let whole = text
                .parse::<u32>()
                .ok()
                .filter(|&x| (1..10_000_000).contains(&x) && x.to_string() == text);
            assert_eq!(cell.small_number(), whole, "{text}");
            read += u32::from(decimal.is_some());
        }
        assert!(read > 50_000, "{read}");
    }
}
