//! Asks the owner about a payment, on a way that the paying program has no part in.

use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;

use ack_axum::client::Order;
use tokio::process::Command;
use tokio::sync::Mutex;

use crate::call::paying;
use crate::output;

const PROGRAM_TIME: Duration = Duration::from_secs(300);

#[derive(Clone)]
pub(super) struct Owner {
    program: Option<PathBuf>,
    has_terminal: bool,
    /// One question at a time, so that a yes cannot be taken for another's.
    turn: Arc<Mutex<()>>,
}

impl Owner {
    pub(super) fn new(program: Option<PathBuf>, is_input_free: bool) -> Self {
        let has_terminal = is_input_free && io::stdin().is_terminal();
        Self { program, has_terminal, turn: Arc::default() }
    }

    pub(super) fn can_be_asked(&self) -> bool {
        self.program.is_some() || self.has_terminal
    }

    pub(super) fn is_being_asked(&self) -> bool {
        self.program.is_none() && self.turn.try_lock().is_err()
    }

    pub(super) async fn approves(self, order: Order) -> bool {
        let turn = self.turn.lock_owned().await;
        if let Some(program) = &self.program {
            return run(program, &order).await.unwrap_or_else(|error| {
                tracing::error!(?program, %error, "the owner could not be asked");
                false
            });
        }
        // The question keeps its turn until it is answered, even if its caller gives up.
        let asking = tokio::spawn(async move {
            let _turn = turn;
            paying::ask(order).await
        });
        asking.await.unwrap_or(false)
    }
}

async fn run(program: &Path, order: &Order) -> io::Result<bool> {
    let description = order.quote().request().description().unwrap_or_default();
    let description: String = description.chars().take(200).collect();
    let mut child = Command::new(program)
        .env("ACK_AMOUNT", output::line(&order.option().amount().to_string()))
        .env("ACK_SELLER", output::line(order.seller()))
        .env("ACK_DESCRIPTION", output::line(&description))
        // Under MCP, the wallet's own input and output are the model's.
        .stdin(Stdio::null())
        .stdout(io::stderr())
        .kill_on_drop(true)
        .spawn()?;
    Ok(tokio::time::timeout(PROGRAM_TIME, child.wait()).await??.success())
}
