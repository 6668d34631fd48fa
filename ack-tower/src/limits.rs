//! The times and sizes that an agent works with.

use std::time::Duration;

const fn seconds(count: u64) -> Duration {
    Duration::from_secs(count)
}

macro_rules! limits {
    ($($(#[$doc:meta])* $name:ident: $kind:ty = $default:expr;)*) => {
        /// The times and sizes that an agent works with. Lifetimes count in whole seconds.
        ///
        /// ```
        /// # use std::time::Duration;
        /// # use ack_tower::Limits;
        /// let limits = Limits::default().body_bytes(1 << 20).cache(Duration::from_secs(10));
        /// ```
        #[derive(Debug, Clone)]
        #[must_use]
        pub struct Limits {
            $(pub(crate) $name: $kind,)*
        }

        impl Default for Limits {
            fn default() -> Self {
                Self { $($name: $default,)* }
            }
        }

        impl Limits {
            $(
                $(#[$doc])*
                pub fn $name(mut self, $name: $kind) -> Self {
                    self.$name = $name;
                    self
                }
            )*
        }
    };
}

limits! {
    /// How far another party's clock may be off. The default is 60 s.
    clock_skew: Duration = seconds(60);
    /// How long a proof is valid at most. The default is 300 s.
    proof_lifetime: Duration = seconds(300);
    /// How long an A2A handshake lasts. The default is 1 h.
    handshake_lifetime: Duration = seconds(3600);
    /// How long DID documents and status lists are cached, and so how long a revocation can go
    /// unseen. The default is 60 s.
    cache: Duration = seconds(60);
    /// How long a quote can be paid. The default is 15 min.
    quote_lifetime: Duration = seconds(900);
    /// How long a receipt can be redeemed after its quote has expired. The default is 24 h.
    redeemable: Duration = seconds(86_400);
    /// How many failed uses of one receipt are given back. The default is 3.
    give_backs: u32 = 3;
    /// How long a metered call's reservation outlasts the server that made it. A running call
    /// renews its own. Keep it at twice `clock_skew` or more. The default is 120 s.
    reservation: Duration = seconds(120);
    /// How long a paid answer is kept for a call that is repeated. The default is 24 h.
    kept_answer_time: Duration = seconds(86_400);
    /// The size of a paid answer's body that is kept. The default is 1 MiB.
    kept_answer_bytes: usize = 1 << 20;
    /// The size of all answers that one process keeps. Past it the oldest go, before their time.
    /// The default is 128 MiB. A store in memory gets an eighth of it.
    all_kept_answer_bytes: usize = 128 << 20;
    /// How often a paid call whose answer was not kept runs again, where that is safe. The default
    /// is 3.
    reruns: u32 = 3;
    /// How long a paid call with a key goes on after its caller has hung up. The default is 1 h.
    unattended_time: Duration = seconds(3600);
    /// How long a paid call counts as running after the last sign of life from its process. The
    /// default is 20 s.
    lease: Duration = seconds(20);
    /// How many replay marks the callers whom this process does not know may have in the store, and
    /// how many handshakes. The default is 3,000,000. A store that states its
    /// [capacity](crate::store::Store::capacity) gives them three quarters of that instead.
    stranger_records: usize = 3_000_000;
    /// The size of a body that has to be read whole, and of a streamed event. The default is 4 MiB.
    body_bytes: usize = 4 << 20;
    /// How long such a body may take to arrive. The default is 30 s.
    body_time: Duration = seconds(30);
    /// The size of all such bodies together, and of A2A's JSON once it is parsed, not counting the
    /// first 64 KiB of each. The default is 256 MiB.
    all_body_bytes: usize = 256 << 20;
    /// The size of a signature header, a credential or a receipt. The default is 16 KiB.
    token_bytes: usize = 16 << 10;
    /// How many of a DID's keys are tried on one signature. The default is 8.
    keys_per_token: usize = 8;
    /// How long a fetch may take. The default is 5 s.
    fetch_time: Duration = seconds(5);
    /// How many redirects a fetch follows. The default is 3.
    redirects: u32 = 3;
    /// The size of a fetched document. The default is 256 KiB.
    document_bytes: usize = 256 << 10;
    /// The size of a status list, as fetched and when inflated. The default is 16 MiB.
    status_list_bytes: usize = 16 << 20;
}
