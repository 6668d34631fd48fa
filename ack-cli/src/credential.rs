//! `ack credential`.

use std::path::PathBuf;
use std::time::Duration;

use ack_axum::proto::{Did, NewCredential, Token};
use ack_services::IdentityProvider;
use ack_services::identity::{self, Renewal};
use clap::{Args, Subcommand};
use serde_json::json;

use crate::failure::{Exit, Failure};
use crate::folder::{Choice, Folder};
use crate::output::{self, Output};
use crate::serve::Config;
use crate::{files, party};

/// How long a command waits for a renewal before it goes on with the credential that it has.
const PATIENCE: Duration = Duration::from_secs(10);

/// Issue, get, renew and revoke controller credentials, which say who owns an agent
#[derive(Args)]
#[command(after_help = "\
Examples:
  ack credential issue did:web:agent.example.com --agent ./owner > credential.jwt
  ack credential consent did:web:agent.example.com https://id.example.com --name buyer --agent ./owner > consent.jwt
  ack credential request https://id.example.com consent.jwt
  ack credential revoke credential.jwt --agent ./owner")]
pub(crate) struct Credential {
    #[command(flatten)]
    choice: Choice,
    #[command(subcommand)]
    action: Action,
}

#[derive(Subcommand)]
enum Action {
    /// Sign a credential yourself, and print it. It expires, and cannot be revoked
    Issue {
        /// The agent that it is about
        #[arg(value_parser = party::did)]
        subject: Did,
        /// The agent's owner [default: you]
        #[arg(long, value_name = "DID", value_parser = party::did)]
        owner: Option<Did>,
        /// How long it lasts
        #[arg(long, default_value_t = 30, value_parser = clap::value_parser!(u16).range(1..))]
        days: u16,
    },
    /// As the owner, print an ownership consent, with which the agent can get a credential within
    /// five minutes. For what the agent may do, see `ack grant`
    #[command(name = "consent", visible_alias = "grant")]
    Grant {
        /// The agent that you own
        #[arg(value_parser = party::did)]
        subject: Did,
        /// The identity provider's DID or URL
        #[arg(value_parser = party::did)]
        provider: Did,
        /// What `ack agents` calls it
        #[arg(long)]
        name: Option<String>,
    },
    /// As the agent, trade an ownership consent for a credential that can be revoked, and keep it
    Request {
        /// The identity provider's DID or URL
        #[arg(value_parser = party::did)]
        provider: Did,
        /// The file that holds the consent, or - for standard input
        #[arg(value_name = "CONSENT")]
        grant: PathBuf,
    },
    /// As the agent, renew your credential now. `ack call` and `ack wallet` do so when it is due
    Renew,
    /// As the agent or the owner, have the identity provider revoke a credential. An owner who does
    /// not hold it uses `ack agents stop`
    Revoke {
        /// The file that holds the credential [default: your own credential]
        file: Option<PathBuf>,
        /// Revoke as the provider that runs from this file
        #[arg(long, value_name = "FILE")]
        config: Option<PathBuf>,
        /// With --config: the credential's id, in place of its file
        #[arg(long, requires = "config", conflicts_with = "file")]
        id: Option<String>,
    },
}

/// What a provider turns down is no mistake in the arguments.
pub(crate) fn of_provider(error: ack_services::Error) -> Failure {
    let failure = Failure::from(error);
    let exit = if failure.exit == Exit::Usage { Exit::Refused } else { failure.exit };
    Failure { exit, ..failure }
}

impl Credential {
    pub(crate) async fn run(self, out: Output) -> Result<(), Failure> {
        let folder = self.choice.folder()?;
        match self.action {
            Action::Issue { subject, owner, days } => {
                let issuer = folder.agent()?.build()?;
                let expires_at = issuer.now() + Duration::from_secs(u64::from(days) * 86_400);
                let new = NewCredential::new(&subject, owner.as_ref().unwrap_or(issuer.did()));
                let token = issuer.issue_credential(&new.expires_at(expires_at)).await?;
                out.result(&json!({"credential": token}), [token.as_str()])
            }
            Action::Grant { subject, provider, name } => {
                let owner = folder.agent()?.build()?;
                let grant = match name {
                    Some(name) => identity::named_grant(&owner, &subject, &provider, &name).await?,
                    None => identity::grant(&owner, &subject, &provider).await?,
                };
                out.result(&json!({"grant": grant}), [grant.as_str()])
            }
            Action::Request { provider, grant } => {
                let grant = files::token(&grant)?;
                let agent = party::build(folder.agent()?, party::is_local(&provider))?;
                let token = identity::request_credential(&agent, &provider, &grant).await;
                let token = token.map_err(of_provider)?;
                // A credential about somebody else would make the folder unusable.
                agent.set_credential(token.clone())?;
                folder.keys()?.set_credential(&token)?;
                let (id, place) = (claim(&token, "jti")?, folder.dir.display());
                out.explain(format_args!("saved the credential in {place}; its id follows"));
                out.result(&json!({"id": id}), [&id])
            }
            Action::Renew => {
                let none = || Failure::file(&folder.dir, "the identity has no credential");
                let renewal = renewal(&folder)?.ok_or_else(none)?;
                let id = claim(&renewal.now().await.map_err(of_provider)?, "jti")?;
                out.result(&json!({"id": id}), [&id])
            }
            Action::Revoke { file, config, id } => {
                let id = revoke(&folder, file, config, id).await?;
                out.result(&json!({"id": id}), [format!("revoked {id}")])
            }
        }
    }
}

/// `None` if the identity has no credential.
fn renewal(folder: &Folder) -> Result<Option<Renewal>, Failure> {
    let keys = folder.keys()?;
    let Some(credential) = keys.credential()? else { return Ok(None) };
    let issuer = claim(&credential, "iss")?.parse()?;
    let agent = party::build(folder.agent()?, party::is_local(&issuer))?;
    Ok(Some(Renewal::new(&agent).store_in(keys)))
}

/// For a command that is about to show the credential. A failure stops nothing.
pub(crate) async fn renew_if_due(folder: &Folder) -> Result<(), Failure> {
    let Some(renewal) = renewal(folder)? else { return Ok(()) };
    let outcome = tokio::time::timeout(PATIENCE, renewal.if_due()).await;
    match outcome.map_err(|late| late.to_string()).and_then(|it| it.map_err(|it| it.to_string())) {
        Ok(None) => {}
        Ok(Some(_)) => output::note("renewed the credential"),
        Err(why) => output::note(format_args!("the credential was not renewed: {why}")),
    }
    Ok(())
}

fn claim(credential: &Token, name: &str) -> Result<String, Failure> {
    let claims = credential.unverified_claims().map_err(|refusal| Failure::usage(refusal.detail()));
    claims?[name].as_str().map(str::to_owned).ok_or_else(|| {
        Failure::usage(format_args!(
            "the credential has no `{name}`; only those of an identity provider can be revoked"
        ))
    })
}

async fn revoke(
    folder: &Folder,
    file: Option<PathBuf>,
    config: Option<PathBuf>,
    id: Option<String>,
) -> Result<String, Failure> {
    let credential = || match &file {
        Some(file) => files::token(file),
        None => (folder.keys()?.credential()?)
            .ok_or_else(|| Failure::file(&folder.dir, "the identity has no credential")),
    };
    if let Some(config) = config {
        let (id, shown) = match id {
            Some(id) => (id, None),
            None => credential().and_then(|token| Ok((claim(&token, "jti")?, Some(token))))?,
        };
        let config = Config::load(&config)?;
        let agent = party::onlooker()?.origin(&config.origin).build()?;
        let database = config.database().await?;
        match (IdentityProvider::open(&agent, &database).await?.revoke(&id).await, shown) {
            // It may have been issued after the backup that the database comes from.
            (Err(error), Some(token)) if error.kind() == ack_services::ErrorKind::NotFound => {
                ack_services::state::revoke_lost(&agent, &database, &token).await?;
            }
            (outcome, _) => outcome?,
        }
        return Ok(id);
    }
    let credential = credential()?;
    let (id, issuer) = (claim(&credential, "jti")?, claim(&credential, "iss")?.parse()?);
    let agent = party::build(folder.agent()?, party::is_local(&issuer))?;
    identity::revoke_credential(&agent, &credential).await.map_err(of_provider)?;
    Ok(id)
}
