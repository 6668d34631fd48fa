//! All that is printed. Results go to standard output, and remarks to standard error.

use std::fmt::{Display, Write as _};
use std::io::{self, Write};
use std::process::ExitCode;

use ack_axum::proto::Money;
use serde_json::{Value, json};

use crate::failure::{Exit, Failure};
use crate::hint;

#[derive(Debug, Clone, Copy)]
pub(crate) struct Output {
    pub(crate) json: bool,
}

impl Output {
    /// Prints a command's result, as JSON or as lines for people.
    pub(crate) fn result(
        self,
        json: &Value,
        lines: impl IntoIterator<Item: AsRef<str>>,
    ) -> Result<(), Failure> {
        if self.json {
            return self.json(json);
        }
        write(lines.into_iter().map(|text| line(text.as_ref()) + "\n").collect::<String>())
    }

    /// Prints JSON: on one line under `--json`, and else indented.
    pub(crate) fn json(self, json: &Value) -> Result<(), Failure> {
        let text = if self.json { format!("{json}\n") } else { format!("{json:#}\n") };
        // Only strings can hold such characters, so the value stays the same.
        write(escape(&text, "\n"))
    }

    /// Says what a bare result means, to people alone.
    pub(crate) fn explain(self, text: impl Display) {
        if !self.json {
            note(text);
        }
    }

    /// Prints why a command failed.
    pub(crate) fn failure(self, failure: Failure) -> ExitCode {
        let hint = hint::after(&failure);
        let Failure { exit, code, message, findings } = failure;
        let message = in_our_terms(&message);
        if self.json {
            let mut json = findings.map_or_else(|| json!({}), |findings| *findings);
            json["error"] = json!({"kind": exit.name(), "code": code, "message": message});
            // If that cannot be written either, the exit code is all that is left.
            self.json(&json).ok();
        } else if exit == Exit::Usage && message.contains("the policy does not compile") {
            // The compiler draws the place of the mistake over several lines.
            let mut lines = message.lines();
            note(format_args!("error: {}", lines.next().unwrap_or_default()));
            lines.for_each(|text| note(format_args!("  {text}")));
        } else {
            note(format_args!("error: {message}"));
        }
        if let Some(hint) = hint {
            self.explain(format_args!("hint: {hint}"));
        }
        ExitCode::from(exit as u8)
    }
}

pub(crate) fn write(bytes: impl AsRef<[u8]>) -> Result<(), Failure> {
    let mut stdout = io::stdout().lock();
    (stdout.write_all(bytes.as_ref()).and_then(|()| stdout.flush()))
        .map_err(|cause| Failure::usage(format_args!("cannot write the output: {cause}")))
}

/// Prints one line on standard error.
pub(crate) fn note(text: impl Display) {
    writeln!(io::stderr(), "{}", line(&text.to_string())).ok();
}

/// Somebody else's text, as one line that cannot steer a terminal.
pub(crate) fn line(text: &str) -> String {
    escape(text, "")
}

/// A path as one word of a shell's command.
pub(crate) fn word(path: &std::path::Path) -> String {
    let text = path.to_string_lossy();
    match text.chars().all(|c| c.is_alphanumeric() || "/._-".contains(c)) {
        true => text.into_owned(),
        false => format!("'{}'", text.replace('\'', "'\\''")),
    }
}

/// The same as [`line`] for text of many lines.
pub(crate) fn page(text: &str) -> String {
    escape(&text.replace("\r\n", "\n"), "\n\t")
}

fn escape(text: &str, kept: &str) -> String {
    let mut safe = String::with_capacity(text.len());
    for c in text.chars() {
        let reorders = matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
        if (c.is_control() || reorders) && !kept.contains(c) {
            write!(safe, "\\u{:04x}", u32::from(c)).ok();
        } else {
            safe.push(c);
        }
    }
    safe
}

/// Names flags where the libraries' messages name methods.
pub(crate) fn in_our_terms(message: &str) -> String {
    // A server that refuses speaks of its own settings.
    if message.contains("the server refused") {
        return message.to_owned();
    }
    message
        .replace("only with `allow_loopback`", "only with --allow-loopback")
        .replace("not on the allow list", "not named by --allow-host")
        .replace("certificate is not trusted here", "certificate is not trusted; see --ca-file")
        .replace("; you can name an `endpoint`", "; give its URL, and its DID as --server")
        .replace("; use Money::with_decimals", "")
}

/// Money as the payment API writes it.
pub(crate) fn money(money: &Money) -> Value {
    let amount = money.subunits().to_string();
    json!({"amount": amount, "decimals": money.decimals(), "currency": money.currency()})
}
