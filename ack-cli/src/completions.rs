//! `ack completions`.

use clap_complete::Shell;
use serde_json::json;

use crate::failure::Failure;
use crate::output::{self, Output};

/// Print the script with which a shell completes commands and flags
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  source <(ack completions bash)
  ack completions fish > ~/.config/fish/completions/ack.fish")]
pub(crate) struct Completions {
    /// The shell that will read the script
    #[arg(value_enum, ignore_case = true)]
    shell: Shell,
}

impl Completions {
    pub(crate) fn run(self, mut command: clap::Command, out: Output) -> Result<(), Failure> {
        // The generator panics if it cannot write, as to a closed pipe.
        let mut script: Vec<u8> = Vec::new();
        clap_complete::generate(self.shell, &mut command, "ack", &mut script);
        match out.json {
            true => out.json(&json!({"script": String::from_utf8_lossy(&script)})),
            false => output::write(script),
        }
    }
}
