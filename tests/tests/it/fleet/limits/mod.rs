//! Each of the `Limits` at its edge, just past it and far past it: at its default, and when set.

mod fetches;
mod sizes;
mod times;

use std::time::Duration;

use ack_axum::{AgentBuilder, Limits};

use crate::server::kit::World;

/// A world with the default limits and one in which `set` has set `other`, each with its value.
fn worlds<T: Copy>(set: fn(Limits, T) -> Limits, default: T, other: T) -> [(World, T); 2] {
    worlds_with(|server, limits| server.limits(limits), set, (default, other))
}

fn worlds_with<T: Copy>(
    build: fn(AgentBuilder, Limits) -> AgentBuilder,
    set: fn(Limits, T) -> Limits,
    (default, other): (T, T),
) -> [(World, T); 2] {
    [(Limits::default(), default), (set(Limits::default(), other), other)]
        .map(|(limits, value)| (World::with(|server| build(server, limits)), value))
}

/// The same for a time, in seconds.
fn timed(set: fn(Limits, Duration) -> Limits, default: u64, other: u64) -> [(World, u64); 2] {
    worlds(set, Duration::from_secs(default), Duration::from_secs(other))
        .map(|(world, time)| (world, time.as_secs()))
}
