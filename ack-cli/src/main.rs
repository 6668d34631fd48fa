//! The `ack` command.

use clap::Parser;

#[derive(Debug, Parser)]
#[command(name = "ack", version, about, arg_required_else_help = true)]
struct Command {}

fn main() {
    Command::parse();
}
