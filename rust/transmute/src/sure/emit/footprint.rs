//! A box around the elements that a store may write.

use alchemy_air::typed::{Array, Operand};

use super::Generator;
use crate::sure::accesses::Access;
use crate::sure::affine::{Affine, Symbol};
use crate::sure::polyhedron::Polyhedron;

/// The indices `corner + position * stride + ...`, for all positions along each side.
pub struct Footprint {
    pub corner: Operand,
    pub sides: Vec<Side>,
    /// The stride of a side whose positions are the keys of a scatter.
    pub keyed: Option<Side>,
}

#[derive(Clone, Copy)]
pub struct Side {
    pub count: Operand,
    /// Not negative, unless the side is keyed.
    pub stride: Operand,
}

impl Footprint {
    pub fn counts(&self) -> impl Iterator<Item = Operand> {
        self.sides.iter().chain(&self.keyed).map(|side| side.count)
    }
}

impl Generator<'_, '_> {
    /// The stores that R could see too early, without those whose box lies in that of an earlier one.
    pub fn journalled_stores(&self) -> Vec<(Array, Access)> {
        let (nest, mut stores) = (&self.plan.nest, Vec::<(Array, Access)>::new());
        for store in self.plan.accesses.journalled(nest) {
            // The branches of an `if` often store to the same element, and can then share a box.
            let is_plain = store.subscripts.iter().all(|subscript| nest.is_affine(subscript));
            let store = Access { domain: if is_plain { nest.domain() } else { store.domain.clone() }, ..store.clone() };
            let is_covered = stores.iter().any(|(_, known)| {
                (known.memory, &known.subscripts) == (store.memory, &store.subscripts)
                    && known.domain.inequalities.iter().all(|bound| store.domain.inequalities.contains(bound))
            });
            stores.extend(store.memory.array().filter(|_| !is_covered).map(|array| (array, store)));
        }
        stores
    }

    /// The points of a domain in a range of the outer loop.
    pub fn restricted(&self, domain: &Polyhedron, (from, to): (Operand, Operand)) -> Polyhedron {
        let (mut domain, index) = (domain.clone(), Operand::Temp(self.plan.nest.levels[0].each.index));
        domain.require_between(&self.bound(from), &index.into(), &self.bound(to));
        domain
    }

    pub fn footprint(&mut self, store: &Access, range: (Operand, Operand)) -> Option<Footprint> {
        store.index?;
        let (plan, domain) = (self.plan, self.restricted(&store.domain, range));
        let mut corner = Operand::ZERO;
        // Subscripts that move together, as on a diagonal, make one side.
        let mut directions = Vec::<(Affine, Operand)>::new();
        for (subscript, &stride) in store.subscripts.iter().zip(&plan.accesses.strides[&store.memory]) {
            let (varying, rest) = subscript.split(|symbol| plan.nest.values.symbol_varies(symbol));
            let ((factor, direction), stride) = (varying.primitive(), self.invariant(stride));
            let rest = self.evaluate(&rest);
            let (offset, step) = (self.multiply(rest, stride), self.multiply(stride, Operand::Int(factor as i64)));
            corner = self.add(corner, offset);
            match directions.iter_mut().find(|(known, _)| *known == direction) {
                Some((_, known)) => *known = self.add(*known, step),
                None if factor != 0 => directions.push((direction, step)),
                None => {}
            }
        }
        let scatters = plan.scatters.iter().filter(|scatter| store.memory.array() == Some(scatter.array));
        let keys: Vec<Affine> = scatters.flat_map(|it| &it.keys).map(|&key| Symbol::Value(key).into()).collect();
        let mut footprint = Footprint { corner, sides: Vec::new(), keyed: None };
        for (direction, step) in directions {
            if footprint.keyed.is_none() && keys.contains(&direction) {
                footprint.keyed = Some(Side { count: self.subtract(range.1, range.0), stride: step });
                continue;
            }
            let interval = self.interval(&domain, &direction)?;
            let (first, last) = (self.multiply(interval.low, step), self.multiply(interval.high, step));
            let (lowest, opposite) = (self.min(first, last), self.subtract(Operand::ZERO, step));
            footprint.corner = self.add(footprint.corner, lowest);
            footprint.sides.push(Side { count: self.count(interval), stride: self.max(step, opposite) });
        }
        Some(footprint)
    }
}
