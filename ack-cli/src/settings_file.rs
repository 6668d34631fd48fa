//! A TOML file that a user has written.

use std::path::{Path, PathBuf};

use crate::failure::Failure;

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
    Failure::usage(format_args!("{}:{line}:{column}: {}", path.display(), without_value(message)))
}

/// serde's message, less any value that it quotes: that could be a secret in the wrong place.
fn without_value(message: &str) -> String {
    let quotes = ["invalid type: string", "invalid value: string"].map(|s| message.starts_with(s));
    match message.rsplit_once(", expected ").filter(|_| quotes.contains(&true)) {
        Some((_, wanted)) => format!("found a string, expected {wanted}"),
        None => message.into(),
    }
}
