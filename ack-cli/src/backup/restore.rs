//! `ack restore`.

use std::path::{Path, PathBuf};

use ack_axum::proto::Timestamp;
use serde_json::json;

use super::advice::{self, Parts};
use super::checked::Checked;
use super::manifest::{AGENT, Kind};
use super::placing::Plan;
use super::recover::{self, Since};
use super::site::Choice;
use crate::failure::Failure;
use crate::folder::STORE;
use crate::output::{self, Output};
use crate::serve::{self, Config};

/// Check a backup, and put back what is missing
///
/// What is there is newer than the backup, and stays unless you give --replace. If a service's
/// database goes back in time, and the former one cannot tell who was stopped since, every agent
/// is stopped until its owner resumes it.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  ack restore /mnt/backups/pay-2027-01-31 --check
  ack restore /mnt/backups/pay-2027-01-31 --config /etc/ack/ack.toml --serve
  ack restore /mnt/backups/buyer --agent ~/.ack/agent")]
pub(crate) struct Restore {
    /// The folder that `ack backup` made
    folder: PathBuf,
    #[command(flatten)]
    choice: Choice,
    /// Check the backup, say what restoring it would undo, and stop
    #[arg(long, conflicts_with_all = ["replace", "serve"])]
    check: bool,
    /// Go back to the backup's database or books even if they are there. Nothing is deleted
    #[arg(long)]
    replace: bool,
    /// The service's former database, from which stops and revocations since the backup are kept
    #[arg(long, env = "ACK_FORMER", hide_env_values = true, value_name = "DATABASE")]
    former: Option<String>,
    /// Nobody was stopped, cut off or revoked since the backup, so its agents go on buying
    #[arg(long, conflicts_with = "former")]
    nobody_stopped: bool,
    /// Then run the service, as `ack serve` does
    #[arg(long)]
    serve: bool,
}

impl Restore {
    pub(crate) async fn run(self, out: Output) -> Result<(), Failure> {
        let backup = Checked::open(&self.folder).await?;
        let (kind, did) = (backup.manifest.kind, backup.manifest.did.clone());
        let taken_at = Timestamp::from_unix(backup.manifest.taken_at).to_string();
        let mut json = json!({"kind": kind, "did": did, "takenAt": taken_at});
        if self.check {
            let store = backup.manifest.has(&format!("{AGENT}/{STORE}"));
            let undone = advice::undone(
                kind,
                Parts { database: backup.database.is_some(), store, keys: true },
            );
            json["undone"] = json!(undone);
            let verdict =
                format!("it is a whole backup of {} as of {taken_at}. Restored,", kind.words());
            return out.result(&json, listed(verdict, &undone));
        }
        if kind != Kind::Service && (self.serve || self.nobody_stopped) {
            return Err(Failure::usage("--serve and --nobody-stopped are for a service's backup"));
        }
        // A path on the command line starts here, and not at the settings.
        let former = self.former.as_deref().map(from_here).transpose()?;
        let mut put = Vec::new();
        let site = backup.site(self.choice, &mut put)?;
        let has_old_settings = !put.is_empty();
        let plan = Plan::make(&backup, &site, self.replace).await?;
        if plan.is_empty() && !has_old_settings {
            let cause = "nothing is missing; to go back to the backup all the same, give --replace";
            return Err(Failure::usage(cause));
        }

        let mut undone = advice::undone(kind, plan.parts());
        undone.extend(has_old_settings.then(|| advice::SETTINGS.to_owned()));
        let service = site.service();
        if let Some((places, copy)) = service.as_ref().zip(backup.database.as_ref())
            && plan.parts().database
        {
            let since = match former {
                Some(location) => Since::Named(location.into()),
                None if self.nobody_stopped => Since::Nothing,
                None if plan.replaces_database() => Since::Replaced,
                None => Since::Unknown,
            };
            let (lines, found) =
                recover::prepare(copy, places, since, backup.scratch.path()).await?;
            undone.extend(lines);
            json["since"] = found;
        }
        let set_aside = plan.carry_out(&backup, &site, &mut put).await?;
        drop(backup);

        (json["restored"], json["setAside"]) = (json!(put), json!(set_aside));
        json["undone"] = json!(undone);
        let mut lines = vec![format!("restored as of {taken_at}: {}", put.join(", "))];
        lines.extend(set_aside.iter().map(|path| format!("set aside: {path}")));
        lines.extend(undone.iter().map(|line| format!("- {line}")));
        let Some(places) = service else { return out.result(&json, lines) };
        places.check().await.map_err(|failure| failure.with_findings(json.clone()))?;
        if !self.serve {
            lines.push(format!("start it with `{}`", places.command("serve")));
            return out.result(&json, lines);
        }
        lines.into_iter().for_each(output::note);
        crate::daemon::start_logging(out)?;
        let file = places.config.file_name().unwrap_or_default();
        serve::from_file(Config::read(Path::new(file), &places.config)?, out).await
    }
}

fn listed(first: String, items: &[String]) -> Vec<String> {
    [first].into_iter().chain(items.iter().map(|item| format!("- {item}"))).collect()
}

/// A database's location that holds from any working folder.
fn from_here(location: &str) -> Result<String, Failure> {
    let Some(file) = ack_services::state::file_of(location)? else { return Ok(location.into()) };
    let path = std::path::absolute(file).map_err(|cause| Failure::file(file, cause))?;
    Ok(path.to_string_lossy().into_owned())
}
