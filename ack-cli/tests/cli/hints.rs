//! A newcomer's mistakes, and what the command says to do about them.

use axum::Router;
use axum::http::StatusCode;
use axum::response::Redirect;
use axum::routing::get;

use crate::shop::Shop;
use crate::user::User;

/// Another origin, which runs as long as the shop.
fn beside(shop: &Shop, app: Router) -> String {
    let listener = shop.runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    shop.runtime.spawn(axum::serve(listener, app).into_future());
    url
}

#[test]
fn a_price_that_is_not_paid_names_only_the_flags_that_are_missing() {
    let (user, shop) = (User::new(), Shop::free());
    user.ack("identity new").ok();
    let call = format!("call {0}/report --wallet {0}", shop.url);
    let run = user.ack(&call);
    assert!(run.fails(4, "to pay, give --budget").err.starts_with("\nerror: "), "{run:#?}");
    assert!(run.out.ends_with('}'), "a pipe gets the quote as it came: {run:#?}");
    user.ack(&format!("{call} --budget '1 EUR'")).fails(4, "hint: give a --budget in that");
    user.ack(&format!("{call} --budget '1 USD'")).fails(4, "hint: --wallet names");

    let price = get((StatusCode::PAYMENT_REQUIRED, run.out));
    let seller = beside(&shop, Router::new().route("/", price));
    let front = beside(&shop, Router::new().route("/", get(Redirect::to(&seller))));
    let run = user.ack(&format!("call {front} --wallet {} --budget '1 USD'", shop.url));
    run.fails(4, "after a redirect to another origin").hides("--wallet");
}

#[test]
fn a_hint_follows_the_error_and_is_left_out_of_json() {
    let (user, shop) = (User::new(), Shop::free());
    user.ack("identity new").ok();
    user.write("empty.toml", "");
    let front =
        beside(&shop, Router::new().route("/", get(Redirect::to(&format!("{}/echo", shop.url)))));
    for (line, code, hint) in [
        ("identity new".to_owned(), 2, "name a new folder"),
        ("credential renew".to_owned(), 2, "the owner runs"),
        ("proxy --check --config empty.toml".to_owned(), 2, "begin the file"),
        (format!("call {front}"), 1, "a call is signed only"),
    ] {
        user.ack(&line).fails(code, &format!("\nhint: {hint}"));
        user.ack(&format!("{line} --json")).hides("hint: ");
    }
}

#[test]
fn a_policys_mistake_is_shown_on_its_own_lines() {
    let user = User::new();
    user.write("bad.rego", "package a\nallow if { 1 >= }\n");
    let route = "[[route]]\npath = '/'\nprice = 'free'\ntrust = 'any'\npolicy = 'bad.rego'";
    let top = "origin = 'https://a.example'\nupstream = 'http://127.0.0.1:8000'";
    user.write("proxy.toml", format!("{top}\n{route}"));
    let check = user.ack("proxy --check");
    check.fails(2, "\n  --> bad.rego:2").hides("\\u000a");
    check.hides("future.keywords");
    check.hides("Rego v0");
}

#[test]
fn a_deposit_says_what_its_output_is() {
    let user = User::new();
    user.ack("init").ok();
    let run = user.ack("ledger deposit did:web:a.example '20 USD' --reference wire-1");
    assert_eq!(run.fails(0, "the deposit of 20.00 USD is booked").ok(), "20.00 USD");
}
