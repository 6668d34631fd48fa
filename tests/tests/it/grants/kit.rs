//! A server that has pinned one owner. Grants are written here from the wire format.

use ack_axum::grant::{Constraint, GrantLayer, Owner, Owners, VerifiedGrant};
use ack_axum::{Code, VerifiedPeer};
use aws_lc_rs::digest::{SHA256, digest};
use axum::{Json, Router};
pub(super) use serde_json::{Value, json};

pub(super) use crate::server::kit::{Call, ORIGIN, Party, SERVER, World, b64, patched, unique};

pub(super) const LEAF: &str = "grant+jwt";
pub(super) const INTERMEDIATE: &str = "grant-int+jwt";

pub(super) fn thumbprint(party: &Party) -> &str {
    party.key.public_key().thumbprint()
}

pub(super) fn pin(party: &Party) -> Owner {
    Owner::new(party.did.clone(), party.key.public_key().clone()).unwrap()
}

pub(super) fn reference(token: &str) -> String {
    b64(digest(&SHA256, token.as_bytes()))
}

/// The claims of a grant to read for ten minutes.
pub(super) fn terms(by: &Party, to: &Party) -> Value {
    json!({
        "iss": by.did, "sub": to.did, "aud": ORIGIN, "scope": "reports:read", "jti": unique(),
        "iat": by.now(), "exp": by.now() + 600, "cnf": {"jkt": thumbprint(to)},
    })
}

pub(super) fn sign(by: &Party, kind: &str, claims: &Value) -> String {
    by.jwt_with(&json!({"typ": kind, "kid": thumbprint(by)}), &claims.to_string())
}

pub(super) fn link(by: &Party, to: &Party, kind: &str, patch: Value) -> String {
    sign(by, kind, &patched(terms(by, to), &patch))
}

pub(super) fn under(parent: &str, patch: Value) -> Value {
    patched(json!({"chain": [reference(parent)], "crit": ["chain"]}), &patch)
}

/// `call` with these grants, and a signature that covers them and any `Idempotency-Key`.
pub(super) fn showing(call: &Call, caller: &Party, grants: &[&str]) -> Call {
    let field = grants.join(", ");
    call.header("grant", &field).signed_with(caller, |signing| {
        signing.components.push(("\"grant\";sf".into(), field.clone()));
        if let Some(key) = call.headers.get("idempotency-key") {
            signing.cover("idempotency-key", key.to_str().unwrap());
        }
    })
}

pub(super) async fn tell(peer: VerifiedPeer, grant: VerifiedGrant) -> Json<Value> {
    let more = json!({"caller": peer.did(), "links": grant.links().len()});
    Json(patched(grant.to_json(), &more))
}

pub(super) struct Shop {
    pub(super) w: World,
    pub(super) owners: Owners,
    pub(super) owner: Party,
    /// A did:web, so that a lookup of its document shows.
    pub(super) caller: Party,
    /// With no identity layer.
    pub(super) app: Router,
}

impl Shop {
    pub(super) fn new() -> Self {
        Self::of(World::new())
    }

    pub(super) fn of(w: World) -> Self {
        let (owner, caller) = (w.web_party("owner.example"), w.web_party("agent.example"));
        let mut shop = Self { w, owners: Owners::new(), owner, caller, app: Router::new() };
        shop.owners.pin(pin(&shop.owner));
        shop.app = shop.w.app(tell).layer(shop.layer());
        shop
    }

    pub(super) fn layer(&self) -> GrantLayer {
        GrantLayer::new(&self.w.server, &self.owners)
            .scope("reports:read")
            .constraint(
                Constraint::new("region", |value, _| value == "eu").narrower_if(|_, _| true),
            )
            .constraint(Constraint::for_handler("most").at_most())
            .constraint(Constraint::for_handler("team"))
    }

    pub(super) fn grant(&self, patch: Value) -> String {
        link(&self.owner, &self.caller, LEAF, patch)
    }

    pub(super) fn show(&self, grants: &[&str]) -> Call {
        showing(&Call::get("/report"), &self.caller, grants)
    }

    pub(super) async fn serves(&self, grants: &[&str]) -> Value {
        self.w.serves(&self.app, self.show(grants)).await.json()
    }

    pub(super) async fn refuses(&self, grants: &[&str], code: Code, cause: &str) {
        self.refuses_call(self.show(grants), code, cause).await;
    }

    /// Asserts too that nothing was looked up or written.
    pub(super) async fn refuses_call(&self, call: Call, code: Code, cause: &str) {
        let lookups = self.w.documents.lookups();
        self.w.turns_away(&self.app, call, code, cause).await;
        assert_eq!(self.w.documents.lookups(), lookups, "{cause}");
    }
}
