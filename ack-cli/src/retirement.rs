//! What retiring a service's old keys would break.

use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};

use ack_axum::proto::Did;
use ack_services::KeyUse;

use crate::failure::{Exit, Failure};
use crate::folder::Folder;
use crate::output;
use crate::serve::Config;

const USUAL_FILE: &str = "ack.toml";

#[derive(clap::Args)]
pub(crate) struct Retirement {
    /// The file of the service that has this identity, whose database tells what the old keys
    /// signed [default: ack.toml beside the folder or here, if it has this DID]
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// Retire them although credentials or receipts stop working
    #[arg(long)]
    force: bool,
}

/// `None` if the file is another identity's.
async fn count(file: &Path, folder: &Folder) -> Result<Option<KeyUse>, Failure> {
    let (agent, keys) = (folder.agent()?.build()?, folder.keys()?.other_keys());
    let here = Path::new(".");
    let start = std::env::current_dir().map_err(|cause| Failure::file(here, cause))?;
    let counted = async {
        let config = Config::load(file)?;
        if Did::from_url(&config.origin)? != *agent.did() {
            return Ok(None);
        }
        Ok(Some(KeyUse::count(&config.database().await?, &keys, agent.now()).await?))
    };
    let counted = counted.await;
    // Loading the file has entered its folder.
    std::env::set_current_dir(&start).map_err(|cause| Failure::file(&start, cause))?;
    counted
}

impl Retirement {
    async fn find(&self, folder: &Folder) -> Result<Option<KeyUse>, Failure> {
        if let Some(file) = &self.config {
            let other = || Failure::file(file, "its `origin` is not this identity's");
            return count(file, folder).await?.ok_or_else(other).map(Some);
        }
        let usual = [folder.dir.join("..").join(USUAL_FILE), USUAL_FILE.into()];
        for file in usual.iter().filter(|file| file.exists()) {
            match count(file, folder).await {
                Ok(None) => {}
                Ok(counted) => return Ok(counted),
                Err(failure) => output::note(failure.message),
            }
        }
        output::note("what the old keys signed was not counted; for a service, give --config");
        Ok(None)
    }

    /// Says what breaks. A script that names no file goes on, and a person is stopped.
    pub(crate) async fn check(&self, folder: &Folder) -> Result<Option<KeyUse>, Failure> {
        let Some(signed) = self.find(folder).await? else { return Ok(None) };
        let (credentials, receipts) = (signed.credentials(), signed.receipts());
        let broken = format!("credentials in force: {credentials}, receipts in date: {receipts}");
        match signed.until() {
            Some(until) if !self.force && (self.config.is_some() || io::stdin().is_terminal()) => {
                let why = format!(
                    "retiring the old keys would break what they signed ({broken}); wait until \
                     {until}, have the agents run `ack credential renew`, or add --force"
                );
                let findings = serde_json::json!({"breaks": signed});
                return Err(Failure::new(Exit::Refused, why).with_findings(findings));
            }
            Some(_) => output::note(format_args!(
                "this breaks what the old keys signed ({broken}); `ack credential renew` mends an agent"
            )),
            None => output::note("no credential or receipt depends on the old keys"),
        }
        Ok(Some(signed))
    }
}
