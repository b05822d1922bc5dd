//! The length and the seeds of the randomised tests. The library's unit tests include this file too.

fn setting(name: &str) -> Option<u32> {
    let read = |text: String| text.parse().unwrap_or_else(|_| panic!("{name} is a whole number"));
    std::env::var(name).ok().map(read)
}

/// `usual` times the factor in `LATENTCHECK_THOROUGH`.
pub fn cases(usual: usize) -> usize {
    usual * setting("LATENTCHECK_THOROUGH").unwrap_or(1) as usize
}

/// `usual`, moved to a range of its own for each value of `LATENTCHECK_SEED`.
pub fn seed(usual: u64) -> u64 {
    usual + (u64::from(setting("LATENTCHECK_SEED").unwrap_or(0)) << 32)
}
