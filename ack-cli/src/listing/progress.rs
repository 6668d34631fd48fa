//! One line on a terminal that says how far a long run has got.

use std::io::{self, IsTerminal, Write};
use std::time::{Duration, Instant};

use ack_axum::proto::Timestamp;

const EVERY: Duration = Duration::from_millis(200);

pub(crate) struct Progress {
    /// When it is drawn next, if it is shown at all.
    due: Option<Instant>,
    is_drawn: bool,
    rows: u64,
}

impl Progress {
    /// Rows that go to the terminal are their own progress.
    pub(crate) fn new(prints_rows: bool) -> Self {
        let is_shown = io::stderr().is_terminal() && !(prints_rows && io::stdout().is_terminal());
        Self { due: is_shown.then(|| Instant::now() + EVERY), is_drawn: false, rows: 0 }
    }

    pub(crate) fn add_row(&mut self, time: Timestamp) {
        self.rows += 1;
        if self.due.is_some_and(|due| Instant::now() >= due) {
            write!(io::stderr(), "\r{} rows, up to {time}", self.rows).ok();
            (self.due, self.is_drawn) = (Some(Instant::now() + EVERY), true);
        }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        if self.is_drawn {
            write!(io::stderr(), "\r{:60}\r", "").ok();
        }
    }
}
