//! Whose books they are, and who the seller is to a payment service.

use ack_axum::books::{Books, Query, SqlBooks};
use ack_axum::proto::Did;
use ack_axum::sales::Sales;
use ack_axum::{Error, ErrorKind};
use clap::Args;

use crate::failure::Failure;
use crate::folder::Choice;
use crate::listing::StoreChoice;
use crate::party;

#[derive(Args)]
pub(super) struct Seller {
    /// A SQLite file or a postgres:// URL [default: books.db in the identity's folder]
    #[arg(long, global = true, env = "ACK_BOOKS", hide_env_values = true, value_name = "BOOKS")]
    books: Option<String>,
    #[command(flatten)]
    choice: Choice,
}

#[derive(Args)]
pub(super) struct Services {
    /// The URL or did:web of a payment service that buyers pay through. It can be repeated
    #[arg(long, env = "ACK_SERVICE", value_name = "URL", value_parser = party::did)]
    #[arg(default_value = "http://localhost:4000")]
    service: Vec<Did>,
    #[command(flatten)]
    store: StoreChoice,
}

impl Seller {
    pub(super) async fn books(&self) -> Result<SqlBooks, Failure> {
        if let Some(location) = &self.books {
            return Ok(SqlBooks::open_existing(location).await?);
        }
        let file = self.choice.folder()?.dir.join("books.db");
        SqlBooks::open_existing(&file.to_string_lossy()).await.map_err(|error| match error.kind() {
            ErrorKind::Invalid => Failure::usage(format_args!("{error}; give --agent or --books")),
            _ => error.into(),
        })
    }

    /// The store is opened only if it is needed, since a server may have it to itself.
    pub(super) async fn sales(
        &self,
        books: &SqlBooks,
        services: &Services,
        needs_store: bool,
    ) -> Result<Sales, Failure> {
        let folder = self.choice.folder()?;
        let builder =
            if needs_store { services.store.agent(&folder).await? } else { folder.agent()? };
        // A server has its DID in its code, and has written it to the books.
        let newest =
            books.read(&Query::new().newest_first().at_most(20)).await.map_err(Error::from)?;
        let did = newest.iter().find_map(|entry| entry.seller()).map(str::parse).transpose()?;
        let builder = did.into_iter().fold(builder, |builder, did| builder.did(did));
        let is_local = services.service.iter().any(party::is_local);
        let sales = Sales::new(&party::build(builder.books(books.clone()), is_local)?)?;
        Ok(services.service.iter().try_fold(sales, Sales::service)?)
    }
}
