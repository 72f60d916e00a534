//! Turning R's subscripts into zero-based indices that are all in bounds.

use alchemy_air::shape::Kind;
use alchemy_air::typed::{Binary, Element, Memory, Op, Operand, Origin, Range, Unary};
use alchemy_air::value::{Class, Data, Labels, MAX_LENGTH, Mode, NA_INTEGER, Value, Vector};

use crate::element_wise::Aligned;
use crate::vector::{counting, integers, strings};
use crate::{Emitter, Outcome, Scalar, unsupported};

pub const OUT_OF_BOUNDS: &str = "a subscript is zero, NA or out of bounds";
const NOT_FOUND: &str = "a name is not found";

/// One dimension of the object being subscripted.
#[derive(Clone, Copy)]
pub struct Extent<'v> {
    pub length: Operand,
    pub labels: &'v Labels,
}

impl Emitter<'_> {
    /// The indices that a subscript picks. Without one, all.
    pub fn indices(&mut self, subscript: Option<&Value>, extent: Extent) -> Outcome<Data> {
        let Some(subscript) = subscript else { return Ok(counting(Operand::ZERO, extent.length)) };
        let vector = self.subscript_vector(subscript)?;
        match (vector.mode, &vector.data) {
            (Mode::Logical, _) => self.masked(&vector, extent.length),
            (Mode::Character, _) if extent.labels.is_none() => unsupported(NOT_FOUND),
            (Mode::Character, _) => {
                self.require_short_search(vector.length(), extent.length)?;
                Ok(self.map(&vector, Mode::Integer, |e, name| e.index_of_name(name, extent).map(Scalar::integer))?.data)
            }
            _ if self.leaves_out(&vector)? => self.all_but(&vector, extent.length),
            (_, &Data::Range { first, step, length }) => {
                let first = self.subtract(first, Operand::ONE);
                let range = Data::Range { first, step, length };
                let (last_at, empty) = (self.subtract(length, Operand::ONE), self.equal(length, Operand::ZERO));
                let distance = self.multiply(last_at, step);
                let last = self.add(first, distance);
                let (starts, ends) = (self.below(first, extent.length), self.below(last, extent.length));
                let inside = self.and(starts, ends);
                let fine = self.or(empty, inside);
                self.require(fine, OUT_OF_BOUNDS).map(|()| range)
            }
            _ => Ok(self.map(&vector, Mode::Integer, |e, x| e.index(x, extent.length).map(Scalar::integer))?.data),
        }
    }

    /// The one index that `[[` picks.
    pub fn single_index(&mut self, subscript: &Value, extent: Extent) -> Outcome<Operand> {
        let vector = self.subscript_vector(subscript)?;
        let x = self.only_element(&vector)?;
        if x.mode.is_character() {
            return self.index_of_name(x, extent);
        }
        self.forbid_logical(x.mode)?;
        self.index(x, extent.length)
    }

    pub fn subscript_vector(&mut self, subscript: &Value) -> Outcome<Vector> {
        let vector = self.vector(subscript)?;
        if !matches!(subscript.class(), Class::Plain | Class::Factor) {
            return unsupported("a subscript has a class");
        }
        if matches!(vector.mode, Mode::Mixed(_)) {
            self.forbid_logical(vector.mode)?;
        }
        Ok(vector)
    }

    pub fn zero_based(&mut self, x: Scalar) -> Operand {
        let position = self.truncated(x);
        self.subtract(position, Operand::ONE)
    }

    pub fn index(&mut self, x: Scalar, length: Operand) -> Outcome<Operand> {
        let index = self.zero_based(x);
        let inside = self.below(index, length);
        self.require(inside, OUT_OF_BOUNDS).map(|()| index)
    }

    fn index_of_name(&mut self, name: Scalar, extent: Extent) -> Outcome<Operand> {
        let index = self.search_names(name, extent)?;
        self.require_less(index, extent.length, NOT_FOUND).map(|()| index)
    }

    /// The index of a name, or the length of the extent if it is not there.
    pub fn search_names(&mut self, name: Scalar, extent: Extent) -> Outcome<Operand> {
        let Labels::Known(labels) = extent.labels else { return unsupported(NOT_FOUND) };
        // In some places R takes "NA" for a name that is NA.
        for unmatchable in [self.string(None), self.string(Some("NA")), self.string(Some(""))] {
            let same = self.equal(name.value, unmatchable);
            self.forbid(same, NOT_FOUND)?;
        }
        self.find(name, &strings(labels))
    }

    /// R hashes what it searches, so it wins when both vectors are long.
    pub fn require_short_search(&mut self, wanted: Operand, among: Operand) -> Outcome<()> {
        const MOST_SEARCHED_IN_TURN: i64 = 32;
        let shorter = self.min(wanted, among);
        self.require_within(shorter, Range::new(0, MOST_SEARCHED_IN_TURN), "two long vectors are matched")
    }

    /// The first index of a string among others, or their length.
    pub fn find(&mut self, string: Scalar, among: &Vector) -> Outcome<Operand> {
        self.compares_strings |= self.text(string.value).is_none();
        self.position(among.length(), |e, index| {
            let candidate = e.unchecked_element(among, index);
            Ok(e.equal(candidate.value, string.value))
        })
    }

    /// Whether the subscript was written as something to leave out.
    pub fn looks_negative(&self, vector: &Vector) -> bool {
        let first = match &vector.data {
            Data::Items(items) => items.first().copied(),
            Data::Range { first, .. } => Some(*first),
            Data::Stored { .. } => None,
        };
        first.is_some_and(|first| {
            matches!(
                self.definition(first),
                Some(Op::Binary(Binary::Subtract, Operand::ZERO, _) | Op::Unary(Unary::Negate, _))
            ) || self.sample(first).is_some_and(|first| first < 0 && first != NA_INTEGER)
        })
    }

    /// Whether a subscript of numbers is taken to be negative.
    pub fn leaves_out(&mut self, vector: &Vector) -> Outcome<bool> {
        let is_stored = matches!(vector.data, Data::Stored { .. });
        Ok(self.looks_negative(vector) || (is_stored && !self.first_is_guessed_positive(vector)?))
    }

    fn first_is_guessed_positive(&mut self, vector: &Vector) -> Outcome<bool> {
        if !self.trusts(self.guess_here("subscripts are positive")) {
            return Ok(false);
        }
        let filled = self.less(Operand::ZERO, vector.length());
        // Reading the vector here would keep it from being fused away, so only R's own vectors are looked at.
        if vector.data.array().is_none() {
            self.when(filled, |e| {
                let first = e.element(vector, Operand::ZERO);
                let (missing, first) = (e.missing(first), e.truncated(first));
                let positive = e.less_or_equal(Operand::ZERO, first);
                e.guess("subscripts are positive", |e| e.or(positive, missing));
                Ok(())
            });
        }
        Ok(!vector.data.array().is_some_and(|array| self.negated.contains(&array)))
    }

    pub fn align_mask<'v>(&mut self, mask: &'v Vector, length: Operand) -> Outcome<Aligned<'v>> {
        let equal = mask.is_scalar() || self.seem_equal(mask.length(), length);
        if !equal || mask.is_scalar() {
            let last = self.subtract(mask.length(), Operand::ONE);
            let fits = self.below(last, length);
            self.require(fits, "a logical subscript is empty or too long")?;
        }
        Ok(self.align_to(length, &[mask], equal))
    }

    fn masked(&mut self, mask: &Vector, length: Operand) -> Outcome<Data> {
        let aligned = self.align_mask(mask, length)?;
        self.indices_where(length, |e, index| {
            let wanted = e.aligned_elements(&aligned, index)[0];
            let missing = e.missing(wanted);
            e.forbid(missing, OUT_OF_BOUNDS)?;
            Ok(e.is_nonzero(wanted))
        })
    }

    fn left_out(&mut self, x: Scalar) -> Outcome<Operand> {
        let position = self.truncated(x);
        self.require_within(position, Range::new(-MAX_LENGTH, -1), "subscripts are not all negative")?;
        Ok(self.subtract(Operand::Int(-1), position))
    }

    fn all_but(&mut self, negative: &Vector, length: Operand) -> Outcome<Data> {
        self.require_less(Operand::ZERO, negative.length(), "a negative subscript is empty")?;
        if negative.is_scalar() {
            let x = self.element(negative, Operand::ZERO);
            let gap = self.left_out(x)?;
            self.require_less(gap, length, OUT_OF_BOUNDS)?;
            let remaining = self.subtract(length, Operand::ONE);
            self.assume_within(remaining, Kind::Length.range());
            if gap == Operand::ZERO || gap == remaining {
                return Ok(counting(if gap == Operand::ZERO { Operand::ONE } else { Operand::ZERO }, remaining));
            }
            let skip = |e: &mut Self, index| {
                let past = e.less_or_equal(gap, index);
                let step = e.int(Scalar::logical(past));
                Ok(Scalar::integer(e.add(index, step)))
            };
            return Ok(self.build(Mode::Integer, remaining, skip)?.data);
        }
        let kept = self.allocate(Element::Int32, length);
        self.each(Origin::ElementWise, length, |e, index| {
            e.store(kept, index, Operand::ONE);
            Ok(())
        })?;
        self.each(Origin::Sequence, negative.length(), |e, at| {
            let x = e.element(negative, at);
            let index = e.left_out(x)?;
            let inside = e.less(index, length);
            e.when(inside, |e| {
                e.store(kept, index, Operand::ZERO);
                Ok(())
            });
            Ok(())
        })?;
        self.indices_where(length, |e, index| {
            let kept = e.load(Memory::Array(kept), index);
            Ok(e.not_equal(kept, Operand::ZERO))
        })
    }

    /// The indices into the elements of an array that one subscript picks, which may be a matrix of positions.
    pub fn flat_indices(&mut self, subscript: Option<&Value>, target: &Vector) -> Outcome<Data> {
        let dim = &target.attributes.dim;
        let extent = Extent { length: target.length(), labels: &target.attributes.names };
        let positions = subscript.map(|subscript| self.subscript_vector(subscript)).transpose()?;
        let Some(positions) = positions.filter(|positions| positions.mode != Mode::Logical && !dim.is_empty()) else {
            return self.indices(subscript, extent);
        };
        let [rows, columns] = positions.attributes.dim[..] else { return self.indices(subscript, extent) };
        if positions.mode.is_character() {
            return unsupported("a matrix of names is a subscript");
        }
        self.require_equal(columns, Operand::Int(dim.len() as i64), "a matrix is used as a vector of subscripts")?;
        let flat = self.build(Mode::Integer, rows, |e, row| {
            let mut flat = Operand::ZERO;
            for (column, &length) in dim.iter().enumerate().rev() {
                let start = e.multiply(rows, Operand::Int(column as i64));
                let at = e.add(start, row);
                let x = e.element(&positions, at);
                let (index, outer) = (e.index(x, length)?, e.multiply(flat, length));
                flat = e.add(outer, index);
            }
            Ok(Scalar::integer(flat))
        })?;
        Ok(flat.data)
    }

    /// The indices into the elements of an array of all combinations of the indices of its dimensions.
    pub fn combined_indices(&mut self, dim: &[Operand], picked: &[Data]) -> Outcome<Data> {
        let (mut offset, mut stride, mut spans) = (Operand::ZERO, Operand::ONE, Vec::new());
        for (&length, indices) in dim.iter().zip(picked) {
            if indices.length() == Operand::ONE {
                let index = self.element(&integers(indices.clone()), Operand::ZERO).value;
                let distance = self.multiply(index, stride);
                offset = self.add(offset, distance);
            } else {
                spans.push((integers(indices.clone()), stride));
            }
            stride = self.multiply(stride, length);
        }
        if let [(Vector { data: Data::Range { first, step, length }, .. }, stride)] = spans[..] {
            let start = self.multiply(first, stride);
            return Ok(Data::Range { first: self.add(offset, start), step: self.multiply(step, stride), length });
        }
        let count = self.product(spans.iter().map(|(indices, _)| indices.length()))?;
        let flat = self.build(Mode::Integer, count, |e, mut rest| {
            let mut flat = offset;
            for (at, (indices, stride)) in spans.iter().enumerate() {
                let mut own = rest;
                if at + 1 < spans.len() {
                    own = e.binary(Binary::Remainder, rest, indices.length());
                    rest = e.divide(rest, indices.length());
                }
                let index = e.element(indices, own).value;
                let distance = e.multiply(index, *stride);
                flat = e.add(flat, distance);
            }
            Ok(Scalar::integer(flat))
        })?;
        Ok(flat.data)
    }

    /// The product of lengths, as a length.
    pub fn product(&mut self, lengths: impl IntoIterator<Item = Operand>) -> Outcome<Operand> {
        lengths.into_iter().try_fold(Operand::ONE, |product, length| {
            let product = self.multiply(product, length);
            self.require_within(product, Kind::Length.range(), "a vector is too long").map(|()| product)
        })
    }
}
