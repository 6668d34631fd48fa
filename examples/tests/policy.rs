//! Runs the two-agent policy example.

use std::process::Command;

#[test]
fn it_shows_an_allow_a_denial_and_a_refused_second_use() {
    let output = Command::new(env!("CARGO_BIN_EXE_policy")).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let text = String::from_utf8(output.stdout).unwrap();
    let outcomes: Vec<_> = text.lines().filter_map(|line| line.split_whitespace().next()).collect();
    assert_eq!(outcomes, ["allowed", "denied", "allowed", "denied"], "{text}");
}
