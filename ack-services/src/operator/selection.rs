//! Which payments an operator asks for.

use axum::extract::Query;
use axum::extract::rejection::QueryRejection;
use serde::Deserialize;

use crate::Error;
use crate::payment::index::Filter;
use crate::payment::{Listing, Payment, PaymentService, State};
use crate::period::Period;

pub(super) const PAGE_SIZE: u16 = 50;

pub(super) fn read_query<T>(query: Result<Query<T>, QueryRejection>) -> Result<T, Error> {
    query.map(|Query(query)| query).map_err(|rejection| Error::invalid(rejection.body_text()))
}

/// A form sends its empty fields too, so empty means absent.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Selection {
    list: Option<Listing>,
    pub(super) q: String,
    pub(super) state: String,
    pub(super) from: String,
    pub(super) to: String,
    pub(super) before: String,
    /// For an export.
    pub(super) format: String,
}

impl Selection {
    pub(super) fn conditions(&self) -> [(&'static str, &str); 4] {
        [("q", &self.q), ("state", &self.state), ("from", &self.from), ("to", &self.to)]
    }

    pub(super) fn is_filtered(&self) -> bool {
        self.conditions().iter().any(|(_, value)| !value.trim().is_empty())
    }

    /// Unless a list is named: the held payments, or all of them for a search.
    pub(super) fn listing(&self) -> Listing {
        self.list.unwrap_or(if self.is_filtered() { Listing::All } else { Listing::Held })
    }

    /// Unless a list is named, it is one of all payments.
    pub(super) fn filter_for_export(&self) -> Result<Filter, Error> {
        self.filter(self.list.unwrap_or(Listing::All))
    }

    fn filter(&self, listing: Listing) -> Result<Filter, Error> {
        let name = self.state.trim().to_ascii_lowercase();
        let state = State::ALL.into_iter().find(|state| state.name() == name);
        if state.is_none() && !name.is_empty() {
            let names = State::ALL.map(State::name).join(", ");
            return Err(Error::invalid(format!("a state is one of {names}")));
        }
        Ok(Filter::new(listing, &self.q, state, Period::read(&self.from, &self.to)?))
    }

    /// The payments, and the `before` of the next page if there is one.
    pub(super) async fn page(
        &self,
        service: &PaymentService,
    ) -> Result<(Vec<Payment>, Option<String>), Error> {
        let before = Some(self.before.as_str()).filter(|id| !id.is_empty());
        let page = service.0.table.page(&self.filter(self.listing())?, before, PAGE_SIZE).await?;
        Ok((page.records.into_iter().map(Payment).collect(), page.next))
    }
}
