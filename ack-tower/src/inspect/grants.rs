//! The checks of a grant, link by link.

use serde_json::{Value, json};

use super::{Expected, Outcome, Report};
use crate::proto::document::{Material, Purpose};
use crate::proto::encoding::from_base64url;
use crate::proto::grant::{Allowance, Finding, Grant, Link};
use crate::proto::{Did, PublicKey, json};
use crate::{Agent, Code, Error, Refusal};

const LINKS: [&str; 4] = ["link_1", "link_2", "link_3", "link_4"];

/// The grant that `text` is or holds: its tokens, a header line, or what `ack grant --json` prints.
pub fn read_grant(text: &str) -> Result<Grant, Error> {
    tokens(text).parse()
}

fn tokens(text: &str) -> String {
    let text = text.trim();
    match json::parse(text.as_bytes()) {
        Ok(json) => json["grant"].as_str().or(json.as_str()).unwrap_or_default().to_owned(),
        Err(_) => text.split_once(':').map_or(text, |(_, value)| value).to_owned(),
    }
}

fn header(token: &str) -> Option<Value> {
    json::parse(&from_base64url(token.split('.').next()?.trim())?).ok()
}

/// Whether the first token says that it is a grant, however faulty.
pub(super) fn is_grant(text: &str) -> bool {
    let kind =
        header(&tokens(text)).and_then(|header| Some(header["typ"].as_str()?.to_lowercase()));
    kind.is_some_and(|kind| kind.ends_with("grant+jwt") || kind.ends_with("grant-int+jwt"))
}

/// The keys with which `did` signs its requests, and so can use a grant.
pub async fn request_keys(agent: &Agent, did: &Did) -> Result<Vec<PublicKey>, Refusal> {
    keys(agent, did, Purpose::Authentication).await
}

async fn keys(agent: &Agent, did: &Did, purpose: Purpose) -> Result<Vec<PublicKey>, Refusal> {
    let (document, mut keys) = (agent.resolve(did).await?, Vec::new());
    for method in document.methods().iter().filter(|method| method.purposes.contains(&purpose)) {
        if let Material::Key(key) = &method.material
            && !keys.contains(key)
        {
            keys.push(key.clone());
        }
    }
    Ok(keys)
}

fn invalid(detail: impl Into<String>) -> Outcome {
    Outcome::Fail(Refusal::new(Code::GrantInvalid, detail))
}

pub(super) async fn inspect(agent: &Agent, text: &str, expected: &Expected) -> Report {
    let mut report =
        Report { kind: "grant", header: json!([]), claims: json!([]), checks: Vec::new() };
    let grant = match read_grant(text) {
        Ok(grant) => grant,
        Err(error) => {
            report.checks.push(("form", invalid(error.to_string())));
            return report;
        }
    };
    let (links, owner, leaf) = (grant.links(), grant.owner(), grant.leaf());
    report.header = links.iter().map(|link| json!(header(link.token().as_str()))).collect();
    report.claims = links.iter().map(|link| json!(link.token().unverified_claims().ok())).collect();
    let form = match leaf.is_intermediate() {
        true => format!("{} can use it, and pass parts of it on", leaf.subject()),
        false => format!("{} can use it", leaf.subject()),
    };
    report.checks.push(("form", Outcome::Pass(form)));

    let trust = match &expected.issuers {
        issuers if issuers.is_empty() => Outcome::Skip("no --issuer was given"),
        issuers if issuers.contains(owner) => Outcome::Pass(format!("its owner is {owner}")),
        _ => invalid(format!("its owner, {owner}, is not among the trusted ones")),
    };
    // As at a server, nothing is fetched for an owner who is not trusted.
    let published = match trust {
        Outcome::Fail(_) => Ok(Vec::new()),
        _ => keys(agent, owner, Purpose::Assertion).await,
    };
    let is_trusted = !matches!(trust, Outcome::Fail(_));
    report.checks.push(("trust", trust));
    let keys = published.as_deref().unwrap_or_default();
    let findings = grant.explain(agent.now(), keys, &Allowance::constraints());
    for (place, (link, finding)) in links.iter().zip(&findings).enumerate() {
        let name = format!("link {} of {}, {}", place + 1, links.len(), link.id());
        let outcome = match (fault(agent, link, finding), &published) {
            (Some((code, why)), _) => Outcome::Fail(Refusal::new(code, format!("{name}: {why}"))),
            _ if finding.is_signature_checked() => Outcome::Pass(describe(link)),
            (_, Err(refusal)) if place == 0 => Outcome::Fail(refusal.clone()),
            _ if !is_trusted => Outcome::Skip("an earlier check failed"),
            _ => invalid(format!("{name}: {} publishes no key that signed it", link.issuer())),
        };
        report.checks.extend(LINKS.get(place).map(|name| (*name, outcome)));
    }
    report.checks.push(("audience", audience(leaf, expected.audience.as_ref())));
    let unknown = "only the server knows whom it has pinned, and what is revoked or spent";
    report.checks.push(("use", Outcome::Skip(unknown)));
    report
}

fn fault(agent: &Agent, link: &Link, finding: &Finding) -> Option<(Code, String)> {
    if let Some(why) = finding.fault() {
        let is_late = link.expires_at() <= agent.now();
        return Some((if is_late { Code::GrantExpired } else { Code::GrantInvalid }, why.into()));
    }
    let unreadable = Allowance::of(link).err().filter(|_| Allowance::is(link));
    unreadable.map(|error| (Code::GrantInvalid, error.to_string()))
}

fn audience(leaf: &Link, server: Option<&Did>) -> Outcome {
    let Some(server) = server else { return Outcome::Skip("no --audience was given") };
    let origin = server.base_url().map(String::from);
    if leaf.is_for(server.as_str()) || origin.is_ok_and(|origin| leaf.is_for(&origin)) {
        return Outcome::Pass(format!("it is for {server}"));
    }
    invalid(format!("it is for {}, not {server}", leaf.audiences().join(" and ")))
}

/// What a link allows, in one line.
pub fn describe(link: &Link) -> String {
    let servers = match link.audiences() {
        [] => "any server".to_owned(),
        servers => servers.join(" and "),
    };
    let limits = link.constraints().iter().map(|(name, value)| format!(", {name} {value}"));
    format!(
        "{} lets {} {:?} at {servers} until {}{}",
        link.issuer(),
        link.subject(),
        link.scopes().join(" "),
        link.expires_at(),
        limits.collect::<String>(),
    )
}
