//! Digests that identify expressions and results.

use std::hash::{Hash, Hasher};
use xxhash_rust::xxh3::xxh3_128;

/// A 128-bit digest of `value`, the same on every little-endian 64-bit platform.
pub fn digest(value: &impl Hash) -> u128 {
    let mut bytes = Bytes { buffer: [0; 128], length: 0 };
    value.hash(&mut bytes);
    bytes.digest()
}

/// Collects what `Hash` writes. A full buffer gives way to its own digest.
struct Bytes {
    buffer: [u8; 128],
    length: usize,
}

impl Bytes {
    fn digest(&self) -> u128 {
        xxh3_128(&self.buffer[..self.length])
    }

    #[cold]
    fn give_way(&mut self) {
        let digest = self.digest().to_le_bytes();
        self.buffer[..digest.len()].copy_from_slice(&digest);
        self.length = digest.len();
    }
}

impl Hasher for Bytes {
    #[inline(always)]
    fn write(&mut self, bytes: &[u8]) {
        for chunk in bytes.chunks(64) {
            if self.length + chunk.len() > self.buffer.len() {
                self.give_way();
            }
            self.buffer[self.length..][..chunk.len()].copy_from_slice(chunk);
            self.length += chunk.len();
        }
    }

    fn finish(&self) -> u64 {
        self.digest() as u64
    }
}
