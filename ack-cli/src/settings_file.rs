//! A TOML file that a user has written.

use std::ops::Deref;
use std::path::{Path, PathBuf};

use toml::Spanned;
use toml::de::{DeTable, DeValue};

use crate::failure::Failure;
use crate::files;

/// The text of the file at `path`, which the user knows as `name`.
///
/// What a shell would expand is refused: taken as it stands, it would be a new, empty database, a
/// new key folder, or a key that anybody can guess.
pub(crate) fn read(
    path: &Path,
    name: &Path,
) -> Result<impl Deref<Target = String> + use<>, Failure> {
    let text = files::text(path)?;
    // The file's own reader reports what is not TOML.
    let table = DeTable::parse(&text).ok();
    let found = table.and_then(|table| table.get_ref().values().find_map(unexpanded));
    match found {
        None => Ok(text),
        Some(offset) => Err(mistake(
            name,
            &text,
            offset,
            "variables and ~ are not expanded. A secret or a database can be { env = \"NAME\" }; \
             write a path in full. If a file of this very name exists, put ./ before it",
        )),
    }
}

/// Where the first string stands that waits to be expanded.
fn unexpanded(value: &Spanned<DeValue<'_>>) -> Option<usize> {
    match value.get_ref() {
        DeValue::String(text) => is_placeholder(text.trim()).then(|| value.span().start),
        DeValue::Array(items) => items.iter().find_map(unexpanded),
        DeValue::Table(table) => table.values().find_map(unexpanded),
        _ => None,
    }
}

fn is_placeholder(text: &str) -> bool {
    let is_name = |name: &str| {
        name.starts_with(|c: char| c.is_ascii_uppercase())
            && name.chars().all(|c| c.is_ascii_uppercase() || c.is_ascii_digit() || c == '_')
    };
    let first = text.split(['/', '\\']).next().unwrap_or_default();
    let variable = first.strip_prefix('$').or_else(|| first.strip_prefix('%')?.strip_suffix('%'));
    let has_braces = text.split_once("${").is_some_and(|(_, rest)| rest.contains('}'));
    let is_literal = text.starts_with("./") || text.contains('\n');
    !is_literal && (has_braces || first == "~" || variable.is_some_and(is_name))
}

/// Makes the file's folder the working one, so that the paths in it start there. Yields the path at
/// which the file is found from then on.
pub(crate) fn enter_folder(path: &Path) -> Result<PathBuf, Failure> {
    if let Some(folder) = path.parent().filter(|folder| *folder != "") {
        std::env::set_current_dir(folder).map_err(|cause| Failure::file(folder, cause))?;
    }
    Ok(path.file_name().unwrap_or_default().into())
}

/// A mistake that has the first `offset` bytes of `text` before it.
pub(crate) fn mistake(path: &Path, text: &str, offset: usize, message: &str) -> Failure {
    let before = text.get(..offset).unwrap_or_default();
    let line = before.matches('\n').count() + 1;
    let column = before.rsplit('\n').next().unwrap_or_default().chars().count() + 1;
    let hint = text.lines().nth(line - 1).and_then(pasted).unwrap_or_default();
    let (path, message) = (path.display(), without_value(message));
    Failure::usage(format_args!("{path}:{line}:{column}: {message}{hint}"))
}

/// Names what copying from a web page or a document has left in a line.
fn pasted(line: &str) -> Option<&'static str> {
    if line.trim_start().starts_with("```") {
        Some("; remove this Markdown fence")
    } else if line.contains('\u{a0}') {
        Some("; this line has a no-break space, which must be a plain one")
    } else {
        line.contains(['“', '”', '‘', '’'])
            .then_some("; this line has curly quotes, which must be plain")
    }
}

/// serde's message, less any value that it quotes: that could be a secret in the wrong place.
fn without_value(message: &str) -> String {
    let quotes = ["invalid type: string", "invalid value: string"].map(|s| message.starts_with(s));
    match message.rsplit_once(", expected ").filter(|_| quotes.contains(&true)) {
        Some((_, wanted)) => format!("found a string, expected {wanted}"),
        None => message.into(),
    }
}
