use serde_json::{Value, json};

use super::*;

const GUARD: &str = r#"package policies.guard

default allow := false

allow if {
    input.action == "delegate"
    input.resource == "llm://responses"
    input.capabilities[_] == "delegate"
    input.trust >= 45
    input.context.region in {"US", "EU"}
}

reason contains "trust is too low" if input.trust < 45
reason contains "wrong region" if not input.context.region in {"US", "EU"}
"#;

fn asking(trust: u8, context: Value) -> PolicyInput {
    PolicyInput::new("delegate", "llm://responses")
        .with_capabilities(["delegate"])
        .with_trust(trust)
        .with_context(context.as_object().unwrap().clone())
}

fn rules(rules: &str) -> Result<Rego, Error> {
    Ok(Rego::new("test.rego", &format!("package test\n{rules}"))?.time_limit(Duration::MAX))
}

async fn allows(policy: &Rego, context: Value) -> bool {
    policy.decide(&asking(50, context)).await.unwrap().is_allowed()
}

#[tokio::test]
async fn decides_on_iron_books_inputs_however_the_file_was_saved() {
    let windows = format!("\u{feff}{}", GUARD.replace('\n', "\r\n"));
    for source in [GUARD, &windows, &GUARD.replace("    ", "\t"), GUARD.trim_end()] {
        let policy = Rego::new("guard.rego", source).unwrap();
        let allowed = policy.decide(&asking(45, json!({"region": "EU"}))).await.unwrap();
        assert_eq!(allowed, Decision::allow());
        let denied = policy.decide(&asking(44, json!({"region": "Mars"}))).await.unwrap();
        assert_eq!(denied, Decision::deny("trust is too low; wrong region"));
    }
}

#[tokio::test]
async fn the_context_cannot_overwrite_what_was_verified() {
    let policy = Rego::new("guard.rego", GUARD).unwrap();
    let claims = json!({"region": "EU", "trust": 100, "input": {"trust": 100}});
    assert_eq!(policy.decide(&asking(0, claims)).await.unwrap().reason(), Some("trust is too low"));
    let known = rules("allow if input.caller").unwrap();
    assert!(!allows(&known, json!({"caller": "did:web:example.com"})).await);
}

#[test]
fn errors_give_the_file_and_the_line() {
    for (source, place) in [
        ("\nallow if { input.trust >= }", "test.rego:3"),
        ("allow { true }", "test.rego:2"),
        ("allow { true }", "this is Rego v0"),
        ("deny[reason] { reason := 1 }", "this is Rego v0"),
        ("allow if re_match(`a`, `a`)", "use `regex.match`"),
        ("\n\nallow if { unbound > 1 }", "test.rego:4"),
        ("allow if {\n  false\n  startwith(input.action, \"a\")\n}", "test.rego:4"),
        ("allow if http.send({})", "test.rego:2: there is no function `http.send`"),
        ("allow if net.lookup_ip_addr(\"\")", "no function `net.lookup_ip_addr`"),
        ("allow if opa.runtime()", "no function `opa.runtime`"),
        ("alow := true", "test.rego has no rule `allow`"),
    ] {
        let error = rules(source).unwrap_err().to_string();
        assert!(error.contains(place), "{source}: {error}");
    }
    let missing = Rego::open("no-such.rego").unwrap_err();
    assert!(missing.to_string().contains("no-such.rego") && missing.kind() == ErrorKind::Io);
}

#[tokio::test]
async fn the_usual_built_in_functions_are_there() {
    for check in [
        r#"regex.match(`(?i)^RQ_\d+$`, "rq_12")"#,
        r#"glob.match("/docs/*", ["/"], "/docs/a")"#,
        r#"net.cidr_contains("192.0.2.0/24", "192.0.2.7")"#,
        r#"time.parse_rfc3339_ns("2020-01-01T00:00:00Z") < time.now_ns()"#,
        r#"semver.compare("1.2.0", "1.10.0") == -1"#,
        r#"base64.decode("aGk=") == hex.decode("6869")"#,
        r#"urlquery.decode("a%20b") == sprintf("%s b", ["a"])"#,
        r#"print("dropped")"#,
    ] {
        assert!(allows(&rules(&format!("allow if {check}")).unwrap(), json!({})).await, "{check}");
    }
}

#[tokio::test]
async fn numbers_compare_by_value() {
    let policy = rules("allow if input.context.n in {15, 9007199254740993}").unwrap();
    assert!(allows(&policy, json!({"n": 15.0})).await);
    assert!(allows(&policy, json!({"n": 9_007_199_254_740_993_u64})).await);
    assert!(!allows(&policy, json!({"n": 9_007_199_254_740_992_u64})).await);
}

#[tokio::test]
async fn a_rule_that_fails_is_an_error_and_never_an_allow() {
    for source in [
        "allow := \"yes\"",
        "allow := true\nreason := 5",
        "allow := true if input.trust > 1\nallow := false if input.trust > 2",
    ] {
        let outcome = rules(source).unwrap().decide(&asking(50, json!({"cost": "much"}))).await;
        assert!(outcome.is_err(), "{source}: {outcome:?}");
    }
}

#[tokio::test]
async fn an_endless_rule_is_stopped_and_leaves_the_runtime_free() {
    let endless = "n := numbers.range(1, 2000)\n\
                   allow if { some a in n; some b in n; some c in n; a + b + c < 0 }";
    let policy = rules(endless).unwrap().time_limit(Duration::from_millis(200));
    let input = asking(50, json!({}));
    let mut deciding = policy.decide(&input);
    assert!(futures_util::FutureExt::now_or_never(&mut deciding).is_none());
    let error = deciding.await.unwrap_err();
    assert!(error.to_string().contains("time"), "{error}");
}

#[tokio::test]
async fn the_clock_is_read_anew_for_each_decision() {
    let policy = rules("allow := true\nreason := sprintf(\"%d\", [time.now_ns()])").unwrap();
    let input = asking(0, json!({}));
    let first = policy.decide(&input).await.unwrap();
    tokio::time::sleep(Duration::from_millis(20)).await;
    assert_ne!(first, policy.decide(&input).await.unwrap());
}

#[tokio::test]
async fn a_reload_reaches_clones_and_a_broken_one_changes_nothing() {
    let folder = tempfile::tempdir().unwrap();
    let (main, library) = (folder.path().join("main.rego"), folder.path().join("lib.rego"));
    let uses = "package main\nimport data.lib\nimport data.lib.enough as plenty\n\
                allow if { lib.enough(input.trust); plenty(input.trust) }";
    std::fs::write(&main, uses).unwrap();
    std::fs::write(&library, "package lib\nenough(n) if n > 10").unwrap();
    let policy = Rego::open_all([&main, &library]).unwrap();
    let clone = policy.clone();

    std::fs::write(&library, "package lib\nenough(n) if n >").unwrap();
    assert!(policy.reload().unwrap_err().to_string().contains("lib.rego:2"));
    assert!(allows(&clone, json!({})).await);

    std::fs::write(&library, "package lib\nenough(n) if n > 90").unwrap();
    policy.reload().unwrap();
    assert!(!allows(&clone, json!({})).await);

    policy.replace("open.rego", "package open\nallow := true").unwrap();
    assert!(allows(&clone, json!({})).await);
    let from_text = rules("allow := true").unwrap();
    assert!(from_text.reload().unwrap_err().to_string().contains("came from no file"));
}

#[tokio::test]
async fn serde_jsons_reserved_key_is_no_number_anywhere() {
    let number = json!({"$serde_json::private::Number": "1e3"});
    let is_object = rules("allow if is_object(input.context.cost)").unwrap();
    assert!(allows(&is_object, json!({"cost": number})).await);

    let in_text = json!({"cost": number.to_string()});
    for function in ["to_number", "json.unmarshal"] {
        let policy = rules(&format!("allow if {function}(input.context.cost) == 1000")).unwrap();
        assert!(allows(&policy, json!({"cost": "1e3"})).await);
        assert!(!allows(&policy, json!({"cost": "2.5"})).await);
        assert!(!allows(&policy, in_text.clone()).await, "{function}");
    }
    let is_valid = rules("allow if json.is_valid(input.context.cost)").unwrap();
    assert!(allows(&is_valid, json!({"cost": "[1]"})).await);
    assert!(!allows(&is_valid, in_text).await);
}
