//! A list of payments as a CSV or JSON file. It is read and sent a page at a time.

use std::mem::take;

use ack_axum::BoxError;
use ack_axum::books::export::{Format, Writer, number};
use ack_axum::proto::Timestamp;
use axum::body::Body;
use axum::http::header;
use axum::response::{IntoResponse, Response};
use futures_util::stream;

use super::selection::Selection;
use crate::Error;
use crate::payment::index::Filter;
use crate::payment::{Payment, PaymentService};

const ROWS_AT_ONCE: u16 = 500;

type Cell = fn(&Payment) -> Option<String>;

const COLUMNS: [(&str, Cell); 18] = [
    ("time", |payment| Some(Timestamp::from_unix(payment.0.created_at).to_string())),
    ("id", |payment| Some(payment.id().into())),
    ("state", |payment| Some(payment.state().name())),
    ("amount", |payment| Some(number(payment.transfer().amount()))),
    ("refunded", |payment| payment.refunded().as_ref().map(number)),
    ("currency", |payment| Some(payment.transfer().amount().currency().into())),
    ("charge", |payment| Some(number(payment.transfer().charge()))),
    ("chargeCurrency", |payment| Some(payment.transfer().charge().currency().into())),
    ("payer", |payment| Some(payment.transfer().payer().to_string())),
    ("owner", |payment| payment.owner().map(ToString::to_string)),
    ("payee", |payment| Some(payment.transfer().recipient().into())),
    ("issuer", |payment| Some(payment.issuer().to_string())),
    ("paymentRequestId", |payment| Some(payment.0.request.id.clone())),
    ("reference", |payment| payment.0.request.reference.clone()),
    ("description", |payment| payment.description().map(Into::into)),
    ("rail", |payment| Some(payment.0.rail.clone())),
    ("settlement", |payment| payment.0.progress.settlement.clone()),
    ("detail", Payment::explanation),
];

struct Export {
    service: PaymentService,
    filter: Filter,
    writer: Writer<Vec<u8>>,
    before: Option<String>,
}

impl Export {
    /// The next piece of the file, and the export if it goes on.
    async fn advance(mut self) -> Result<(Vec<u8>, Option<Self>), BoxError> {
        let page =
            self.service.0.table.page(&self.filter, self.before.as_deref(), ROWS_AT_ONCE).await?;
        for payment in page.records.into_iter().map(Payment) {
            let cells = COLUMNS.map(|(_, cell)| cell(&payment));
            self.writer.row(&cells.each_ref().map(Option::as_deref))?;
        }
        Ok(match page.next {
            None => (self.writer.finish()?, None),
            before => (take(self.writer.get_mut()), Some(Self { before, ..self })),
        })
    }
}

/// If the database fails on the way, the body breaks off, so that no file looks whole that is not.
pub(super) fn respond(service: PaymentService, selection: &Selection) -> Result<Response, Error> {
    let name = Some(selection.format.trim()).filter(|name| !name.is_empty()).unwrap_or("csv");
    let format: Format = name.parse()?;
    let headers = [
        (header::CONTENT_TYPE, format.content_type().to_owned()),
        (
            header::CONTENT_DISPOSITION,
            format!("attachment; filename=\"payments.{}\"", name.to_ascii_lowercase()),
        ),
    ];
    let writer = Writer::new(format, &COLUMNS.map(|(name, _)| name), Vec::new());
    let writer = writer.map_err(|error| Error::unavailable(error.to_string()))?;
    let export = Export { service, filter: selection.filter_for_export()?, writer, before: None };
    let pieces = stream::try_unfold(Some(export), |export| async move {
        let Some(export) = export else { return Ok(None) };
        export
            .advance()
            .await
            .map(Some)
            .inspect_err(|error| tracing::error!(%error, "an export broke off"))
    });
    Ok((headers, Body::from_stream(pieces)).into_response())
}
