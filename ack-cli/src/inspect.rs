//! `ack inspect`.

use std::path::PathBuf;

use ack_axum::inspect::{Expected, Outcome, inspect};
use ack_axum::proto::Did;
use serde_json::{Value, json};

use crate::failure::Failure;
use crate::output::{self, Output};
use crate::{files, party};

/// Decode a token, and say check by check why it would pass or fail
///
/// It reads grants, revocation lists, credentials, receipts, quotes, status lists, handshakes and
/// message signatures: as a JWT, as a header line, or in the JSON that carries them. It spends
/// nothing.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  ack inspect credential.jwt --issuer did:web:id.example.com
  ack call http://localhost:3000/report | ack inspect - --allow-loopback")]
pub(crate) struct Inspect {
    /// The file that holds the token, or - for standard input
    file: PathBuf,
    /// Trust only this signer, or for a grant this owner. Can be repeated
    #[arg(long, value_name = "DID", value_parser = party::did)]
    issuer: Vec<Did>,
    /// Check that the token is meant for this receiver
    #[arg(long, value_name = "DID", value_parser = party::did)]
    audience: Option<Did>,
    /// Fetch documents and status lists from this machine too
    #[arg(long)]
    allow_loopback: bool,
}

impl Inspect {
    pub(crate) async fn run(self, out: Output) -> Result<(), Failure> {
        let allows_loopback = self.allow_loopback || self.issuer.iter().any(party::is_local);
        let agent = party::build(party::onlooker()?, allows_loopback)?;
        let expected = Expected { issuers: self.issuer, audience: self.audience };
        let report = (inspect(&agent, &files::text(&self.file)?, &expected).await)
            .map_err(|refusal| Failure::file(&self.file, refusal.detail()))?;

        let (mut checks, mut lines, mut failures) = (Vec::<Value>::new(), Vec::new(), Vec::new());
        for (name, outcome) in report.checks {
            let (result, code, detail) = match outcome {
                Outcome::Pass(detail) => ("pass", None, detail),
                Outcome::Skip(why) => ("skip", None, why.to_owned()),
                Outcome::Fail(refusal) => {
                    failures.push(refusal.clone());
                    ("fail", Some(refusal.code().as_str()), output::in_our_terms(refusal.detail()))
                }
            };
            let shown = if code.is_some() { "FAIL" } else { result };
            lines.push(format!("{shown}  {name:15}  {detail}"));
            checks.push(json!({"name": name, "result": result, "code": code, "detail": detail}));
        }
        let mut json =
            json!({"kind": report.kind, "header": report.header, "claims": report.claims});
        if !out.json {
            out.json(&json)?;
            out.result(&json, &lines)?;
        }
        json["checks"] = checks.into();
        // A token that is wrong stays wrong when an outage is over.
        match failures.into_iter().min_by_key(|refusal| refusal.code().is_outage()) {
            Some(refusal) => Err(Failure::from(refusal).with_findings(json)),
            None if out.json => out.json(&json),
            None => Ok(()),
        }
    }
}
