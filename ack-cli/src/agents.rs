//! `ack agents`.

use std::path::PathBuf;

use ack_axum::proto::Did;
use ack_services::account::{Account, AccountService, OwnedAgent};
use ack_services::rail::Ledger;
use clap::{Args, Subcommand};
use serde_json::json;

use crate::credential::of_provider;
use crate::failure::Failure;
use crate::folder::Choice;
use crate::output::{self, Output};
use crate::party;
use crate::serve::Config;

/// List the agents that you own at a service, and stop one
#[derive(Args)]
#[command(after_help = "\
Examples:
  ack agents --service https://pay.example.com --agent ./owner
  ack agents stop did:key:z6Mk... --service https://pay.example.com --agent ./owner
  ack agents stop buyer --config /etc/ack/ack.toml")]
pub(crate) struct Agents {
    #[command(flatten)]
    caller: Caller,
    /// Act on any owner's agents, as the host of the service that runs from this file
    #[arg(long, global = true, value_name = "FILE")]
    config: Option<PathBuf>,
    #[command(subcommand)]
    action: Option<Action>,
}

/// An identity, and the service at which it has an account or agents.
#[derive(Args)]
pub(crate) struct Caller {
    /// The service's URL or did:web
    #[arg(long, global = true, env = "ACK_SERVICE", value_name = "URL", value_parser = party::did)]
    #[arg(default_value = "http://localhost:4000", alias = "wallet")]
    service: Did,
    #[command(flatten)]
    choice: Choice,
}

impl Caller {
    pub(crate) fn account(&self) -> Result<Account, Failure> {
        let agent = party::build(self.choice.folder()?.agent()?, party::is_local(&self.service))?;
        Ok(Account::new(&agent, &self.service)?)
    }
}

#[derive(Subcommand)]
enum Action {
    /// List them, with their names, standing and balances. This is the default
    List,
    /// Revoke an agent's credentials and deny its waiting payments. Its money then stays where it is
    Stop(Which),
    /// Take a stop back. The agent then needs a new consent
    Resume(Which),
    /// Give an agent up, with what its account has, so that it can take another owner
    Release(Which),
    /// Name an agent
    Name {
        #[command(flatten)]
        which: Which,
        /// Up to 64 characters, without a colon
        name: String,
    },
}

#[derive(Args)]
struct Which {
    /// The agent's DID or name
    #[arg(value_name = "AGENT")]
    which: String,
}

/// The DID that `text` is, or of the one agent that has it as its name.
pub(crate) async fn named(
    text: &str,
    agents: impl Future<Output = Result<Vec<OwnedAgent>, Failure>>,
) -> Result<Did, Failure> {
    if text.contains(':') {
        return Ok(party::did(text)?);
    }
    let (agents, wanted) = (agents.await?, text.trim().to_lowercase());
    let has_it = |agent: &&OwnedAgent| agent.name().is_some_and(|it| it.to_lowercase() == wanted);
    match agents.iter().filter(has_it).collect::<Vec<_>>()[..] {
        [agent] => Ok(agent.did().clone()),
        [] => Err(Failure::usage(format_args!("no agent is named {text:?}; see `ack agents`"))),
        _ => Err(Failure::usage(format_args!("several agents are named {text:?}; give the DID"))),
    }
}

enum Actor {
    Owner(Account),
    Host(AccountService),
}

/// Both have the same methods.
macro_rules! ask {
    ($actor:expr, $($call:tt)+) => {
        match &$actor {
            Actor::Owner(account) => account.$($call)+.await.map_err(of_provider),
            Actor::Host(service) => service.$($call)+.await.map_err(Failure::from),
        }
    };
}

impl Agents {
    async fn actor(&self) -> Result<Actor, Failure> {
        let Some(file) = &self.config else { return self.caller.account().map(Actor::Owner) };
        let database = Config::load(file)?.database().await?;
        let service = AccountService::open(&party::onlooker()?.build()?, &database).await?;
        Ok(Actor::Host(service.ledger(&Ledger::open(&database).await?)))
    }

    pub(crate) async fn run(self, out: Output) -> Result<(), Failure> {
        let actor = self.actor().await?;
        let did = async |agent: &Which| named(&agent.which, async { ask!(actor, agents()) }).await;
        let (did, done) = match self.action.as_ref().unwrap_or(&Action::List) {
            Action::List => return list(&actor, ask!(actor, agents())?, out),
            Action::Stop(which) => {
                let did = did(which).await?;
                let stopped = ask!(actor, stop(&did))?;
                for id in stopped.charging() {
                    output::note(format_args!("the payment {id} was being charged already"));
                }
                let denied = stopped.denied().len();
                let line = format!("stopped {did}; open payments denied: {denied}");
                return out.result(&json!(stopped), [line]);
            }
            Action::Resume(which) => {
                let did = did(which).await?;
                ask!(actor, resume(&did))?;
                output::note(
                    "a revoked credential stays so; for a new one, see `ack credential consent`",
                );
                (did, "resumed")
            }
            Action::Release(which) => {
                let did = did(which).await?;
                ask!(actor, release(&did))?;
                (did, "released")
            }
            Action::Name { which, name } => {
                let did = did(which).await?;
                ask!(actor, set_name(&did, name))?;
                (did, "named")
            }
        };
        out.result(&json!({"did": did}), [format!("{done} {did}")])
    }
}

fn list(actor: &Actor, mut agents: Vec<OwnedAgent>, out: Output) -> Result<(), Failure> {
    agents.sort_by_cached_key(|it| (it.owner().to_string(), it.name().map(str::to_lowercase)));
    if agents.is_empty() && !out.json {
        output::note("there are none; an agent is listed once it has a credential");
    }
    let line = |agent: &OwnedAgent| match actor {
        Actor::Owner(_) => agent.to_string(),
        Actor::Host(_) => format!("{agent}  of {}", agent.owner()),
    };
    out.result(&json!({"agents": agents}), agents.iter().map(line))
}
