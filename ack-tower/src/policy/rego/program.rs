//! Compiling and running Rego with regorus.

use std::fmt::Display;
use std::num::NonZero;
use std::time::Duration;

use regorus::utils::limits::ExecutionTimerConfig;
use regorus::{Engine, Value};

use super::{built_ins, calls};
use crate::policy::Decision;
use crate::{BoxError, Error};

pub(super) struct Program {
    /// Never run itself: each decision gets a clone, so nothing carries over to the next.
    engine: Engine,
    allow: String,
    reason: Option<String>,
}

fn not_compiled(error: impl Display) -> Error {
    Error::invalid(format!("the policy does not compile: {error}"))
}

/// A syntax error, with what to do about it if the source is Rego v0. The error's words tell that:
/// parsing a v1 source again as v0 would make regorus warn of each `if` on standard error.
fn not_parsed(error: impl Display) -> Error {
    let hint = match error.to_string().contains("` keyword is required ") {
        true => "\nthis is Rego v0; add `if` and `contains`, or run `opa fmt --write --v0-v1 FILE`",
        false => "",
    };
    not_compiled(format!("{error}{hint}"))
}

impl Program {
    /// Compiles named sources, of which the first holds the package that decides.
    pub(super) fn compile(sources: &[(String, String)]) -> Result<Self, Error> {
        let mut engine = Engine::new();
        // `print` would write the caller's text to standard error.
        engine.set_gather_prints(true);
        engine.set_strict_builtin_errors(false);
        built_ins::add_to(&mut engine).map_err(not_compiled)?;
        let mut entry = None;
        for (name, source) in sources {
            let source = source.trim_start_matches('\u{feff}').to_owned();
            let package = engine.add_policy(name.clone(), source).map_err(not_parsed)?;
            entry.get_or_insert((name, package));
        }
        let (name, package) = entry.ok_or_else(|| Error::invalid("no policy file was given"))?;
        calls::check(&engine).map_err(not_compiled)?;
        // Analyses the rules, so that what fails below can only be a rule that is not there.
        engine.eval_query("true".to_owned(), false).map_err(not_compiled)?;
        let mut rule = |rule: &str| {
            let path = format!("{package}.{rule}");
            engine.compile_with_entrypoint(&path.as_str().into()).is_ok().then_some(path)
        };
        let reason = rule("reason");
        let allow = rule("allow")
            .ok_or_else(|| not_compiled(format!("the package of {name} has no rule `allow`")))?;
        Ok(Self { engine, allow, reason })
    }

    pub(super) fn evaluate(
        &self,
        input: &serde_json::Value,
        limit: Duration,
    ) -> Result<Decision, BoxError> {
        let mut engine = self.engine.clone();
        let check_interval = NonZero::<u32>::MIN;
        engine.set_execution_timer_config(ExecutionTimerConfig { limit, check_interval });
        // Not through text, where a key of the caller's could have a meaning.
        match Value::from(input.clone()) {
            Value::Undefined => return Err("the input cannot be given to Rego".into()),
            input => engine.set_input(input),
        }
        let decision = Decision::from(match engine.eval_rule(self.allow.clone())? {
            Value::Bool(allowed) => allowed,
            Value::Undefined => false,
            _ => return Err("the rule `allow` is not a boolean".into()),
        });
        let Some(rule) = self.reason.clone() else { return Ok(decision) };
        let reason = engine.eval_rule(rule)?;
        let reasons: Vec<&Value> = match &reason {
            Value::Undefined => Vec::new(),
            Value::Set(reasons) => reasons.iter().collect(),
            one => vec![one],
        };
        let texts = reasons.into_iter().map(|reason| reason.as_string().map(|text| &**text));
        let texts: Result<Vec<&str>, _> = texts.collect();
        let texts = texts.map_err(|_| "the rule `reason` is not a string or a set of strings")?;
        Ok(decision.with_reason(texts.join("; ")))
    }
}
