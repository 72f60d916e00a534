//! Telling equal values apart: `identical`, duplicates and the operations on sets.

use std::slice;

use alchemy_air::typed::{Argument, Element, Memory, Operand, Origin, Range, Unary};
use alchemy_air::value::{Data, Labels, MAX_LENGTH, Mode, NA_REAL, Value, Vector};
use rustc_hash::FxHashMap;

use super::combining::concatenate;
use super::ordering::plain;
use crate::arguments::Arguments;
use crate::routines::{returning_int, routine};
use crate::table::Builtin;
use crate::vector::strings;
use crate::{Emitter, Outcome, Scalar, unsupported};

const PAIR: &[&str] = &["x", "y"];
const DUPLICATES: &[&str] = &["x", "!incomparables"];
const SET_GENERICS: &[&str] = &["unique", "duplicated", "as.vector", "mtfrm"];

pub const BUILTINS: &[Builtin] = &[
    Builtin::strict("identical", PAIR, |e, args| {
        identical(e, args.required(0)?, args.required(1)?).map(|holds| Scalar::logical(holds).into())
    }),
    Builtin::strict("unique", DUPLICATES, |e, args| {
        let x = plain(e, args.required(0)?)?;
        unique(e, &x).map(Value::from)
    })
    .dispatches(&["unique"]),
    Builtin::strict("duplicated", DUPLICATES, |e, args| {
        let x = plain(e, args.required(0)?)?;
        let places = Places::new(e, &x, &x)?;
        Ok(e.build(Mode::Logical, x.length(), |e, index| Ok(Scalar::logical(places.is_repeat(e, index))))?.into())
    })
    .dispatches(&["duplicated"]),
    Builtin::strict("anyDuplicated", DUPLICATES, |e, args| {
        let x = plain(e, args.required(0)?)?;
        let places = Places::new(e, &x, &x)?;
        let index = e.position(x.length(), |e, index| Ok(places.is_repeat(e, index)))?;
        let (is_found, position) = (e.less(index, x.length()), e.add(index, Operand::ONE));
        let position = e.select(is_found, position, Operand::ZERO);
        e.assume_within(position, Range::new(0, MAX_LENGTH));
        Ok(Scalar::integer(position).into())
    })
    .dispatches(&["anyDuplicated"]),
    Builtin::strict("union", PAIR, |e, args| {
        let (x, y, mode) = pair(e, args)?;
        let both = concatenate(e, &[x, y], mode, None)?;
        unique(e, &both).map(Value::from)
    })
    .dispatches(SET_GENERICS),
    Builtin::strict("intersect", PAIR, |e, args| {
        let (x, y, mode) = pair(e, args)?;
        let shared = members(e, &x, &y, true)?;
        e.widened(&shared, mode).map(Value::from)
    })
    .dispatches(SET_GENERICS),
    Builtin::strict("setdiff", PAIR, |e, args| {
        let (x, y, _) = pair(e, args)?;
        members(e, &x, &y, false).map(Value::from)
    })
    .dispatches(SET_GENERICS),
    Builtin::strict("setequal", PAIR, |e, args| {
        let (x, y, _) = pair(e, args)?;
        let (only_x, only_y) = (members(e, &x, &y, false)?, members(e, &y, &x, false)?);
        let unshared = e.add(only_x.length(), only_y.length());
        Ok(Scalar::logical(e.equal(unshared, Operand::ZERO)).into())
    })
    .dispatches(SET_GENERICS),
    Builtin::strict("is.element", &["el", "set"], |e, args| {
        let (x, y, _) = pair(e, args)?;
        let places = Places::new(e, &x, &y)?;
        Ok(e.build(Mode::Logical, x.length(), |e, index| Ok(Scalar::logical(places.is_found(e, index))))?.into())
    })
    .dispatches(SET_GENERICS),
];

/// For each of `count` keys, writes the index of the first equal one in the table, or else the table's length.
/// Returns zero unless memory runs out.
///
/// # Safety
/// The pointers must hold as many elements as their counts say, and `places` as many as `keys`.
unsafe extern "C" fn find_keys(keys: *const i64, count: i64, table: *const i64, length: i64, places: *mut i32) -> i64 {
    const MOST_SEARCHED_IN_TURN: usize = 24;
    /// A long table may hold few distinct keys, which a small map keeps in the cache.
    const MOST_RESERVED: usize = 100_000;
    if count == 0 {
        return 0;
    }
    // SAFETY: the caller vouches for the sizes, and an empty table is not read.
    let (keys, table, places) = unsafe {
        let table = if length == 0 { &[] } else { slice::from_raw_parts(table, length as usize) };
        (slice::from_raw_parts(keys, count as usize), table, slice::from_raw_parts_mut(places, count as usize))
    };
    if keys.len().min(table.len()) <= MOST_SEARCHED_IN_TURN {
        for (place, key) in places.iter_mut().zip(keys) {
            *place = table.iter().position(|candidate| candidate == key).unwrap_or(table.len()) as i32;
        }
        return 0;
    }
    // Whole doubles differ only in their high bits, which the hash would otherwise not spread.
    let folded = |key: i64| key as u64 ^ (key as u64 >> 32);
    let mut first = FxHashMap::default();
    let is_own_table = keys == table;
    if first.try_reserve(table.len().min(MOST_RESERVED)).is_err() {
        return 1;
    }
    for (index, &key) in table.iter().enumerate() {
        if first.try_reserve(1).is_err() {
            return 1;
        }
        let place = *first.entry(folded(key)).or_insert(index as i32);
        if is_own_table {
            places[index] = place;
        }
    }
    if is_own_table {
        return 0;
    }
    for (place, &key) in places.iter_mut().zip(keys) {
        *place = first.get(&folded(key)).copied().unwrap_or(table.len() as i32);
    }
    0
}

/// A word that is the same for two elements exactly if R takes them for the same, once both are of this mode.
fn key(e: &mut Emitter, x: &Vector, index: Operand, mode: Mode) -> Operand {
    e.compares_strings |= mode.is_character();
    let element = e.unchecked_element(x, index);
    let value = e.stored(element, mode);
    if mode.element() != Element::Real {
        return value;
    }
    let (is_nan, is_na) = (e.is_nan(value), e.has_na_payload(value));
    let missing = e.select(is_na, Operand::real(NA_REAL), Operand::real(f64::NAN));
    let is_zero = e.equal(value, Operand::real(0.0));
    let number = e.select(is_zero, Operand::real(0.0), value);
    let canonical = e.select(is_nan, missing, number);
    e.unary(Unary::RealBits, canonical)
}

fn keys(e: &mut Emitter, x: &Vector, mode: Mode) -> Outcome<Memory> {
    let x = if matches!(x.data, Data::Items(_)) { e.copied(x, x.mode)? } else { x.clone() };
    let keys = e.allocate(Element::Int64, x.length());
    e.each(Origin::ElementWise, x.length(), |e, index| {
        let key = key(e, &x, index, mode);
        e.store(keys, index, key);
        Ok(Memory::Array(keys))
    })
}

/// Where each element of a vector first occurs in a table.
struct Places {
    indices: Memory,
    table_length: Operand,
}

impl Places {
    fn new(e: &mut Emitter, x: &Vector, table: &Vector) -> Outcome<Places> {
        let mode = e.common_mode(x.mode, [table.mode])?;
        let wanted = keys(e, x, mode)?;
        let among = if x == table { wanted } else { keys(e, table, mode)? };
        let indices = e.allocate(Element::Int32, x.length());
        let arguments = vec![
            Argument::Reads(wanted),
            Argument::Scalar(x.length()),
            Argument::Reads(among),
            Argument::Scalar(table.length()),
            Argument::Writes(indices),
        ];
        let failed = e.call(returning_int(routine!(find_keys)), arguments);
        e.require_equal(failed, Operand::ZERO, "memory ran out")?;
        Ok(Places { indices: Memory::Array(indices), table_length: table.length() })
    }

    fn is_found(&self, e: &mut Emitter, index: Operand) -> Operand {
        let place = e.load(self.indices, index);
        e.less(place, self.table_length)
    }

    /// For a vector that is its own table.
    fn is_repeat(&self, e: &mut Emitter, index: Operand) -> Operand {
        let place = e.load(self.indices, index);
        e.less(place, index)
    }
}

fn pair(e: &mut Emitter, args: &Arguments) -> Outcome<(Vector, Vector, Mode)> {
    let (x, y) = (plain(e, args.required(0)?)?.bare(), plain(e, args.required(1)?)?.bare());
    e.common_mode(x.mode, [y.mode]).map(|mode| (x, y, mode))
}

fn unique(e: &mut Emitter, x: &Vector) -> Outcome<Vector> {
    let places = Places::new(e, x, x)?;
    let firsts = e.indices_where(x.length(), |e, index| {
        let is_repeat = places.is_repeat(e, index);
        Ok(e.not(is_repeat))
    })?;
    e.gather(x, &firsts)
}

/// The distinct elements of `x` that are in the set, or those that are not.
fn members(e: &mut Emitter, x: &Vector, set: &Vector, inside: bool) -> Outcome<Vector> {
    let places = Places::new(e, x, set)?;
    let chosen = e.indices_where(x.length(), |e, index| {
        let is_found = places.is_found(e, index);
        Ok(if inside { is_found } else { e.not(is_found) })
    })?;
    let chosen = e.gather(x, &chosen)?;
    unique(e, &chosen)
}

fn identical(e: &mut Emitter, a: &Value, b: &Value) -> Outcome<Operand> {
    const UNKNOWN: &str = "`identical` compares values that are not compiled";
    let is_data = |value: &Value| matches!(value, Value::Vector(_) | Value::Record(_) | Value::List(_));
    match (a, b) {
        (Value::Null, Value::Null) => Ok(Operand::TRUE),
        (Value::OrNull { present, value }, Value::Null) | (Value::Null, Value::OrNull { present, value })
            if is_data(value) =>
        {
            Ok(e.not(*present))
        }
        (Value::OrNull { present, value }, other) | (other, Value::OrNull { present, value }) if is_data(other) => {
            e.value_when(*present, |e| identical(e, value, other), Operand::FALSE)
        }
        (Value::Null, other) | (other, Value::Null) if is_data(other) => Ok(Operand::FALSE),
        (Value::Vector(_), Value::Record(_) | Value::List(_))
        | (Value::Record(_) | Value::List(_), Value::Vector(_)) => Ok(Operand::FALSE),
        (Value::Record(a), Value::Record(b)) if a.others.is_none() && b.others.is_none() => {
            if a.names != b.names || a.fields.len() != b.fields.len() {
                return Ok(Operand::FALSE);
            }
            let mut fields = a.fields.iter().zip(&b.fields);
            fields.try_fold(Operand::TRUE, |all, (a, b)| identical(e, a, b).map(|same| e.and(all, same)))
        }
        (Value::Vector(a), Value::Vector(b)) => {
            let (first, second) = (&a.attributes, &b.attributes);
            if [first, second].iter().any(|own| own.others.is_some() || !own.dimnames.is_none()) {
                return unsupported(UNKNOWN);
            }
            let mut same = match (&first.names, &second.names) {
                _ if first.dim.len() != second.dim.len() => return Ok(Operand::FALSE),
                (Labels::None, Labels::None) => Operand::TRUE,
                (Labels::Known(a), Labels::Known(b)) => same_elements(e, &strings(a), &strings(b))?,
                (Labels::None, Labels::Known(_)) | (Labels::Known(_), Labels::None) => return Ok(Operand::FALSE),
                _ => return unsupported(UNKNOWN),
            };
            for (&a, &b) in first.dim.iter().zip(&second.dim) {
                let equal = e.equal(a, b);
                same = e.and(same, equal);
            }
            same_elements(e, a, b).map(|elements| e.and(same, elements))
        }
        _ => unsupported(UNKNOWN),
    }
}

fn same_elements(e: &mut Emitter, a: &Vector, b: &Vector) -> Outcome<Operand> {
    let (same_type, same_length) = (e.has_rank(a.mode, b.mode), e.equal(a.length(), b.length()));
    let comparable = e.and(same_type, same_length);
    if comparable == Operand::FALSE || a.mode.is_character() != b.mode.is_character() {
        return Ok(Operand::FALSE);
    }
    let mode = e.common_mode(a.mode, [b.mode])?;
    let differs = |e: &mut Emitter, index: Operand| {
        let (a, b) = (key(e, a, index, mode), key(e, b, index, mode));
        Ok(e.not_equal(a, b))
    };
    let agree = |e: &mut Emitter| {
        if a.is_scalar() || b.is_scalar() {
            return differs(e, Operand::ZERO).map(|differs| e.not(differs));
        }
        e.position(a.length(), differs).map(|index| e.equal(index, a.length()))
    };
    e.value_when(comparable, agree, Operand::FALSE)
}
