//! What is around every page, and the pages that hold little else.

use ack_axum::proto::Timestamp;
use axum::response::{Html, IntoResponse, Response};
use maud::{DOCTYPE, Markup, html};

use crate::Error;
use crate::operator::session::Session;
use crate::payment::PaymentService;
use crate::payment::index::Counts;
use crate::problem::Problem;

pub(super) const HELD: &str = "Waiting for a decision";
pub(super) const EXCEPTIONS: &str = "Exceptions";
pub(super) const HISTORY: &str = "History";
pub(super) const TOTALS: &str = "Totals";
pub(super) const ACCOUNTS: &str = "Accounts";

pub(crate) struct Layout {
    /// The path under which the service is published, without a closing slash.
    base: String,
    pub(super) now: Timestamp,
    header: Option<Header>,
}

/// What only an operator who is logged in sees.
struct Header {
    operator: String,
    form_token: String,
    counts: Counts,
}

fn count(number: i64) -> String {
    if number < Counts::MOST { number.to_string() } else { format!("{}+", Counts::MOST - 1) }
}

impl Layout {
    pub(crate) fn new(service: &PaymentService) -> Self {
        let base = service.0.base.path().trim_end_matches('/').to_owned();
        Self { base, now: service.0.agent.now(), header: None }
    }

    pub(crate) fn logged_in(self, session: &Session, counts: Counts) -> Self {
        let (operator, form_token) = (session.operator.clone(), session.form_token());
        Self { header: Some(Header { operator, form_token, counts }), ..self }
    }

    pub(crate) fn url(&self, path: &str) -> String {
        format!("{}/operator{path}", self.base)
    }

    pub(super) fn token(&self) -> Markup {
        html! { input type="hidden" name="token" value=[self.header.as_ref().map(|header| &header.form_token)]; }
    }

    fn navigation(&self, Header { operator, counts, .. }: &Header, title: &str) -> Markup {
        let links = [
            (HELD, "?list=held", Some(counts.held)),
            (EXCEPTIONS, "?list=exceptions", Some(counts.exceptions)),
            (HISTORY, "?list=all", None),
            (TOTALS, "/totals", None),
            (ACCOUNTS, "/accounts", None),
        ];
        html! {
            nav aria-label="Pages" { @for (label, path, number) in links {
                a href=(self.url(path)) aria-current=[(label == title).then_some("page")] {
                    (label)
                    @if let Some(number) = number { " " span.count.some[number > 0] { (count(number)) } }
                }
            } }
            form method="post" action=(self.url("/logout")) { (operator) (self.token()) button { "Log out" } }
        }
    }

    /// `content` has an element with the id `content`, which the first Tab offers to skip to.
    pub(super) fn page(&self, title: &str, content: Markup) -> Html<String> {
        let held = self.header.as_ref().map(|header| header.counts.held).filter(|held| *held > 0);
        let page = html! {
            (DOCTYPE)
            html lang="en" {
                head {
                    meta charset="utf-8";
                    meta name="viewport" content="width=device-width, initial-scale=1";
                    title { @if let Some(held) = held { "(" (count(held)) ") " } (title) " · Payment service" }
                    link rel="stylesheet" href=(self.url("/style.css"));
                    @if self.header.is_some() { script type="module" src=(self.url("/page.js")) {} }
                }
                body {
                    a.skip href="#content" { "Skip to the content" }
                    header {
                        strong { "Payment service" }
                        @if let Some(header) = &self.header { (self.navigation(header, title)) }
                    }
                    main { h1 { (title) } (content) }
                }
            }
        };
        Html(page.into_string())
    }

    pub(crate) fn error(&self, error: Error) -> Response {
        let Problem { status, detail, .. } = error.into();
        let content = html! {
            p #content role="alert" { (detail) }
            p { a href=(self.url("")) { "Back to the payments" } }
        };
        (status, self.page("This cannot be shown", content)).into_response()
    }

    pub(crate) fn or_error(&self, page: Result<impl IntoResponse, Error>) -> Response {
        page.map_or_else(|error| self.error(error), IntoResponse::into_response)
    }

    pub(crate) fn login(&self, next: &str, refusal: Option<&str>) -> Html<String> {
        let form = html! {
            @if let Some(why) = refusal { p role="alert" { (why) } }
            form #content .login method="post" action=(self.url("/login")) {
                input type="hidden" name="next" value=(next);
                label { "Name" input name="name" autocomplete="username" required autofocus; }
                label { "Key" input name="key" type="password" autocomplete="current-password" required; }
                button.approve { "Log in" }
            }
        };
        self.page("Log in", form)
    }
}
