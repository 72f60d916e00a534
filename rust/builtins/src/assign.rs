//! Replacing parts of vectors, arrays, lists and data frames: `[<-`, `[[<-` and `$<-`.
//!
//! A target is changed in place if the caller owns its array, and copied otherwise. Every exit comes before
//! the first store in place, so R can still run the whole assignment.

use std::rc::Rc;

use alchemy_air::shape::Kind;
use alchemy_air::tree::Name;
use alchemy_air::typed::{Array, Binary, Operand, Range};
use alchemy_air::value::{Attributes, Class, Data, Labels, List, MAX_LENGTH, Mode, Na, Record, SHORT, Value, Vector};

use crate::select::{Subscripts, field_index, flat_index, named_field, pick};
use crate::subscript::{Extent, OUT_OF_BOUNDS};
use crate::vector::{integers, labels, short, strings};
use crate::{Emitter, Outcome, Scalar, unsupported};

const NOTHING_FOR_NULL: &str = "nothing is assigned to NULL";

/// Says whether the variable being assigned is the only one that refers to an array.
pub type Owns<'o> = &'o dyn Fn(Array) -> bool;

pub fn empty(mode: Mode) -> Vector {
    Vector::plain(mode, Data::Items(Vec::new()), Na::Never)
}

pub fn empty_list() -> List {
    List { length: Operand::ZERO, element: Rc::new(Value::Null), columns: Vec::new(), names: Labels::None }
}

/// `x[...] <- value`
pub fn replace_subset(
    e: &mut Emitter,
    x: &Value,
    subscripts: &Subscripts,
    value: &Value,
    owns: Owns,
) -> Outcome<Value> {
    if let (Value::Record(frame), &[rows, Some(column)]) = (x, subscripts)
        && x.class() == Class::DataFrame
    {
        let at = field_index(e, frame, column)?;
        let by_position =
            matches!(rows, Some(Value::Vector(rows)) if matches!(rows.mode, Mode::Integer | Mode::Double));
        let cell = e.vector(value)?;
        if !by_position || !cell.is_scalar() || !cell.attributes.dim.is_empty() {
            return unsupported("several cells of a data frame are assigned at once");
        }
        let column = e.vector(&frame.fields[at])?;
        let indices = e.flat_indices(rows, &column)?;
        e.require_less(Operand::ZERO, indices.length(), "no cell of a data frame is assigned")?;
        let column = scatter(e, &column, &indices, &cell, owns)?;
        return with_field(e, frame, at, column.into());
    }
    let source = e.vector(value)?;
    let target = match x {
        Value::Null => {
            e.require_less(Operand::ZERO, source.length(), NOTHING_FOR_NULL)?;
            empty(source.mode)
        }
        // An absent vector is an empty one that takes its type from what is assigned.
        Value::OrNull { present, value }
            if let Value::Vector(vector @ Vector { data: Data::Stored { .. }, .. }) = &**value =>
        {
            let same_type = e.has_rank(vector.mode, source.mode);
            let fine = e.or(*present, same_type);
            e.require(if vector.attributes.is_empty() { fine } else { *present }, "a value is NULL")?;
            e.require_less(Operand::ZERO, source.length(), NOTHING_FOR_NULL)?;
            vector.clone()
        }
        _ => e.vector(x)?,
    };
    let source = e.na_to_suit(source, target.mode);
    let indices = match *subscripts {
        [Some(subscript)] if let Some(name) = single_name(e, &target, subscript)? => {
            return replace_named(e, &target, name, &source, owns).map(Value::Vector);
        }
        [Some(Value::Vector(mask @ Vector { mode: Mode::Logical, na: Na::Maybe, .. }))] if source.is_scalar() => {
            // One value may be assigned through a mask with NA, which then picks nothing.
            let known = e.map(mask, Mode::Logical, |e, wanted| {
                let wanted = e.int(wanted);
                Ok(Scalar::logical(e.equal(wanted, Operand::ONE)))
            })?;
            e.flat_indices(Some(&known.into()), &target)?
        }
        [Some(subscript)] if let Some(position) = single_position(e, subscript)? => {
            return replace_one(e, &target, position, &source, owns).map(Value::Vector);
        }
        [subscript] => e.flat_indices(subscript, &target)?,
        _ => pick(e, &target, subscripts).and_then(|picked| e.combined_indices(&target.attributes.dim, &picked))?,
    };
    scatter(e, &target, &indices, &source, owns).map(Value::Vector)
}

/// A subscript that is one positive number, and so may lie past the end.
fn single_position(e: &mut Emitter, subscript: &Value) -> Outcome<Option<Scalar>> {
    let vector = e.subscript_vector(subscript)?;
    let numeric = !matches!(vector.mode, Mode::Logical | Mode::Character);
    Ok((numeric && vector.is_scalar() && !e.looks_negative(&vector)).then(|| e.element(&vector, Operand::ZERO)))
}

/// A subscript that is one name, and so may add an element.
fn single_name(e: &mut Emitter, target: &Vector, subscript: &Value) -> Outcome<Option<Scalar>> {
    let vector = e.subscript_vector(subscript)?;
    let Attributes { names, dim, others, .. } = &target.attributes;
    if !vector.mode.is_character() {
        return Ok(None);
    }
    // R rebuilds the vector then, with its attributes in another order.
    if !dim.is_empty() || others.is_some() {
        return unsupported("a vector with attributes is assigned to by name");
    }
    Ok((matches!(names, Labels::Known(_)) && vector.is_scalar()).then(|| e.element(&vector, Operand::ZERO)))
}

fn replace_named(e: &mut Emitter, target: &Vector, name: Scalar, source: &Vector, owns: Owns) -> Outcome<Vector> {
    let (length, Labels::Known(names)) = (target.length(), &target.attributes.names) else {
        unreachable!("`single_name` has seen names");
    };
    let index = e.search_names(name, Extent { length, labels: &target.attributes.names })?;
    if e.guess("a name is there already", |e| e.less(index, length)) {
        return scatter(e, target, &Data::Items(vec![index]), source, owns);
    }
    let source = e.only_element(source)?;
    let (values, names) = (with_room(e, target, index, source.mode, owns)?, strings(names));
    let names = with_room(e, &names, index, name.mode, owns)?;
    let names = labels(store_one(e, names, index, name));
    Ok(store_one(e, values, index, source).with(Attributes::named(names)))
}

/// The zero-based index of a position, and whether it may be past the end.
fn index_or_beyond(e: &mut Emitter, position: Scalar, length: Operand) -> Outcome<(Operand, bool)> {
    let index = e.zero_based(position);
    if e.sample(length) != Some(0) && e.guess("an assignment is in bounds", |e| e.below(index, length)) {
        return Ok((index, false));
    }
    e.require_within(index, Range::new(0, MAX_LENGTH - 1), OUT_OF_BOUNDS).map(|()| (index, true))
}

fn replace_one(e: &mut Emitter, target: &Vector, position: Scalar, source: &Vector, owns: Owns) -> Outcome<Vector> {
    let length = target.length();
    let (index, may_grow) = if target.attributes.is_empty() && !is_classed(source) {
        index_or_beyond(e, position, length)?
    } else {
        (e.index(position, length)?, false)
    };
    let indices = Data::Items(vec![index]);
    if !may_grow {
        return scatter(e, target, &indices, source, owns);
    }
    let source = e.only_element(source)?;
    let appends = e.guess("growth leaves no gap", |e| e.less_or_equal(index, length));
    let mut grown = with_room(e, target, index, source.mode, owns)?;
    if !appends {
        let (gap, na) = (e.subtract(index, length), e.na_of(grown.mode));
        e.each_to_the_end(gap, |e, at| {
            let at = e.add(length, at);
            store_one(e, grown.clone(), at, na);
            Ok(())
        })?;
        grown.na = Na::Maybe;
    }
    Ok(store_one(e, grown, index, source))
}

/// The target in an array that may be changed and has room for an element of this mode at the index.
fn with_room(e: &mut Emitter, target: &Vector, index: Operand, mode: Mode, owns: Owns) -> Outcome<Vector> {
    let mode = e.common_mode(target.mode, [mode])?;
    let (vector, array) = writable(e, target, mode, owns)?;
    let end = e.add(index, Operand::ONE);
    let length = e.max(target.length(), end);
    e.grow(array, length);
    Ok(Vector { data: Data::owned(array, length), ..vector })
}

fn store_one(e: &mut Emitter, target: Vector, index: Operand, element: Scalar) -> Vector {
    let stored = e.stored(element, target.mode);
    e.store(target.data.array().expect("the target has been given room"), index, stored);
    Vector { na: target.na.max(element.na_state()), ..target }
}

fn writable(e: &mut Emitter, target: &Vector, mode: Mode, owns: Owns) -> Outcome<(Vector, Array)> {
    match target.data.whole_array() {
        Some(array) if owns(array) && target.mode.element() == mode.element() => {
            Ok((Vector { mode, ..target.clone() }, array))
        }
        _ => {
            let copy = e.copied(target, mode)?;
            let array = copy.data.array().expect("a copy has an array");
            Ok((copy, array))
        }
    }
}

fn is_classed(vector: &Vector) -> bool {
    vector.attributes.others.is_some_and(|others| others.class != Class::Plain)
}

/// Stores `source`, recycled, at indices that are all within the target.
fn scatter(e: &mut Emitter, target: &Vector, indices: &Data, source: &Vector, owns: Owns) -> Outcome<Vector> {
    const MISFIT: &str = "a replacement does not have the length of what it replaces";
    if is_classed(target) || is_classed(source) {
        return unsupported("an element of a factor or date is assigned");
    }
    let mode = e.common_mode(target.mode, [source.mode])?;
    let count = indices.length();
    let recycles = !source.is_scalar() && !e.seem_equal(source.length(), count);
    if recycles {
        e.require_less(Operand::ZERO, source.length(), MISFIT)?;
        let rest = e.binary(Binary::Remainder, count, source.length());
        e.require_equal(rest, Operand::ZERO, MISFIT)?;
    }
    if let (Data::Items(items), Operand::ONE) = (&target.data, count)
        && let index = e.unchecked_element(&integers(indices.clone()), Operand::ZERO).value
        && (index.as_int().is_some() || short(target.length()).is_some())
    {
        let new = e.only_element(source)?;
        let scalars: Vec<_> = ((0..items.len() as i64).map(Operand::Int))
            .map(|at| {
                let (here, old) = (e.equal(index, at), e.element(target, at));
                if here == Operand::FALSE { old } else { e.either(here, new, old, mode) }
            })
            .collect();
        return Ok(e.items(mode, &scalars).with(target.attributes.clone()));
    }
    let (result, array) = writable(e, target, mode, owns)?;
    // Whatever is read while storing must neither be the target nor need memory.
    let mut apart = |vector: Vector| match &vector.data {
        Data::Items(items) if items.len() > 1 && short(count).is_none() => e.copied(&vector, vector.mode),
        Data::Items(items) if items.len() > SHORT => e.copied(&vector, vector.mode),
        data if data.array() == Some(array) => e.copied(&vector, vector.mode),
        _ => Ok(vector),
    };
    let (source, indices) = (apart(source.clone())?, apart(integers(indices.clone()))?);
    let store = |e: &mut Emitter, at: Operand| {
        let from = match () {
            () if source.is_scalar() => Operand::ZERO,
            () if recycles => e.binary(Binary::Remainder, at, source.length()),
            () => at,
        };
        let (element, index) = (e.unchecked_element(&source, from), e.unchecked_element(&indices, at));
        let stored = e.stored(element, mode);
        e.store(array, index.value, stored);
        Ok(())
    };
    match short(count) {
        Some(count) => (0..count as i64).try_for_each(|at| store(e, Operand::Int(at)))?,
        None => e.each_to_the_end(count, store)?,
    }
    Ok(Vector { na: result.na.max(source.na), ..result })
}

/// `x[[...]] <- value`
pub fn replace_element(
    e: &mut Emitter,
    x: &Value,
    subscripts: &Subscripts,
    value: &Value,
    owns: Owns,
) -> Outcome<Value> {
    match (e.present(x)?, subscripts) {
        (_, &[Some(subscript)])
            if let Some(name) = e.constant_text(subscript)
                && !matches!(x, Value::Vector(_)) =>
        {
            replace_field(e, x, &name, value, owns)
        }
        (Value::Record(record), &[Some(subscript)]) if let Ok(at) = field_index(e, record, subscript) => {
            with_field(e, record, at, value.clone())
        }
        (Value::Null, &[Some(subscript)]) => replace_row(e, &empty_list(), subscript, value, owns),
        (Value::List(_) | Value::Record(Record { others: None, .. }), &[Some(subscript)]) => {
            let list = e.list(x)?;
            replace_row(e, &list, subscript, value, owns)
        }
        _ => {
            let (target, source) = (e.vector(x)?, e.vector(value)?);
            e.require_equal(source.length(), Operand::ONE, "a value does not have length one")?;
            if let [Some(subscript)] = *subscripts
                && let Some(position) = single_position(e, subscript)?
            {
                return replace_one(e, &target, position, &source, owns).map(Value::Vector);
            }
            if let [Some(subscript)] = *subscripts
                && let Some(name) = single_name(e, &target, subscript)?
            {
                return replace_named(e, &target, name, &source, owns).map(Value::Vector);
            }
            let index = flat_index(e, &target, subscripts)?;
            scatter(e, &target, &Data::Items(vec![index]), &source, owns).map(Value::Vector)
        }
    }
}

fn not_deleting<'v>(e: &mut Emitter, value: &'v Value) -> Outcome<&'v Value> {
    match e.present(value)? {
        Value::Null => unsupported("an element of a list is deleted"),
        value => Ok(value),
    }
}

pub fn replace_row(e: &mut Emitter, list: &List, subscript: &Value, value: &Value, owns: Owns) -> Outcome<Value> {
    let value = not_deleting(e, value)?;
    let (index, may_grow) = match single_position(e, subscript)? {
        Some(position) if list.names.is_none() => index_or_beyond(e, position, list.length)?,
        _ => (e.single_index(subscript, Extent { length: list.length, labels: &list.names })?, false),
    };
    let element = e.element_shape([(*list.element).clone(), e.shape_of(value)])?;
    let row = e.conform(value, &element)?;
    let in_place = element == list.element && list.columns.iter().all(|column| column.array().is_some_and(owns));
    let mut result = if in_place { list.clone() } else { e.reshaped(list, &element)? };
    if may_grow {
        let end = e.add(list.length, Operand::ONE);
        e.require_less(index, end, "an element is assigned far past the end of a list")?;
        let end = e.add(index, Operand::ONE);
        result.length = e.max(list.length, end);
        e.assume_within(result.length, Kind::Length.range());
        result.columns.iter().filter_map(|column| column.array()).for_each(|array| e.grow(array, result.length));
    }
    e.store_row(&result, index, &row);
    Ok(Value::List(result))
}

/// `x$name <- value`
pub fn replace_field(e: &mut Emitter, x: &Value, name: &Name, value: &Value, owns: Owns) -> Outcome<Value> {
    let nothing = Record { fields: Vec::new(), names: None, others: None };
    let record = match e.present(x)? {
        Value::Record(record) => record,
        Value::Null | Value::List(List { length: Operand::ZERO, .. }) => &nothing,
        Value::List(list) if name.is_ascii() => {
            let name = Scalar::new(Mode::Character, e.string(Some(name))).into();
            return replace_row(e, list, &name, value, owns);
        }
        _ => return unsupported(format!("`${name}` is assigned in something that is not a plain list")),
    };
    if let Some(at) = named_field(record, name) {
        return with_field(e, record, at, value.clone());
    }
    if record.others.is_some() || !name.is_ascii() || name.is_empty() {
        return unsupported(format!("`{name}` is a new column or field"));
    }
    let mut names =
        record.names.as_ref().map_or_else(|| vec![Name::from(""); record.fields.len()], |names| names.to_vec());
    names.push(name.clone());
    let fields = record.fields.iter().chain([not_deleting(e, value)?]).cloned().collect();
    Ok(Value::Record(Record { fields, names: Some(names.into()), others: None }))
}

fn with_field(e: &mut Emitter, record: &Record, at: usize, value: Value) -> Outcome<Value> {
    let value = not_deleting(e, &value)?.clone();
    if let Some(others) = record.others.filter(|others| others.class == Class::DataFrame) {
        // A check here could follow a store in place, so the column must be known to fit.
        let fits = matches!((&value, &record.fields[at]), (Value::Vector(new), Value::Vector(old))
            if new.length() == old.length() && !new.attributes.has_structure());
        if !fits || !others.first {
            return unsupported("R reorders or checks a data frame when a column is assigned");
        }
    }
    let mut record = record.clone();
    record.fields[at] = value;
    Ok(Value::Record(record))
}
