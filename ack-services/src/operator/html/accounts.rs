//! The balances of accounts.

use axum::response::Html;
use maud::html;

use super::layout::{ACCOUNTS, Layout};
use super::text::query;
use crate::operator::accounts::Accounts;

impl Layout {
    pub(crate) fn accounts(&self, search: &str, rails: &[Accounts]) -> Html<String> {
        let content = html! {
            form #content .filters role="search" action=(self.url("/accounts")) {
                label.wide { "Owner" input type="search" name="q" value=(search) placeholder="A DID or a host, or its start"; }
                button { "Search" }
            }
            @if rails.is_empty() {
                p { "There are none. Cards and tokens have their balances at their own network." }
            }
            @for Accounts { rail, accounts, next } in rails {
                h2 { "On the rail " (rail) }
                @if let Some(next) = next { div.bar {
                    a rel="next" href={ (self.url("/accounts")) (query(&[("q", search), ("from", next)])) } { "Next" }
                } }
                table.figures {
                    thead { tr { th { "Owner" } th { "Balance" } } }
                    tbody { @for (owner, balances) in accounts { tr {
                        td.party { (self.party(owner)) }
                        td { @for balance in balances { div { (balance) } } }
                    } } }
                }
            }
        };
        self.page(ACCOUNTS, content)
    }
}
