//! What to do next, after failures whose own words know nothing of the command.

use crate::failure::{Exit, Failure};

const ENROL: &str = "the owner runs `ack credential consent`, and the agent `ack credential \
                     request`; or name an identity that has a credential with --agent";
const REACH: &str = "check the URL, and that the server is running";

/// Words of a message, and the hint for it. The first that fits counts.
const HINTS: &[(&str, &str)] = &[
    ("credential_missing", ENROL),
    ("the identity has no credential", ENROL),
    ("grant_missing", "the owner runs `ack grant issue`; give its output as --grant FILE"),
    (
        "refused with 401 Unauthorized: proof_missing",
        "a call is signed only for the origin that you name, so after a redirect call the new URL; \
         --message needs an A2A endpoint",
    ),
    (
        "would pass the limit of",
        "--budget counts what all runs of this identity have spent, which `ack purchases` lists; \
         raise it, or wait",
    ),
    ("the budget does not provide for", "give a --budget in that currency"),
    ("is not a payment service", "--wallet names your payment service, and not the seller"),
    (
        "wants a receipt that this service cannot get",
        "the seller takes another service's receipts; call without --budget and with --json, and \
         look for `receiptService`",
    ),
    ("InvalidContentType", "the server may speak plain HTTP; try http:// in the URL"),
    ("error sending request", REACH),
    ("the host cannot be reached", REACH),
    ("Address already in use", "stop what listens there, or change --port or the file's `listen`"),
    ("already holds a key", "name a new folder with --agent, or see `ack identity show`"),
    ("ack.toml: No such file", "run this in the service's folder, or name its file with --config"),
    (
        "missing field `origin`",
        "begin the file with the server's public URL, as in origin = \"https://example.com\"",
    ),
];

/// A call that was or may be paid gets none, since its message says how to go on.
pub(crate) fn after(failure: &Failure) -> Option<&'static str> {
    let found = HINTS.iter().find(|(words, _)| failure.message.contains(words));
    found.filter(|_| failure.exit != Exit::Unfinished).map(|(_, hint)| *hint)
}
