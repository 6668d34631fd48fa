//! The demo checks each of its own steps.

use std::process::{Command, Stdio};

#[test]
fn the_demo_runs_to_its_end() {
    let output = Command::new(env!("CARGO_BIN_EXE_demo")).stdin(Stdio::null()).output().unwrap();
    let [said, complaint] =
        [&output.stdout, &output.stderr].map(|text| String::from_utf8_lossy(text));
    assert!(output.status.success() && said.ends_with("has 29.50 USD\n"), "{said}{complaint}");
}
