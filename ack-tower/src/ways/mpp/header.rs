//! The syntax of `WWW-Authenticate`, as far as `Payment` challenges need it.

use std::collections::BTreeMap;

/// A challenge's parameters, by their names in lower case.
pub(super) type Parameters = BTreeMap<String, String>;

/// The parameters of each `Payment` challenge in one line. Other schemes are passed over, and so
/// is a challenge that is malformed or names a parameter twice.
pub(super) fn read(line: &str) -> Vec<Parameters> {
    // `None` stands for a challenge that is passed over.
    let mut challenges: Vec<Option<Parameters>> = Vec::new();
    for mut element in elements(line) {
        let end = element.find([' ', '\t', '=']).unwrap_or(element.len());
        let (word, rest) = (&element[..end], element[end..].trim_start());
        if !rest.starts_with('=') {
            challenges.push(word.eq_ignore_ascii_case("payment").then(Parameters::new));
            element = rest;
        }
        let Some(last) = challenges.last_mut().filter(|_| !element.is_empty()) else { continue };
        *last = last.take().and_then(|mut parameters| {
            let (name, value) = element.split_once('=')?;
            let former = parameters.insert(name.trim().to_ascii_lowercase(), unquote(value)?);
            former.is_none().then_some(parameters)
        });
    }
    challenges.into_iter().flatten().collect()
}

/// Splits at the commas outside quotes.
fn elements(line: &str) -> impl Iterator<Item = &str> {
    let (mut is_quoted, mut is_escaped) = (false, false);
    let parts = line.split(move |letter| {
        match letter {
            _ if is_escaped => is_escaped = false,
            '\\' if is_quoted => is_escaped = true,
            '"' => is_quoted = !is_quoted,
            _ => {}
        }
        letter == ',' && !is_quoted
    });
    parts.map(str::trim).filter(|part| !part.is_empty())
}

fn unquote(value: &str) -> Option<String> {
    let Some(inside) = value.trim().strip_prefix('"') else { return Some(value.trim().into()) };
    let (mut letters, mut text) = (inside.chars(), String::new());
    loop {
        match letters.next()? {
            '"' => return letters.next().is_none().then_some(text),
            '\\' => text.push(letters.next()?),
            letter => text.push(letter),
        }
    }
}

pub(super) fn write(parameters: &Parameters) -> String {
    let quoted = parameters.iter().map(|(name, value)| {
        format!("{name}=\"{}\"", value.replace('\\', "\\\\").replace('"', "\\\""))
    });
    format!("Payment {}", quoted.collect::<Vec<_>>().join(", "))
}

#[cfg(test)]
mod tests {
    fn ids(line: &str) -> Vec<String> {
        super::read(line).into_iter().map(|mut found| found.remove("id").unwrap()).collect()
    }

    #[test]
    fn payment_challenges_are_found_among_others_in_any_spelling() {
        let line = r#"Negotiate YQ==, payment ID = "a,\"b" ,realm=x,, Bearer id="c", Payment id=d"#;
        assert_eq!(ids(line), ["a,\"b", "d"]);
        assert!(ids(r#"Basic realm="x, Payment id=a""#).is_empty());
    }

    #[test]
    fn an_ambiguous_challenge_is_passed_over() {
        assert_eq!(ids(r#"Payment id=a, id=b, Payment id="c"d, Payment id=e"#), ["e"]);
        assert!(ids(r#"Payment id="open"#).is_empty());
    }
}
