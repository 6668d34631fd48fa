//! `ack grant revoke` and `ack grant restore`.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::time::Duration;

use ack_axum::grant::{Allowance, Link, RevocationList};
use ack_axum::proto::Did;
use ack_axum::{Agent, Error, KeyFolder};
use ack_services::payment::Spender;
use serde_json::{Value, json};

use super::issued::Issued;
use super::spent::account;
use crate::credential::of_provider;
use crate::failure::Failure;
use crate::files::{self, Draft};
use crate::folder::Folder;
use crate::output::{self, Output};
use crate::party;

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("where").args(["wallet", "list"]).required(true))]
pub(super) struct Revoke {
    /// A grant's id, or an agent's DID. With --list and none, the list is only signed anew
    #[arg(value_name = "ID|DID", value_parser = spender, required_unless_present = "list")]
    spender: Option<Spender>,
    /// Cut it off at once, with its workers, at the payment service with this URL or DID
    #[arg(long, value_name = "URL", value_parser = party::did)]
    wallet: Option<Did>,
    /// Add it to the revocation list in this file, which you publish for servers to read
    #[arg(long, value_name = "FILE", requires = "list_key")]
    list: Option<PathBuf>,
    /// The folder of the identity whose key signs the list, and no grants
    #[arg(long, value_name = "DIR", requires = "list")]
    list_key: Option<PathBuf>,
    /// How long the list lasts. After that, servers refuse all your grants until there is a new one
    #[arg(long, default_value_t = 60, value_parser = clap::value_parser!(u32).range(1..=1440))]
    minutes: u32,
}

#[derive(clap::Args)]
pub(super) struct Restore {
    /// The grant's id or the agent's DID, as you gave it to `revoke`
    #[arg(value_name = "ID|DID", value_parser = spender)]
    spender: Spender,
    /// The URL or DID of the payment service
    #[arg(long, env = "ACK_WALLET", value_name = "URL", value_parser = party::did)]
    wallet: Did,
}

/// Any text could be an id, so one that is rather something else would seem to revoke, and not.
fn spender(text: &str) -> Result<Spender, Error> {
    let text = text.trim();
    if text.to_ascii_lowercase().starts_with("did:") || text.contains("://") {
        return party::did(text).map(Spender::Agent);
    }
    if text.is_empty() || text.starts_with("eyJ") || Path::new(text).exists() {
        return Err(Error::invalid("give the grant's id, which `ack grant list` shows"));
    }
    Ok(Spender::Grant(text.to_owned()))
}

fn is_allowance_at(service: &Did, leaf: &Link) -> bool {
    let origin = service.base_url().map(String::from);
    let is_for = leaf.is_for(service.as_str()) || origin.is_ok_and(|origin| leaf.is_for(&origin));
    is_for && Allowance::is(leaf)
}

fn mark(folder: &Folder, spender: &Spender, service: &Did, cut_off: bool) -> Result<(), Failure> {
    Issued::change(folder, |issued| {
        for (leaf, mark) in issued.of(spender) {
            if is_allowance_at(service, leaf) {
                *mark = cut_off;
            }
        }
    })
}

impl Revoke {
    pub(super) async fn run(self, folder: &Folder, out: Output) -> Result<(), Failure> {
        let (json, line) = match (&self.spender, &self.wallet, &self.list, &self.list_key) {
            (Some(spender), Some(service), ..) => cut_off(folder, spender, service).await?,
            (.., Some(file), Some(key)) => self.add_to_list(folder, file, key).await?,
            _ => return Err(Failure::usage("give --wallet, or --list and --list-key")),
        };
        out.result(&json, [line])
    }

    async fn add_to_list(
        &self,
        folder: &Folder,
        file: &Path,
        key: &Path,
    ) -> Result<(Value, String), Failure> {
        let (owner, key) = (folder.agent()?.build()?, KeyFolder::open(key)?.signer());
        if key.public_key() == folder.keys()?.signer().public_key() {
            return Err(Failure::usage("--list-key must be another key than the one for grants"));
        }
        let (_turn, mut issued) = (folder.take_turn()?, Issued::read(folder)?);
        let mut ids = self.ids(&mut issued)?;
        ids.append(&mut issued.revoked);
        if file.symlink_metadata().is_ok() {
            let old = files::text(file)?.parse::<RevocationList>();
            let old = old.map_err(|cause| Failure::file(file, cause))?;
            if old.owner() != owner.did() {
                return Err(Failure::file(file, format_args!("it is the list of {}", old.owner())));
            }
            if old.signer_key() != key.public_key().thumbprint() {
                output::note("the list had another key; servers must pin the new one");
            }
            ids.extend(old.ids().map(str::to_owned));
        }
        let lifetime = Duration::from_secs(u64::from(self.minutes) * 60);
        let signer = Agent::builder(key).build()?;
        let until = signer.now() + lifetime;
        let list = signer.issue_revocation_list(owner.did(), &ids, lifetime).await?;
        let draft = Draft::new(file)?;
        issued.revoked.clone_from(&ids);
        issued.write(folder)?;
        draft.publish(list.as_str())?;
        let (count, file) = (ids.len(), file.display());
        let line = format!("{file} lists {count}; publish it, and sign it anew before {until}");
        Ok((json!({"revoked": ids, "expiresAt": until.to_string()}), line))
    }

    /// A list names grants, so an agent stands for those that it got from this identity.
    fn ids(&self, issued: &mut Issued) -> Result<BTreeSet<String>, Failure> {
        let Some(spender) = &self.spender else { return Ok(BTreeSet::new()) };
        let mut ids: BTreeSet<_> = issued.of(spender).map(|(it, _)| it.id().to_owned()).collect();
        match spender {
            _ if !ids.is_empty() => {}
            Spender::Grant(id) => {
                output::note("this identity has no record of that id; it is listed all the same");
                ids.insert(id.clone());
            }
            _ => return Err(Failure::usage("`ack grant list` has no grant for that agent")),
        }
        Ok(ids)
    }
}

async fn cut_off(
    folder: &Folder,
    spender: &Spender,
    service: &Did,
) -> Result<(Value, String), Failure> {
    let outcome = account(folder, service)?.cut_off(spender).await.map_err(of_provider)?;
    mark(folder, spender, service, true)?;
    let (mut issued, now) = (Issued::read(folder)?, folder.agent()?.build()?.now());
    let revoked = std::mem::take(&mut issued.revoked);
    let known: Vec<_> = issued.of(spender).map(|(leaf, _)| leaf).collect();
    if !outcome.has_ordered() && known.is_empty() {
        output::note("no payment has been ordered under that name so far; check its spelling");
    }
    for leaf in known.iter().filter(|it| now < it.expires_at() && !revoked.contains(it.id())) {
        if is_allowance_at(service, leaf) && leaf.audiences().len() == 1 {
            continue;
        }
        let warning = format!(
            "the grant {} still counts at other servers; to withdraw it there, use --list",
            leaf.id()
        );
        if matches!(spender, Spender::Grant(_)) && !is_allowance_at(service, leaf) {
            return Err(Failure::usage(warning));
        }
        output::note(warning);
    }
    Ok((json!(outcome), format!("cut off; waiting payments denied: {}", outcome.denied().len())))
}

impl Restore {
    pub(super) async fn run(self, folder: &Folder, out: Output) -> Result<(), Failure> {
        let account = account(folder, &self.wallet)?;
        let restored = account.restore(&self.spender).await.map_err(of_provider)?;
        if restored {
            mark(folder, &self.spender, &self.wallet, false)?;
        }
        let line = if restored { "restored" } else { "it was not cut off under that name" };
        out.result(&json!({"restored": restored}), [line])
    }
}
