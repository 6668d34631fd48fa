//! What `ack sales` and `ack purchases` share: their filters, and their ways to print.

mod progress;
mod table;

use ack_axum::books::export::{self, Format};
use ack_axum::proto::{Did, Timestamp};
use ack_axum::store::{FileStore, RedisStore};
use ack_axum::{AgentBuilder, Error};
use clap::{Args, Subcommand};

use crate::failure::Failure;
use crate::folder::Folder;
use crate::party;

pub(crate) use table::{Row, Table, short};

#[derive(Args)]
#[command(next_help_heading = "Filters")]
pub(crate) struct Filter {
    /// From this month, day or time on, in UTC: 2027-01, 2027-01-31 or 2027-01-31T12:00:00Z
    #[arg(long, global = true, value_name = "DATE", value_parser = export::start_of)]
    pub(crate) from: Option<Timestamp>,
    /// Up to the end of this month or day, or up to this time
    #[arg(long, global = true, value_name = "DATE", value_parser = export::end_of)]
    pub(crate) to: Option<Timestamp>,
    /// Only what concerns this DID or URL
    #[arg(long, global = true, value_name = "DID", value_parser = party::did)]
    pub(crate) party: Option<Did>,
}

impl Filter {
    pub(crate) fn check(&self) -> Result<(), Failure> {
        match self.from.zip(self.to) {
            Some((from, to)) if from >= to => Err(Failure::usage("--from must be before --to")),
            _ => Ok(()),
        }
    }
}

#[derive(Clone, Copy, Subcommand)]
pub(crate) enum Style {
    /// List them, oldest first, and their totals. This is the default
    List,
    /// Print the totals by currency
    Total,
    /// Print every column, as CSV or JSON
    Export {
        /// csv or json
        #[arg(long, default_value = "csv")]
        format: Format,
        /// Add each receipt. Keep the file safe: a receipt that is not used up may still buy
        #[arg(long)]
        proofs: bool,
    },
}

impl Style {
    pub(crate) fn has_proofs(self) -> bool {
        matches!(self, Self::Export { proofs: true, .. })
    }
}

#[derive(Args)]
pub(crate) struct StoreChoice {
    /// The agent's store, as a folder or a Redis URL [default: the identity's folder]
    #[arg(long, global = true, env = "ACK_STORE", hide_env_values = true, value_name = "STORE")]
    store: Option<String>,
}

impl StoreChoice {
    /// The identity with its store, which other processes may be sharing.
    pub(crate) async fn agent(&self, folder: &Folder) -> Result<AgentBuilder, Failure> {
        let builder = folder.with_store()?;
        let Some(store) = self.store.as_deref().map(str::trim) else {
            return Ok(builder.share_folder());
        };
        if store.contains("://") {
            return Ok(builder.store(RedisStore::connect(store).await?));
        }
        let dir = store.strip_prefix("file:").unwrap_or(store);
        if !std::path::Path::new(dir).is_dir() {
            return Err(Error::invalid("--store is neither a folder nor a Redis URL").into());
        }
        Ok(builder.store(FileStore::open_shared(dir)?))
    }
}
