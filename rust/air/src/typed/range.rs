//! Intervals of integers, by which checks that cannot fail are left out.

use super::{Binary, Comparison};

/// All integers from `low` to `high`, both included.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Range {
    pub low: i64,
    pub high: i64,
}

impl Range {
    pub const ANY: Range = Range::new(i64::MIN, i64::MAX);
    pub const INT32: Range = Range::new(i32::MIN as i64, i32::MAX as i64);

    pub const fn new(low: i64, high: i64) -> Range {
        Range { low, high }
    }

    pub const fn symmetric(bound: i64) -> Range {
        Range::new(-bound, bound)
    }

    pub fn contains(self, value: i64) -> bool {
        self.low <= value && value <= self.high
    }

    pub fn is_within(self, outer: Range) -> bool {
        outer.low <= self.low && self.high <= outer.high
    }

    pub fn hull(self, other: Range) -> Range {
        Range::new(self.low.min(other.low), self.high.max(other.high))
    }

    pub fn intersect(self, other: Range) -> Range {
        Range::new(self.low.max(other.low), self.high.min(other.high))
    }

    /// The results of an operation on any value of `self` and any of `other`.
    pub fn apply(self, op: Binary, other: Range) -> Range {
        let (a, b) = (self, other);
        match op {
            Binary::Add => a.corners(b, i64::checked_add),
            Binary::Subtract => a.corners(b, i64::checked_sub),
            Binary::Multiply => a.corners(b, i64::checked_mul),
            Binary::Divide if !b.contains(0) => a.corners(b, i64::checked_div),
            Binary::Remainder if b.low > 0 => Range::new(a.low.clamp(1 - b.high, 0), a.high.clamp(0, b.high - 1)),
            Binary::Divide | Binary::Remainder => a.hull(Range::new(0, 0).apply(Binary::Subtract, a)),
            Binary::Min => Range::new(a.low.min(b.low), a.high.min(b.high)),
            Binary::Max => Range::new(a.low.max(b.low), a.high.max(b.high)),
            Binary::And if a.low >= 0 => Range::new(0, a.high),
            Binary::And if b.low >= 0 => Range::new(0, b.high),
            Binary::And | Binary::Or | Binary::Xor if a.hull(b).is_within(Range::INT32) => Range::INT32,
            Binary::ShiftRight => a.hull(Range::new(0, 0)),
            _ => Range::ANY,
        }
    }

    /// The outcome of a comparison, if it is the same for all values.
    pub fn decide(self, comparison: Comparison, other: Range) -> Option<bool> {
        let settle = |always: bool, never: bool| (always || never).then_some(always);
        let (a, b) = (self, other);
        match comparison {
            Comparison::Equal => settle(a.low == a.high && a == b, a.high < b.low || b.high < a.low),
            Comparison::NotEqual => a.decide(Comparison::Equal, b).map(|equal| !equal),
            Comparison::Less => settle(a.high < b.low, a.low >= b.high),
            Comparison::LessOrEqual => settle(a.high <= b.low, a.low > b.high),
            Comparison::Below if a.low >= 0 && b.low >= 0 => a.decide(Comparison::Less, b),
            Comparison::Below if a.high < 0 && b.low >= 0 => Some(false),
            Comparison::Below | Comparison::Unordered => None,
        }
    }

    fn corners(self, other: Range, op: fn(i64, i64) -> Option<i64>) -> Range {
        [(self.low, other.low), (self.low, other.high), (self.high, other.low), (self.high, other.high)]
            .into_iter()
            .map(|(a, b)| op(a, b).map_or(Range::ANY, |value| Range::new(value, value)))
            .fold(Range::new(i64::MAX, i64::MIN), Range::hull)
    }
}
