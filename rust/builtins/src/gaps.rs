//! Subscripts that are NA or name nothing, for which `[` gives NA. Such a gap has an index outside the vector.

use alchemy_air::typed::Operand;
use alchemy_air::value::{Attributes, Data, Labels, Mode, Na, Value, Vector};

use crate::subscript::{Extent, OUT_OF_BOUNDS};
use crate::vector::{integers, labels, strings};
use crate::{Emitter, Outcome, Scalar};

const GAP: Operand = Operand::Int(-1);

impl Emitter<'_> {
    /// `x[subscript]`, if gaps are to be expected in it.
    pub fn part_with_gaps(&mut self, x: &Vector, subscript: &Value) -> Outcome<Option<Vector>> {
        let subscript = self.subscript_vector(subscript)?;
        if x.attributes.others.is_some() || !x.attributes.dim.is_empty() {
            return Ok(None);
        }
        let extent = Extent { length: x.length(), labels: &x.attributes.names };
        let indices = match subscript.mode {
            Mode::Character if subscript.is_scalar() && matches!(extent.labels, Labels::Known(_)) => {
                let name = self.element(&subscript, Operand::ZERO);
                let index = self.search_names(name, extent)?;
                let indices = Data::Items(vec![index]);
                if self.guess("a name is found", |e| e.less(index, extent.length)) {
                    let names = self.gather_labels(extent.labels, &indices)?;
                    return Ok(Some(self.gather(x, &indices)?.with(Attributes::named(names))));
                }
                indices
            }
            Mode::Character => return Ok(None),
            _ if subscript.na != Na::Maybe => return Ok(None),
            Mode::Logical => self.masked_with_gaps(&subscript, extent.length)?,
            _ if self.leaves_out(&subscript)? => return Ok(None),
            _ => self.map(&subscript, Mode::Integer, |e, position| e.index_or_gap(position, extent.length))?.data,
        };
        let names = match extent.labels {
            Labels::Known(names) => labels(self.gather_with_gaps(&strings(names), &indices)?),
            other => other.lost(),
        };
        Ok(Some(self.gather_with_gaps(x, &indices)?.with(Attributes::named(names))))
    }

    fn index_or_gap(&mut self, position: Scalar, length: Operand) -> Outcome<Scalar> {
        let (missing, index) = (self.missing(position), self.zero_based(position));
        let inside = self.below(index, length);
        let fine = self.or(missing, inside);
        self.require(fine, OUT_OF_BOUNDS)?;
        Ok(Scalar::integer(self.select(missing, GAP, index)))
    }

    fn masked_with_gaps(&mut self, mask: &Vector, length: Operand) -> Outcome<Data> {
        let aligned = self.align_mask(mask, length)?;
        let picked = self.indices_where(length, |e, index| {
            let wanted = e.aligned_elements(&aligned, index)[0];
            Ok(e.is_nonzero(wanted))
        })?;
        let indices = self.map(&integers(picked), Mode::Integer, |e, index| {
            let wanted = e.aligned_elements(&aligned, index.value)[0];
            let missing = e.missing(wanted);
            Ok(Scalar::integer(e.select(missing, GAP, index.value)))
        })?;
        Ok(indices.data)
    }

    fn gather_with_gaps(&mut self, x: &Vector, indices: &Data) -> Outcome<Vector> {
        let na = self.na_of(x.mode);
        self.map(&integers(indices.clone()), x.mode, |e, index| {
            let inside = e.below(index.value, x.length());
            let read = |e: &mut Self| {
                let element = e.unchecked_element(x, index.value);
                Ok(e.stored(element, x.mode))
            };
            Ok(Scalar { value: e.value_when(inside, read, na.value)?, ..na })
        })
    }
}
