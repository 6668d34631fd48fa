//! The grants that an agent holds, and which of them go with a request.

use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use http::{HeaderMap, HeaderValue};

use super::Agent;
use crate::Error;
use crate::proto::Did;
use crate::proto::grant::{Allowance, Grant, Link, NewGrant, wildcard_prefix};
use crate::proto::headers::GRANT;

/// What a server takes on one request.
const MAX_TOKENS: usize = 8;
/// Of a child for one request. It lasts as long as that request's signature.
const OWN_LIFETIME: Duration = Duration::from_secs(300);

/// The latest first.
#[derive(Default)]
struct Held(Mutex<Vec<Grant>>);

/// Where a request goes.
#[derive(Clone, Copy)]
pub(crate) struct Destination<'a> {
    pub(crate) url: &'a str,
    /// The server's DID, if the caller has named it.
    pub(crate) server: Option<&'a Did>,
    /// It orders a payment, so it shows one allowance and nothing else.
    pub(crate) is_order: bool,
}

impl Destination<'_> {
    /// The one of the link's audiences that this is.
    fn among<'a>(&self, link: &'a Link) -> Option<&'a String> {
        let path = format!("{}/", self.url.split('?').next().unwrap_or_default());
        let is_under = |base: &str| path.starts_with(&format!("{}/", base.trim_end_matches('/')));
        link.audiences().iter().find(|audience| match audience.parse::<Did>() {
            Ok(did) => {
                self.server == Some(&did) || did.base_url().is_ok_and(|url| is_under(url.as_str()))
            }
            Err(_) => audience.contains("://") && is_under(audience),
        })
    }
}

impl Agent {
    /// Shows this grant from now on, on each signed request to a server that it names. An allowance
    /// goes to its payment service, which then charges the owner.
    ///
    /// To renew a grant, hold the new one. Of several allowances for one service, the one held
    /// last counts. One that has expired is still shown, so that the agent's own account is never
    /// charged in its place.
    ///
    /// ```
    /// # use ack_tower::{Agent, client::Client};
    /// # async fn example(agent: Agent) -> Result<(), ack_tower::BoxError> {
    /// agent.hold_grant(std::fs::read_to_string("orders.grant")?.parse()?)?;
    /// Client::new(&agent).post("https://shop.example/orders").send().await?;
    /// # Ok(()) }
    /// ```
    pub fn hold_grant(&self, grant: Grant) -> Result<(), Error> {
        let (leaf, did, now) = (grant.leaf(), self.did(), self.now());
        if leaf.subject() != did {
            return Err(Error::invalid(format!("the grant is for {}, not {did}", leaf.subject())));
        }
        if leaf.subject_key() != self.identity().key.thumbprint() {
            return Err(Error::invalid(format!(
                "the grant is for a key that {did} does not sign with"
            )));
        }
        if leaf.audiences().is_empty() || plain_scopes(leaf).next().is_none() {
            return Err(Error::invalid(
                "the grant is for any server, or has wildcards alone; narrow it to the server and \
                 the scopes that the agent needs",
            ));
        }
        let is_superseded = |old: &Link| {
            let is_alike = (old.audiences(), old.scopes()) == (leaf.audiences(), leaf.scopes());
            old.token() == leaf.token() || (is_alike && old.expires_at() <= now)
        };
        let held = self.part::<Held>();
        let mut held = held.0.lock().unwrap_or_else(PoisonError::into_inner);
        held.retain(|old| !is_superseded(old.leaf()));
        held.insert(0, grant);
        Ok(())
    }

    /// Sets the `Grant` header, unless the caller has, or no grant fits.
    pub(crate) async fn show_grants(
        &self,
        to: Destination<'_>,
        headers: &mut HeaderMap,
    ) -> Result<(), Error> {
        if headers.contains_key(GRANT) {
            return Ok(());
        }
        let mut tokens = Vec::<String>::new();
        for (grant, audience) in self.grants_for(to) {
            let grant = self.usable(grant, &audience).await?;
            let links = grant.links().iter().rev().map(|link| link.token().as_str().to_owned());
            let new: Vec<_> = links.filter(|token| !tokens.contains(token)).collect();
            if tokens.len() + new.len() <= MAX_TOKENS {
                tokens.extend(new);
            }
        }
        if !tokens.is_empty() {
            let value = HeaderValue::try_from(tokens.join(", "));
            headers.insert(GRANT, value.map_err(|_| Error::invalid("a grant fits no header"))?);
        }
        Ok(())
    }

    pub(crate) fn has_grant_for(&self, to: Destination<'_>) -> bool {
        !self.grants_for(to).is_empty()
    }

    /// Those in force. Without one, the latest of the others, so that the refusal tells why.
    fn grants_for(&self, to: Destination<'_>) -> Vec<(Grant, String)> {
        let held = self.part::<Held>();
        let held = held.0.lock().unwrap_or_else(PoisonError::into_inner);
        let fitting = (held.iter().filter(|grant| !to.is_order || Allowance::is(grant.leaf())))
            .filter_map(|grant| Some((grant.clone(), to.among(grant.leaf())?.clone())));
        let (mut chosen, others): (Vec<_>, Vec<_>) = fitting.partition(|(grant, _)| {
            let (leaf, now) = (grant.leaf(), self.now());
            now < leaf.expires_at() && leaf.not_before().is_none_or(|start| start <= now)
        });
        if chosen.is_empty() {
            chosen.extend(others.into_iter().next());
        }
        chosen.truncate(if to.is_order { 1 } else { MAX_TOKENS });
        chosen
    }

    /// An intermediate authorises no request, so its holder signs a child for itself.
    async fn usable(&self, grant: Grant, audience: &str) -> Result<Grant, Error> {
        let leaf = grant.leaf();
        // One that has expired goes as it is: the answer tells how an earlier order has ended.
        if !leaf.is_intermediate() || leaf.expires_at() <= self.now() {
            return Ok(grant);
        }
        let own = NewGrant::to_thumbprint(self.did(), leaf.subject_key());
        let own = own.audience(audience).lifetime(OWN_LIFETIME);
        self.narrow_grant(&grant, &plain_scopes(leaf).fold(own, NewGrant::scope), &[]).await
    }
}

fn plain_scopes(link: &Link) -> impl Iterator<Item = &String> {
    link.scopes().iter().filter(|word| wildcard_prefix(word).is_none())
}
