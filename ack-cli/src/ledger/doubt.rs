//! Catching a mistyped DID before money is booked to it.

use ack_axum::proto::Did;
use ack_services::rail::Ledger;

use crate::failure::Failure;
use crate::party;

/// Refuses to open an account for a DID that nobody can have, or that looks like a slip of the
/// hand. It fetches nothing.
pub(super) async fn check(ledger: &Ledger, did: &Did) -> Result<(), Failure> {
    let doubt = match did.method() {
        _ if !ledger.balances(did).await?.is_empty() => None,
        "web" | "jwks" => did.base_url().err().map(|why| why.to_string()).or(port_as_path(did)),
        _ => party::onlooker()?.build()?.resolve(did).await.err().map(|it| it.detail().to_owned()),
    };
    doubt.map_or(Ok(()), |doubt| {
        Err(Failure::usage(format_args!("{did} cannot be right: {doubt}; if it is, add --force")))
    })
}

fn port_as_path(did: &Did) -> Option<String> {
    let parts: Vec<_> = did.as_str().split(':').collect();
    let [_, _, host, first, ..] = parts[..] else { return None };
    first.parse::<u16>().ok().filter(|_| !host.contains('%'))?;
    let meant = format!("{}%3A{}", parts[..3].join(":"), parts[3..].join(":"));
    Some(format!("{first} is a folder there, and with a port it is written {meant}"))
}
