//! Arguments that have a class. A builtin takes them only if R would dispatch to no method but its own.

use alchemy_air::value::{Class, Mode, Others, Record, Value, Vector};
use alchemy_builtins::arguments::Arguments;
use alchemy_builtins::caller::{Caller, Promise};
use alchemy_builtins::table::Builtin;
use alchemy_builtins::{Outcome, unsupported};

use super::Specialiser;

const TABLE_CLASSES: [&str; 4] = ["spec_tbl_df", "tbl_df", "tbl", "data.table"];

impl Specialiser<'_, '_> {
    /// One of the arguments of a call, as the builtin's meaning is to see it.
    pub(super) fn value_for(
        &mut self,
        builtin: &Builtin,
        call: &Arguments<Promise>,
        promise: Promise,
    ) -> Outcome<Value> {
        let value = self.force(promise)?;
        let class = value.class();
        let plain = match class {
            Class::Series | Class::Table => self.as_plain_data(builtin, call, &value)?,
            _ => (class == Class::Plain || builtin.classes.contains(&class)).then_some(value),
        };
        if self.is_single_use(promise) {
            self.state.forced.remove(&promise);
        }
        let Some(name) = class.name() else { return Ok(plain.expect("every builtin takes plain data")) };
        let Some(value) = plain else { return unsupported(format!("`{}` is applied to a {name}", builtin.name)) };
        for generic in builtin.method_names.iter().chain(builtin.generics).chain([&builtin.name]) {
            self.require_no_method(generic, name)?;
        }
        Ok(value)
    }

    /// A time series, tibble or data.table, for the few calls that treat it as a vector or a data frame.
    fn as_plain_data(&mut self, builtin: &Builtin, call: &Arguments<Promise>, value: &Value) -> Outcome<Option<Value>> {
        let subscript = match call.dots[..] {
            [ref only] => only.value.filter(|only| self.state.forced.contains_key(only)),
            _ => None,
        };
        Ok(match (self.e.present(value)?.clone(), builtin.name) {
            // `series[]` is still a series.
            (Value::Vector(series), "[" | "[[") => subscript.map(|_| series.bare().into()),
            (
                Value::Vector(series),
                "length" | "seq_along" | "as.numeric" | "as.double" | "as.vector" | "sum" | "mean",
            ) => Some(series.bare().into()),
            (Value::Record(table), "nrow" | "ncol" | "dim" | "length" | "names") => {
                let generic = if matches!(builtin.name, "length" | "names") { builtin.name } else { "dim" };
                // The method of data.table for `dim` agrees with that of data frames.
                let classes = TABLE_CLASSES.iter().filter(|&&class| (generic, class) != ("dim", "data.table"));
                classes.into_iter().try_for_each(|class| self.require_no_method(generic, class))?;
                Some(as_data_frame(table))
            }
            // Tibbles refuse numbers and logicals that data frames round.
            (Value::Record(table), "[[") if let Some(subscript) = subscript => {
                let is_exact = |vector: &Vector| matches!(vector.mode, Mode::Character | Mode::Integer);
                matches!(self.force(subscript)?, Value::Vector(vector) if is_exact(&vector))
                    .then(|| as_data_frame(table))
            }
            _ => None,
        })
    }
}

fn as_data_frame(table: Record) -> Value {
    let others = table.others.map(|others| Others { class: Class::DataFrame, ..others });
    Value::Record(Record { others, ..table })
}
