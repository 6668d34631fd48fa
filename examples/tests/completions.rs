//! The completions that are sold by the token.

use ack_axum::AckIdLayer;
use ack_axum::proto::Standing;
use ack_axum::testing::TestKit;
use ack_examples::completions;
use serde_json::{Value, json};

#[tokio::test]
async fn a_whole_completion_stops_at_max_tokens_and_is_charged_its_usage() {
    let kit = TestKit::new().await.unwrap();
    let app = completions::routes(kit.server(), kit.issuer().did()).unwrap();
    let client = kit.client(app.layer(AckIdLayer::new(kit.server(), kit.trust()))).unwrap();
    let parts = json!([{"type": "text", "text": "one"}, {"type": "text", "text": "two"}]);
    let messages =
        json!([{"role": "assistant", "content": null}, {"role": "user", "content": parts}]);
    for chat in [
        json!({"messages": [{"role": "user", "content": "one two"}], "max_tokens": 3}),
        json!({"messages": messages, "max_completion_tokens": 3}),
    ] {
        let response =
            client.post(kit.url("/v1/chat/completions")).json(&chat).send().await.unwrap();
        let standing = Standing::from_headers(response.headers()).unwrap().unwrap();
        assert_eq!(standing.charge().unwrap().to_string(), "0.0000021 USD");
        let answer: Value = serde_json::from_str(&response.text().await.unwrap()).unwrap();
        assert_eq!(answer["choices"][0]["message"]["content"], "You said: one");
        assert_eq!(answer["choices"][0]["finish_reason"], "length");
    }
}
