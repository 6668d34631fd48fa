//! A list of payments, with its filters.

use axum::response::Html;
use maud::{Markup, html};

use super::layout::{EXCEPTIONS, HELD, HISTORY, Layout};
use super::text::{charge, expiry, query, shortened, state, time};
use crate::operator::selection::Selection;
use crate::payment::{Listing, Payment, State};

fn name_and_title(listing: Listing) -> (&'static str, &'static str) {
    match listing {
        Listing::Held => ("held", HELD),
        Listing::Exceptions => ("exceptions", EXCEPTIONS),
        Listing::All => ("all", HISTORY),
    }
}

impl Layout {
    /// The URL of `path` with the same list and filters, and one more parameter.
    fn selecting(&self, path: &str, selection: &Selection, more: (&str, &str)) -> String {
        let list = ("list", name_and_title(selection.listing()).0);
        let pairs = [&[list][..], &selection.conditions(), &[more]].concat();
        self.url(&format!("{path}{}", query(&pairs)))
    }

    /// A search goes through all payments, whichever list it starts from.
    fn filters(&self, selection: &Selection) -> Markup {
        html! { form.filters role="search" action=(self.url("")) {
            input type="hidden" name="list" value="all";
            label.wide { "Search all payments"
                input type="search" name="q" value=(selection.q) placeholder="Id, party, reference or amount";
            }
            @if selection.listing() == Listing::All {
                label { "From" input type="date" name="from" value=(selection.from); }
                label { "To" input type="date" name="to" value=(selection.to); }
                label { "State" select name="state" {
                    option value="" { "any" }
                    @for name in State::ALL.map(State::name) {
                        option selected[name.eq_ignore_ascii_case(selection.state.trim())] { (name) }
                    }
                } }
            }
            button { "Search" }
        } }
    }

    fn row(&self, listing: Listing, payment: &Payment) -> Markup {
        let transfer = payment.transfer();
        let why = payment.exception().map(str::to_owned).or_else(|| payment.explanation());
        html! { tr id=(payment.id()) {
            td.when { (time(payment.0.created_at)) }
            td.party data-label="To" {
                (shortened(transfer.recipient()))
                @for text in [payment.description(), payment.0.request.reference.as_deref()].into_iter().flatten() {
                    small { (shortened(text)) }
                }
            }
            td.party.payer data-label="From" {
                (transfer.payer())
                @if let Some(owner) = payment.owner() { small { "owned by " (owner) } }
            }
            td.amount {
                a href=(self.payment_url(payment)) { (transfer.amount()) }
                (charge(payment))
            }
            td.standing {
                @if listing == Listing::Held { (self.actions(payment, "")) } @else { (state(payment)) }
                @if let Some(why) = why { small { @if listing == Listing::Held { "Held: " } (shortened(&why)) } }
                @if payment.state() == State::Held { small.expiry { (expiry(payment, self.now)) } }
            }
        } }
    }

    /// Turning a page leads back here, so that the next Tab is on these links again.
    fn pager(&self, selection: &Selection, next: Option<&str>) -> Markup {
        let link =
            |before| format!("{}#content", self.selecting("", selection, ("before", before)));
        html! {
            @if let Some(next) = next { a rel="next" href=(link(next)) { "Older" } }
            @if !selection.before.is_empty() { a href=(link("")) { "Newest" } }
        }
    }

    fn table(&self, selection: &Selection, payments: &[Payment], next: Option<&str>) -> Markup {
        let listing = selection.listing();
        let is_live =
            listing == Listing::Held && !selection.is_filtered() && selection.before.is_empty();
        let last = if listing == Listing::Held { "Decision" } else { "State" };
        html! {
            div #content .bar tabindex="-1" {
                (self.pager(selection, next))
                @if is_live { span #news role="status" {} }
            }
            @if payments.is_empty() {
                p #none { "There are none."
                    @if !selection.q.trim().is_empty() {
                        " A search needs a whole value: an id or its first 8 characters, a DID, a host, \
                         an address, a reference, or an amount such as 5 or 5.00 USD."
                    }
                }
            }
            table.payments hidden[payments.is_empty()] {
                thead { tr { @for column in ["Ordered", "Payee", "Payer", "Amount", last] { th { (column) } } } }
                tbody { @for payment in payments { (self.row(listing, payment)) } }
            }
            div.bar { (self.pager(selection, next)) }
        }
    }

    /// `page` has the payments and the next page's `before`, or says why there is no list.
    pub(crate) fn list(
        &self,
        selection: &Selection,
        page: Result<(&[Payment], Option<String>), &str>,
    ) -> Html<String> {
        let export = |format| self.selecting("/export", selection, ("format", format));
        let content = html! {
            (self.filters(selection))
            @match page {
                Err(why) => { p #content role="alert" { (why) } }
                Ok((payments, next)) => {
                    @if !payments.is_empty() && selection.listing() != Listing::Held {
                        p.export {
                            "Export all pages as " a href=(export("csv")) { "CSV" }
                            " or " a href=(export("json")) { "JSON" }
                        }
                    }
                    (self.table(selection, payments, next.as_deref()))
                }
            }
        };
        self.page(name_and_title(selection.listing()).1, content)
    }
}
