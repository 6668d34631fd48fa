//! The table that `benches/run` prints. Each benchmark adds its rows.

use std::fmt::{self, Display};
use std::process::ExitCode;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use crate::Comparison;

static HAS_ROWS: AtomicBool = AtomicBool::new(false);
static IS_MISSED: AtomicBool = AtomicBool::new(false);

/// The bound on a figure.
#[derive(Debug, Clone, Copy)]
pub enum Target {
    /// The figure is a cost.
    AtMost(f64),
    /// The figure is a gain.
    AtLeast(f64),
}

impl Target {
    fn is_met_by(self, figure: f64) -> bool {
        match self {
            Self::AtMost(most) => figure <= most,
            Self::AtLeast(least) => figure >= least,
        }
    }
}

impl Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::AtMost(most) => write!(f, "≤ {most}"),
            Self::AtLeast(least) => write!(f, "≥ {least}"),
        }
    }
}

/// Prints a row whose target is on the ratio of ours to what it stands beside.
pub fn compare(job: &str, beside: &str, comparison: Comparison, target: Target) {
    row(job, beside, comparison, target, target.is_met_by(comparison.ratio));
}

/// Prints a row whose target is on one figure.
pub fn bound(job: &str, beside: &str, figure: f64, target: Target) {
    row(job, beside, (figure * 100.0).round() / 100.0, target, target.is_met_by(figure));
}

/// Prints any row.
pub fn row(job: &str, beside: &str, figure: impl Display, target: impl Display, is_met: bool) {
    HAS_ROWS.store(true, Relaxed);
    IS_MISSED.fetch_or(!is_met, Relaxed);
    let verdict = if is_met { "yes" } else { "**no**" };
    println!("| {job} | {beside} | {figure} | {target} | {verdict} |");
}

/// Whether to run a group: the program's arguments name none, or this one.
pub fn is_chosen(group: &str) -> bool {
    let mut chosen = std::env::args().skip(1).filter(|word| !word.starts_with('-')).peekable();
    chosen.peek().is_none() || chosen.any(|word| word == group)
}

/// 1 if a row has missed its target, and 2 if the arguments name no group.
pub fn exit_code() -> ExitCode {
    if !HAS_ROWS.load(Relaxed) {
        return ExitCode::from(2);
    }
    ExitCode::from(u8::from(IS_MISSED.load(Relaxed)))
}
