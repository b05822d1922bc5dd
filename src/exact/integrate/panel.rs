//! What is proved about an integrand on one panel. Sizes and errors are natural logarithms.

use crate::number::{Disc, Envelope, Interval, TaylorModel};
use std::cmp::Ordering;

const INF: f64 = f64::INFINITY;

/// A stretch of the range, with what is proved about its integral.
pub struct Panel<T> {
    pub lo: f64,
    pub hi: f64,
    pub depth: u32,
    /// Bounds on log |f|, and the sign of f or 0.
    pub logs: Interval,
    pub sign: f64,
    pub doubtful: bool,
    pub disc: Option<Disc>,
    /// The bound on the tail from which it was cut.
    pub cap: Option<Envelope>,
    /// The result of quadrature, if there has been one.
    pub value: Option<T>,
    pub error: f64,
}

impl<T> Panel<T> {
    /// The panel from `lo` to `hi`, on which f has the model `local`.
    pub fn new([lo, hi]: [f64; 2], local: &TaylorModel, depth: u32, cap: Option<Envelope>) -> Self {
        let (mut logs, signs) = (local.log_bounds(), local.signs());
        if let Some(cap) = cap.filter(|cap| logs.hi > cap.log_height || logs.hi - logs.lo > 50.0) {
            logs.hi = logs.hi.min(cap.from(lo.abs().min(hi.abs())).log_height);
        }
        let sign = if signs.lo == signs.hi { signs.lo } else { 0.0 };
        let (doubtful, disc) = (local.maybe_undefined() && cap.is_none(), local.disc());
        let mut panel =
            Self { lo, hi, depth, logs, sign, doubtful, disc, cap, value: None, error: -INF };
        if logs.hi > -INF {
            panel.error = (panel.blur() + panel.log_width()).next_up();
        }
        panel
    }

    /// Where to divide it: in the middle, or else so as to halve its orders of magnitude.
    pub fn cut(&self) -> f64 {
        let Self { lo, hi, .. } = *self;
        let (near, far) = (lo.abs().min(hi.abs()).max(1.0), lo.abs().max(hi.abs()));
        if far > 16.0 * near && (lo >= 0.0 || hi <= 0.0) {
            (near.sqrt() * far.sqrt()).copysign(lo + hi)
        } else {
            lo.midpoint(hi)
        }
    }

    /// An upper bound on the log of the width.
    pub fn log_width(&self) -> f64 {
        libm::log(self.hi - self.lo) + 1e-9
    }

    /// About the most that the integral of |f| can be.
    pub fn mass(&self) -> f64 {
        self.logs.hi + self.log_width()
    }

    /// Half the fraction by which |f| may be below its bound, where that beats knowing no sign.
    pub fn spread(&self) -> Option<f64> {
        let spread = 0.5 * (self.logs.hi - self.logs.lo).next_up();
        (self.sign != 0.0 && !self.doubtful && spread < 0.25).then_some(spread)
    }

    /// How far f may be from the constant that stands for it.
    pub fn blur(&self) -> f64 {
        self.logs.hi + self.spread().map_or(0.0, libm::log)
    }

    /// Doubt is looked into however little is at stake, and wide panels go first.
    pub fn rank(&self) -> (f64, f64) {
        (if self.doubtful { INF } else { self.error }, self.hi - self.lo)
    }
}

impl<T> Ord for Panel<T> {
    fn cmp(&self, other: &Self) -> Ordering {
        self.rank().partial_cmp(&other.rank()).unwrap_or(Ordering::Equal)
    }
}

impl<T> PartialOrd for Panel<T> {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl<T> PartialEq for Panel<T> {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other) == Ordering::Equal
    }
}

impl<T> Eq for Panel<T> {}
