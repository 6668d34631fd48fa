//! The built-in functions that read JSON from text, on our strict reader.
//!
//! regorus's own reader takes one of `serde_json`'s reserved keys for a number of any size, and
//! works out all of its digits in one step that no time limit interrupts.

use regorus::{Engine, Value};

use crate::proto::json;
use crate::{BoxError, Error};

type Function = fn(&Value) -> Option<Value>;

fn unmarshal(text: &Value) -> Option<Value> {
    json::parse(text.as_string().ok()?.as_bytes()).ok().map(Value::from)
}

fn is_valid(text: &Value) -> Option<Value> {
    Some(unmarshal(text).is_some().into())
}

fn to_number(value: &Value) -> Option<Value> {
    match value {
        Value::Null => Some(0u64.into()),
        Value::Bool(flag) => Some(u64::from(*flag).into()),
        Value::Number(_) => Some(value.clone()),
        text => unmarshal(text).filter(|read| matches!(read, Value::Number(_))),
    }
}

pub(super) fn replace_built_ins(engine: &mut Engine) -> Result<(), BoxError> {
    let functions: [(&str, Function); 3] =
        [("json.unmarshal", unmarshal), ("json.is_valid", is_valid), ("to_number", to_number)];
    for (name, function) in functions {
        let wrong = move || Error::invalid(format!("`{name}` cannot read its argument"));
        let call =
            move |args: Vec<Value>| args.first().and_then(function).ok_or_else(|| wrong().into());
        engine.add_extension(name.to_owned(), 1, Box::new(call))?;
    }
    Ok(())
}
