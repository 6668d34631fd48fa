//! Finds calls of functions that do not exist. regorus notices one only when a request reaches it.

use std::collections::HashSet;

use regorus::Engine;
use serde_json::Value;

use super::built_ins;

/// Functions of Rego v0, and what v1 has in their place.
const REMOVED: [(&str, &str); 5] = [
    ("any", "`true in`"),
    ("all", "`every`"),
    ("re_match", "`regex.match`"),
    ("set_diff", "`-`"),
    ("net.cidr_overlap", "`net.cidr_contains`"),
];

/// Names the first such call, with its file and line.
pub(super) fn check(engine: &Engine) -> Result<(), String> {
    // A tree too deep to read goes unchecked: a wrong call in it still fails when it is reached.
    let tree = engine.get_ast_as_json().ok();
    let files: Vec<Value> = tree.and_then(|t| serde_json::from_str(&t).ok()).unwrap_or_default();
    let mut known = HashSet::new();
    for file in &files {
        let module = &file["ast"];
        let heads = find(module, "Func").into_iter().chain(find(module, "Default"));
        known.extend(heads.filter_map(|head| path(&head["refr"])?.pop()));
        let imports = module["imports"].as_array().into_iter().flatten();
        known.extend(imports.filter_map(|import| alias(import, file)));
    }
    for file in &files {
        for call in find(&file["ast"], "Call") {
            let Some(path) = path(&call["fcn"]) else { continue };
            let name = path.join(".");
            if !path.last().is_some_and(|last| known.contains(last)) && !is_built_in(&name) {
                let file = file["source"]["file"].as_str().unwrap_or_default();
                let line = &call["span"]["line"];
                let removed = REMOVED.iter().find(|(old, _)| *old == name);
                let hint = removed.map(|(_, new)| format!("; it is Rego v0, so use {new}"));
                let hint = hint.unwrap_or_default();
                return Err(format!("{file}:{line}: there is no function `{name}`{hint}"));
            }
        }
    }
    Ok(())
}

/// The name after `as`, which the tree gives only as a place in the source.
fn alias<'a>(import: &Value, file: &'a Value) -> Option<&'a str> {
    let offset = |name| usize::try_from(import["as"][name].as_u64()?).ok();
    file["source"]["contents"].as_str()?.get(offset("start")?..offset("end")?)
}

/// Every node of one kind.
fn find<'a>(tree: &'a Value, kind: &str) -> Vec<&'a Value> {
    let (mut found, mut pending) = (Vec::new(), vec![tree]);
    while let Some(node) = pending.pop() {
        found.extend(node.get(kind));
        match node {
            Value::Array(items) => pending.extend(items.iter().rev()),
            Value::Object(members) => pending.extend(members.values()),
            _ => {}
        }
    }
    found
}

/// The parts of a dotted name.
fn path(expression: &Value) -> Option<Vec<&str>> {
    let Some(dot) = expression.get("RefDot") else {
        return Some(vec![expression["Var"]["value"].as_str()?]);
    };
    let mut parts = path(&dot["refr"])?;
    parts.push(dot["field"][1].as_str()?);
    Some(parts)
}

/// regorus has no list to look in, so this calls the function and sees how that fails.
fn is_built_in(name: &str) -> bool {
    let mut engine = Engine::new();
    engine.set_gather_prints(true);
    let outcome = engine.eval_query(format!("{name}()"), false);
    built_ins::has(name)
        || !outcome.is_err_and(|error| error.to_string().contains("could not find function"))
}
