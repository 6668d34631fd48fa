//! What an agent checks of others' signatures and credentials.

use std::sync::Arc;

use serde_json::{Map, Value};
use url::Url;

use super::Agent;
use crate::proto::document::Purpose;
use crate::proto::httpsig::bot::BotOrigin;
use crate::proto::jwt::{Jwt, Kind};
use crate::proto::receipt::UnverifiedReceipt;
use crate::proto::signed::{OTHER_CONTENT, Signed};
use crate::proto::vc::Validity;
use crate::proto::{ControllerCredential, Did, DidDocument, Quote, Receipt};
use crate::proto::{StatusEntry, StatusList, Timestamp, Token, freshness};
use crate::resolve::{Entry, Source, Standing};
use crate::{Code, Refusal};

/// A token of the application's own, as [`Agent::verify_jwt`] found it.
///
/// ```
/// # use ack_tower::{Agent, proto::Token};
/// # async fn example(agent: Agent, token: Token) -> Result<(), ack_tower::BoxError> {
/// let jwt = agent.verify_jwt(&token).await?;
/// println!("{} ordered {:?}", jwt.issuer(), jwt.claims().get("order"));
/// # Ok(()) }
/// ```
#[derive(Clone)]
pub struct VerifiedJwt {
    issuer: Did,
    claims: Map<String, Value>,
}

impl VerifiedJwt {
    /// Who signed it.
    pub fn issuer(&self) -> &Did {
        &self.issuer
    }

    /// What was signed.
    pub fn claims(&self) -> &Map<String, Value> {
        &self.claims
    }
}

impl std::fmt::Debug for VerifiedJwt {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("VerifiedJwt").field("issuer", &self.issuer).finish_non_exhaustive()
    }
}

impl Agent {
    /// The document of any DID, from the cache if it is there.
    pub async fn resolve(&self, did: &Did) -> Result<DidDocument, Refusal> {
        self.look_up((Source::Document, did), Standing::Stranger).await.value
    }

    /// Checks that one of `issuers` signed a controller credential, and that it is in force. That
    /// says nothing of who is showing it.
    pub async fn verify_credential(
        &self,
        token: &Token,
        issuers: &[Did],
    ) -> Result<ControllerCredential, Refusal> {
        self.check_size("controller credential", token)?;
        let (window, identity) = (self.window(), self.identity());
        let known = identity.verified.get(token).filter(|known| window.now < known.1);
        let (credential, unverified) = match known {
            Some(known) => (known.0.clone(), None),
            None => ControllerCredential::parse(token.clone()).map(|(c, jwt)| (c, Some(jwt)))?,
        };
        let issuer = credential.issuer();
        if !issuers.contains(issuer) {
            let detail = format!("the controller credential's issuer, {issuer}, is not trusted");
            return Err(Refusal::new(Code::NotTrusted, detail));
        }
        let refuse = |code, why| Refusal::new(code, format!("the controller credential {why}"));
        credential.validity.check(&window).map_err(|why| refuse(Code::CredentialInvalid, why))?;
        if let Some(jwt) = unverified {
            let checked = self.check_assertion(&jwt, Standing::Trusted).await;
            let until = checked.map_err(ControllerCredential::blame)?;
            identity.verified.insert(jwt.token, Arc::new((credential.clone(), until)));
        }
        if self.is_revoked(issuer, &credential.status).await? {
            return Err(refuse(Code::CredentialRevoked, "has been revoked".into()));
        }
        Ok(credential)
    }

    /// Checks a quote's signature. Whether it can still be paid is [`Quote::check_payable`].
    pub async fn verify_quote(&self, token: &Token) -> Result<Quote, Refusal> {
        self.check_size("quote", token)?;
        let (quote, jwt) = Quote::parse(token.clone())?;
        self.check_assertion(&jwt, Standing::Stranger).await.map_err(Quote::blame)?;
        Ok(quote)
    }

    /// Checks that one of `issuers` signed a receipt, that it is in force, and that its quote is
    /// signed and allows that issuer. It spends nothing, and does not say whose quote it is.
    pub async fn verify_receipt(&self, token: &Token, issuers: &[Did]) -> Result<Receipt, Refusal> {
        let unverified = self.read_receipt(token, |issuer| issuers.contains(issuer))?;
        self.check_receipt(unverified).await
    }

    /// Checks a token of the application's own: its signature, and `exp`, `nbf` and `aud` if it
    /// has them. It can be replayed.
    pub async fn verify_jwt(&self, token: &Token) -> Result<VerifiedJwt, Refusal> {
        self.check_size("token", token)?;
        let jwt = Jwt::parse(token.clone(), Kind::Other)?;
        if freshness::is_addressed(&jwt) {
            freshness::check_audience(&jwt, self.did())?;
        }
        (Validity { from: jwt.time("nbf")?, until: jwt.time("exp")? }.check(&self.window()))
            .map_err(|why| Refusal::new(Code::ProofExpired, format!("the token {why}")))?;
        self.check_signature(
            &jwt.issuer,
            jwt.signed(),
            Purpose::Authentication,
            Standing::Stranger,
        )
        .await?;
        Ok(VerifiedJwt { claims: jwt.claims().to_object(), issuer: jwt.issuer })
    }

    /// The checks of a receipt that need no signature work and no fetch.
    pub(crate) fn read_receipt(
        &self,
        token: &Token,
        is_trusted: impl Fn(&Did) -> bool,
    ) -> Result<UnverifiedReceipt, Refusal> {
        self.check_size("receipt", token)?;
        let unverified = Receipt::parse(token.clone())?;
        let receipt = &unverified.receipt;
        let (issuer, named) =
            (receipt.issuer(), receipt.quote().receipt_issuer(receipt.option().id()));
        if !is_trusted(issuer) || named.is_some_and(|named| named != *issuer) {
            let detail = format!("the receipt's issuer, {issuer}, is not trusted for that option");
            return Err(Refusal::new(Code::ReceiptInvalid, detail));
        }
        (receipt.validity.check(&self.window()))
            .map_err(|why| Refusal::new(Code::ReceiptExpired, format!("the receipt {why}")))?;
        Ok(unverified)
    }

    /// The rest of a receipt's checks.
    pub(crate) async fn check_receipt(&self, read: UnverifiedReceipt) -> Result<Receipt, Refusal> {
        let UnverifiedReceipt { receipt, jwt, quote_jwt } = read;
        self.check_assertion(&jwt, Standing::Trusted).await.map_err(Receipt::blame)?;
        if !self.identity().knows_quote(&quote_jwt.token) {
            (self.check_assertion(&quote_jwt, Standing::Stranger).await)
                .map_err(|refusal| refusal.about("the receipt's quote", Code::ReceiptInvalid))?;
        }
        if self.is_revoked(receipt.issuer(), &receipt.status).await? {
            return Err(Refusal::new(Code::ReceiptRevoked, "the receipt has been revoked"));
        }
        Ok(receipt)
    }

    /// Yields the signer's document, and the time until which it can be relied on.
    pub(crate) async fn check_signature(
        &self,
        signer: &Did,
        signed: Signed<'_>,
        purpose: Purpose,
        standing: Standing,
    ) -> Result<(DidDocument, Timestamp), Refusal> {
        self.check_with_keys((Source::Document, signer), signed, purpose, standing).await
    }

    /// Checks a signature against the key directory of a bot.
    pub(crate) async fn check_bot_signature(
        &self,
        origin: &BotOrigin,
        signed: Signed<'_>,
        standing: Standing,
    ) -> Result<(), Refusal> {
        let signer = (Source::KeyDirectory, &origin.name);
        match self.check_with_keys(signer, signed, Purpose::Authentication, standing).await {
            Err(refusal) if refusal.code() == Code::SignatureInvalid => {
                let detail = format!(
                    "the signature was not made {OTHER_CONTENT} by a key that is in date in \
                     the directory of {}, and whose thumbprint is `keyid`",
                    origin.as_str()
                );
                Err(Refusal::new(Code::SignatureInvalid, detail))
            }
            outcome => outcome.map(drop),
        }
    }

    async fn check_with_keys(
        &self,
        signer: (Source, &Did),
        signed: Signed<'_>,
        purpose: Purpose,
        standing: Standing,
    ) -> Result<(DidDocument, Timestamp), Refusal> {
        let check = |entry: &Entry<DidDocument>| {
            let document = entry.value.clone()?;
            signed.verify(&document, purpose, self.limits().keys_per_token)?;
            Ok((document, entry.fresh_until))
        };
        let entry = self.look_up(signer, standing).await;
        let outcome: Result<_, Refusal> = check(&entry);
        if outcome.as_ref().is_err_and(|refusal| refusal.code() == Code::SignatureInvalid)
            && let Some(later) = Box::pin(self.0.directory.recheck(signer, standing, &entry)).await
        {
            return check(&later);
        }
        outcome
    }

    async fn check_assertion(&self, jwt: &Jwt, standing: Standing) -> Result<Timestamp, Refusal> {
        Ok(self.check_signature(&jwt.issuer, jwt.signed(), Purpose::Assertion, standing).await?.1)
    }

    async fn look_up(&self, party: (Source, &Did), standing: Standing) -> Entry<DidDocument> {
        if party == (Source::Document, self.did()) {
            let value = Ok(self.document());
            return Entry { value, looked_up: Timestamp::MAX, fresh_until: Timestamp::MAX };
        }
        self.0.directory.document(party, standing).await
    }

    async fn is_revoked(&self, issuer: &Did, entries: &[StatusEntry]) -> Result<bool, Refusal> {
        let unknown = |why: &str| {
            let detail = format!("the status list of {issuer} gives no answer: {why}");
            Refusal::new(Code::StatusUnavailable, detail)
        };
        for entry in entries {
            let load = async { Box::pin(self.load_status_list(entry.url(), issuer)).await };
            let list = (self.0.directory.status_list(entry.url(), issuer, load).await)
                .map_err(|refusal| unknown(refusal.detail()))?;
            if list.is_revoked(entry.index()).ok_or_else(|| unknown("it ends before the index"))? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    async fn load_status_list(
        &self,
        url: &Url,
        issuer: &Did,
    ) -> Result<(StatusList, Timestamp), Refusal> {
        let max_bytes = self.limits().status_list_bytes;
        let body = (self.0.directory.trusted.get_up_to(url.clone(), max_bytes).await)
            .map_err(|error| Refusal::proof_invalid(error.to_string()))?;
        let list = StatusList::read_credential(&body, url)?;
        if list.jwt.issuer != *issuer {
            return Err(Refusal::proof_invalid("it is signed by somebody else"));
        }
        let key_until = self.check_assertion(&list.jwt, Standing::Trusted).await?;
        (list.validity.check(&self.window()))
            .map_err(|why| Refusal::proof_invalid(format!("it {why}")))?;
        let encoded = list.subject().get("encodedList").as_str().unwrap_or_default();
        let until = list.validity.until.unwrap_or(Timestamp::MAX).min(key_until);
        Ok((StatusList::decode(encoded, max_bytes)?, until))
    }
}
