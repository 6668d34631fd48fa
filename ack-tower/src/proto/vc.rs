//! What all verifiable credentials share, in their JWT form.
//!
//! Only the signed token counts. A fact that it states twice, as a JWT claim and inside `vc`,
//! must be the same both times.

use serde_json::{Value, json};

use super::freshness::Window;
use super::json::{self, Json, Object};
use super::jwt::{Jwt, Kind, STATUS_LIST, is_bare_status_list};
use super::refusal::Refusal;
use super::{Did, StatusEntry, Timestamp, Token};

/// The common facts of a credential that has been read and not yet verified.
pub(crate) struct Credential {
    pub(crate) jwt: Jwt,
    pub(crate) id: Option<String>,
    pub(crate) subject_id: Option<String>,
    pub(crate) validity: Validity,
    pub(crate) status: Vec<StatusEntry>,
}

#[derive(Debug, Clone, Copy)]
pub(crate) struct Validity {
    pub(crate) from: Option<Timestamp>,
    pub(crate) until: Option<Timestamp>,
}

impl Validity {
    pub(crate) fn check(&self, window: &Window) -> Result<(), String> {
        match (self.from, self.until) {
            (Some(from), _) if window.is_ahead(from) => Err(format!("is not valid before {from}")),
            (_, Some(until)) if window.has_passed(until) => Err(format!("expired at {until}")),
            _ => Ok(()),
        }
    }
}

/// The credential in a token's claims.
pub(crate) fn body(claims: Json<'_>) -> Json<'_> {
    if is_bare_status_list(claims) { claims } else { claims.get("vc") }
}

pub(crate) fn has_type(vc: Json<'_>, kind: &str) -> bool {
    vc.get("type").lists(kind)
}

/// The one value of a fact, however often it is stated.
fn agreed<T: PartialEq>(
    fact: &str,
    copies: impl IntoIterator<Item = Option<T>>,
) -> Result<Option<T>, Refusal> {
    let mut copies = copies.into_iter().flatten();
    let first = copies.next();
    if copies.any(|copy| Some(copy) != first) {
        return Err(Refusal::proof_invalid(format!("its two statements of the {fact} disagree")));
    }
    Ok(first)
}

const TYPES: [&str; 3] = ["ControllerCredential", "PaymentReceiptCredential", STATUS_LIST];

impl Credential {
    pub(crate) fn parse(token: Token, kind: &str) -> Result<Self, Refusal> {
        let jwt = Jwt::parse(token, Kind::Credential)?;
        let (claims, vc) = (jwt.claims(), body(jwt.claims()));
        if !TYPES.iter().all(|known| has_type(vc, known) == (*known == kind)) {
            return Err(Refusal::proof_invalid(format!("its type is not {kind}")));
        }
        let subject = vc.get("credentialSubject");
        if !subject.is_object() {
            return Err(Refusal::proof_invalid("it has no single `credentialSubject`"));
        }
        for issuer in [vc, claims].into_iter().filter_map(|object| object.get("issuer").given()) {
            let named =
                issuer.find("id").unwrap_or(issuer).as_str().and_then(|did| did.parse().ok());
            agreed("issuer", [Some(named), Some(Some(jwt.issuer.clone()))])?;
        }
        let date = |name| {
            let wrong = |error| Refusal::proof_invalid(format!("`{name}`: {error}"));
            vc.text(name)?.map(|text| text.parse().map_err(wrong)).transpose()
        };
        let from = agreed("start", [jwt.time("nbf")?, date("issuanceDate")?])?;
        let until = [jwt.time("exp")?, date("expirationDate")?, date("validUntil")?];
        let validity = Validity {
            from: from.or(jwt.time("iat")?).max(date("validFrom")?),
            // In 2.0, `exp` ends the signature and `validUntil` the content.
            until: match is_bare_status_list(claims) {
                true => until.into_iter().flatten().min(),
                false => agreed("expiry", until)?,
            },
        };
        let id = agreed("id", [claims.text("jti")?, vc.text("id")?])?.map(str::to_owned);
        let subject_id =
            agreed("subject", [claims.text("sub")?, subject.text("id")?])?.map(str::to_owned);
        // The SDK's JWT library also reads a status that stands beside `vc`.
        let status = [vc, claims].map(|object| object.get("credentialStatus").given());
        if let [Some(inside), Some(beside)] = status {
            agreed("status", [Some(inside.to_value()), Some(beside.to_value())])?;
        }
        let status = StatusEntry::read_all(status[0].or(status[1]).unwrap_or_default())?;
        Ok(Self { jwt, id, subject_id, validity, status })
    }

    pub(crate) fn subject(&self) -> Json<'_> {
        body(self.jwt.claims()).get("credentialSubject")
    }

    pub(crate) fn subject_did(&self) -> Result<Did, Refusal> {
        (self.subject_id.as_deref().unwrap_or_default().parse())
            .map_err(|error| Refusal::proof_invalid(format!("its subject: {error}")))
    }
}

/// What an issuer chooses about any credential.
#[derive(Debug, Clone, Default)]
pub(crate) struct Envelope {
    pub(crate) id: Option<String>,
    pub(crate) expires_at: Option<Timestamp>,
    pub(crate) status: Option<StatusEntry>,
}

impl Envelope {
    pub(crate) fn claims(&self, kind: &str, sub: &str, subject: Object, now: Timestamp) -> Object {
        let mut vc = json!({
            "@context": ["https://www.w3.org/2018/credentials/v1"],
            "type": ["VerifiableCredential", kind],
            "credentialSubject": subject,
        });
        if let Some(status) = &self.status {
            vc["credentialStatus"] = status.to_json();
        }
        json::object([
            ("vc", Some(vc)),
            ("sub", Some(sub.into())),
            ("nbf", Some(now.unix().into())),
            ("jti", self.id.as_deref().map(Value::from)),
            ("exp", self.expires_at.map(|time| time.unix().into())),
        ])
    }
}

impl Token {
    /// A credential or a receipt in its W3C JSON form, with the token as its proof. Nothing is
    /// verified.
    pub fn to_credential_json(&self) -> Result<Value, Refusal> {
        wrap(self)
    }
}

/// The JSON form that the SDK passes around, with the token as its proof.
pub(crate) fn wrap(token: &Token) -> Result<Value, Refusal> {
    let Value::Object(mut claims) = token.unverified_claims()? else { return Ok(Value::Null) };
    let Some(Value::Object(mut vc)) = claims.remove("vc") else {
        return Err(Refusal::unreadable("the token is not a credential"));
    };
    let date = |name| Some(Timestamp::from_unix(claims.get(name)?.as_u64()?).to_string().into());
    if let (Some(Value::Object(subject)), Some(id)) =
        (vc.get_mut("credentialSubject"), claims.get("sub"))
    {
        subject.insert("id".into(), id.clone());
    }
    vc.extend(json::object([
        ("id", claims.get("jti").cloned()),
        ("issuer", Some(json!({"id": claims.get("iss")}))),
        ("issuanceDate", date("nbf").or_else(|| date("iat"))),
        ("expirationDate", date("exp")),
        ("proof", Some(json!({"type": "JwtProof2020", "jwt": token}))),
    ]));
    Ok(Value::Object(vc))
}

/// The token in a credential that came as a JWT or in the SDK's JSON form.
pub(crate) fn unwrap(credential: &Value) -> Option<Token> {
    credential.as_str().or(credential["proof"]["jwt"].as_str()).map(Token::new)
}
