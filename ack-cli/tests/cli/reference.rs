//! The reference pages list what the code has, and nothing else.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use ack_axum::Code;

use crate::user::User;

type Names = BTreeSet<String>;

fn checkout(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(path)
}

/// What stands under a heading of the second level.
fn section(page: &str, heading: &str) -> String {
    let page = fs::read_to_string(checkout("docs").join(page)).unwrap();
    let (_, rest) = page.split_once(&format!("\n## {heading}\n")).expect(heading);
    rest.split("\n## ").next().unwrap().to_owned()
}

/// The stretches of `text` that stand between a pair of `mark`.
fn between(text: &str, mark: char) -> impl Iterator<Item = &str> {
    text.split(mark).skip(1).step_by(2)
}

/// The code spans in the first column of each table.
fn listed(text: &str) -> impl Iterator<Item = &str> {
    let cells = text.lines().filter_map(|line| line.strip_prefix("| ")?.split(" | ").next());
    cells.flat_map(|cell| between(cell, '`'))
}

/// The Rust under a folder, without its tests.
fn source(path: &Path) -> String {
    if path.file_stem().is_some_and(|name| name == "tests") {
        String::new()
    } else if path.is_dir() {
        fs::read_dir(path).unwrap().map(|entry| source(&entry.unwrap().path())).collect()
    } else if path.extension().is_some_and(|end| end == "rs") {
        fs::read_to_string(path).unwrap().split("#[cfg(test)]\nmod tests {").next().unwrap().into()
    } else {
        String::new()
    }
}

#[track_caller]
fn assert_same(what: &str, in_code: &Names, in_page: &Names) {
    let missing: Vec<_> = in_code.difference(in_page).collect();
    let gone: Vec<_> = in_page.difference(in_code).collect();
    assert!(!in_code.is_empty(), "{what}: none was found in the code");
    assert!(missing.is_empty() && gone.is_empty(), "{what}: add {missing:?}, remove {gone:?}");
}

/// The long name in a flag's line, such as `-X, --method <METHOD>`.
fn flag(line: &str) -> Option<&str> {
    line.split_whitespace().take(2).find(|word| word.starts_with("--"))
}

/// Adds a command, the flags and variables that it has beyond its parent's, and its subcommands.
fn walk(user: &User, command: &str, inherited: &Names, names: &mut Names, variables: &mut Names) {
    let help = user.ack(&format!("{} -h", command.strip_prefix("ack").unwrap())).ok();
    let lines = help.lines().filter(|line| line.starts_with("  -") || line.starts_with("      --"));
    let flags: Names = lines.filter_map(flag).map(str::to_owned).collect();
    names.insert(command.to_owned());
    names.extend(flags.difference(inherited).map(|name| format!("{command} {name}")));
    let named = help.split("[env: ").skip(1).filter_map(|rest| rest.split(['=', ']']).next());
    variables.extend(named.map(str::to_owned));

    let list = help.split_once("\nCommands:\n").map_or("", |(_, rest)| rest);
    for line in list.lines().take_while(|line| !line.is_empty()) {
        let name = line.trim_start().split(' ').next().unwrap();
        if name != "help" {
            walk(user, &format!("{command} {name}"), &flags, names, variables);
        }
    }
}

#[test]
fn cli_md_lists_each_command_flag_and_variable() {
    // The help names only the variables that stand for a flag.
    let mut variables = Names::from(["ACK_HOME", "ACK_OPERATOR_KEY", "RUST_LOG"].map(String::from));
    let mut names = Names::new();
    walk(&User::new(), "ack", &Names::new(), &mut names, &mut variables);

    let (text, mut command, mut in_page) =
        (section("cli.md", "Every command and flag"), String::new(), Names::new());
    for entry in listed(&text) {
        if entry.starts_with('-') {
            in_page.insert(format!("{command} {}", flag(entry).unwrap()));
        } else {
            let words = entry.split(' ').take_while(|word| word.starts_with(char::is_lowercase));
            command = words.collect::<Vec<_>>().join(" ");
            in_page.insert(command.clone());
        }
    }
    assert_same("cli.md", &names, &in_page);
    let in_page: Names = listed(&section("cli.md", "Variables")).map(str::to_owned).collect();
    assert_same("cli.md's variables", &variables, &in_page);
}

/// Puts an unknown key into each table of a section. The error then lists the keys that are known.
fn check_settings(command: &str, heading: &str) {
    let (user, text) = (User::new(), section("settings.md", heading));
    let mut arrays: Vec<&str> = Vec::new();
    for (number, part) in text.split("\n### ").enumerate() {
        let in_page: Names = listed(part).map(str::to_owned).collect();
        let table = if number == 0 { "" } else { between(part, '`').next().unwrap() };
        if in_page.is_empty() {
            continue;
        }
        let path = table.trim_matches(['[', ']']);
        let holds_it = |array: &&str| path.starts_with(&format!("{array}."));
        let above = arrays.iter().copied().filter(holds_it).map(|array| format!("[[{array}]]\n"));
        let above: String = above.collect();
        user.write("file.toml", format!("{above}{table}\nno_such_key = 1\n"));
        let run = user.ack(&format!("{command} --check --config file.toml"));
        let (_, known) = run.fails(2, "`no_such_key`").err.split_once("expected").unwrap();
        let known: Names = between(known, '`').map(str::to_owned).collect();
        assert_same(&format!("settings.md, {heading} {table}"), &known, &in_page);
        if table.starts_with("[[") {
            arrays.push(path);
        }
    }
}

#[test]
fn settings_md_lists_each_key_of_each_table() {
    for (command, heading) in [("serve", "ack.toml"), ("proxy", "proxy.toml")] {
        check_settings(command, heading);
        check_settings(command, "In both files");
    }
}

#[test]
fn errors_md_lists_each_code_of_the_services() {
    let source = source(&checkout("ack-services/src"));
    // A code is the first string after one of these, in the same statement.
    let marks = ["StatusCode::", "Problem::refused(", "Problem::of(", "code: ", "CUT_OFF: "];
    let statements = marks.into_iter().flat_map(|mark| source.split(mark).skip(1));
    let strings =
        statements.filter_map(|rest| between(rest.split([';', '}', ')']).next()?, '"').next());
    let is_code = |text: &&str| {
        !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_lowercase() || byte == b'_')
    };
    // The layers' codes have a table and a test of their own.
    let is_own = |code: &&str| Code::from_name(code).is_none();
    let in_code: Names = strings.filter(is_code).filter(is_own).map(str::to_owned).collect();
    let text = section("errors.md", "At the services");
    let in_page: Names = listed(&text).filter(is_own).map(str::to_owned).collect();
    assert_same("errors.md", &in_code, &in_page);
}

#[test]
fn wire_md_lists_each_header() {
    let of_layers = source(&checkout("ack-tower/src/proto/headers.rs"));
    let of_layers = of_layers.split("from_static(\"").skip(1);
    let mut in_code: Names =
        of_layers.filter_map(|rest| rest.split('"').next()).map(str::to_owned).collect();
    let of_gateway = source(&checkout("ack-gateway/src"));
    let of_gateway = of_gateway.split("\"ack-").skip(1).filter_map(|rest| rest.split('"').next());
    // `ack-wallet` is the name of the MCP server.
    in_code.extend(of_gateway.filter(|name| *name != "wallet").map(|name| format!("ack-{name}")));
    let in_page: Names = listed(&section("wire.md", "Headers")).map(str::to_lowercase).collect();
    assert_same("wire.md", &in_code, &in_page);
}
