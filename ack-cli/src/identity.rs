//! `ack identity` and `ack resolve`.

use std::path::PathBuf;

use ack_axum::proto::Did;
use ack_axum::{Agent, KeyFolder};
use clap::{Args, Subcommand};
use serde_json::json;

use crate::failure::Failure;
use crate::folder::{Choice, Folder, Profile};
use crate::output::{self, Output};
use crate::retirement::Retirement;
use crate::{files, key, party};

/// Make an identity, print its did.json, and rotate its key
#[derive(Args)]
#[command(after_help = "\
Examples:
  ack identity new --agent ./agent --did https://api.example.com
  ack identity new --agent ./old --key key.pem
  ack identity show --agent ./agent > did.json
  ack identity rotate stage --agent ./agent")]
pub(crate) struct Identity {
    #[command(flatten)]
    choice: Choice,
    #[command(subcommand)]
    action: Action,
}

#[derive(Subcommand)]
enum Action {
    /// Make an identity, and print its DID. No key is ever replaced
    New {
        #[command(flatten)]
        names: Names,
        #[command(flatten)]
        source: key::Source,
    },
    /// Print the DID document
    Show,
    /// Change the DID, the owner or the credential
    #[command(arg_required_else_help = true)]
    Set {
        #[command(flatten)]
        names: Names,
        /// Show the controller credential in this file to peers
        #[arg(long, value_name = "FILE")]
        credential: Option<PathBuf>,
    },
    /// Replace the key in three steps. Publish the document after each
    #[command(subcommand)]
    Rotate(Step),
}

#[derive(Args)]
struct Names {
    /// The DID, or the URL at which did.json is published [default: the key's did:key]
    #[arg(long, value_parser = party::did)]
    did: Option<Did>,
    /// The owner that the document names
    #[arg(long, value_name = "DID", value_parser = party::did)]
    owner: Option<Did>,
}

#[derive(Subcommand)]
enum Step {
    /// List the next key in the document, and go on signing with the old one
    Stage(key::Source),
    /// Sign with the staged key. The old one stays listed
    Promote,
    /// Stop listing old keys. What they signed no longer verifies, and a service says how much that is
    Retire(Retirement),
}

impl Names {
    fn over(self, mut profile: Profile) -> Result<Profile, Failure> {
        profile.did = self.did.or(profile.did);
        profile.controller = self.owner.or(profile.controller);
        if profile.controller.is_some() && !is_published(&profile) {
            return Err(Failure::usage("only a published document can name an owner; add --did"));
        }
        Ok(profile)
    }
}

/// Whether the DID has a document of its own, and does not just stand for one key.
fn is_published(profile: &Profile) -> bool {
    profile.did.as_ref().is_some_and(|did| did.base_url().is_ok())
}

impl Identity {
    pub(crate) async fn run(self, out: Output) -> Result<(), Failure> {
        let folder = self.choice.folder()?;
        let breaks = match &self.action {
            Action::Rotate(Step::Retire(retirement)) => retirement.check(&folder).await?,
            _ => None,
        };
        match self.action {
            Action::Show => return out.json(&folder.agent()?.build()?.document().to_json()),
            Action::New { names, source } => {
                let (key, profile) = (source.key()?, names.over(Profile::default())?);
                profile.apply(Agent::builder(key.clone())).build()?;
                let _turn = folder.take_turn()?;
                KeyFolder::create(&folder.dir, key)?;
                folder.set_profile(profile)?;
            }
            Action::Set { names, credential } => {
                let (keys, _turn) = (folder.keys()?, folder.take_turn()?);
                let stored = folder.profile()?;
                let (former, profile) = (stored.did.clone(), names.over(stored)?);
                let former = former.filter(|former| Some(former) != profile.did.as_ref());
                let credential = credential.map(|file| files::token(&file)).transpose()?;
                let shown =
                    credential.clone().map_or_else(|| keys.credential(), |c| Ok(Some(c)))?;
                let agent = profile.apply(Agent::builder(keys.signer())).build()?;
                shown.map(|token| agent.set_credential(token)).transpose()?;
                credential.map(|token| keys.set_credential(&token)).transpose()?;
                folder.set_profile(profile)?;
                if let Some(former) = former {
                    output::note(format_args!(
                        "it was {former}, which keeps its money and its books"
                    ));
                }
                let place = folder.dir.display();
                out.explain(format_args!("saved the identity in {place}; its DID follows"));
            }
            Action::Rotate(step) => {
                step.take(&folder)?;
                crate::serve::state::Marker::follow_keys(&folder.dir)?;
            }
        }
        let (agent, keys) = (folder.agent()?.build()?, folder.keys()?);
        let others: Vec<_> = keys.other_keys().iter().map(|k| k.thumbprint().to_owned()).collect();
        let signer = keys.signer();
        let mut json = json!({"did": agent.did(), "key": signer.public_key().thumbprint(), "otherKeys": others});
        if let Some(breaks) = breaks {
            json["breaks"] = json!(breaks);
        }
        out.result(&json, [agent.did()])
    }
}

impl Step {
    fn take(self, folder: &Folder) -> Result<(), Failure> {
        let (mut keys, _turn) = (folder.keys()?, folder.take_turn()?);
        if !is_published(&folder.profile()?) {
            return Err(Failure::usage(
                "this DID stands for one key, so it cannot rotate; if the identity is a did:web, \
                 say so with `ack identity set --did URL`",
            ));
        }
        let next = match self {
            Self::Stage(source) => {
                keys.stage(source.key()?)?;
                "; once peers' caches have run out, promote the key"
            }
            Self::Promote => {
                keys.promote()?;
                "; once nothing that the old key signed matters, retire it"
            }
            Self::Retire(_) => keys.retire().map(|()| "")?,
        };
        output::note(format_args!(
            "send SIGHUP to `ack proxy` or `ack serve`, or publish the document yourself{next}"
        ));
        Ok(())
    }
}

/// Print the document of any DID, as the layers would get it
#[derive(Args)]
#[command(after_help = "\
Examples:
  ack resolve did:web:api.example.com
  ack resolve http://localhost:4000")]
pub(crate) struct Resolve {
    /// A DID, or a URL for its did:web
    #[arg(value_parser = party::did)]
    did: Did,
}

impl Resolve {
    pub(crate) async fn run(self, out: Output) -> Result<(), Failure> {
        let agent = party::build(party::onlooker()?, party::is_local(&self.did))?;
        out.json(&agent.resolve(&self.did).await?.to_json())
    }
}
