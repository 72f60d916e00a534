//! The pairs of iterations that must keep their order.

use alchemy_air::typed::Array;

use super::accesses::{Access, Accesses};
use super::affine::{Affine, Symbol};
use super::conditions::is_affine_in;
use super::nest::Nest;
use super::obstacle::{Hazard, Obstacle};
use super::polyhedron::Polyhedron;

/// Beyond this many pairs of accesses, the analysis would take longer than most loops.
const MOST_PAIRS: usize = 200;

/// One statement must run before another in iterations that lie certain distances apart.
#[derive(Clone, Debug)]
pub struct Dependence {
    pub from: usize,
    pub to: usize,
    /// Over one axis for each loop of the band: the later index less the earlier one.
    pub distances: Polyhedron,
    pub array: Array,
    pub hazard: Hazard,
}

impl Dependence {
    /// Whether the later iteration may lie on this side of the earlier one, as the row measures it.
    pub fn may_lie(&self, sign: i128, row: &[i64]) -> bool {
        !self.distances.with_positive(Affine::along(row).times(sign)).proves_empty()
    }

    /// The part that a loop along the row does not put in order.
    pub fn within(&self, row: &[i64]) -> Option<Dependence> {
        let distances = self.distances.with_zero(Affine::along(row));
        (!distances.clone().proves_empty()).then_some(Dependence { distances, ..*self })
    }
}

pub fn find(nest: &Nest, accesses: &Accesses) -> Result<Vec<Dependence>, Obstacle> {
    let (mut found, mut pairs) = (Vec::<Dependence>::new(), 0);
    for (array, list) in accesses.by_written_array() {
        for (at, &second) in list.iter().enumerate() {
            for &first in list[..=at].iter().filter(|first| first.writes || second.writes) {
                pairs += 1;
                if pairs > MOST_PAIRS {
                    return Err(Obstacle::TooIntricate);
                }
                for new in by_direction(nest, array, first, second, distances(nest, first, second)) {
                    let is_same = |it: &&mut Dependence| {
                        (it.array, it.from, it.to, &it.distances) == (array, new.from, new.to, &new.distances)
                    };
                    match found.iter_mut().find(is_same) {
                        Some(known) if new.hazard < known.hazard => *known = new,
                        Some(_) => {}
                        None => found.push(new),
                    }
                }
            }
        }
    }
    Ok(found)
}

/// How far the second access's iteration can be from the first's when they touch one element.
fn distances(nest: &Nest, first: &Access, second: &Access) -> Polyhedron {
    let other = |symbol| match symbol {
        Symbol::Value(temp) if nest.values.symbol_varies(symbol) => Symbol::Other(temp),
        _ => symbol,
    };
    let mut meetings = first.domain.clone();
    meetings.intersect(&second.domain, |form| form.renamed(other));
    for (a, b) in first.subscripts.iter().zip(&second.subscripts) {
        meetings.require_zero(a.minus(&b.renamed(other)));
    }
    for (axis, index) in nest.indices().enumerate() {
        meetings.require_zero(Affine::sum([(Symbol::Axis(axis), 1), (index, 1), (other(index), -1)]));
    }
    meetings.projected(|symbol| matches!(symbol, Symbol::Axis(_)))
}

/// Splits the distances by the outermost loop in which the iterations differ, and by which of them comes first.
fn by_direction(nest: &Nest, array: Array, first: &Access, second: &Access, mut rest: Polyhedron) -> Vec<Dependence> {
    let mut found = Vec::new();
    let mut add = |earlier: &Access, later: &Access, distances: Polyhedron| {
        if !distances.clone().proves_empty() {
            let hazard = hazard(nest, earlier, later);
            found.push(Dependence { from: earlier.statement, to: later.statement, distances, array, hazard });
        }
    };
    for axis in (0..nest.depth()).map(Symbol::Axis) {
        add(first, second, rest.with_positive(axis.into()));
        if !std::ptr::eq(first, second) {
            let mut reversed = Polyhedron::default();
            reversed.intersect(&rest, |form| form.times(-1).offset(2 * form.constant));
            add(second, first, reversed.with_positive(axis.into()));
        }
        rest.require_zero(axis.into());
    }
    if first.statement != second.statement {
        add(first, second, rest);
    }
    found
}

/// Whether the access depends on more than the indices of the loops around it.
fn is_irregular(nest: &Nest, access: &Access) -> bool {
    let inner = access.inner_indices.iter().flat_map(Affine::symbols);
    let temp = |symbol| if let Symbol::Value(temp) = symbol { Some(temp) } else { None };
    let indices: Vec<_> = nest.indices().chain(inner).filter_map(temp).collect();
    !access.subscripts.iter().all(|subscript| is_affine_in(subscript, &indices, nest.values))
}

fn hazard(nest: &Nest, earlier: &Access, later: &Access) -> Hazard {
    match (earlier.writes, later.writes) {
        _ if is_irregular(nest, earlier) || is_irregular(nest, later) => Hazard::Unknown,
        (true, true) => Hazard::WriteWrite,
        (true, false) => Hazard::WriteRead,
        (false, _) => Hazard::ReadWrite,
    }
}
