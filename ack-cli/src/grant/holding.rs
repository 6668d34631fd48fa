//! The flag that gives a command grants to show.

use std::path::{Path, PathBuf};

use ack_axum::Agent;
use ack_axum::grant::{Allowance, Grant};
use ack_axum::inspect::read_grant;
use ack_axum::proto::Did;

use crate::failure::Failure;
use crate::{files, party};

#[derive(clap::Args)]
pub(crate) struct Holding {
    /// Show the grant in this file to the server that it is for. With an allowance for --wallet,
    /// its owner is charged. It can be repeated
    #[arg(long, value_name = "FILE")]
    grant: Vec<PathBuf>,
}

impl Holding {
    /// An allowance for another service than `wallet` would leave the agent paying by itself.
    pub(crate) fn give_to(&self, agent: &Agent, wallet: Option<&Did>) -> Result<(), Failure> {
        for file in &self.grant {
            let grant = read(file)?;
            let leaf = grant.leaf().clone();
            agent.hold_grant(grant).map_err(|cause| Failure::file(file, cause))?;
            let is_for = |service: &Did| {
                leaf.audiences().iter().any(|name| party::did(name).is_ok_and(|it| it == *service))
            };
            if Allowance::is(&leaf)
                && Allowance::of(&leaf).is_ok_and(|limits| limits.max_total.is_some())
                && !wallet.is_some_and(is_for)
            {
                let service = leaf.audiences().join(" or ");
                return Err(Failure::file(file, format_args!("it needs --wallet {service}")));
            }
        }
        Ok(())
    }
}

pub(super) fn read(file: &Path) -> Result<Grant, Failure> {
    read_grant(&files::text(file)?).map_err(|cause| Failure::file(file, cause))
}
