//! Clocks, memory and medians.

use std::fmt;
use std::time::Duration;

use rustix::time::{ClockId, clock_gettime};

/// Rounds of a comparison, after one that warms up.
const ROUNDS: usize = 21;

/// The CPU time of this thread, which other programs on the machine disturb less than wall time.
pub fn cpu_time() -> Duration {
    clock_gettime(ClockId::ThreadCPUTime).try_into().expect("CPU time is not negative")
}

/// The resident memory of a process. It needs Linux.
pub fn resident_bytes(pid: u32) -> u64 {
    let status = std::fs::read_to_string(format!("/proc/{pid}/status")).expect("Linux's /proc");
    let line = status.lines().find_map(|line| line.strip_prefix("VmRSS:")).expect("VmRSS");
    1024 * line.trim_end_matches("kB").trim().parse::<u64>().expect("a number of KiB")
}

/// The middle value.
pub fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

/// A figure beside its baseline.
#[derive(Debug, Clone, Copy)]
pub struct Comparison {
    /// The median of ours.
    pub ours: f64,
    /// The median of the baseline.
    pub baseline: f64,
    /// The median of the rounds' ratios.
    pub ratio: f64,
}

impl Comparison {
    /// Each round measures ours and then the baseline, so that both see the same machine.
    pub async fn of(round: impl AsyncFnMut() -> (f64, f64)) -> Self {
        Self::of_rounds(ROUNDS, round).await
    }

    /// The same with this many rounds.
    pub async fn of_rounds(count: usize, mut round: impl AsyncFnMut() -> (f64, f64)) -> Self {
        round().await;
        let mut rounds = Vec::new();
        for _ in 0..count {
            rounds.push(round().await);
        }
        Self::of_figures(&rounds)
    }

    /// For rounds that have been measured, each as ours and the baseline.
    pub fn of_figures(rounds: &[(f64, f64)]) -> Self {
        let middle = |pick: fn(&(f64, f64)) -> f64| median(rounds.iter().map(pick).collect());
        Self { ours: middle(|r| r.0), baseline: middle(|r| r.1), ratio: middle(|r| r.0 / r.1) }
    }
}

impl fmt::Display for Comparison {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:.1} / {:.1} = {:.2}", self.ours, self.baseline, self.ratio)
    }
}
