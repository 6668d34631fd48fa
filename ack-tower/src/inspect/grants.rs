//! The checks of a grant, link by link, and of a revocation list.

use serde_json::{Value, json};

use super::{Expected, Outcome, Report};
use crate::proto::document::{Material, Purpose};
use crate::proto::encoding::from_base64url;
use crate::proto::grant::{Allowance, Finding, Grant, Lifetimes, Link, RevocationList};
use crate::proto::{Did, PublicKey, Token, json};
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

/// `None` unless the first token says that it is a grant or a revocation list, however faulty.
pub(super) async fn inspect(agent: &Agent, text: &str, expected: &Expected) -> Option<Report> {
    match header(&tokens(text))?["typ"].as_str()?.to_lowercase().rsplit('/').next()? {
        "grant+jwt" | "grant-int+jwt" => Some(of_grant(agent, text, expected).await),
        "revocation-list+jwt" => Some(of_list(agent, &Token::new(tokens(text)), expected)),
        _ => None,
    }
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

async fn of_grant(agent: &Agent, text: &str, expected: &Expected) -> Report {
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

    let trust = trust(owner, expected);
    // As at a server, only a signer whom the links above vouch for is looked up.
    let mut is_sound = !matches!(trust, Outcome::Fail(_));
    report.checks.push(("trust", trust));
    for (place, name) in LINKS.into_iter().enumerate().take(links.len()) {
        let outcome = of_link(agent, &grant, place, is_sound).await;
        is_sound &= matches!(outcome, Outcome::Pass(_));
        report.checks.push((name, outcome));
    }
    report.checks.push(("audience", audience(leaf, expected.audience.as_ref())));
    let unknown = "only the server knows whom it has pinned, and what is revoked or spent";
    report.checks.push(("use", Outcome::Skip(unknown)));
    report
}

fn trust(owner: &Did, expected: &Expected) -> Outcome {
    match &expected.issuers {
        issuers if issuers.is_empty() => Outcome::Skip("no --issuer was given"),
        issuers if issuers.contains(owner) => Outcome::Pass(format!("its owner is {owner}")),
        _ => invalid(format!("its owner, {owner}, is not among the trusted ones")),
    }
}

async fn of_link(agent: &Agent, grant: &Grant, place: usize, may_fetch: bool) -> Outcome {
    let (link, count) = (&grant.links()[place], grant.links().len());
    let name = format!("link {} of {count}, {}", place + 1, link.id());
    let judge = |keys: &[PublicKey]| {
        grant.explain(agent.now(), keys, &Allowance::constraints()).swap_remove(place)
    };
    let mut published = Ok(Vec::new());
    if may_fetch && !judge(&[]).is_signature_checked() {
        published = keys(agent, link.issuer(), Purpose::Assertion).await;
    }
    let finding = judge(published.as_deref().unwrap_or_default());
    match (fault(agent, link, &finding), published) {
        (Some((code, why)), _) => Outcome::Fail(Refusal::new(code, format!("{name}: {why}"))),
        _ if finding.is_signature_checked() => Outcome::Pass(describe(link)),
        (_, Err(refusal)) => Outcome::Fail(refusal),
        _ if !may_fetch => Outcome::Skip("an earlier check failed"),
        _ => invalid(format!("{name}: {} publishes no key that signed it", link.issuer())),
    }
}

fn of_list(agent: &Agent, token: &Token, expected: &Expected) -> Report {
    let unusable = |why: String| Outcome::Fail(Refusal::new(Code::RevocationsUnavailable, why));
    let checks = match token.as_str().parse::<RevocationList>() {
        Err(error) => vec![("form", unusable(error.to_string()))],
        Ok(list) => {
            let (owner, end) = (list.owner(), list.expires_at());
            let form = format!("{owner} has withdrawn {} of its grants", list.ids().count());
            let dates = match agent.now() < end {
                true => Outcome::Pass(format!("it lasts until {end}")),
                false => unusable(format!("it expired at {end}; sign it anew")),
            };
            vec![
                ("form", Outcome::Pass(form)),
                ("dates", dates),
                ("trust", trust(owner, expected)),
                ("signature", Outcome::Skip("only a server has the key that is pinned for it")),
            ]
        }
    };
    let (header, claims) = (json!(header(token.as_str())), json!(token.unverified_claims().ok()));
    Report { kind: "revocation_list", header, claims, checks }
}

/// Why servers refuse a link for its lifetime, unless they allow more than by default.
pub fn too_long(link: &Link) -> Option<String> {
    link.check_lifetime(Lifetimes::default()).err().map(|why| why + " at a server by default")
}

fn fault(agent: &Agent, link: &Link, finding: &Finding) -> Option<(Code, String)> {
    if let Some(why) = finding.fault() {
        let is_late = link.expires_at() <= agent.now();
        return Some((if is_late { Code::GrantExpired } else { Code::GrantInvalid }, why.into()));
    }
    let unreadable = Allowance::of(link).err().filter(|_| Allowance::is(link));
    let why = unreadable.map(|error| error.to_string()).or_else(|| too_long(link));
    why.map(|why| (Code::GrantInvalid, why))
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
