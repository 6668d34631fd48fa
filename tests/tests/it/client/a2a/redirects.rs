//! An endpoint that redirects, as Starlette does from `/a2a` to `/a2a/`.

use ack_axum::AckPayLayer;
use ack_axum::proto::a2a::Dialect::{self, JsonRpc03, Rest1};
use axum::Router;
use axum::response::Redirect;
use axum::routing::any;
use http::Uri;

use super::{DIALECTS, echo, hello, id};
use crate::client::kit::{Shop, url};
use crate::server::kit::SERVER;

/// Sells at `/a2a` and `/rest`, and redirects all under `/old` to what `to` makes of its path.
fn moved(s: &Shop, to: fn(&str) -> String) -> Router {
    let selling = s.app(echo).layer(AckPayLayer::new(&s.server, s.price())).layer(id(s));
    let redirect = any(async move |uri: Uri| Redirect::temporary(&to(uri.path())));
    Router::new().route("/old/{*path}", redirect).fallback_service(selling)
}

fn old(s: &Shop, app: Router, dialect: Dialect) -> ack_axum::client::Connect {
    let path = if dialect.is_json_rpc() { "/old/a2a" } else { "/old/rest" };
    s.client(app).a2a(SERVER, s.by_issuer()).endpoint(url(path)).dialect(dialect)
}

#[tokio::test]
async fn a_redirect_within_the_origin_is_followed_and_the_message_paid_there() {
    for dialect in DIALECTS {
        let s = Shop::new();
        let app = moved(&s, |path| path["/old".len()..].into());
        let talk = old(&s, app, dialect).connect().await.unwrap();
        assert_eq!(talk.send(hello()).await.unwrap().text(), "you said hello");
        assert_eq!((s.purse.orders().len(), s.runs()), (1, 1));
    }
}

#[tokio::test]
async fn any_other_redirect_names_its_cause() {
    let elsewhere: fn(&str) -> String = |_| "https://other.example/a2a".into();
    for (dialect, to, cause, requests) in [
        (JsonRpc03, elsewhere, "another origin", 1),
        (JsonRpc03, |_| "http://api.example/a2a".into(), "another origin", 1),
        (JsonRpc03, |path| path.into(), "too often", 4),
        (Rest1, |_| "/login".into(), "no route", 1),
    ] {
        let s = Shop::new();
        let error = old(&s, moved(&s, to), dialect).connect().await.unwrap_err();
        assert!(error.to_string().contains(cause), "{error}");
        assert_eq!(s.wire.sent().len(), requests);
    }
}
