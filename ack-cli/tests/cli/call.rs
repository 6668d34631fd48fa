//! Calls that cost nothing.

use serde_json::{Value, json};

use crate::shop::{HOSTILE, Shop};
use crate::user::User;

#[test]
fn the_first_call_makes_an_identity_that_later_ones_keep() {
    let (user, shop) = (User::new(), Shop::free());
    let [first, second] = [(); 2].map(|()| user.ack(&format!("call {}/echo", shop.url)));
    let did = first.json(0)["did"].clone();
    assert!(first.err.contains(did.as_str().unwrap()));
    assert_eq!((&second.json(0)["did"], second.err.as_str()), (&did, ""));
    assert_eq!(user.ack("identity show").json(0)["id"], did);
    user.ack(&format!("call {}/echo --agent misspelt", shop.url)).fails(2, "no identity is there");
}

#[test]
fn sends_a_method_headers_and_a_body() {
    let (user, shop) = (User::new(), Shop::free());
    let sent = |flags: &str, input| {
        let seen = user.ack_with(&format!("call {}/echo {flags}", shop.url), input).json(0);
        ["method", "type", "key", "body"].iter().map(|name| seen[name].clone()).collect::<Value>()
    };
    user.write("headers", "\u{feff}\r\nX-Key: hunter2\r\n");
    assert_eq!(
        sent("-d @- -H @headers", "[1]"),
        json!(["POST", "application/json", "hunter2", "[1]"])
    );
    let form = "application/x-www-form-urlencoded";
    assert_eq!(sent("-d a=1&b=2", ""), json!(["POST", form, null, "a=1&b=2"]));
    assert_eq!(sent("-X put -d 1 -H content-type:a/b", ""), json!(["PUT", "a/b", null, "1"]));
    assert_eq!(sent("-d hello", ""), json!(["POST", form, null, "hello"]));
    user.write("headers", "A: b\nhunter2\n");
    user.ack(&format!("call {} -H @headers", shop.url)).fails(2, "headers:2").hides("hunter2");
}

#[test]
fn a_pipe_gets_the_very_bytes_and_json_gets_base64() {
    let (user, shop) = (User::new(), Shop::free());
    let line = format!("call {}/bytes", shop.url);
    assert_eq!(user.command(&line).output().unwrap().stdout, [0xff, 0x1b, 0]);
    let json = user.ack(&format!("{line} --json")).json(0);
    assert_eq!((&json["status"], &json["bodyBase64"]), (&json!(200), &json!("/xsA")));
    assert_eq!(json["headers"]["content-length"], json!(["3"]));
}

#[test]
fn a_servers_words_cannot_steer_the_terminal() {
    let (user, shop) = (User::new(), Shop::free());
    let steers = |text: &str| text.contains(['\u{1b}', '\u{9b}', '\u{202e}']);
    let run = user.ack(&format!("call {}/rude", shop.url));
    assert!(!steers(&run.fails(1, "403 Forbidden: rude: \\u001b").err));
    let run = user.ack(&format!("call {}/rude --json", shop.url));
    let error = &run.json(1)["error"];
    assert_eq!((&error["kind"], &error["code"]), (&json!("refused"), &json!("rude")));
    assert!(error["message"].as_str().unwrap().ends_with(HOSTILE) && !steers(&run.out));
}

#[test]
fn makes_the_handshake_by_did_and_by_url() {
    let (user, shop) = (User::new(), Shop::free());
    let said = format!("{} said hello", user.ack("identity new").ok());
    assert_eq!(user.ack(&format!("call {} -m hello", shop.agent.did())).ok(), said);
    let json = user.ack(&format!("call {}/a2a -m hello --json", shop.url)).json(0);
    assert_eq!(json["message"]["parts"][0]["text"], said);
}

#[test]
fn a_price_is_named_and_not_paid_without_a_budget() {
    let (user, shop) = (User::new(), Shop::free());
    let run = user.ack(&format!("call {}/report", shop.url));
    run.fails(4, "asks for 0.05 USD; to pay, give --wallet and --budget");
    user.ack(&format!("call {}/paid -m hello", shop.url)).fails(4, "--budget");
}

#[test]
fn wrong_arguments_are_json_too() {
    let user = User::new();
    assert_eq!(user.ack("call --json").json(2)["error"]["kind"], "usage");
    user.ack("call localhost/report").fails(2, "https://example.com/path");
}
