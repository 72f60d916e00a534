//! Flattens a long list on several threads, if its elements are plain vectors or records of them.
//!
//! This is the one place where other threads look at R's objects. R's own thread waits meanwhile, so nothing is collected
//! or changed, and they use only accessors that read a field of an object that is no ALTREP.

use std::thread;

use alchemy_air::shape::{Kind as Atom, Shape, Slot};
use alchemy_air::value::{Base, Data, Mode, Na, Place, Value};
use alchemy_runtime::pool;

use super::flatten::{Row, Sink};
use super::whole;
use crate::r::{Kind, Sexp, symbol};

/// Fewer elements than this are not worth starting a thread for.
const ROWS_PER_THREAD: usize = 10_000;

/// What every element must be like. Objects are held as addresses, which may cross threads.
enum Plan {
    Anything(Slot),
    Vector {
        kind: Kind,
        data: Data<Slot>,
        allows_na: bool,
    },
    /// The symbol `names`, each name, and the fields.
    Record(usize, Vec<usize>, Vec<Plan>),
}

impl Plan {
    /// `example` is an element that is known to have the shape.
    fn new(shape: &Shape, example: Sexp) -> Option<Plan> {
        match shape {
            Value::Opaque(slot) => Some(Plan::Anything(*slot)),
            Value::Vector(vector) if vector.attributes.is_empty() && !matches!(vector.mode, Mode::Mixed(_)) => {
                Some(Plan::Vector {
                    kind: example.kind(),
                    data: vector.data.clone(),
                    allows_na: vector.na != Na::Never,
                })
            }
            Value::Record(record) if record.others.is_none() => {
                let names = example.attribute(symbol!("names"))?.elements().map(Sexp::address).collect();
                let fields = record.fields.iter().zip(example.elements()).map(|(shape, field)| Plan::new(shape, field));
                Some(Plan::Record(symbol!("names").address(), names, fields.collect::<Option<_>>()?))
            }
            _ => None,
        }
    }

    /// `None` for an element that does not fit, or that needs R's own thread.
    fn apply(&self, object: Sexp, row: &mut Row, na_string: usize) -> Option<()> {
        match self {
            Plan::Anything(slot) => row.set(*slot, object.address() as u64),
            _ if object.is_altrep() => return None,
            Plan::Vector { kind, .. } if object.kind() != *kind || object.has_attributes() => return None,
            Plan::Vector { data: Data::Items(items), allows_na, .. } if object.len() == items.len() => {
                for (at, item) in items.iter().enumerate() {
                    let (bits, is_na) = match object.kind() {
                        Kind::String => {
                            (object.element(at).address() as u64, object.element(at).address() == na_string)
                        }
                        _ => (atom(object, at, item.kind)?, object.is_na_at(at)),
                    };
                    (*allows_na || !is_na).then(|| row.set(*item, bits))?;
                }
            }
            &Plan::Vector {
                data: Data::Stored { place: Place { base: Base::Frozen(address), stride: None, .. }, length },
                allows_na: true,
                ..
            } => {
                row.set(length, i32::try_from(object.len()).ok()? as u64);
                row.set(address, object.data_address() as u64);
            }
            Plan::Vector { .. } => return None,
            Plan::Record(symbol, names, fields) => {
                let mut attributes = object.attributes();
                let own = attributes
                    .next()
                    .filter(|own| own.tag.map(Sexp::address) == Some(*symbol) && !own.value.is_altrep())?;
                let is_alike = object.kind() == Kind::List
                    && attributes.next().is_none()
                    && own.value.elements().map(Sexp::address).eq(names.iter().copied());
                is_alike.then_some(())?;
                return object.elements().zip(fields).try_for_each(|(field, plan)| plan.apply(field, row, na_string));
            }
        }
        Some(())
    }
}

/// An element of a logical, integer or double vector as an atom of this kind, if it can be one.
pub fn atom(vector: Sexp, at: usize, kind: Atom) -> Option<u64> {
    Some(match kind {
        Atom::Real => vector.real_at(at).to_bits(),
        Atom::Whole => whole(vector.real_at(at))? as u64,
        Atom::Bool if vector.is_na_at(at) => return None,
        Atom::Bool => (vector.integer_at(at) != 0).into(),
        _ => i64::from(vector.integer_at(at)) as u64,
    })
}

/// Fills the columns, and gives the indices of the elements that are left for R's own thread. That is `None` if all are.
/// The first element must have the shape.
pub fn flatten_in_parallel(list: Sexp, element: &Shape, columns: &[usize]) -> Option<Vec<usize>> {
    let length = list.len();
    let plan = Plan::new(element, list.element(0)).filter(|_| length >= ROWS_PER_THREAD && !list.is_altrep())?;
    let (share, address, na_string) =
        (length.div_ceil(pool::threads().min(length / ROWS_PER_THREAD)), list.address(), Sexp::na_string().address());
    let flatten = |start: usize| -> Vec<usize> {
        // SAFETY: the list is alive until this function returns, and see the module's comment.
        let list = unsafe { Sexp::from_address(address) };
        let is_left =
            |&index: &usize| plan.apply(list.element(index), &mut Row { columns, index }, na_string).is_none();
        (start..length.min(start + share)).filter(is_left).collect()
    };
    thread::scope(|scope| {
        let spawn = |start| thread::Builder::new().spawn_scoped(scope, move || flatten(start)).ok();
        let others: Vec<_> = (share..length).step_by(share).map(spawn).collect();
        let mut left = flatten(0);
        for other in others {
            left.extend(other?.join().ok()?);
        }
        Some(left)
    })
}
