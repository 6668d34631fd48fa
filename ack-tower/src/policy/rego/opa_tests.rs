//! Policies that must decide here as they do in OPA.

use std::process::Command;

use serde_json::{Value, json};

use super::*;

const JWT: &str =
    "eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiJhIn0.UUtsUaeO3koQylSZ3wxP4lqVvgFw6mGsVzGNBNF_1sQ";

/// A rule's body, and whether it holds when `input.context.cost` is "much".
fn cases() -> Vec<(String, bool)> {
    let holds = [
        "not to_number(input.context.cost)",
        "not json.unmarshal(input.context.cost)",
        "not time.parse_rfc3339_ns(input.context.cost)",
        "not regex.match(`(`, input.context.cost)",
        "not net.cidr_intersects(input.context.cost, `10.0.0.0/8`)",
        "not io.jwt.decode(input.context.cost)",
        "[n | some text in [`1`, input.context.cost]; n := to_number(text)] == [1]",
        "array.flatten([1, [2, [3]], []]) == [1, 2, [3]]",
        "crypto.sha1(`abc`) == `a9993e364706816aba3e25717850c26c9cd0d89d`",
        "startswith(crypto.sha256(`abc`), `ba7816bf8f01cfea414140de5dae2223`)",
        "startswith(crypto.hmac.sha1(`what do ya want for nothing?`, `Jefe`), `effcdf6ae5eb2fa2`)",
        "startswith(crypto.hmac.sha256(`what do ya want for nothing?`, `Jefe`), `5bdcc146bf60754e`)",
        "startswith(crypto.hmac.sha512(`what do ya want for nothing?`, `Jefe`), `164b7a7bfcf819e2`)",
        "crypto.hmac.equal(`ab`, `ab`)",
        "net.cidr_intersects(`10.1.2.3/16`, `10.0.0.0/8`)",
        "[header, claims, _] := io.jwt.decode(`JWT`); [header.alg, claims.sub] == [`HS256`, `a`]",
        "io.jwt.verify_hs256(`JWT`, `secret`)",
    ];
    let fails = [
        "to_number(input.context.cost) <= 10",
        "time.parse_rfc3339_ns(input.context.cost) < time.now_ns()",
        "1 / (count(input.context.cost) - 4) > 0",
        "lower(input.trust) == `0`",
        "crypto.hmac.equal(`ab`, `abc`)",
        "net.cidr_intersects(`10.0.0.0/16`, `10.1.0.0/16`)",
        "io.jwt.verify_hs256(`JWT`, `other`)",
        "io.jwt.verify_hs512(`JWT`, `secret`)",
    ];
    let all = holds.map(|body| (body, true)).into_iter().chain(fails.map(|body| (body, false)));
    all.map(|(body, holds)| (body.replace("JWT", JWT), holds)).collect()
}

fn input() -> PolicyInput {
    PolicyInput::new("GET", "/").with_context(json!({"cost": "much"}).as_object().unwrap().clone())
}

#[tokio::test]
async fn built_in_functions_give_opas_results_and_their_errors_are_undefined() {
    for (body, holds) in cases() {
        let policy = Rego::new("test.rego", &format!("package test\nallow if {{ {body} }}"));
        let decision = policy.unwrap().time_limit(Duration::MAX).decide(&input()).await;
        assert_eq!(
            decision.map(|it| it.is_allowed()).map_err(|it| it.to_string()),
            Ok(holds),
            "{body}"
        );
    }
}

#[tokio::test]
async fn arithmetic_on_text_is_an_error() {
    let policy = Rego::new("test.rego", "package test\nallow if { input.context.cost + 1 > 0 }");
    let error = policy.unwrap().time_limit(Duration::MAX).decide(&input()).await.unwrap_err();
    assert!(error.to_string().contains("expects numeric argument"), "{error}");
}

#[test]
#[ignore = "needs the program that ACK_TEST_OPA names"]
fn opa_agrees() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("input.json"), input().to_json().to_string()).unwrap();
    let rule = |(n, (body, _)): (usize, &(String, bool))| format!("case{n} if {{ {body} }}\n");
    let rules: String = cases().iter().enumerate().map(rule).collect();
    std::fs::write(folder.path().join("test.rego"), format!("package test\n{rules}")).unwrap();
    let mut opa = Command::new(std::env::var("ACK_TEST_OPA").unwrap());
    opa.args(["eval", "--format=raw", "--data=test.rego", "--input=input.json", "data.test"]);
    let output = opa.current_dir(&folder).output().unwrap();
    assert!(output.status.success(), "{output:?}");
    let results: Value = serde_json::from_slice(&output.stdout).unwrap();
    for (n, (body, holds)) in cases().into_iter().enumerate() {
        assert_eq!(results[format!("case{n}")] == true, holds, "{body}");
    }
}
