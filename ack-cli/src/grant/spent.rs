//! `ack grant spent`.

use ack_axum::proto::Did;
use ack_services::payment::{OwnerAccount, Spending};
use serde_json::json;

use crate::credential::of_provider;
use crate::failure::Failure;
use crate::folder::Folder;
use crate::output::{self, Output};
use crate::party;

#[derive(clap::Args)]
pub(super) struct Spent {
    /// The URL or DID of the payment service
    #[arg(long, env = "ACK_WALLET", value_name = "URL", value_parser = party::did)]
    wallet: Did,
}

pub(super) fn account(folder: &Folder, service: &Did) -> Result<OwnerAccount, Failure> {
    let owner = party::build(folder.agent()?, party::is_local(service))?;
    Ok(OwnerAccount::new(&owner, service)?)
}

impl Spent {
    pub(super) async fn run(self, folder: &Folder, out: Output) -> Result<(), Failure> {
        let all = account(folder, &self.wallet)?.spending().await.map_err(of_provider)?;
        let owner = folder.agent()?.build()?.did().clone();
        let line = |it: &Spending| {
            let limit = it.max_total().map(|limit| format!(" of {limit}")).unwrap_or_default();
            let mut line = format!("{}  {}{limit}  {}", it.grant(), it.spent(), it.agent());
            if *it.granted_by() != owner {
                line += &format!("  under {}", it.granted_by());
            }
            line + if it.is_cut_off() { "  cut off" } else { "" }
        };
        if all.is_empty() && !out.json {
            output::note("no payment has been ordered there under an allowance of yours");
        }
        out.result(&json!({"allowances": all}), all.iter().map(line))
    }
}
