//! The checks of each kind of token. Each gives up, with `None`, only if the token is unreadable.

use std::time::Duration;

use serde_json::Value;

use super::{Expected, Outcome};
use crate::proto::a2a::Message;
use crate::proto::a2a::tokens::{Greeting, Recipient, Seal};
use crate::proto::document::Purpose;
use crate::proto::jwt::{Jwt, Kind, STATUS_LIST};
use crate::proto::receipt::UnverifiedReceipt;
use crate::proto::vc::{self, Validity};
use crate::proto::{ControllerCredential, Did, Quote, Receipt, StatusEntry, StatusList};
use crate::proto::{Timestamp, Token, freshness};
use crate::resolve::Standing;
use crate::{Agent, Code, Refusal};

const AFTER_FAILURE: &str = "an earlier check failed";

pub(super) struct Run<'a> {
    pub(super) agent: &'a Agent,
    pub(super) expected: &'a Expected,
    pub(super) token: Token,
    pub(super) checks: Vec<(&'static str, Outcome)>,
}

impl Run<'_> {
    pub(super) async fn credential(&mut self) -> Option<()> {
        let size = self.agent.check_size("controller credential", &self.token);
        let (credential, jwt) =
            self.form(size.and(ControllerCredential::parse(self.token.clone())))?;
        self.dates(credential.validity, Code::CredentialInvalid);
        self.signer(&jwt, Purpose::Assertion, ControllerCredential::blame).await;
        let (agent, issuers) = (self.agent, [jwt.issuer]);
        self.status(&credential.status, agent.verify_credential(&jwt.token, &issuers)).await;
        Some(())
    }

    pub(super) async fn receipt(&mut self) -> Option<()> {
        let size = self.agent.check_size("receipt", &self.token);
        let UnverifiedReceipt { receipt, jwt, quote_jwt } =
            self.form(size.and(Receipt::parse(self.token.clone())))?;
        let (agent, quote, option) = (self.agent, receipt.quote(), receipt.option());
        self.dates(receipt.validity, Code::ReceiptExpired);
        // That check goes on to the dates, which have their own line.
        let allowed = (agent.read_receipt(&jwt.token, |_| true).err())
            .filter(|refusal| refusal.code() != Code::ReceiptExpired);
        let paid = format!("{} to {}", option.amount(), option.recipient());
        self.note("option", allowed.map_or(Ok(()), Err), paid);
        if let Some(terms) = &quote.terms {
            let period = Duration::from_secs(terms.period.unwrap_or(0));
            let last = Timestamp::from_unix(terms.redeem_by) + period;
            let late = Refusal::new(Code::ReceiptExpired, format!("its time ended at {last}"));
            let in_time = if agent.now() > last { Err(late) } else { Ok(()) };
            self.note("redeemable", in_time, format!("until {last} at the latest"));
        }
        let is_theirs = |seller: &Did| match seller == quote.issuer() {
            true => Ok(()),
            false => Err(Refusal::new(
                Code::ReceiptInvalid,
                format!("its quote is from {}, not {seller}", quote.issuer()),
            )),
        };
        self.audience(is_theirs);
        if self.signer(&jwt, Purpose::Assertion, Receipt::blame).await {
            let blame = |refusal: Refusal| refusal.about("its quote", Code::ReceiptInvalid);
            self.signature("quote_signature", &quote_jwt, Purpose::Assertion, blame).await;
        }
        self.status(&receipt.status, agent.verify_receipt(&jwt.token, &[jwt.issuer])).await;
        self.skip("use", "only the seller knows which request it is for, and whether it is spent");
        Some(())
    }

    pub(super) async fn quote(&mut self) -> Option<()> {
        let size = self.agent.check_size("quote", &self.token);
        let (quote, jwt) = self.form(size.and(Quote::parse(self.token.clone())))?;
        self.note("dates", quote.check_payable(self.agent.now()), until(quote.expires_at()));
        self.audience(|payer| match quote.caller().filter(|caller| *caller != payer) {
            Some(caller) => Err(Refusal::new(Code::QuoteInvalid, format!("it is for {caller}"))),
            None => Ok(()),
        });
        self.signer(&jwt, Purpose::Assertion, Quote::blame).await;
        Some(())
    }

    pub(super) async fn status_list(&mut self) -> Option<()> {
        let read = || {
            let list = vc::Credential::parse(self.token.clone(), STATUS_LIST)?;
            let id = list.id.or(list.subject_id);
            let url = (id.and_then(|id| id.parse().ok()))
                .ok_or_else(|| Refusal::proof_invalid("its `id` is not a URL"))?;
            let list = StatusList::read_credential(self.token.as_str().as_bytes(), &url)?;
            let encoded = list.subject().get("encodedList").as_str();
            StatusList::decode(encoded.unwrap_or_default(), self.agent.limits().status_list_bytes)?;
            Ok(list)
        };
        let list = self.form(read())?;
        self.dates(list.validity, Code::ProofExpired);
        self.signer(&list.jwt, Purpose::Assertion, |refusal| refusal).await;
        Some(())
    }

    /// A handshake, or the signature of a message or an event.
    pub(super) async fn proof(&mut self, kind: Kind, message: Option<Value>) -> Option<()> {
        let jwt = self.form(Jwt::parse(self.token.clone(), kind))?;
        let (window, claimed) = (self.agent.window(), jwt.time("exp").ok().flatten());
        self.note("dates", window.admit_token(&jwt), until(claimed));
        if freshness::is_addressed(&jwt) {
            self.audience(|receiver| freshness::check_audience(&jwt, receiver));
        } else {
            let detail = "it has no `aud`; a receiver takes such a message only with \
                          `allow_unaddressed`, and never such a handshake";
            self.fail("audience", Refusal::new(Code::WrongAudience, detail));
        }
        // The rest is judged as the token's own receiver would have judged it in time.
        let named = jwt.claims().get("aud").items().next();
        let did = named.and_then(|did| did.as_str()?.parse().ok()).unwrap_or(jwt.issuer.clone());
        let window = freshness::Window { now: claimed.unwrap_or(window.now), ..window };
        let recipient = Recipient { did: &did, allows_unaddressed: true, window };
        match (kind, message) {
            (Kind::Handshake | Kind::HandshakeReply, _) => {
                let greeting = Greeting::read(jwt.token.clone(), kind, &did, &window);
                self.note("content", greeting, "it has a nonce".into());
            }
            (_, Some(message)) => {
                let sealed = Message::from_json(message)
                    .and_then(|mut message| Seal::open_message(&mut message, &recipient));
                self.note("content", sealed, "the message is what was signed".into());
            }
            (Kind::Message, None) => self.skip("content", "give the whole message to compare it"),
            (_, None) => self.skip("content", "an event is compared as part of its stream"),
        }
        self.signer(&jwt, Purpose::Authentication, |refusal| refusal).await;
        self.skip("use", "only the receiver knows whether it has been used");
        Some(())
    }

    pub(super) async fn other(&mut self) -> Option<()> {
        let size = self.agent.check_size("token", &self.token);
        let read = size.and(Jwt::parse(self.token.clone(), Kind::Other)).and_then(|jwt| {
            Ok((Validity { from: jwt.time("nbf")?, until: jwt.time("exp")? }, jwt))
        });
        let (validity, jwt) = self.form(read)?;
        self.dates(validity, Code::ProofExpired);
        if freshness::is_addressed(&jwt) {
            self.audience(|receiver| freshness::check_audience(&jwt, receiver));
        }
        self.signer(&jwt, Purpose::Authentication, |refusal| refusal).await;
        Some(())
    }

    fn form<T>(&mut self, read: Result<T, Refusal>) -> Option<T> {
        self.note("form", read, "it has all that its kind needs".into())
    }

    fn dates(&mut self, validity: Validity, code: Code) {
        let checked = validity.check(&self.agent.window());
        let checked = checked.map_err(|why| Refusal::new(code, format!("it {why}")));
        self.note("dates", checked, until(validity.until));
    }

    fn audience(&mut self, check: impl FnOnce(&Did) -> Result<(), Refusal>) {
        match &self.expected.audience {
            Some(did) => drop(self.note("audience", check(did), format!("it is for {did}"))),
            None => self.skip("audience", "no --audience was given"),
        }
    }

    /// Whether the issuer is trusted. As in the layers, nothing is fetched for one that is not.
    async fn signer(&mut self, jwt: &Jwt, purpose: Purpose, blame: fn(Refusal) -> Refusal) -> bool {
        let (issuer, trusted) = (&jwt.issuer, &self.expected.issuers);
        if trusted.is_empty() {
            self.skip("trust", "no --issuer was given, and anybody can sign a token");
        } else if trusted.contains(issuer) {
            self.checks.push(("trust", Outcome::Pass(format!("{issuer} is trusted"))));
        } else {
            self.fail("trust", Refusal::new(Code::NotTrusted, format!("{issuer} is not trusted")));
            self.skip("signature", AFTER_FAILURE);
            return false;
        }
        self.signature("signature", jwt, purpose, blame).await;
        true
    }

    async fn signature(
        &mut self,
        name: &'static str,
        jwt: &Jwt,
        purpose: Purpose,
        blame: fn(Refusal) -> Refusal,
    ) {
        let checked =
            self.agent.check_signature(&jwt.issuer, jwt.signed(), purpose, Standing::Trusted).await;
        self.note(name, checked.map_err(blame), format!("by {}", jwt.issuer));
    }

    /// Runs the layers' whole check, of which by now only the status can fail.
    async fn status<T>(
        &mut self,
        entries: &[StatusEntry],
        whole: impl Future<Output = Result<T, Refusal>>,
    ) {
        if self.checks.iter().any(|(_, outcome)| matches!(outcome, Outcome::Fail(_))) {
            return self.skip("status", AFTER_FAILURE);
        }
        let says = if entries.is_empty() { "it cannot be revoked" } else { "it is not revoked" };
        self.note("status", whole.await, says.into());
    }

    fn note<T>(
        &mut self,
        name: &'static str,
        found: Result<T, Refusal>,
        says: String,
    ) -> Option<T> {
        let outcome =
            found.as_ref().map_or_else(|r| Outcome::Fail(r.clone()), |_| Outcome::Pass(says));
        self.checks.push((name, outcome));
        found.ok()
    }

    fn fail(&mut self, name: &'static str, refusal: Refusal) {
        self.checks.push((name, Outcome::Fail(refusal)));
    }

    fn skip(&mut self, name: &'static str, why: &'static str) {
        self.checks.push((name, Outcome::Skip(why)));
    }
}

fn until(end: Option<Timestamp>) -> String {
    end.map_or_else(|| "it does not expire".into(), |end| format!("valid until {end}"))
}
