use axum::{Json, Router};
use serde_json::json;

use crate::user::User;

#[test]
fn the_filters_of_a_list_reach_the_service() {
    let user = User::new();
    let dev = user.dev();
    let list = |flags: &str| user.ack(&format!("payments list {flags} --service {}", dev.url));
    let page = list("--search INV-7 --state paid --from 2027-01 --to 2027-01-31 --json").json(0);
    assert_eq!(page["payments"], json!([]));
    list("--state lost").fails(1, "a state is one of");
    list("--from 2027-02 --to 2027-01").fails(1, "comes after");
}

/// The first release did not wait at all, and scripts go by its exit code.
#[tokio::test(flavor = "multi_thread")]
async fn a_refund_that_is_still_on_its_way_is_no_failure() {
    let payment = json!({"id": "7", "state": "refunding", "refunds": [{"state": "pending"}]});
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap();
    tokio::spawn(axum::serve(listener, Router::new().fallback(Json(payment))).into_future());
    let line = format!("payments refund 7 --wait 0 --key - --service http://{address} --json");
    assert_eq!(User::new().ack_with(&line, "a-key").json(0)["refunds"][0]["state"], "pending");
}
