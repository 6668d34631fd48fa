//! `ack grant`.

pub(crate) mod holding;
mod issued;
mod revoke;
mod spent;
mod terms;

use std::path::PathBuf;

use ack_axum::Agent;
use ack_axum::grant::{Allowance, Grant};
use ack_axum::inspect::{describe, too_long};
use clap::{Args, Subcommand};
use serde_json::json;

use self::issued::Issued;
use self::terms::Terms;
use crate::failure::Failure;
use crate::folder::{Choice, Folder};
use crate::output::{self, Output};

/// Say what an agent may do and spend, and take that back
///
/// A grant is for one key of one agent, so it is no secret. Give it to the agent, which shows it
/// with `ack call --grant FILE`. An allowance is a grant that a payment service enforces.
#[derive(Args)]
#[command(after_help = "\
Examples:
  ack grant issue AGENT_DID --audience https://shop.example.com --scope orders:create > shop.grant
  ack grant issue AGENT_DID --wallet https://pay.example.com --max-total \"20 USD\" --delegable > pay.grant
  ack grant narrow pay.grant WORKER_DID --max-total \"2 USD\" --agent ./agent > worker.grant
  ack grant spent --wallet https://pay.example.com
  ack grant revoke AGENT_DID --wallet https://pay.example.com")]
pub(crate) struct Grants {
    #[command(flatten)]
    choice: Choice,
    #[command(subcommand)]
    action: Action,
}

#[derive(Subcommand)]
enum Action {
    /// As the owner, sign a grant, and print it
    Issue(Terms),
    /// As an agent, pass a part of a delegable grant on. What you leave unsaid stays as it is
    Narrow {
        /// The file that holds your grant, or - for standard input
        parent: PathBuf,
        #[command(flatten)]
        terms: Terms,
    },
    /// List the grants that this identity has signed with this command, until they expire
    List,
    /// As the owner, see what each agent and worker has spent
    Spent(spent::Spent),
    /// As the owner, cut an agent or a grant off at a payment service, or add a grant to your
    /// revocation list
    Revoke(revoke::Revoke),
    /// As the owner, let one whom you have cut off at a payment service spend again
    Restore(revoke::Restore),
}

impl Grants {
    pub(crate) async fn run(self, out: Output) -> Result<(), Failure> {
        let folder = self.choice.folder()?;
        match self.action {
            Action::Issue(terms) => {
                terms.check_whole()?;
                folder.ensure()?;
                let owner = folder.agent()?.build()?;
                let grant = owner.issue_grant(&terms.new_grant().await?).await?;
                hand_over(&folder, &owner, &grant, out)
            }
            Action::Narrow { parent, terms } => {
                let (parent, agent) = (holding::read(&parent)?, folder.agent()?.build()?);
                if !parent.leaf().is_intermediate() {
                    return Err(Failure::usage("the grant was issued without --delegable"));
                }
                terms.check_under(parent.leaf())?;
                let child = terms.new_grant().await?;
                let grant = agent.narrow_grant(&parent, &child, &Allowance::constraints()).await?;
                hand_over(&folder, &agent, &grant, out)
            }
            Action::List => {
                let now = folder.agent()?.build()?.now();
                Issued::read(&folder)?.print(now, out)
            }
            Action::Spent(command) => command.run(&folder, out).await,
            Action::Revoke(command) => command.run(&folder, out).await,
            Action::Restore(command) => command.run(&folder, out).await,
        }
    }
}

/// The grant is written down first, so that none is about whose id its signer does not know.
fn hand_over(folder: &Folder, signer: &Agent, grant: &Grant, out: Output) -> Result<(), Failure> {
    let leaf = grant.leaf();
    if Allowance::is(leaf) {
        Allowance::of(leaf)?;
    }
    Issued::change(folder, |issued| issued.add(grant, signer.now()))?;
    if !out.json {
        output::note(format_args!("{}: {}", leaf.id(), describe(leaf)));
    }
    if let Some(why) = too_long(leaf) {
        output::note(format_args!("warning: {why}"));
    }
    let json = json!({"id": leaf.id(), "grant": grant.to_text(), "expiresAt": leaf.expires_at().to_string()});
    out.result(&json, [grant.to_text()])
}
