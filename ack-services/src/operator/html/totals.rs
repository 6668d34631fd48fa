//! Totals by day: for each currency a chart, and a table of the same figures.

use std::collections::BTreeMap;

use ack_axum::proto::Money;
use axum::response::Html;
use maud::{Markup, html};
use ruint::aliases::{U256, U1024};

use super::layout::{Layout, TOTALS};
use super::text::{isolated, query};
use crate::operator::totals::Totals;
use crate::payment::daily_totals::{DailyTotal, Sums};
use crate::period::{DAY, Period, date};

/// A bar's height, from 0 to 100. Anything but nothing shows.
fn percent(part: &Money, whole: &Money) -> u64 {
    let scaled = |money: &Money, other: &Money| {
        let subunits = U1024::from(U256::from_be_bytes(money.subunits().to_be_bytes()));
        subunits * U1024::from(10).pow(U1024::from(other.decimals()))
    };
    let divisor = scaled(whole, part).max(U1024::from(1));
    (scaled(part, whole) * U1024::from(100)).div_ceil(divisor).saturating_to()
}

fn chart(period: Period, days: &[&DailyTotal]) -> Markup {
    let days: Vec<_> =
        days.iter().filter_map(|day| Some((day.start, day.sums.as_ref()?))).collect();
    let paid = days.iter().map(|(_, sums)| &sums.paid.0);
    let Some(most) = paid.reduce(|most, paid| if paid > most { paid } else { most }) else {
        return html! {};
    };
    let width = (period.end - period.start) / DAY * 10;
    html! { figure {
        figcaption { span { (most) } span { span.key.paid {} " paid " span.key.refunded {} " of that, refunded" } }
        svg role="img" aria-label="Paid by day" viewBox={ "0 0 " (width) " 100" } preserveAspectRatio="none" {
            @for (start, Sums { paid, refunded }) in &days { g {
                title { (date(*start)) ": " (paid.0) " paid, " (refunded.0) " refunded" }
                @for (class, sum) in [("paid", paid), ("refunded", refunded)] {
                    @let height = percent(&sum.0, most).min(100);
                    rect.(class) x=((start - period.start) / DAY * 10 + 1) y=(100 - height) width="8" height=(height) {}
                }
            } }
        }
        div.axis { span { (date(period.start)) } span { (date(period.end - 1)) } }
    } }
}

fn figures(payments: i64, sums: Option<&Sums>) -> Markup {
    html! {
        td { (payments) }
        @match sums {
            Some(sums) => { td { (sums.paid.0) } td { (sums.refunded.0) } }
            None => { td colspan="2" { "too large to add up" } }
        }
    }
}

impl Layout {
    fn days(&self, days: &[&DailyTotal]) -> Markup {
        let add = |sum: Option<Sums>, day: Option<Sums>| sum?.combine(&day?, Money::checked_add);
        let sums = days.iter().map(|day| day.sums.clone()).reduce(add).flatten();
        html! { table.figures {
            thead { tr { th { "Day" } th { "Payments" } th { "Paid" } th { "Refunded" } } }
            tbody {
                tr.sum { td { "All" } (figures(days.iter().map(|day| day.payments).sum(), sums.as_ref())) }
                @for day in days { tr {
                    @let date = date(day.start);
                    td.when { a href=(self.url(&query(&[("list", "all"), ("from", &date), ("to", &date)]))) { (date) } }
                    (figures(day.payments, day.sums.as_ref()))
                } }
            }
        } }
    }

    pub(crate) fn totals(&self, Totals { period, days }: &Totals) -> Html<String> {
        let mut currencies = BTreeMap::<_, Vec<_>>::new();
        for day in days {
            currencies.entry(day.currency.as_str()).or_default().push(day);
        }
        let content = html! {
            form #content .filters action=(self.url("/totals")) {
                label { "From" input type="date" name="from" value=(date(period.start)); }
                label { "To" input type="date" name="to" value=(date(period.end - 1)); }
                button { "Show" }
            }
            p { small { "A payment and its refunds count for the day, in UTC, on which it was ordered." } }
            @if currencies.is_empty() { p { "Nothing was paid on these days." } }
            @for (currency, days) in &currencies {
                section.currency { h2 { (isolated(currency)) } (chart(*period, days)) (self.days(days)) }
            }
        };
        self.page(TOTALS, content)
    }
}
